"""Searches beside scikit-learn's and himalaya's, and learned weights beside equal ones."""

import importlib.util
import warnings
from functools import partial

import numpy as np
import sklearn.kernel_ridge
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid

import kernelkit as kk
from tests.benchmarks.harness import Contest, Sampled, case
from tests.benchmarks.inputs import rows
from tests.benchmarks.svc_cases import peer_classes

COSTS, ALPHAS = [0.1, 1, 10, 100, 1000], np.logspace(-3, 1.5, 10)


def _gammas(X):
    return np.array([0.25, 1, 4, 16]) / X.var(axis=0).sum()


def _largest_difference(ours, theirs):
    """Over the candidates that the peer tried."""
    own = {
        tuple(sorted(params.values())): score
        for params, score in zip(
            *map(ours.cv_results_.get, ("params", "mean_test_score")), strict=True
        )
    }
    pairs = zip(*map(theirs.cv_results_.get, ("params", "mean_test_score")), strict=True)
    return f"scores within {max(abs(own[tuple(sorted(p.values()))] - s) for p, s in pairs):.0e}"


def svc_grid(name, count, std=True):
    X, y, *_ = rows(name, count, std=std)
    gammas, (peer, make) = _gammas(X) / 2, peer_classes().popitem()
    ours = kk.KernelSearchCV(kk.SVC(), {"C": COSTS, "kernel__gamma": gammas})
    # Ties among the votes of several classes are settled as we settle them.
    theirs = GridSearchCV(make(break_ties=True), {"C": COSTS, "gamma": gammas}, n_jobs=-1)
    return Contest(partial(ours.fit, X, y), {peer: partial(theirs.fit, X, y)}, _largest_difference)


def ridge_grid(name, count):
    """A peer's time does not depend on α or γ, so each is timed on a part of the grid."""
    X, y, *_ = rows(name, count, std=True)
    gammas, y = _gammas(X), y - y.mean()
    grid = {"alpha": ALPHAS, "kernel__gamma": gammas}
    ours = kk.KernelSearchCV(kk.KernelRidge(fit_intercept=False), grid, refit=False)
    part = [{"alpha": [ALPHAS[0]], "gamma": [gammas[1]]}]
    theirs = GridSearchCV(sklearn.kernel_ridge.KernelRidge(kernel="rbf"), part, refit=False)
    peers = {"scikit-learn": Sampled(partial(theirs.fit, X, y), 1 / len(ParameterGrid(grid)))}
    if importlib.util.find_spec("himalaya"):
        # What its KernelRidgeCV calls, without the refit that the others leave out too.
        module = importlib.import_module("himalaya.kernel_ridge")
        solve = partial(
            module.solve_multiple_kernel_ridge_random_search,
            n_iter=np.ones((1, 1)),
            alphas=ALPHAS,
            cv=[next(KFold(5).split(X))],
            return_weights=None,
            progress_bar=False,
        )

        def himalaya():
            return solve(rbf_kernel(X, gamma=gammas[1])[None], y[:, None])

        peers["himalaya"] = Sampled(himalaya, 1 / (5 * len(gammas)))
    return Contest(partial(ours.fit, X, y), peers, _largest_difference)


def without_grid(learner, name, count):
    """The rows are in their own units times 1,000; the hand-made grid is told the right scale."""
    X, y, X_test, y_test = rows(name, count, std=True)
    X, X_test = 1000 * X, 1000 * X_test[:4000]
    grid = {"kernel__gamma": 4.0 ** np.arange(-3, 4) / X.var(axis=0).sum()}
    grid |= (
        {"C": 4.0 ** np.arange(-1, 6)} if learner is kk.SVC else {"alpha": np.logspace(-4, 2, 7)}
    )

    def by_hand():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return kk.KernelSearchCV(learner(), grid).fit(X, y)

    def judge(*searches):
        ours, theirs = (search.score(X_test, y_test[:4000]) for search in searches)
        trials = len(searches[0].cv_results_["params"])
        return f"test score {ours:.4f} (grid {theirs:.4f}), {trials} trials"

    return Contest(partial(kk.KernelSearchCV(learner()).fit, X, y), {"7 × 7 grid": by_hand}, judge)


def with_noise(learner, name, count):
    """Two terms on the halves of the real columns, and three on columns of noise."""
    X, y, X_test, y_test = rows(name, count, std=True)
    rng, width = np.random.default_rng(0), X.shape[1]
    X, X_test = (np.hstack([A, rng.normal(size=(len(A), 14))]) for A in (X, X_test[:4000]))
    useful = [kk.RBF().on(half) for half in np.array_split(np.arange(width), 2)]
    noise = [kk.RBF().on(-1), kk.RBF().on(-2, -3, -4), kk.RBF(gamma=0.5).on(range(-14, -4))]
    model = learner(sum(useful + noise))

    def judge(learned, equal):
        weights = list(learned.weights_.values())
        ours, theirs = (each.score(X_test, y_test[:4000]) for each in (learned, equal))
        share = max(weights[2:]) / min(weights[:2])
        return f"noise at most {share:.3f} of a useful term; test score {ours:.4f} ({theirs:.4f})"

    fit = partial(kk.MultipleKernel(model).fit, X, y)
    return Contest(fit, {"equal weights": partial(model.fit, X, y)}, judge)


CASES = [
    case("SVC grid", "codrna, 4,000 rows", svc_grid, "codrna", 4000),
    case("SVC grid", "ijcnn1, 10,000 rows", svc_grid, "ijcnn1", 10_000, std=False),
    case("SVC grid", "a9a, 5,000 rows", svc_grid, "a9a", 5000, std=False),
    case("SVC grid", "protein*, 4,000 rows", svc_grid, "protein_classes", 4000),
    case("ridge grid", "abalone", ridge_grid, "abalone", None),
    case("ridge grid", "kin40k, 4,000 rows", ridge_grid, "kin40k", 4000),
    case("ridge grid", "california*, 6,000 rows", ridge_grid, "california", 6000),
    *(
        case(group, f"{learner.__name__}, {name}", build, learner, name, 4000)
        for group, build, sets in [
            (
                "no grid",
                without_grid,
                {kk.SVC: "codrna letter ijcnn1", kk.KernelRidge: "california protein_casp"},
            ),
            (
                "learned weights",
                with_noise,
                {
                    kk.SVC: "codrna letter",
                    kk.SVR: "california",
                    kk.KernelRidge: "kin40k protein_casp",
                },
            ),
        ]
        for learner, names in sets.items()
        for name in names.split()
    ),
]
