"""Learning a kernel's continuous parameters from the likelihood of a Gaussian process."""
