"""SVC beside scikit-learn and scikit-learn-intelex."""

import importlib.util
from functools import partial

import numpy as np
import sklearn.svm
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, relative_error
from tests.benchmarks.inputs import rows


def peer_classes(learner="SVC"):
    peers = {"scikit-learn": getattr(sklearn.svm, learner)}
    if importlib.util.find_spec("sklearnex") and learner != "OneClassSVM":  # it has none
        peers["intelex"] = getattr(importlib.import_module("sklearnex.svm"), learner)
    return {name: partial(kind, cache_size=2000) for name, kind in peers.items()}


def _models(gamma, C):
    kernel = kk.Linear() if gamma is None else kk.RBF(gamma=gamma)
    settings = {"kernel": "linear"} if gamma is None else {"gamma": gamma}
    peers = {name: make(C=C, **settings) for name, make in peer_classes().items()}
    return kk.SVC(kernel, C=C), peers


def _best_format(peer, X, options):
    """intelex is no faster on sparse rows, and on w8a's had not finished after four minutes."""
    return X.toarray() if peer == "intelex" and options.get("csr") else X


def _agreement(ours, theirs, X, their_X=None):
    scores = theirs.decision_function(X if their_X is None else their_X)
    # Like ours, and unlike the peer's own `predict`, this settles tied votes by decision values.
    labels = theirs.classes_[scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0) * 1]
    agreed = np.mean(ours.predict(X) == labels)
    text = f"{agreed:.2%} same labels"
    if len(ours.classes_) == 2 and their_X is None:
        beta = theirs.dual_coef_
        beta = (beta.toarray() if hasattr(beta, "toarray") else beta)[0]
        support = theirs.support_vectors_
        objective = beta @ ours.kernel_.matmul(support, support, beta) / 2 - np.abs(beta).sum()
        text = f"objective {ours.objective_[0]:.2f} (peer {objective:.2f}), {text}"
    return text if ours.converged_ else f"NOT CONVERGED, {text}"


def fit(name, gamma, C, count=None, **options):
    X, y, X_test, _ = rows(name, count, **options)
    ours, peers = _models(gamma, C)
    return Contest(
        partial(ours.fit, X, y),
        {
            peer: partial(model.fit, _best_format(peer, X, options), y)
            for peer, model in peers.items()
        },
        partial(_agreement, X=X_test[:2000]),
    )


def fit_compound():
    X, y, X_test, _ = rows("ijcnn1", 15_000)
    kernel = kk.RBF(gamma=2) + 0.1 * kk.Polynomial(degree=2)

    def matrix(A):
        K = polynomial_kernel(A, X, degree=2, gamma=1)
        K *= 0.1
        K += rbf_kernel(A, X, gamma=2)
        return K

    def precomputed(make):
        return make(kernel="precomputed", C=10).fit(matrix(X), y)

    return Contest(
        partial(kk.SVC(kernel, C=10).fit, X, y),
        {peer: partial(precomputed, make) for peer, make in peer_classes().items()},
        partial(_agreement, X=X_test[:2000], their_X=matrix(X_test[:2000])),
    )


def apply(method, name, gamma, C, count, test_rows, **options):
    X, y, X_test, _ = rows(name, count, **options)
    ours, peers = _models(gamma, C)

    def call(name, model):
        train, test = (_best_format(name, A, options) for A in (X, X_test[:test_rows]))
        return partial(getattr(model.fit(train, y), method), test)

    def same_labels(a, b):
        return f"{np.mean(a == b):.2%} same labels"

    judge = same_labels if method == "predict" else relative_error
    return Contest(
        call("kernelkit", ours), {peer: call(peer, model) for peer, model in peers.items()}, judge
    )


