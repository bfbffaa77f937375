"""Kernels that users define by one formula."""

import math
import pickle

import attrs
import numpy as np
import pytest
from scipy import sparse, special

import kernelkit as kk
from tests.expressions import assert_close, squared_distances

X, Y = np.split(np.random.default_rng(0).standard_normal((54, 3)), [35])
D = squared_distances(X, Y)


@attrs.frozen(kw_only=True)
class Cauchy(kk.DistanceKernel):
    width: float = 1.0

    def formula(self, squared_distance):
        return 1 / (1 + squared_distance / self.width**2)


@attrs.frozen(kw_only=True)
class OfDistance(kk.DistanceKernel):
    f: object

    def formula(self, squared_distance):
        return self.f(squared_distance)


@attrs.frozen(kw_only=True)
class OfProduct(kk.DotProductKernel):
    f: object

    def formula(self, dot_product):
        return self.f(dot_product)


def in_place(d):
    value = d * 2
    value += 1
    value /= 3
    return value + d


def test_distance_kernel(path):
    kernel, expected = Cauchy(width=2), 1 / (1 + D / 4)
    assert_close(kernel(X, Y), expected)
    assert_close(kernel(sparse.csr_array(X), Y), expected)
    assert_close(kernel.diag(X), np.ones(len(X)))
    assert_close(kernel.matmul(X, Y, Y), expected @ Y)


def test_dot_product_kernel(path):
    kernel = OfProduct(f=lambda p: np.exp(p / 3))
    assert_close(kernel(X, Y), np.exp(X @ Y.T / 3))
    assert_close(kernel.diag(X), np.exp((X * X).sum(axis=1) / 3))


@pytest.mark.parametrize(
    "f",
    [
        pytest.param(lambda d: np.where(d < 4, (1 - d / 4) ** 2, 0), id="where"),
        pytest.param(lambda d: np.clip(3 - d, 0, 2), id="clip"),
        pytest.param(lambda d: np.sinc(d), id="sinc"),
        pytest.param(lambda d: (1 + d) ** -2.5 + d**0.3 + 2**-d + d**0, id="powers"),
        pytest.param(lambda d: ((d > 1) & ~(d > 5)) * d, id="masks"),
        pytest.param(lambda d: 1.0 * ((d > 1) + (d > 5)), id="sum of masks"),
        pytest.param(lambda d: special.j0(np.sqrt(d)) + special.erfc(d), id="scipy.special"),
        pytest.param(lambda d: np.ones_like(d), id="constant"),
        in_place,
    ],
)
def test_formula_means_what_it_does_on_arrays(f, path):
    assert_close(OfDistance(f=f)(X, Y), f(D))
    assert_close(OfDistance(f=f).matmul(X, Y, abs(Y)), f(D) @ abs(Y))


def test_formula_joins_the_algebra(path):
    kernel = 2 * Cauchy().on(0, 1) + kk.Linear()
    assert kernel.get_params() == {"cauchy__width": 1, "cauchy__weight": 2, "linear__weight": 1}
    changed = pickle.loads(pickle.dumps(kernel.with_params(cauchy__width=3.0)))
    assert eval(repr(changed), {"Cauchy": Cauchy, "Linear": kk.Linear}) == changed
    assert_close(changed(X, Y), 2 / (1 + squared_distances(X[:, :2], Y[:, :2]) / 9) + X @ Y.T)


def test_formula_trains_like_the_built_in_kernel_that_it_equals():
    own, built_in = Cauchy(width=2**0.5), kk.RationalQuadratic(length_scale=1)
    first, second = (kk.KernelRidge(k).fit(X, X[:, 0]).predict(Y) for k in (own, built_in))
    assert_close(first, second, 1e-9)


@pytest.mark.parametrize(
    "f",
    [
        pytest.param(lambda d: 1.0 if d < 1 else 0.0, id="if"),
        pytest.param(lambda d: max(d, 1), id="max"),
        pytest.param(lambda d: math.exp(-d), id="math"),
        pytest.param(lambda d: d[0], id="index"),
        pytest.param(lambda d: np.sum(d), id="np.sum"),
        pytest.param(lambda d: np.add.reduce(d), id="reduce"),
        pytest.param(lambda d: np.asarray(d), id="asarray"),
        pytest.param(lambda d: d * np.ones(2), id="array"),
        pytest.param(lambda d: d * 1j, id="complex"),
        pytest.param(lambda d: None, id="no result"),
        pytest.param(lambda d: d / d.max(), id="method"),
        pytest.param(lambda d: d.astype(int), id="astype"),
    ],
)
def test_untraceable_formula_says_how_to_write_it(f):
    with pytest.raises(TypeError, match=r"OfDistance\.formula.*ufuncs.*kk\.Function"):
        OfDistance(f=f)(X)


def test_formula_that_is_not_finite_is_named(path):
    with pytest.raises(kk.NonFiniteKernelError, match=r"^OfDistance.*row 0 with"):
        (kk.Linear() + OfDistance(f=np.reciprocal))(X)
