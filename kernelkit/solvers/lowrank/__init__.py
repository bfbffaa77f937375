"""Low-rank factors of a Gram matrix, and the choice of landmarks."""
