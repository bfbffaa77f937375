"""Published results. At `tol=1e-3` a solver may differ by a borderline row or support vector."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MinMaxScaler

import kernelkit as kk
from tests.datasets import load


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
@pytest.mark.parametrize("C", [1, 1000])
def test_xor_of_wang_and_li(C, solver):
    X = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    y, kernel = -X[:, 0] * X[:, 1], kk.Polynomial(degree=2)
    model = kk.SVC(kernel, C, tol=1e-9, solver=solver).fit(X, y)
    new = np.random.default_rng(0).uniform(-2, 2, (50, 2))
    assert np.array_equal(kernel(X), 1 + 8 * np.eye(4))
    assert sorted(model.support_) == [0, 1, 2, 3]
    assert model.dual_coef_[0] == pytest.approx(y[model.support_] / 8)
    assert model.intercept_ == pytest.approx([0], abs=1e-8)
    assert model.decision_function(new) == pytest.approx(-new[:, 0] * new[:, 1], abs=1e-7)


@pytest.mark.parametrize("solver", ["smo", "cvxopt"])
def test_heart_scale_of_libsvm(solver):
    X, y, *_ = load("heart_scale")
    model = kk.SVC(kk.RBF(gamma=1 / 13), solver=solver).fit(X, y)
    assert model.objective_ == pytest.approx([-100.8773], abs=2e-4)
    assert len(model.support_) == pytest.approx(132, abs=1)
    assert model.intercept_ == pytest.approx([-0.4246], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "scaled", "gamma", "C", "percent"),
    [
        ("svmguide1", False, 1 / 4, 1, 66.925),
        ("svmguide1", True, 1 / 4, 1, 96.15),
        ("svmguide1", True, 2, 2, 96.875),
        ("svmguide3", True, 0.125, 128, 87.805),
    ],
)
def test_accuracies_of_the_libsvm_guide(name, scaled, gamma, C, percent):
    X, y, X_test, y_test = load(name)
    if scaled:
        X, X_test = map(MinMaxScaler((-1, 1)).fit(X).transform, (X, X_test))
    model = kk.SVC(kk.RBF(gamma=gamma), C).fit(X, y)
    assert 100 * model.score(X_test, y_test) == pytest.approx(percent, abs=0.03)


@pytest.mark.parametrize(
    ("kernel", "C", "threshold"), [(kk.RBF(gamma=0.05), 1, 0.428), (kk.Linear(), 0.05, 0.885)]
)
def test_thresholds_of_platt(kernel, C, threshold):
    X, y, *_ = load("a1a")
    assert -kk.SVC(kernel, C).fit(X, y).intercept_ == pytest.approx([threshold], abs=0.002)


def test_w8a_of_thundersvm():
    X, y, *_ = load("w8a")
    model = kk.SVC(kk.RBF(gamma=0.03125), C=16).fit(sparse.csr_array(X), y)
    assert model.converged_
    assert model.objective_ == pytest.approx([-15885.85], abs=0.05)


def test_usps_of_schoelkopf_smola_and_mueller():
    """Their subset and preprocessing are unpublished, so the errors agree only roughly."""
    X, y, X_test, y_test = load("usps")
    errors = []
    for degree, count in [(1, 128), (4, 512), (5, 2048)]:
        kernel = kk.Polynomial(degree=degree, gamma=1 / 256, coef0=0)
        pca = kk.KernelPCA(kernel, count).fit(X[:3000])
        features, test_features = pca.transform(X), pca.transform(X_test)
        scale = np.sqrt(pca.explained_variance_.sum())
        model = OneVsRestClassifier(kk.SVC(kk.Linear(), C=10)).fit(features / scale, y)
        errors.append(100 * (1 - model.score(test_features / scale, y_test)))
    assert errors == pytest.approx([8.6, 4.4, 4.0], abs=1.5)
    assert errors[0] > max(errors[1:]) + 1
