"""Under default widths, a kernel depends on neither the data's unit nor its idle columns."""

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import kernelkit as kk
from kernelkit.kernels.parameters import roles
from kernelkit.kernels.validation import parameter
from tests.expressions import assert_close, random_unit_free_kernel, sigmoid

SEEDS = range(30)
WITH_WIDTH = [kk.RBF(), kk.Laplacian(), kk.Matern(), kk.RationalQuadratic(), kk.Chi2()]


def draw(seed, stationary=False):
    rng = np.random.default_rng(seed)
    width = int(rng.choice([1, 3, 8]))
    kernel, oracle = random_unit_free_kernel(rng, width, seed % 4, stationary)
    X, Y = (rng.random((n, width)) * (rng.random((n, width)) < 0.7) for n in (25, 9))
    return rng, kernel, oracle, X, Y


def test_a_change_of_units_changes_nothing():
    for seed in SEEDS:
        rng, kernel, oracle, X, Y = draw(seed)
        for unit in (1.0, 10 ** rng.uniform(-30, 30)):
            assert_close(kernel.resolve(unit * X)(unit * Y, unit * X), oracle(Y, X, X), 1e-10)


def test_a_shift_changes_nothing():
    for seed in SEEDS:
        rng, kernel, oracle, X, _ = draw(seed, stationary=True)
        assert_close(kernel(X + 1e3 * rng.standard_normal(X.shape[1])), oracle(X, X, X), 1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_weights_act_as_repeats(container):
    for seed in SEEDS:
        rng, kernel, oracle, X, Y = draw(seed)
        counts = rng.integers(4, size=len(X))
        resolved = kernel.resolve(container(X), counts)
        assert_close(resolved(Y, X), oracle(Y, X, X.repeat(counts, axis=0)), 1e-10)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [*WITH_WIDTH, kk.Matern().standardized()], ids=repr)
def test_a_constant_or_nearly_constant_column_changes_nothing(kernel, container):
    rng = np.random.default_rng(0)
    X, steps = rng.random((30, 3)), rng.integers(-2, 3, 30)
    for column in (0 * steps, 7 + 0 * steps, 1 + steps * 2.0**-52, 1 + steps * 2.0**-23):
        assert_close(kernel(container(np.column_stack([X, column]))), kernel(X), 1e-5)


def test_the_order_of_labelled_columns_changes_nothing():
    for seed in SEEDS:
        rng, kernel, oracle, X, Y = draw(seed)
        first = int(rng.choice([0, 1990]))
        labels = first + np.arange(X.shape[1])
        train, new = (pd.DataFrame(rows, columns=labels) for rows in (X, Y))
        found = kernel.resolve(train)(new[rng.permutation(labels)], train)
        assert_close(found, oracle(Y, X, X), 1e-10)


def test_batches_resolve_as_the_whole_does():
    rng = np.random.default_rng(0)
    X = np.sort(rng.random((40_000, 3)), axis=0)
    X[:, 2] = 1 + rng.integers(-2, 3, len(X)) * 2.0**-23
    weights = rng.integers(3, size=len(X))
    kernel = sum(WITH_WIDTH) + (kk.Linear() + kk.Laplacian().on(2)).standardized()
    model = kk.Nystroem(kernel, rank=5).fit(X, sample_weight=weights)
    assert_close(model.kernel_(X[::1000]), kernel.resolve(X, weights)(X[::1000]), 1e-9)


def test_the_sigmoid_accepts_scale():
    X = np.random.default_rng(0).random((9, 2))
    kernel, oracle = sigmoid("scale", 0.3)
    assert_close(kernel(1e5 * X), oracle(X, X, X))


@attrs.frozen(kw_only=True)
class Cauchy(kk.DistanceKernel):
    reach: float = parameter("scale", role="width")
    sigma: float = 1.0
    height: float = 1.0

    def formula(self, squared_distance):
        return self.height / (1 + squared_distance / (2 * self.reach**2))


def test_a_users_kernel_declares_its_roles():
    X = np.random.default_rng(0).random((9, 2))
    assert_close(Cauchy()(X), kk.RationalQuadratic()(X))
    assert roles(2 * Cauchy()) == {
        "reach": "width",
        "sigma": "width",
        "height": None,
        "weight": "weight",
    }
    with pytest.raises(ValueError, match="Cauchy's reach must be a finite number above 0"):
        Cauchy(reach=0)
    with pytest.raises(ValueError, match=r"role must be one of .* not 'length'"):
        parameter(1.0, role="length")
