"""Compiling with numba, caching the machine code, and calls between compiled functions."""