CASES = [
    case("SVC fit", "ijcnn1", fit, "ijcnn1", 2, 32),
    case("SVC fit", "codrna", fit, "codrna", 0.5, 10),
    case("SVC fit", "a9a", fit, "a9a", 0.05, 1),
    case("SVC fit", "a9a, sparse", fit, "a9a", 0.05, 1, csr=True),
    case("SVC fit", "w8a", fit, "w8a", 0.05, 5),
    case("SVC fit", "w8a, sparse", fit, "w8a", 0.05, 5, csr=True),
    case("SVC fit", "letter", fit, "letter", 0.25, 10, std=True),
    case("SVC fit", "usps", fit, "usps", 0.008, 10, quick=True),
    case("SVC fit", "shuttle", fit, "shuttle", 1, 10, std=True),
    case("SVC fit", "sector*, linear", fit, "sector", None, 1),
    case("SVC fit", "skin", fit, "skin", 1, 10, std=True),
    case("SVC fit", "codrna, 5,000 rows", fit, "codrna", 0.5, 10, 5000, quick=True),
    case("SVC fit", "codrna, 20,000 rows, C = 1,000", fit, "codrna", 0.5, 1000, 20_000),
    case("SVC fit", "ijcnn1, 15,000 rows, C = 10,000", fit, "ijcnn1", 2, 1e4, 15_000),
    case("SVC fit", "covtype", fit, "covtype_15k", 0.05, 100, std=True),
    case("SVC fit", "protein, 20,000 rows", fit, "protein_classes", 1, 10, 20_000, std=True),
    case("SVC fit", "california", fit, "california_classes", 0.5, 100, std=True),
    case("SVC fit", "kin40k*, 20,000 rows", fit, "kin40k_classes", 0.25, 3, 20_000, std=True),
    case("SVC fit", "svmguide1*, with its test rows", fit, "svmguide1_whole", 1, 10, std=True),
    case("SVC compound", "ijcnn1, 15,000 rows", fit_compound),
    case("SVC linear", "ijcnn1", fit, "ijcnn1", None, 1),
    case("SVC linear", "a9a, sparse", fit, "a9a", None, 1, csr=True),
    case("small", "SVC, 100 rows", fit, "heart_scale", 1 / 13, 1, 100, quick=True),
    case("small", "SVC, heart_scale", fit, "heart_scale", 1 / 13, 1, quick=True),
    case("small", "SVC, 1,000 rows", fit, "codrna", 0.5, 10, 1000, quick=True),
    case("small", "SVC, 1,000 rows, 26 classes", fit, "letter", 0.25, 10, 1000, std=True),
    case("small", "SVC, 300 rows, 10 classes", fit, "usps", 0.008, 10, 300),
    case("small", "SVC, a1a", fit, "a1a", 0.05, 1, quick=True),
    case("small", "SVC, svmguide1", fit, "svmguide1", 2, 2, std=True),
    case("small", "SVC, svmguide3*", fit, "svmguide3", 0.05, 10, std=True),
    case("bulk", "predict, codrna", apply, "predict", "codrna", 0.5, 10, 20_000, None),
    case("bulk", "predict, letter", apply, "predict", "letter", 0.25, 10, 16_000, None, std=True),
    case("bulk", "predict, usps", apply, "predict", "usps", 0.008, 10, None, None, quick=True),
    case("bulk", "decisions, a9a", apply, "decision_function", "a9a", 0.05, 1, 10_000, None),
    case("bulk", "predict, w8a, sparse", apply, "predict", "w8a", 0.05, 5, 20_000, None, csr=True),
    case("one row", "predict, heart_scale", apply, "predict", "heart_scale", 1 / 13, 1, None, 1),
    case("one row", "predict, codrna", apply, "predict", "codrna", 0.5, 10, 10_000, 1, quick=True),
    case("one row", "predict, letter", apply, "predict", "letter", 0.25, 10, 8000, 1, std=True),
    case("one row", "predict, usps", apply, "predict", "usps", 0.008, 10, None, 1),
    case("one row", "predict, a9a, sparse", apply, "predict", "a9a", 0.05, 1, 5000, 1, csr=True),
]
