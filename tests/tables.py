"""A generated mixed table, and string kernels counted by brute force."""

import itertools
from collections import Counter

import numpy as np
import pandas as pd

import kernelkit as kk

MIXED = (
    kk.RBF().on("age", "income").standardized().named("money")
    + 0.5 * kk.Overlap().on("job", "housing").named("life")
    + kk.Spectrum(length=3).normalized().on("note")
)
WORDS = ["late", "paid", "café", "new", "loan", "🙂", "car", "moved"]


def people(count, seed=0):
    """A frame of numbers, categories and text, and a target that depends on all three."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": rng.lognormal(10, 0.5, count).round(),
            "job": rng.choice(["clerk", "cook", "nurse", "pilot"], count),
            "housing": rng.choice(["own", "rent", "free"], count),
            "note": [" ".join(rng.choice(WORDS, rng.integers(4))) for _ in range(count)],
        }
    )
    target = np.sin(frame.age / 12) + (frame.job == "cook") - frame.note.str.contains("late")
    return frame, target.to_numpy(dtype=float) + 0.3 * rng.standard_normal(count)


def random_strings(rng, count, longest, alphabet="abé🙂"):
    return ["".join(rng.choice(list(alphabet), rng.integers(longest + 1))) for _ in range(count)]


def substrings(text, length):
    return Counter(text[start : start + length] for start in range(len(text) - length + 1))


def subsequences(text, length, decay):
    found = Counter()
    for places in itertools.combinations(range(len(text)), length):
        found["".join(text[place] for place in places)] += decay ** (places[-1] - places[0] + 1)
    return found


def counted(features, left, right, *arguments, normalized=False):
    """The Gram matrix of a feature map from a string to a `Counter`."""
    maps = [features(text, *arguments) for text in [*left, *right]]
    keys = sorted(set().union(*maps))
    rows = np.array([[each[key] for key in keys] for each in maps], dtype=float)
    if normalized:
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-300)
    return rows[: len(left)] @ rows[len(left) :].T


def mixed_terms(new, train):
    """The matrix of each term of `MIXED`, resolved on `train`."""
    x, y = (each[["age", "income"]].to_numpy(dtype=float) for each in (new, train))
    a, b = (each[["job", "housing"]].to_numpy(dtype=str) for each in (new, train))
    return {
        "money": np.exp(-np.square((x[:, None] - y) / y.std(axis=0)).sum(axis=2) / 2),
        "life": 0.5 * (a[:, None] == b).mean(axis=2),
        "spectrum": counted(substrings, new.note, train.note, 3, normalized=True),
    }


def fit_and_apply(learner, kernel, X, target, new, sample_weight=None):
    """A learner's real-valued outputs at new rows."""
    if learner is kk.SVC:
        model = learner(kernel, tol=1e-9).fit(X, target > np.median(target), sample_weight)
        return model.decision_function(new)
    model = learner(kernel, tol=1e-10).fit(X, target, sample_weight)
    return model.transform(new) if learner is kk.KernelPCA else model.predict(new)


LEARNERS = [kk.SVC, kk.KernelRidge, kk.KernelPCA]
