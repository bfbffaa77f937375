"""Rough times in nanoseconds on one core. They choose between methods, and change no result."""

#: One multiply-add inside a matrix product.
FLOP_COST = 0.03

#: Reading one float64 from main memory.
READ_COST = 0.5

#: Writing one float64 to memory that the system has yet to supply.
FIRST_TOUCH_COST = 8.0
