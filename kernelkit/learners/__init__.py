"""Thin scikit-learn estimators: validate, bind the kernel, solve, store."""
