"""The support vector machine's quadratic program."""

import attrs
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import kernelkit as kk
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.solvers.qp import alternation, dual
from kernelkit.solvers.qp.interior_point import Dense, LowRank, interior_point
from kernelkit.solvers.qp.problem import Box
from kernelkit.solvers.qp.solve import solve_qp
from kernelkit.solvers.solution import Settings
from tests.expressions import random_kernel
from tests.solvers.oracles import cvxopt_objective, kkt_gap, signed_coefficients


def labelled(rng, count, width):
    X = rng.standard_normal((count, width))
    score = X[:, 0] * X[:, -1] + 0.3 * rng.standard_normal(count)
    return X, np.where(score > np.quantile(score, rng.uniform(0.3, 0.7)), 1.0, -1.0)


def rbf_half(A, B):
    return np.exp(-0.5 * cdist(A, B, "sqeuclidean"))


class Products:
    """Stands for `rbf_half(X, X)` in a product with a sparse vector."""

    def __init__(self, X):
        self.X = X

    def __matmul__(self, beta):
        return rbf_half(self.X, self.X[beta != 0]) @ beta[beta != 0]


def box_for(y, costs):
    return Box(np.minimum(y * costs, 0), np.maximum(y * costs, 0))


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
@pytest.mark.parametrize("seed", range(30))
def test_random_problem_reaches_cvxopts_objective(seed, solver):
    rng = np.random.default_rng(seed)
    X, y = labelled(rng, rng.integers(5, 90), rng.integers(1, 6))
    kernel, oracle = random_kernel(rng, X.shape[1], depth=seed % 3)
    C, weights = 10 ** rng.uniform(-2, 2), rng.uniform(0.2, 3, len(y))
    model = kk.SVC(kernel.resolve(X), C, tol=1e-6, solver=solver).fit(X, y, weights)
    K, beta = oracle(X, X, X), signed_coefficients(model, len(y))
    assert model.converged_
    assert kkt_gap(K, y, C * weights, beta) <= 1e-6
    assert model.objective_ == pytest.approx([beta @ K @ beta / 2 - y @ beta], rel=1e-9)
    assert model.objective_ == pytest.approx([cvxopt_objective(K, y, C * weights)], rel=1e-6)


@pytest.mark.parametrize(("C", "tol"), [(1, 1e-3), (1, 1e-8), (300, 1e-3)])
def test_problem_of_several_blocks_meets_tol_in_float64(C, tol):
    X, y = labelled(np.random.default_rng(0), 3001, 4)
    model = kk.SVC(kk.RBF(gamma=0.5), C, tol=tol).fit(X, y)
    K, beta = rbf_half(X, X), signed_coefficients(model, len(y))
    assert model.converged_
    assert kkt_gap(K, y, np.full(len(y), C), beta) <= tol
    assert model.objective_ == pytest.approx([beta @ K @ beta / 2 - y @ beta], rel=1e-9)


def test_start_at_the_optimum_takes_no_step():
    X, y = labelled(np.random.default_rng(1), 60, 3)
    model = kk.SVC(kk.Polynomial(degree=2), tol=1e-6, warm_start=True).fit(X, y)
    steps, objective = model.n_iter_, model.objective_
    assert steps > model.fit(X, y).n_iter_ == 0
    assert model.objective_ == pytest.approx(objective)


@pytest.mark.parametrize(
    "kernel", [kk.RBF(gamma=0.5), kk.Function(rbf_half, mercer=True)], ids=repr
)
def test_problem_that_is_solved_in_stages(kernel):
    X, y = labelled(np.random.default_rng(0), 6500, 3)
    with config_context(working_memory=20):  # so that a function's matrix is not stored
        model = kk.SVC(kernel).fit(X, y)
    beta = signed_coefficients(model, len(y))
    assert kkt_gap(Products(X), y, np.ones(len(y)), beta) <= model.tol


