"""Logistic regression beside a dense Newton oracle and scikit-learn's Gaussian process classifier.

With the kernel C·k, that classifier's mode solves the same problem, but for the intercept.
"""

from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.metrics.pairwise import rbf_kernel

import kernelkit as kk
from tests.benchmarks.harness import Contest, Sampled, case
from tests.benchmarks.inputs import rows
from tests.solvers.dense_newton import dense_newton

C = 10.0
JUDGED_ROWS = 2000


def fit(name, count, oracle=True):
    X, y, X_test, y_test = rows(name, count, std=True)
    X_test, y_test, gamma = X_test[:JUDGED_ROWS], y_test[:JUDGED_ROWS], 1 / X.shape[1]
    ours = kk.KernelLogisticRegression(kk.RBF(gamma=gamma), C=C)
    process = GaussianProcessClassifier(
        ConstantKernel(C) * RBF((2 * gamma) ** -0.5), optimizer=None
    )

    peers = {}
    if oracle:
        peers["dense Newton"] = lambda: dense_newton(rbf_kernel(X, gamma=gamma), y, C, ours.tol)
    if len(classes := np.unique(y)) == 2:
        peers["scikit-learn"] = partial(process.fit, X, y)
    else:  # it fits each class against the rest, and keeps a matrix for each
        peers["scikit-learn"] = Sampled(partial(process.fit, X, y == classes[0]), 1 / len(classes))

    def judge(model, peer):
        if oracle:
            expected = peer.probabilities(rbf_kernel(X_test, X, gamma=gamma))
            return (
                f"probabilities within {np.abs(model.predict_proba(X_test) - expected).max():.0e}"
            )
        errors = (y[:, None] == model.classes_) - model.predict_proba(X)
        gap = np.abs(model.dual_coef_.T / C - errors).max()
        return f"optimal within {gap:.0e}, accuracy {model.score(X_test, y_test):.3f}"

    return Contest(partial(ours.fit, X, y), peers, judge)


CASES = [
    case("logistic", "codrna", fit, "codrna", 10_000),
    case("logistic", "ijcnn1", fit, "ijcnn1", 10_000),
    case("logistic", "protein_classes", fit, "protein_classes", 10_000),
    # The oracle holds a matrix for each of the 26 classes: 21 GB at 10,000 rows.
    case("logistic, many classes", "letter", fit, "letter", 10_000, oracle=False),
    case("logistic, many classes", "letter, 2,000 rows", fit, "letter", 2000),
    case("small", "logistic, 100 rows", fit, "codrna", 100, quick=True),
    case("small", "logistic, 1,000 rows", fit, "codrna", 1000),
]
