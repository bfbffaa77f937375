"""Parameter names, changed copies, and what is learned from data."""

import numpy as np
import pytest
from scipy import sparse

import kernelkit as kk
from tests.expressions import assert_close

X = np.random.default_rng(0).normal([5, 0, -1], [1, 2, 3], (30, 3))
rbf, linear = kk.RBF(gamma=2), kk.Linear()


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (kk.RBF(), {"gamma": "scale"}),
        (linear, {}),
        (kk.Polynomial(), {"degree": 3, "gamma": 1, "coef0": 1}),
        (rbf.on(0).standardized().normalized(), {"gamma": 2}),
        (rbf * linear, {"rbf__gamma": 2}),
        (rbf + 3 * linear, {"rbf__gamma": 2, "rbf__weight": 1, "linear__weight": 3}),
        (
            rbf + kk.RBF(),
            {"rbf1__gamma": 2, "rbf1__weight": 1, "rbf2__gamma": "scale", "rbf2__weight": 1},
        ),
        (
            rbf * kk.Laplacian(gamma=1) + linear,
            {
                "product__rbf__gamma": 2,
                "product__laplacian__gamma": 1,
                "product__weight": 1,
                "linear__weight": 1,
            },
        ),
    ],
    ids=repr,
)
def test_parameter_names(kernel, expected):
    assert kernel.get_params() == expected


@pytest.mark.parametrize(
    "money",
    [
        (3 * rbf).on(0).standardized().named("money"),
        3 * rbf.named("money").on(0).standardized(),
        (rbf.on(0) * 3).named("money").standardized(),
    ],
)
def test_wrappers_and_factors_add_no_level(money):
    expected = {"money__gamma": 2, "money__weight": 3, "linear__weight": 1}
    assert (money + linear).get_params() == expected


def test_with_params_changes_a_copy():
    def build(period, season_weight, gamma, weight):
        season = (kk.Periodic(period=period) * rbf).named("season")
        return season_weight * season + weight * kk.RBF(gamma=gamma).on(0)

    kernel = build(1, 1, 4, 5)
    changed = kernel.with_params(
        season__periodic__period=7, season__weight=0.5, rbf__gamma=3, rbf__weight=1
    )
    assert changed == build(7, 0.5, 3, 1)
    assert kernel == build(1, 1, 4, 5)
    assert rbf.with_params(gamma=3) == kk.RBF(gamma=3)


def test_with_params_validates_names_and_values():
    with pytest.raises(ValueError, match=r"'rbf__gama'.*rbf__gamma"):
        (rbf + linear).with_params(rbf__gama=1)
    with pytest.raises(ValueError, match="gamma"):
        (rbf + linear).with_params(rbf__gamma=-1)
    with pytest.raises(ValueError, match="negative"):
        (rbf + linear).with_params(rbf__weight=-1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_scale_is_1_over_the_total_variance(container):
    rows = np.where(X > 0, X, 0)
    assert kk.RBF().resolve(container(rows)).gamma == pytest.approx(1 / rows.var(axis=0).sum())
    assert kk.RBF().resolve(container(np.full((7, 2), 0.1))).gamma == 1


def test_scale_resolves_on_what_its_kernel_sees():
    kernel = kk.RBF().on(1) + kk.RBF().standardized() + kk.RBF().after(np.tanh)
    found = kernel.resolve(X).get_params()
    expected = [1 / X[:, 1].var(), 1 / 3, 1 / np.tanh(X).var(axis=0).sum()]
    assert [found[f"rbf{i}__gamma"] for i in (1, 2, 3)] == pytest.approx(expected)


def test_resolved_kernel_keeps_what_it_learned():
    resolved = (kk.RBF() + linear.standardized()).resolve(X)
    assert resolved.resolve(10 * X[:5]) == resolved
    assert_close(resolved(X[:5]), resolved(X)[:5, :5])


def test_standardized_leaves_the_scale_of_a_constant_column():
    resolved = rbf.standardized().resolve([[3.0, 1], [3.0, 3]])
    assert_close(resolved([[3.0, 1]], [[4.0, 1]]), [[np.exp(-2)]])


@pytest.mark.parametrize("kernel", [kk.RBF(), linear.standardized(), linear + kk.RBF().on(0)])
def test_two_sets_of_rows_need_a_resolved_kernel(kernel):
    with pytest.raises(ValueError, match="resolve"):
        kernel(X, X[:3])
    with pytest.raises(ValueError, match="resolve"):
        kernel.matmul(X, X[:3], np.ones(3))
