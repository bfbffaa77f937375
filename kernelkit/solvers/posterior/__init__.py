"""The covariance that a Gaussian process is left with, once it has seen the training rows."""
