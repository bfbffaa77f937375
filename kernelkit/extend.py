"""All that another package needs to add a kernel, a learner or a backend."""

from kernelkit.fields import Fields
from kernelkit.gram.operator import Gram
from kernelkit.kernels.binding import BoundKernel
from kernelkit.kernels.validation import parameter
from kernelkit.model.backend import Backend
from kernelkit.model.learner import KernelLearner
from kernelkit.model.training import Training
from kernelkit.registry import register
from kernelkit.solvers.eigen.components import Components, Wanted, principal_components
from kernelkit.solvers.qp.solve import solve_qp
from kernelkit.solvers.ridge.solve import solve_ridge
from kernelkit.solvers.solution import Settings, Solution

__all__ = [
    "Backend",
    "BoundKernel",
    "Components",
    "Fields",
    "Gram",
    "KernelLearner",
    "Settings",
    "Solution",
    "Training",
    "Wanted",
    "parameter",
    "principal_components",
    "register",
    "solve_qp",
    "solve_ridge",
]
