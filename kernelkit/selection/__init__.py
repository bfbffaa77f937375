"""Choosing for the user: a search over parameters, and learned weights for a sum of kernels."""
