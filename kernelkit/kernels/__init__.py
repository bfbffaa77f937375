"""Base kernels, their algebra and their parameters. Each lowers itself to a plan."""

# `Kernel`'s methods build the subclasses in these modules, and reach them through this package.
from kernelkit.kernels import algebra, arguments, parameters, per_column, standardized, wrappers

__all__ = ["algebra", "arguments", "parameters", "per_column", "standardized", "wrappers"]
