"""Scalar formulas as graphs, traced from NumPy ufunc calls."""
