"""Kernel ridge beside scikit-learn and himalaya. Neither of those fits an intercept."""

import importlib.util
from functools import partial

import sklearn.kernel_ridge

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, relative_error
from tests.benchmarks.inputs import rows


def _models(gamma, alpha):
    ours = kk.KernelRidge(kk.RBF(gamma=gamma), alpha=alpha, fit_intercept=False)
    return ours, sklearn.kernel_ridge.KernelRidge(alpha=alpha, kernel="rbf", gamma=gamma)


def fit(name, gamma, alpha, count):
    X, y, X_test, _ = rows(name, count, std=True)
    ours, theirs = _models(gamma, alpha)
    peers = {"scikit-learn": partial(theirs.fit, X, y)}
    if len(X) > 1000 and importlib.util.find_spec("himalaya"):
        himalaya = importlib.import_module("himalaya.kernel_ridge").KernelRidge(
            alpha=alpha,
            kernel="rbf",
            kernel_params={"gamma": gamma},
            solver="conjugate_gradient",
            solver_params={"tol": 1e-6, "max_iter": 300},
            warn=False,
        )
        peers["himalaya"] = partial(himalaya.fit, X, y)

    def judge(a, b):
        return relative_error(a.predict(X_test[:2000]), b.predict(X_test[:2000]))

    return Contest(partial(ours.fit, X, y), peers, judge)


def predict(test_rows):
    X, y, X_test, _ = rows("protein_casp", 5000, std=True)
    ours, theirs = (partial(m.fit(X, y).predict, X_test[:test_rows]) for m in _models(1 / 9, 0.1))
    return Contest(ours, {"scikit-learn": theirs}, relative_error)


CASES = [
    case("ridge fit", "california", fit, "california", 1 / 8, 0.1, 15_000),
    case("ridge fit", "protein_casp", fit, "protein_casp", 1 / 9, 0.1, 15_000),
    case("ridge fit", "kin40k", fit, "kin40k", 1 / 8, 0.01, 15_000),
    case("ridge fit", "covtype*", fit, "covtype_15k", 1 / 54, 0.1, 15_000),
    case("ridge, mid-size", "abalone", fit, "abalone", 1 / 7, 0.1, None, quick=True),
    case("ridge, mid-size", "kin40k, 3,000 rows", fit, "kin40k", 1 / 8, 0.01, 3000),
    case("ridge, mid-size", "usps", fit, "usps", 1 / 256, 0.1, None),
    case("small", "ridge, 100 rows", fit, "california", 1 / 8, 0.1, 100, quick=True),
    case("small", "ridge, 300 rows", fit, "kin40k", 1 / 8, 0.1, 300),
    case("small", "ridge, 1,000 rows", fit, "kin40k", 1 / 8, 0.01, 1000, quick=True),
    case("bulk", "ridge predict, protein_casp", predict, 20_000, quick=True),
    case("one row", "ridge predict, protein_casp", predict, 1),
]
