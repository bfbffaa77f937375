"""The marginal likelihood of a Gaussian process, and what maximising it needs."""
