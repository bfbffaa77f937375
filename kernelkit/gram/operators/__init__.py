"""Gram operators that are built from other operators, from features or from stored entries."""
