"""Widths and periods in the data's own units, and columns that are constant but for rounding."""

from pathlib import Path

import attrs
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import kernelkit as kk
from kernelkit.extend import parameter
from tests.expressions import NAMESPACE, assert_close, periodic

RNG = np.random.default_rng(0)
TIMES = RNG.uniform(0, 120, (200, 1))
SHARES = RNG.dirichlet(np.ones(7), 240)
SIGNAL = RNG.standard_normal((240, 2))


@pytest.mark.parametrize("kernel", [kk.Laplacian(), kk.Matern(), kk.RationalQuadratic(), kk.Chi2()])
def test_default_widths_suit_digits(kernel):
    X, y = load_digits(return_X_y=True)
    train, test = np.random.default_rng(0).permutation(len(X))[:1000].reshape(2, -1)
    assert kk.SVC(kernel).fit(X[train], y[train]).score(X[test], y[test]) > 0.95


def test_a_standardized_sum_finds_its_period():
    y = np.sin(2 * np.pi * TIMES[:, 0] / 12)
    model = kk.KernelRidge((kk.Linear() + kk.Periodic(period=12)).standardized(), alpha=1e-3)
    assert model.fit(TIMES[:150], y[:150]).score(TIMES[150:], y[150:]) > 0.999
    assert model.kernel_.get_params()["periodic__period"] == 12


@pytest.mark.parametrize(
    ("expression", "seen"),
    [
        ("k.standardized()", lambda X: X),
        ("k.standardized().standardized()", lambda X: X),
        ("(k.on(1) * Constant()).named('a').standardized().on(1, 0)", lambda X: X[:, :1]),
        ("k.normalized().standardized({0: (3, 9)})", lambda X: X),
        ("k.standardized().after(absolute)", np.abs),
        ("k.after(absolute).standardized()", lambda X: np.abs(X - X.mean(0)) / X.std(0)),
        ("k.standardized(periods=True)", lambda X: X / X.std(0)),
    ],
)
def test_a_period_keeps_its_unit_under_any_nesting(expression, seen):
    X, (k, oracle) = SIGNAL[:20] * [30, 2], periodic(5, 1.5)
    kernel = eval(expression, NAMESPACE | {"k": k})
    assert_close(kernel(X), oracle(seen(X), seen(X), X[:, : seen(X).shape[1]]), 1e-11)
    assert eval(repr(kernel.resolve(X)), NAMESPACE) == kernel.resolve(X)


def test_a_file_of_format_1_keeps_its_periods_in_standard_deviations(tmp_path):
    folder = Path(__file__).parents[1] / "storage" / "kept" / "version1"
    model = kk.load(folder / "ridge_periodic.kk")  # test_kept.py compares its outputs
    assert "periods=True" in repr(model.kernel_)
    assert model.kernel == (kk.Linear() + kk.Periodic(period=12)).standardized(periods=True)
    kk.save(model, tmp_path / "again.kk")
    assert kk.load(tmp_path / "again.kk").kernel_ == model.kernel_


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("size", [1.0, 1e4])
@pytest.mark.parametrize("train_type", [np.float64, np.float32])
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear(), kk.Linear() + kk.RBF().on(2)], ids=repr)
def test_a_total_of_shares_counts_as_constant(kernel, train_type, size, container):
    def predictions(train_totals, new_totals):
        X, new = np.c_[SIGNAL[:200], train_totals], np.c_[SIGNAL[200:], new_totals]
        model = kk.KernelRidge(kernel.standardized(), tol=1e-9)
        return model.fit(container(X), SIGNAL[:200].sum(axis=1)).predict(container(new))

    totals = (size * SHARES[:200]).astype(train_type).sum(axis=1)
    found = predictions(totals, (size * SHARES[200:]).astype(np.float32).sum(axis=1))
    assert np.ptp(totals) > 0
    assert_close(found, predictions(np.ones(200), np.ones(40)), 1e-5)


@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1e-14), (0, 1e-16), (0, 2.0**-46), (1, 2.0**-40), (1.7e9, 1), (1e7, 1)]
)
def test_a_real_column_is_not_taken_for_rounding(offset, unit):
    steps = np.arange(20.0)[:, None] % 4
    kernel = kk.RBF().standardized()
    assert_close(kernel(offset + unit * steps), kernel(steps), 1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_what_is_left_of_one_after_all_shares_counts_as_constant(container):
    X = np.c_[SIGNAL[:200], 1 - SHARES[:200].sum(axis=1)]
    new = np.c_[SIGNAL[200:], 1 - SHARES[200:].astype(np.float32).sum(axis=1)]
    kernel = (kk.Linear() + kk.RBF()).standardized()
    expected = kernel.resolve(SIGNAL[:200])(SIGNAL[200:], SIGNAL[:200])
    assert_close(kernel.resolve(container(X))(container(new), container(X)), expected, 1e-9)


@attrs.frozen(kw_only=True)
class DampedWave(kk.DistanceKernel):
    cycle: float = parameter(12.0, role="period")
    reach: float = parameter(50.0, role="width")

    def formula(self, squared_distance):
        distance = np.sqrt(squared_distance)
        return np.cos(2 * np.pi * distance / self.cycle) * np.exp(-distance / self.reach)


def test_a_users_period_keeps_its_unit():
    distances = np.abs(TIMES - TIMES.T)
    expected = np.cos(2 * np.pi * distances / 12) * np.exp(-distances / 50)
    assert_close(DampedWave().standardized()(TIMES), expected, 1e-7)
    with pytest.raises(ValueError, match=r"has a period.*take it out of standardized"):
        (kk.Linear() + DampedWave(reach="scale")).standardized().resolve(TIMES)
