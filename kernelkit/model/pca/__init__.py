"""What comes after the solver in kernel PCA."""
