"""What shows only in a process of its own: start-up, thread counts and resident memory."""

import sys
import tempfile
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, in_new_process, resident_peak
from tests.benchmarks.inputs import rows

_IRIS = "from sklearn.datasets import load_iris; X, y = load_iris(return_X_y=True)"
_COMPOUND = kk.RBF(gamma=0.5) + 0.1 * kk.Polynomial(degree=2, gamma=0.1)
_LEARNERS = {
    "SVC": kk.SVC(_COMPOUND, C=10),
    "KernelRidge": kk.KernelRidge(_COMPOUND, alpha=1.0),
    "KernelPCA": kk.KernelPCA(_COMPOUND, n_components=10),
}


def new_process(cold, copies=1):
    data = f"{_IRIS}; X = X.repeat({copies}, 0); y = y.repeat({copies})"
    if copies > 1:
        data += "; import numpy; X += numpy.random.default_rng(0).normal(0, 0.3, X.shape)"
    job = "{}; {}; print(f'{{SVC().fit(X, y).score(X[::{}], y[::{}]):.3f}}')"
    ours, theirs = (
        job.format(f"from {module} import SVC", data, copies, copies)
        for module in ("kernelkit", "sklearn.svm")
    )

    def after_installing():
        with tempfile.TemporaryDirectory() as empty:
            return in_new_process(ours, KERNELKIT_CACHE_DIR=empty)

    return Contest(
        after_installing if cold else partial(in_new_process, ours),
        {"scikit-learn": partial(in_new_process, theirs)},
        lambda a, b: f"accuracy {a} (peer {b})",
        traced=False,
    )


def two_threads(learner, name, count):
    X, y, *_ = rows(name, count, std=True)

    def fit(threads):
        with threadpool_limits(threads):
            model = _LEARNERS[learner].fit(X, y)
        return model.eigenvectors_ if learner == "KernelPCA" else model.dual_coef_

    return Contest(
        partial(fit, 2),
        {"one thread": partial(fit, 1)},
        lambda a, b: "the same bits" if np.array_equal(a, b) else "other bits",
        traced=False,
    )


def resident(learner, name):
    """The time includes starting Python and reading the data."""
    code = f"from {__name__} import _fit_alone; _fit_alone({learner!r}, {name!r})"
    return Contest(partial(in_new_process, code), {}, lambda ours, _: ours)


def _fit_alone(learner, name):
    X, y, *_ = rows(name)
    model = _LEARNERS[learner].fit(X, y)
    print(f"{resident_peak()}, {'' if model.converged_ else 'NOT '}converged")


CASES = [
    case("new process", "import, then fit iris", new_process, False, quick=True),
    case("new process", "the same, with nothing compiled", new_process, True),
    case("new process", "15,000 rows, with nothing compiled", new_process, True, 100),
    case("two threads", "SVC, codrna", two_threads, "SVC", "codrna", None),
    case("two threads", "SVC, 100,000 rows", two_threads, "SVC", "synthetic", None),
    case("two threads", "SVC, letter", two_threads, "SVC", "letter", None),
    case("two threads", "ridge, protein_casp", two_threads, "KernelRidge", "protein_casp", 30_000),
    case("two threads", "kernel PCA, codrna", two_threads, "KernelPCA", "codrna", 30_000),
    *(
        case("memory", f"{learner}, {label}", resident, learner, name)
        for name, label in (("codrna", "codrna"), ("synthetic", "100,000 distinct rows"))
        for learner in _LEARNERS
        if sys.platform == "linux"
    ),
]
