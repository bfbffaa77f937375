"""`check_kernel` passes every built-in kernel, and names what is wrong with a broken one."""

import inspect

import attrs
import numpy as np
import pytest
from scipy import sparse

import kernelkit as kk
from kernelkit.gram.backends.cpu.fused import FusedGram
from kernelkit.testing import check_kernel
from tests.expressions import squared_distances
from tests.tables import MIXED, people

BUILT_IN = [
    kind
    for kind in map(vars(kk).get, kk.__all__)
    if inspect.isclass(kind) and issubclass(kind, kk.Kernel) and not inspect.isabstract(kind)
]


def dot(X, Y):
    return X @ Y.T


@attrs.frozen(kw_only=True)
class Cauchy(kk.DistanceKernel):
    width: float = 1.0

    def formula(self, squared_distance):
        return 1 / (1 + squared_distance / self.width**2)


@attrs.frozen(kw_only=True, eq=False)
class ComparedByIdentity(Cauchy):
    __eq__, __hash__ = object.__eq__, object.__hash__


@attrs.frozen(kw_only=True)
class Inverse(kk.DistanceKernel):
    def formula(self, squared_distance):
        return 1 / squared_distance


class WrongDiagonal(Cauchy):
    def diag(self, X):
        return 2 * super().diag(X)


class WrongProduct(Cauchy):
    def matmul(self, X, Y, V):
        return super().matmul(X, Y, np.abs(V))


class WrongWhenSparse(Cauchy):
    def __call__(self, X, Y=None):
        return super().__call__(X, Y) + sparse.issparse(X.values)


@pytest.mark.parametrize("kind", BUILT_IN, ids=lambda kind: kind.__name__)
def test_built_in_kernels_conform(kind):
    check_kernel(kind(dot, mercer=True) if kind is kk.Function else kind())


def test_other_sound_kernels_conform():
    check_kernel(Cauchy(width=2.0))
    check_kernel(kk.Function(lambda X, Y: dot(X, Y).astype(np.float32), mercer=True))
    check_kernel(MIXED, people(150)[0])
    check_kernel(kk.Overlap(), people(30)[0][["job", "housing"]])


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (Cauchy(width=[1.0]), "value"),
        (ComparedByIdentity(), "value"),
        (Inverse(), "finite"),
        (kk.Function(lambda X, Y: X[:, :1]), "finite"),
        (kk.Function(lambda X, Y: dot(X, Y) + X[:, :1]), "symmetry"),
        (WrongDiagonal(), "diag"),
        (WrongProduct(), "matmul"),
        (kk.Function(lambda X, Y: dot(X - X.mean(axis=0), Y - Y.mean(axis=0))), "independence"),
        (kk.RBF().after(lambda X: X / X.max()), "independence"),
        (WrongWhenSparse(), "sparse"),
        (kk.Function(lambda X, Y: dot(X, Y) * (1 + (len(X) > 100))), "compiled"),
        (kk.Function(lambda X, Y: np.sqrt(squared_distances(X, Y)), mercer=True), "proof"),
    ],
)
def test_a_broken_kernel_is_caught(kernel, name):
    with pytest.raises(AssertionError, match=f'fails the "{name}" check'):
        check_kernel(kernel)


def test_a_fault_in_the_compiled_loop_is_caught(monkeypatch):
    block = FusedGram.compute_block
    monkeypatch.setattr(FusedGram, "compute_block", lambda *arguments: block(*arguments) + 1e-7)
    with pytest.raises(AssertionError, match='"compiled"'):
        check_kernel(kk.RBF())


def test_a_fault_in_a_learner_is_caught(monkeypatch):
    monkeypatch.setattr(kk.KernelPCA, "transform", lambda self, X: np.full(len(X), np.nan))
    with pytest.raises(AssertionError, match=r'"learners".*KernelPCA'):
        check_kernel(kk.RBF())


def test_misuse_is_explained():
    with pytest.raises(TypeError, match=r"kk\.Function"):
        check_kernel(dot)
    with pytest.raises(ValueError, match="at least 4 rows"):
        check_kernel(kk.RBF(), [[1.0]])
    with pytest.raises(AssertionError, match="pass X"):
        check_kernel(kk.RBF().on("age"))
