"""Any kernel, in any learner: exact and fast support vector machines, ridge and PCA."""

import importlib
from typing import Any

from kernelkit.errors import NonFiniteKernelError, NotAKernelError, NotMercerError, TooLargeError
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.distance import RBF, DistanceKernel, Matern, Periodic, RationalQuadratic
from kernelkit.kernels.dot_product import Cosine, DotProductKernel, Linear, Polynomial, Sigmoid
from kernelkit.kernels.opaque import Function, Precomputed
from kernelkit.kernels.other import Chi2, Constant, Intersection, Laplacian, Tanimoto
from kernelkit.kernels.text import Overlap, Spectrum, Subsequence
from kernelkit.learners.gaussian_process import GaussianProcessRegressor
from kernelkit.learners.kernel_pca import KernelPCA
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.learners.logistic import KernelLogisticRegression
from kernelkit.learners.nystroem import Nystroem
from kernelkit.learners.one_class import OneClassSVM
from kernelkit.learners.svc import SVC
from kernelkit.learners.svr import SVR
from kernelkit.mercer.check import check_mercer
from kernelkit.mercer.report import MercerReport, Witness
from kernelkit.selection.learned import LearnedKernel
from kernelkit.selection.multiple import MultipleKernel
from kernelkit.selection.search import KernelSearchCV
from kernelkit.storage.files import load, save
from kernelkit.tables.classifier import KernelClassifier
from kernelkit.tables.kernel import table_kernel
from kernelkit.tables.regressor import KernelRegressor

__version__ = "0.2.0"

__all__ = [
    "RBF",
    "SVC",
    "SVR",
    "Chi2",
    "Constant",
    "Cosine",
    "DistanceKernel",
    "DotProductKernel",
    "Function",
    "GaussianProcessRegressor",
    "Intersection",
    "Kernel",
    "KernelClassifier",
    "KernelLogisticRegression",
    "KernelPCA",
    "KernelRegressor",
    "KernelRidge",
    "KernelSearchCV",
    "Laplacian",
    "LearnedKernel",
    "Linear",
    "Matern",
    "MercerReport",
    "MultipleKernel",
    "NonFiniteKernelError",
    "NotAKernelError",
    "NotMercerError",
    "Nystroem",
    "OneClassSVM",
    "Overlap",
    "Periodic",
    "Polynomial",
    "Precomputed",
    "RationalQuadratic",
    "Sigmoid",
    "Spectrum",
    "Subsequence",
    "Tanimoto",
    "TooLargeError",
    "Witness",
    "check_mercer",
    "load",
    "save",
    "table_kernel",
]


def __getattr__(name: str) -> Any:
    if name == "plot":  # on first use, since it needs Matplotlib
        return importlib.import_module("kernelkit.plot")
    raise AttributeError(f"module 'kernelkit' has no attribute {name!r}")
