"""The numerical methods, as plain functions on a Gram operator."""
