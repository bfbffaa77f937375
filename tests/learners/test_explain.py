"""`explain` against sums over each term's matrix, from the public coefficients."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import kernelkit as kk
from tests.expressions import assert_close, rbf, sigmoid
from tests.tables import MIXED, mixed_terms, people

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(70, 4)), RNG.normal(size=(11, 4))
TARGETS = np.column_stack([X[:, 0] * X[:, 1] + X[:, 2], np.sin(X[:, 3])])
WEIGHTS = RNG.integers(0, 4, 70)


def coefficients(model, count):
    """A row for each training row, and a column for each output."""
    if isinstance(model, kk.KernelRidge):
        return model.dual_coef_
    own = np.repeat(np.arange(len(model.classes_)), model.n_support_)
    columns = []
    for i, j in itertools.combinations(range(len(model.classes_)), 2):
        columns.append(column := np.zeros(count))
        column[model.support_[own == i]] = model.dual_coef_[j - 1, own == i]
        column[model.support_[own == j]] = model.dual_coef_[i, own == j]
    return np.squeeze(np.transpose(columns))


def check(model, terms, train, new, weights=None):
    """`terms(rows, train)` gives the matrix of each term by name."""
    c, among = coefficients(model, len(train)), terms(train, train)
    means = {name: np.average(K @ c, axis=0, weights=weights) for name, K in among.items()}
    expected = {name: K @ c - means[name] for name, K in terms(new, train).items()}
    total = getattr(model, "decision_function", model.predict)(new)
    expected["intercept"] = np.zeros_like(total) + sum(means.values()) + model.intercept_
    found = model.explain(new)
    assert list(found) == list(expected)
    assert_close(np.array(list(found.values())), np.array(list(expected.values())), 1e-7)
    assert_close(sum(found.values()), total, 1e-9)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("rows", [3, 11])
def test_svc(classes, weights, rows, path):
    labels = np.argsort(np.argsort(TARGETS[:, 0])) * classes // 70
    kernel = 2 * kk.RBF(gamma=0.5).on(0, 1) + kk.Linear().on(2).named("slope") + 3

    def terms(A, B):
        return {
            "rbf": 2 * rbf(0.5).oracle(A[:, :2], B[:, :2], None),
            "slope": np.outer(A[:, 2], B[:, 2]),
            "constant": np.full((len(A), len(B)), 3.0),
        }

    model = kk.SVC(kernel, decision_function_shape="ovo").fit(X + 20, labels, weights)
    check(model, terms, X + 20, NEW[:rows] + 20, weights)


@pytest.mark.parametrize("learner", [kk.SVC, kk.KernelRidge])
def test_a_mixed_table(learner, path):
    frame, target = people(50)
    model = learner(MIXED).fit(frame, target > 0 if learner is kk.SVC else target)
    check(model, mixed_terms, frame, people(9, seed=1)[0])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (kk.KernelRidge(), TARGETS),
        (kk.KernelRidge(fit_intercept=False), TARGETS),
        (kk.SVC(decision_function_shape="ovo"), np.digitize(TARGETS[:, 0], [-0.5, 0.5])),
    ],
)
def test_linear_terms_far_from_the_origin(model, y, path):
    def terms(A, B):
        return {
            "linear1": 2 * A[:, :3] @ B[:, :3].T,
            "constant": np.full((len(A), len(B)), 5.0),
            "linear2": A[:, 2:] @ B[:, 2:].T,
        }

    model.set_params(kernel=2 * kk.Linear().on(0, 1, 2) + 5 + kk.Linear().on(2, 3))
    check(model.fit(X + 30, y, WEIGHTS), terms, X + 30, NEW + 30, WEIGHTS)


def test_wrappers_round_a_sum_go_to_its_terms(path):
    def terms(A, B):
        A, B = ((rows[:, 1:] - B[:, 1:].mean(axis=0)) / B[:, 1:].std(axis=0) for rows in (A, B))
        return {"rbf": 3 * rbf("scale").oracle(A, B, B), "linear": 3 * A @ B.T}

    kernel = 3 * (kk.RBF() + kk.Linear()).standardized().on(1, 2, 3).named("all")
    check(kk.KernelRidge(kernel).fit(X, TARGETS), terms, X, NEW)


def test_a_kernel_that_is_not_a_sum_is_one_term():
    model = kk.KernelRidge((kk.Linear() + 1) ** 2).fit(X, TARGETS[:, 0])
    (name,) = set(model.explain(NEW)) - {"intercept"}
    check(model, lambda A, B: {name: (A @ B.T + 1) ** 2}, X, NEW)


def test_sparse_rows():
    model, rows = kk.KernelRidge(kk.RBF() + kk.Linear()), X.clip(min=0)
    expected = model.fit(rows, TARGETS).explain(NEW)
    found = model.fit(sparse.csr_array(rows), TARGETS).explain(sparse.csr_array(NEW))
    for name in expected:
        assert_close(found[name], expected[name], 1e-8)


def test_a_clipped_kernel():
    kernel = kk.Sigmoid(coef0=-1) + kk.Linear()
    model = kk.KernelRidge(kernel, indefinite="clip", tol=1e-10).fit(X, TARGETS[:, 0])
    bent, straight = sigmoid(1, -1).oracle(X, X, None), X @ X.T
    values, vectors = np.linalg.eigh(bent + straight)
    assert values[0] < -1
    values, vectors = values[values > 0], vectors[:, values > 0]
    ridge = Ridge(alpha=1).fit(vectors * np.sqrt(values), TARGETS[:, 0])
    c = vectors @ (ridge.coef_ / np.sqrt(values))
    found = model.explain(NEW)
    assert_close(found["linear"], (NEW @ X.T - straight.mean(axis=0)) @ c, 1e-7)
    assert_close(sum(found.values()), model.predict(NEW), 1e-9)


@pytest.mark.parametrize("learner", [kk.SVC, kk.KernelRidge])
def test_precomputed(learner):
    K, K_new = (rbf(0.3).oracle(rows, X, None) for rows in (X, NEW))
    model = learner(kk.Precomputed()).fit(K, TARGETS[:, 0] > 0, WEIGHTS)
    check(model, lambda rows, _: {"precomputed": rows}, K, K_new, WEIGHTS)


def test_many_rows_are_measured_from_a_sample():
    rows = np.random.default_rng(1).normal(3, 1, size=(5000, 2))
    model = kk.KernelRidge(kk.Linear().on(0) + kk.Linear().on(1)).fit(rows, rows.sum(axis=1))
    found = model.explain(rows)
    assert max(abs(found[name].mean()) for name in ("linear1", "linear2")) < 0.1
    assert_close(sum(found.values()), model.predict(rows))


def test_the_name_intercept_is_taken():
    model = kk.KernelRidge(kk.RBF().named("intercept") + kk.Linear()).fit(X, TARGETS)
    with pytest.raises(ValueError, match="another name"):
        model.explain(NEW)
