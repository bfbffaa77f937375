"""The linear system of kernel ridge regression."""
