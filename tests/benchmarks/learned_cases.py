"""A learned kernel beside the default one, with and without columns of noise."""

from functools import partial

import numpy as np

import kernelkit as kk
from tests import datasets
from tests.benchmarks.harness import Contest, case

NOISE_COLUMNS, TEST_ROWS = 30, 4000


def with_noise_columns(learner, name, count):
    """The rows are in their published units. A classifier tells targets above the median."""
    data, rng = datasets.load(name), np.random.default_rng(0)
    order = rng.permutation(len(data.X))
    clean, y = data.X[order], data.y[order]
    noisy = np.hstack([clean, rng.normal(size=(len(clean), NOISE_COLUMNS))])
    if learner is kk.SVC:
        y = y > np.median(y)
    train, test = slice(count), slice(-TEST_ROWS, None)

    def learn(X):
        return kk.LearnedKernel(learner(kk.RBF().per_column())).fit(X[train], y[train])

    def judge(learned, default):
        ours, theirs = (each.score(noisy[test], y[test]) for each in (learned, default))
        without = learn(clean).score(clean[test], y[test])
        return f"test score {ours:.4f}, without the noise {without:.4f} ({theirs:.4f})"

    default = partial(learner(kk.RBF().standardized()).fit, noisy[train], y[train])
    return Contest(partial(learn, noisy), {"not learned": default}, judge)


CASES = [
    case(
        "learned kernel, 30 noise columns",
        f"{learner.__name__}, {name}, {count:,} rows",
        with_noise_columns,
        learner,
        name.rstrip("*"),
        count,
    )
    for learner, name, count in [
        (kk.KernelRidge, "california", 4000),
        (kk.KernelRidge, "california", 16_000),
        (kk.SVC, "california", 4000),
        (kk.SVC, "california", 16_000),
        (kk.KernelRidge, "kin40k", 8000),
        (kk.SVR, "protein_casp*", 8000),
    ]
]
