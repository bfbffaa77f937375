"""Choosing the way to a posterior covariance."""

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.solvers.posterior.direct import CholeskySystem, FeatureSystem
from kernelkit.solvers.posterior.iterative import IterativeSystem
from kernelkit.solvers.posterior.system import ProcessSystem
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import RIDGE_ALWAYS_DIRECT

METHODS = ("auto", "cholesky", "cg")


def process_system(
    gram: Gram, weights: Floats, noise: float, intercept: bool, settings: Settings
) -> ProcessSystem:
    """Explicit features if there are any; else the whole factor if it fits; else iteration."""
    if gram.features() is not None:
        return FeatureSystem(gram, weights, noise, intercept)
    fits = len(gram) <= RIDGE_ALWAYS_DIRECT or 8 * len(gram) ** 2 <= memory.working_bytes()
    if settings.method == "cholesky" or (settings.method == "auto" and fits):
        return CholeskySystem(gram, weights, noise, intercept)
    return IterativeSystem(gram, weights, noise, intercept, settings.seed)
