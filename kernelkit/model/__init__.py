"""What all learners share: the preparation of a fit, and the fitted function."""
