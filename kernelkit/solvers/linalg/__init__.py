"""Dense linear algebra and optimisation that several solvers share."""
