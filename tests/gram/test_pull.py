"""The gradient of the distance in feature space, against finite differences of an oracle."""

import attrs
import numpy as np
import pytest
import scipy.special

import kernelkit as kk
from kernelkit.data.read import read_table
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points
from kernelkit.gram.row_gradient import feature_space_distance
from tests.expressions import assert_close, random_kernel, squared_distances


def compare(kernel, oracle, rng):
    train, rows = rng.uniform(0.1, 2, (12, 3)), rng.uniform(0.1, 2, (4, 3))
    weights = rng.normal(size=(4, 12))

    def distance(Z):
        return oracle(Z, Z, train).diagonal() - 2 * (weights * oracle(Z, train, train)).sum(axis=1)

    plan = Plan(kernel.resolve(train)._lower(()))
    value, gradient = feature_space_distance(
        plan, Points(read_table(rows)), Points(read_table(train)), weights
    )
    slopes = [(distance(rows + step) - distance(rows - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_close(value, distance(rows), 1e-9)
    size = np.abs(slopes).max() + np.abs(value).max()
    np.testing.assert_allclose(gradient, np.transpose(slopes), rtol=0, atol=1e-6 * size)


@pytest.mark.parametrize("seed", range(150))
def test_random_expressions(seed):
    rng = np.random.default_rng(seed)
    case = random_kernel(rng, 3, proved=seed % 2, nonnegative=True)
    while ".after(" in repr(case.kernel):  # a user's map has no gradient
        case = random_kernel(rng, 3, proved=seed % 2, nonnegative=True)
    compare(*case, rng)


@pytest.mark.parametrize(
    "f",
    [
        lambda d: scipy.special.erfc(d) + np.cos(d),
        lambda d: np.where(d < 1, (1 - d) ** 2, 0.0),
        lambda d: np.clip(2 - d, 0, 1.5) / (1 + np.log1p(d)),
        lambda d: 2.0**-d + np.expm1(-d),
    ],
)
def test_a_users_formula(f):
    @attrs.frozen
    class Own(kk.DistanceKernel):
        def formula(self, squared_distance):
            return f(squared_distance)

    compare(Own(), lambda X, Y, train: f(squared_distances(X, Y)), np.random.default_rng(0))
