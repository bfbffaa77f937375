"""The leading eigenpairs of a Gram matrix."""
