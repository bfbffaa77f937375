"""The support vector machine's quadratic program."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kernelkit as kk
from kernelkit.gram.stored import StoredGram
from kernelkit.solvers.box import Box
from kernelkit.solvers.interior_point import Dense, LowRank, interior_point
from kernelkit.solvers.qp import solve_qp
from tests.expressions import random_kernel
from tests.solvers.oracles import cvxopt_objective, kkt_gap, signed_coefficients


def labelled(rng, count, width):
    X = rng.standard_normal((count, width))
    score = X[:, 0] * X[:, -1] + 0.3 * rng.standard_normal(count)
    return X, np.where(score > np.quantile(score, rng.uniform(0.3, 0.7)), 1.0, -1.0)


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
    K, beta = np.exp(-0.5 * cdist(X, X, "sqeuclidean")), signed_coefficients(model, len(y))
    assert model.converged_
    assert kkt_gap(K, y, np.full(len(y), C), beta) <= tol
    assert model.objective_ == pytest.approx([beta @ K @ beta / 2 - y @ beta], rel=1e-9)


def test_start_at_the_optimum_takes_no_step():
    X, y = labelled(np.random.default_rng(1), 60, 3)
    gram, box = StoredGram((1 + X @ X.T) ** 2), box_for(y, 1.0)
    cold = solve_qp(gram, y, box, tol=1e-6)
    warm = solve_qp(gram, y, box, tol=1e-6, start=cold.coefficients)
    assert cold.iterations > warm.iterations == 0
    assert warm.objective == pytest.approx(cold.objective)


@pytest.mark.parametrize("low_rank", [False, True])
def test_interior_point_reaches_cvxopts_objective(low_rank):
    X, y = labelled(np.random.default_rng(2), 80, 5)
    features, costs = X**2, np.full(len(y), 10.0)
    K = features @ features.T
    hessian = LowRank(np.ascontiguousarray(features.T)) if low_rank else Dense(K.copy())
    beta = interior_point(hessian, box_for(y, costs), np.zeros(len(y)), y, 1e-6)
    assert kkt_gap(K, y, costs, beta) < 1e-3
    assert beta @ K @ beta / 2 - y @ beta == pytest.approx(cvxopt_objective(K, y, costs))
