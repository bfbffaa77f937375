"""Inputs on which other solvers never finish. Ctrl-C is tested in `tests/runtime`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import assert_optimal, blobs, each, each_container, rbf

pytestmark = pytest.mark.usefixtures("path")

#: The output where all rows look alike, a third have the target −1, and the rest +1.
CONSTANTS = {kk.SVC: 1, kk.SVR: 0.9, kk.KernelRidge: 1 / 3}


@each(kk.SVC)
@each_container
def test_cubic_kernel_far_from_the_origin(make, container):
    rng = np.random.default_rng(1)
    X, y = rng.normal(100, 1, (80, 2)), rng.integers(2, size=80)
    model, K = make(kk.Polynomial(degree=3), tol=1e-3), (X.astype(np.longdouble) @ X.T + 1) ** 3
    if warning := oracles.fit_noting_warning(model, container(X), y):
        assert "scale of the data" in warning
        assert_nearly_optimal(model, K, y)
    else:
        assert_optimal(model, K, y)


def test_a_constant_is_returned_where_it_is_the_optimum_and_rounding_hides_that():
    rng = np.random.default_rng(0)
    X, y = rng.normal(100, 1, (80, 2)), rng.integers(2, size=80)
    model = kk.SVC(kk.Polynomial(degree=3))
    assert oracles.fit_noting_warning(model, X, y)
    primal = oracles.primal_and_dual(model, (X.astype(np.longdouble) @ X.T + 1) ** 3, y)[0]
    assert primal <= 2 * np.bincount(y).min() + 0.1


def assert_nearly_optimal(model, K, y):
    """A fit that warns has still gained most of what the dual bound allows over a constant."""
    primal, dual, _ = oracles.primal_and_dual(model, K, y)
    constant = 2 * model.C * np.unique(y, return_counts=True)[1].min()
    assert primal < constant
    assert primal - dual < 0.25 * (constant - dual)


@each(kk.SVC)
@each_container
def test_one_column_dwarfs_the_others(make, container):
    X, y = blobs()
    X[:, 2] *= 1e5
    assert_optimal(make(kk.Linear(), tol=1e-3).fit(container(X), y), X @ X.T, y)


@each(kk.SVC)
def test_huge_cost_on_overlapping_classes(make):
    X, y = blobs()
    assert_optimal(make(kk.Linear(), C=1e10, tol=1e-3).fit(X, y), X.astype(np.longdouble) @ X.T, y)


def test_huge_cost_where_rounding_is_about_as_large_as_tol():
    X, y = blobs(2000)
    assert_optimal(kk.SVC(kk.Linear(), C=1e10).fit(X, y), X.astype(np.longdouble) @ X.T, y)


def test_huge_cost_where_rounding_is_larger_than_tol():
    X, y = blobs(columns=2)
    model = kk.SVC(kk.Polynomial(degree=2), C=1e11)
    assert "lower C" in oracles.fit_noting_warning(model, X, y)
    assert_nearly_optimal(model, (X.astype(np.longdouble) @ X.T + 1) ** 2, y)


@each(kk.SVC)
@each_container
def test_every_row_twice_with_opposite_labels(make, container):
    X, y = blobs(100)
    X, y = np.vstack([X, X]), np.concatenate([y, -y])
    model = make(kk.RBF(gamma=0.2)).fit(container(X), y)
    assert_optimal(model, rbf(X, X), y)
    assert_allclose(model.objective_, -200)


@each(kk.KernelRidge)
def test_every_row_twice_with_opposite_targets(make):
    X, y = blobs(100)
    model = make(kk.RBF()).fit(np.vstack([X, X]), np.concatenate([3 + y, 3 - y]))
    assert_allclose(model.predict(X), 3)


@each()
@each_container
@pytest.mark.parametrize("value", [0.0, 0.1])
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear(), kk.RBF().standardized()], ids=repr)
def test_all_rows_equal(make, container, value, kernel):
    X, y = container(np.full((30, 3), value)), np.repeat([-1, 1], [10, 20])
    model = make(kernel).fit(X, y)
    expected = CONSTANTS.get(type(model), 0)
    assert_allclose(oracles.outputs(model, X), expected, atol=1e-9)
    if isinstance(model, kk.SVC):
        assert_optimal(model, np.ones((30, 30)), y)


@each()
@each_container
def test_a_kernel_that_sees_no_column(make, container):
    X, y = container(blobs(30)[0]), np.repeat([-1, 1], [10, 20])
    model = make(kk.Constant()).fit(X, y)
    expected = CONSTANTS.get(type(model), 0)
    assert_allclose(oracles.outputs(model, X), expected, atol=1e-9)


@each()
@pytest.mark.parametrize("indefinite", ["raise", "clip", "allow"])
def test_asymmetric_matrix_is_refused_with_two_entries(make, indefinite):
    X, y = blobs()
    K = rbf(X, X)
    K[3, 17] += 0.01
    with pytest.raises(ValueError, match="not symmetric") as caught:
        make(kk.Precomputed(), indefinite=indefinite).fit(K, y)
    assert "[3, 17]" in str(caught.value)
    assert "[17, 3]" in str(caught.value)


def test_one_asymmetric_entry_is_found_in_a_matrix_too_large_to_test_whole():
    X, y = blobs(1700)
    K = rbf(X, X)
    K[1234, 77] += 0.01
    with pytest.raises(ValueError, match=r"\[1234, 77\]"):
        kk.SVC(kk.Precomputed()).fit(K, y)


@each()
def test_asymmetry_from_rounding_is_accepted(make):
    X, y = blobs()
    K = rbf(X, X)
    rounded = K * (1 + 1e-15 * np.random.default_rng(0).standard_normal(K.shape))
    expected = oracles.reference_outputs(make, K, y)
    assert_allclose(oracles.reference_outputs(make, rounded, y), expected, atol=1e-6)
