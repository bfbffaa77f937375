"""Plain functions on a Gram operator. Each returns its solution and whether it converged."""
