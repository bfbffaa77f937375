"""Each base kernel against its definition, in every layout that the engine tells apart."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise

import kernelkit as kk
from tests import expressions as ex
from tests.expressions import assert_close

#: Each maps the typical squared length of a row to a case whose values are of size about 1.
CASES = {
    "linear": lambda size: ex.linear(),
    "polynomial": lambda size: ex.polynomial(3, 1 / size, 0.5),
    "rbf": lambda size: ex.rbf(0.7 / size),
    "rbf_scale": lambda size: ex.rbf("scale"),
    "sigmoid": lambda size: ex.sigmoid(1 / size, -0.3),
    "laplacian": lambda size: ex.laplacian(0.6 / size),
    "matern_1_2": lambda size: ex.matern(0.5, size**0.5),
    "matern_3_2": lambda size: ex.matern(1.5, size**0.5),
    "matern_5_2": lambda size: ex.matern(2.5, size**0.5),
    "rational_quadratic_1": lambda size: ex.rational_quadratic(1.0, size**0.5),
    "rational_quadratic": lambda size: ex.rational_quadratic(0.78, size**0.5),
    "periodic": lambda size: ex.periodic(1.7, size**0.5),
    "cosine": lambda size: ex.cosine(),
    "chi2": lambda size: ex.chi2(0.8 / size),
    "intersection": lambda size: ex.intersection(),
    "tanimoto": lambda size: ex.tanimoto(),
    "constant": lambda size: ex.constant(2.5),
}

#: Rows of X, rows of Y, columns, and the share of values that are not 0.
LAYOUTS = [
    (1, 1, 1, 1.0),
    (1, 67, 3, 1.0),
    (65, 1, 9, 0.7),
    (33, 31, 25, 1.0),
    (131, 70, 2, 0.6),
    (19, 37, 131, 1.0),
    (70, 45, 300, 0.03),
    (21, 13, 2001, 0.001),
]


def draw(rng, count, width, density, nonnegative):
    rows = rng.standard_normal((count, width)) * (rng.random((count, width)) < density)
    if count > 2:
        rows[1], rows[-1] = 0, rows[0]
    return np.abs(rows) if nonnegative else rows


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", CASES)
def test_base_kernel_follows_its_definition(name, container, path):
    rng = np.random.default_rng(0)
    for height, count, width, density in LAYOUTS:
        kernel, oracle = CASES[name](width * density)
        nonnegative = name in ("chi2", "intersection")
        X, Y = (draw(rng, n, width, density, nonnegative) for n in (height, count))
        square, across = oracle(X, X, X), oracle(X, Y, X)
        A, B = container(X), container(Y)
        K, resolved = kernel(A), kernel.resolve(A)
        assert type(K) is np.ndarray
        assert K.dtype == np.float64
        assert np.array_equal(K, K.T)
        assert_close(K, square)
        assert_close(kernel.diag(A), square.diagonal())
        assert_close(resolved(A, B), across)
        assert_close(resolved(A, Y), across)
        V, v = rng.random((count, 3)), rng.random(height)
        assert_close(resolved.matmul(A, B, V), across @ V)
        assert_close(resolved.matmul(A, A, v), square @ v)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_rbf_takes_a_gamma_for_each_column(container, path):
    X = draw(np.random.default_rng(1), 35, 4, 0.7, False)
    kernel, oracle = ex.rbf((0.1, 0.0, 2.0, 0.5))
    assert_close(kernel(container(X)), oracle(X, X, X))


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (kk.RBF(gamma=0.3), lambda X: pairwise.rbf_kernel(X, gamma=0.3)),
        (kk.Polynomial(), lambda X: pairwise.polynomial_kernel(X, gamma=1)),
        (kk.Sigmoid(), lambda X: pairwise.sigmoid_kernel(X, gamma=1, coef0=0)),
        (kk.Laplacian(gamma=1), lambda X: pairwise.laplacian_kernel(X, gamma=1)),
        (kk.Chi2(gamma=1), pairwise.chi2_kernel),
        (kk.Cosine(), pairwise.cosine_similarity),
        (kk.Matern(length_scale=1), gp.Matern()),
        (kk.Matern(nu=0.5, length_scale=2), gp.Matern(nu=0.5, length_scale=2)),
        (kk.Matern(nu=2.5, length_scale=2), gp.Matern(nu=2.5, length_scale=2)),
        (kk.RationalQuadratic(length_scale=1), gp.RationalQuadratic()),
        (kk.Periodic().on(0), lambda X: gp.ExpSineSquared()(X[:, :1])),
    ],
    ids=lambda value: repr(value) if isinstance(value, kk.Kernel) else "",
)
def test_defaults_and_conventions_are_scikit_learns(kernel, reference):
    X = np.random.default_rng(2).random((20, 3))
    assert_close(kernel(X), reference(X))


def test_function_gives_its_blocks(path):
    rng = np.random.default_rng(3)
    X, Y, V = rng.random((70, 3)), rng.random((9, 3)), rng.random((9, 2))
    kernel = kk.Function(lambda A, B: (1 + A @ B.T) ** 2)
    assert_close(kernel(X), (1 + X @ X.T) ** 2)
    assert_close(kernel.diag(X), (1 + (X * X).sum(axis=1)) ** 2)
    expected = (1 + X[:, :2] @ Y[:, :2].T) ** 2 * np.exp(-ex.squared_distances(X, Y)) + X @ Y.T
    compound = kernel.on(0, 1) * kk.RBF(gamma=1) + kk.Linear()
    assert_close(compound(X, Y), expected)
    assert_close(compound.matmul(X, Y, V), expected @ V)


def test_precomputed_is_its_input():
    X = np.random.default_rng(4).random((6, 3))
    K = X @ X.T
    assert np.array_equal(kk.Precomputed()(K), K)
    assert np.array_equal(kk.Precomputed().diag(K), K.diagonal())
    assert not np.shares_memory(kk.Precomputed()(K), K)
