"""What the learners do with a kernel that is refuted on their training rows."""

import pickle

import numpy as np
import pytest
from sklearn import decomposition, svm

import kernelkit as kk
from tests.expressions import assert_close
from tests.solvers.oracles import kkt_gap, ridge, signed_coefficients

X, NEW = np.split(np.random.default_rng(0).standard_normal((85, 3)), [70])
TARGET = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
LABELS = np.sign(TARGET)
KERNEL = kk.Sigmoid(gamma=0.6, coef0=0.3)
K, K_NEW = np.tanh(0.6 * X @ X.T + 0.3), np.tanh(0.6 * NEW @ X.T + 0.3)
WEIGHTS = {"unweighted": np.ones(70), "weighted": np.random.default_rng(1).uniform(0.5, 3, 70)}
LEARNERS = [kk.SVC, kk.KernelRidge, kk.KernelPCA]


def clipped(weights):
    """The positive part's matrix on the training rows, and between new rows and those."""
    roots = np.sqrt(weights)
    values, vectors = np.linalg.eigh(K * np.outer(roots, roots))
    assert values[0] < -1
    to_features = roots[:, None] * vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])
    old, new = K @ to_features, K_NEW @ to_features
    return old @ old.T, new @ old.T


@pytest.mark.parametrize("learner", LEARNERS)
def test_refuted_kernel_raises_with_a_witness_that_sums_to_0(learner):
    model = learner(KERNEL)
    with pytest.raises(kk.NotMercerError, match=r"Sigmoid.*clip.*allow") as caught:
        model.fit(X, LABELS)
    witness = pickle.loads(pickle.dumps(caught.value)).report.witness
    c = witness.coefficients
    assert np.array_equal(witness.points, X[witness.rows])
    assert c @ K[np.ix_(witness.rows, witness.rows)] @ c < -1e-6
    assert abs(c.sum()) < 1e-9
    assert not hasattr(model, "kernel_")


def test_ridge_needs_more_of_its_kernel_without_an_intercept():
    kernel = kk.Polynomial(degree=1, coef0=-5)
    expected = kk.KernelRidge(kk.Linear()).fit(X, TARGET).predict(NEW)
    assert_close(kk.KernelRidge(kernel).fit(X, TARGET).predict(NEW), expected, 1e-6)
    with pytest.raises(kk.NotMercerError):
        kk.KernelRidge(kernel, fit_intercept=False).fit(X, TARGET)


@pytest.mark.parametrize("indefinite", ["raise", "clip", "allow"])
def test_asymmetric_function_is_refused_under_every_choice(indefinite):
    kernel = kk.Function(lambda A, B: A @ B.T + A[:, :1])
    with pytest.raises(kk.NotMercerError, match="not symmetric"):
        kk.SVC(kernel, indefinite=indefinite).fit(X, LABELS)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])
@pytest.mark.parametrize("indefinite", ["clip", "allow"])
def test_ridge(indefinite, solver, intercept, weighting):
    weights = WEIGHTS[weighting]
    old, new = clipped(weights) if indefinite == "clip" else (K, K_NEW)
    coefficients, b = ridge(old, TARGET, 0.3, weights, intercept)
    model = kk.KernelRidge(KERNEL, 0.3, intercept, 1e-9, solver, indefinite=indefinite)
    assert_close(model.fit(X, TARGET, weights).predict(NEW), new @ coefficients + b, 1e-6)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
def test_clipped_svc(solver, weighting):
    weights = WEIGHTS[weighting]
    old, new = clipped(weights)
    reference = svm.SVC(kernel="precomputed", tol=1e-8).fit(old, LABELS, weights)
    model = kk.SVC(KERNEL, tol=1e-8, solver=solver, indefinite="clip").fit(X, LABELS, weights)
    assert_close(model.decision_function(NEW), reference.decision_function(new), 1e-4)


def test_allowed_svc_stops_at_a_stationary_point():
    model = kk.SVC(KERNEL, C=5, indefinite="allow").fit(X, LABELS)
    beta = signed_coefficients(model, len(X))
    assert model.converged_
    assert kkt_gap(K, LABELS, np.full(len(X), 5.0), beta) <= 1e-3
    assert_close(model.decision_function(NEW), K_NEW @ beta + model.intercept_, 1e-9)


@pytest.mark.parametrize("solver", ["dense", "krylov"])
@pytest.mark.parametrize("indefinite", ["clip", "allow"])
def test_kernel_pca(indefinite, solver):
    old, new = clipped(np.ones(len(X))) if indefinite == "clip" else (K, K_NEW)
    reference = decomposition.KernelPCA(4, kernel="precomputed", eigen_solver="dense").fit(old)
    model = kk.KernelPCA(KERNEL, 4, solver=solver, indefinite=indefinite).fit(X)
    assert_close(model.eigenvalues_, reference.eigenvalues_, 1e-8)
    assert_close(model.transform(NEW), reference.transform(new), 1e-6)


def test_clipping_a_precomputed_matrix():
    old, new = clipped(np.ones(len(X)))
    coefficients, b = ridge(old, TARGET, 1.0)
    model = kk.KernelRidge(kk.Precomputed(), indefinite="clip").fit(K, TARGET)
    assert_close(model.predict(K_NEW), new @ coefficients + b, 1e-6)


def test_clipping_leaves_a_positive_kernel_alone():
    model = kk.KernelRidge(kk.Function(lambda A, B: A @ B.T), indefinite="clip").fit(X, TARGET)
    expected = kk.KernelRidge(kk.Linear()).fit(X, TARGET).predict(NEW)
    assert_close(model.predict(NEW), expected, 1e-9)
