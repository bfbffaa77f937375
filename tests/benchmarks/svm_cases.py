"""SVR and the one-class SVM beside scikit-learn and scikit-learn-intelex."""

from functools import partial

import numpy as np

import kernelkit as kk
from tests.benchmarks.harness import Contest, case
from tests.benchmarks.inputs import rows
from tests.benchmarks.svc_cases import peer_classes


def _judge(method, X):
    def judge(ours, theirs):
        a, b = (getattr(model, method)(X) for model in (ours, theirs))
        return f"outputs within {np.abs(a - b).max():.0e}" + ", NOT CONVERGED" * (
            not ours.converged_
        )

    return judge


def regression(name, count, gamma, C, epsilon):
    X, y, X_test, _ = rows(name, count, std=True)
    peers = {n: make(gamma=gamma, C=C, epsilon=epsilon) for n, make in peer_classes("SVR").items()}
    return Contest(
        partial(kk.SVR(kk.RBF(gamma=gamma), C, epsilon).fit, X, y),
        {peer: partial(model.fit, X, y) for peer, model in peers.items()},
        _judge("predict", X_test[:2000]),
    )


def one_class(name, count, gamma, nu):
    X, _, X_test, _ = rows(name, count, std=True)
    peers = {n: make(gamma=gamma, nu=nu) for n, make in peer_classes("OneClassSVM").items()}
    return Contest(
        partial(kk.OneClassSVM(kk.RBF(gamma=gamma), nu).fit, X),
        {peer: partial(model.fit, X) for peer, model in peers.items()},
        _judge("decision_function", X_test[:2000]),
    )


CASES = [
    case(
        "SVR fit",
        "california*, 10,000 rows",
        regression,
        "california",
        10_000,
        1 / 8,
        1,
        0.1,
        quick=True,
    ),
    case("SVR fit", "california*, C = 30", regression, "california", 15_000, 0.25, 30, 0.2),
    case("SVR fit", "protein_casp*, 20,000 rows", regression, "protein_casp", 20_000, 1, 10, 0.5),
    case("SVR fit", "kin40k*, 15,000 rows", regression, "kin40k", 15_000, 0.25, 10, 0.1),
    case(
        "one-class fit",
        "letter*, 10,000 rows, ν = 0.5",
        one_class,
        "letter",
        10_000,
        1 / 16,
        0.5,
        quick=True,
    ),
    case(
        "one-class fit", "codrna*, 10,000 rows, ν = 0.01", one_class, "codrna", 10_000, 1 / 8, 0.01
    ),
    case("one-class fit", "shuttle*, ν = 0.05", one_class, "shuttle", None, 1 / 9, 0.05),
    case("one-class fit", "covtype*, ν = 0.1", one_class, "covtype_15k", None, 1 / 54, 0.1),
    case("small", "SVR, 150 rows", regression, "california", 150, 1 / 8, 1, 0.1),
    case("small", "SVR, 150 rows of 256 columns", regression, "usps", 150, 1 / 256, 1, 0.1),
    case("small", "SVR, 1,000 rows", regression, "california", 1000, 1 / 8, 1, 0.1),
    case("small", "one-class, 100 rows", one_class, "california", 100, 1 / 8, 0.5),
    case("small", "one-class, 150 rows of 256 columns", one_class, "usps", 150, 1 / 256, 0.5),
    case("small", "one-class, 1,000 rows", one_class, "letter", 1000, 1 / 16, 0.5),
]