@pytest.mark.parametrize("distance", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("far", [3, 20, 300])
def test_rows_that_float32_cannot_tell_apart_are_measured_in_float64(far, distance):
    X, y = labelled(np.random.default_rng(far), 2000, 2)
    X[:far] += distance
    model = kk.SVC(kk.RBF(gamma=0.5), C=10).fit(X, y)
    assert model.converged_
    assert kkt_gap(rbf_half(X, X), y, np.full(len(y), 10), signed_coefficients(model, 2000)) <= 1e-3


def test_threads_change_no_bit():
    X, y = labelled(np.random.default_rng(3), 4000, 9)
    for labels in y, y + 3 * (X[:, 1] > 0) + 9 * (X[:, 2] > 1):
        found = []
        for threads in (1, 2, 5):
            with threadpool_limits(threads):
                found.append(kk.SVC(C=3).fit(X, labels).dual_coef_)
        assert np.array_equal(found[0], found[1])
        assert np.array_equal(found[0], found[2])


def test_an_error_in_a_function_that_compiled_code_calls_reaches_the_caller():
    X, y = labelled(np.random.default_rng(0), 3000, 3)

    def fails_on_a_product(A, B):
        if len(A) != len(B):
            raise ZeroDivisionError
        return rbf_half(A, B)

    with config_context(working_memory=1), pytest.raises(ZeroDivisionError):
        kk.SVC(kk.Function(fails_on_a_product, mercer=True)).fit(X, y)


def test_an_entry_that_is_not_finite_is_named_though_the_diagonal_is():
    @attrs.frozen(kw_only=True)
    class Root(kk.DistanceKernel):
        def formula(self, squared_distance):
            return np.sqrt(100 - squared_distance)

        def _doubt(self):  # so that no Mercer check meets the entry first
            return None

    X, y = labelled(np.random.default_rng(0), 3000, 3)
    X[7] = 8
    with pytest.raises(kk.NonFiniteKernelError, match=r"Root.*row 7"):
        kk.SVC(Root()).fit(X, y)


@pytest.mark.parametrize("low_rank", [False, True])
def test_interior_point_reaches_cvxopts_objective(low_rank):
    X, y = labelled(np.random.default_rng(2), 80, 5)
    features, costs = X**2, np.full(len(y), 10.0)
    K = features @ features.T
    hessian = LowRank(np.ascontiguousarray(features.T)) if low_rank else Dense(K.copy())
    beta = interior_point(hessian, box_for(y, costs), np.zeros(len(y)), y, 1e-6)
    assert kkt_gap(K, y, costs, beta) < 1e-3
    assert beta @ K @ beta / 2 - y @ beta == pytest.approx(cvxopt_objective(K, y, costs))


def test_a_gap_that_rounding_holds_up_is_not_chased_to_the_limit_on_work(monkeypatch):
    turns, turn = [], alternation.improve_by_interior_point
    monkeypatch.setattr(
        alternation, "improve_by_interior_point", lambda *given: turns.append(0) or turn(*given)
    )
    X = np.random.default_rng(0).standard_normal((1000, 3))
    with pytest.warns(ConvergenceWarning):
        kk.SVR(kk.RBF(gamma=0.5), C=7e12, epsilon=7e10).fit(X, 2e12 * np.sin(X.sum(axis=1)))
    assert len(turns) <= 5


def test_rows_that_mostly_coincide_in_their_dense_columns_stay_in_float32(monkeypatch):
    monkeypatch.delattr(alternation.Alternation, "finish")
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((1500, 101)) < 0.05)
    y = np.where(X[:, :20].sum(axis=1) + rng.normal(size=1500) > 1, 1.0, -1.0)
    model = kk.SVC(kk.RBF(gamma=1).on(0) + kk.Linear().on(range(1, 101)) ** 2, C=0.01).fit(X, y)
    K = np.exp(-np.square(X[:, :1] - X[:, 0])) + (X[:, 1:] @ X[:, 1:].T) ** 2
    assert kkt_gap(K, y, np.full(1500, 0.01), signed_coefficients(model, 1500)) <= model.tol


def test_float32_is_left_when_its_errors_rival_the_objective(monkeypatch):
    run = dual.run_smo

    def stop(matrices, *_):
        raise StopIteration(matrices.float32_error)

    def run_once(*given):
        monkeypatch.setattr(dual, "run_smo", stop)
        run(*given)

    monkeypatch.setattr(dual, "run_smo", run_once)
    monkeypatch.setattr(alternation, "improve_by_interior_point", lambda *_: False)
    with pytest.raises(StopIteration, match=r"^0.0$"):
        kk.SVC(C=3e5).fit(*labelled(np.random.default_rng(0), 4000, 2))


@pytest.mark.parametrize("method", ["auto", "cvxopt"])
@pytest.mark.parametrize("seed", range(4))
def test_any_bounds_targets_and_sum(seed, method):
    rng = np.random.default_rng(seed)
    X, targets, lower = rng.standard_normal((70, 3)), rng.normal(size=70), rng.uniform(-2, 1, 70)
    upper = lower + rng.uniform(0.1, 3, 70)
    K, total = rbf_half(X, X), rng.uniform(lower.sum(), upper.sum())
    found = solve_qp(StoredGram(K), targets, (lower, upper), Settings(1e-8, method), total)
    beta = found.coefficients[:, 0]
    excess = targets - K @ beta - found.intercepts
    assert beta.sum() == pytest.approx(total)
    assert np.array_equal(beta, beta.clip(lower, upper))
    assert excess[beta < upper].max() <= 1e-8
    assert excess[beta > lower].min() >= -1e-8
    assert found.objectives == pytest.approx([beta @ K @ beta / 2 - targets @ beta])


@pytest.mark.parametrize(
    ("bounds", "total", "message"),
    [((0, np.inf), 1, "finite"), ((1, 1), 3, "the smaller"), ((0, 1), 4, "sums to 4")],
)
def test_a_program_with_no_room_is_refused(bounds, total, message):
    with pytest.raises(ValueError, match=message):
        solve_qp(StoredGram(np.eye(3)), np.zeros(3), bounds, Settings(), total)
