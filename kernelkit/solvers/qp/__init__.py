"""The quadratic program of the support vector machines."""
