"""Frames, strings and users' formulas, beside what it takes to do without them."""

import tracemalloc
from functools import partial

import attrs
import numba
import numpy as np
import pandas as pd
import polars as pl
import sklearn.svm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler

import kernelkit as kk
from tests.benchmarks.harness import Contest, Sampled, case, relative_error
from tests.datasets import locate
from tests.tables import MIXED, people

GROUP = "tables and text"


def _trigrams():
    """Counts of the substrings as they are. The "char" analyzer would merge runs of spaces."""
    counts = CountVectorizer(analyzer=lambda text: [text[i : i + 3] for i in range(len(text) - 2)])
    return [counts, Normalizer()]


def _messages():
    frame = pd.read_csv(locate("sms_spam.tsv"), sep="\t", quoting=3)
    return frame[frame.index % 5 != 0], frame[frame.index % 5 == 0]


def mixed_frame(count):
    frame, target = people(count)
    y = target > np.median(target)

    def by_hand():
        numbers = StandardScaler().fit_transform(frame[["age", "income"]])
        categories = OneHotEncoder(sparse_output=False).fit_transform(frame[["job", "housing"]])
        notes = make_pipeline(*_trigrams()).fit_transform(frame.note).toarray()
        explicit = np.hstack([categories / 2, notes])  # both linear terms in one dense product
        K = rbf_kernel(numbers, gamma=0.5)
        for start in range(0, count, 1000):
            K[start : start + 1000] += explicit[start : start + 1000] @ explicit.T
        model = sklearn.svm.SVC(kernel="precomputed", cache_size=2000).fit(K, y)
        return model.predict(K[:2000])

    def ours():
        return kk.SVC(MIXED).fit(frame, y).predict(frame[:2000])

    def judge(a, b):
        tracemalloc.start()
        by_hand()
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        return f"{np.mean(a == b):.2%} agree; peer's peak {peak:,.0f} MiB, without LIBSVM's cache"

    return Contest(ours, {"scikit-learn": by_hand}, judge)


def spectrum(count=None):
    """The fits are alike. The peer leaves unseen trigrams out of a test row's norm; we don't."""
    train, test = _messages()
    ours = kk.SVC(kk.Spectrum(length=3).normalized(), C=10)
    theirs = make_pipeline(*_trigrams(), sklearn.svm.SVC(kernel="linear", C=10, cache_size=2000))
    fits = [partial(model.fit, train.text[:count], train.label[:count]) for model in (ours, theirs)]

    def judge(*models):
        return "{} and {} errors".format(
            *((m.predict(test.text) != test.label).sum() for m in models)
        )

    return Contest(fits[0], {"scikit-learn": fits[1]}, judge)


@numba.njit
def _textbook(s, t, length, decay):
    """The recursion on K′ and K″ of Lodhi and others, for one pair of strings."""
    prefixes = np.zeros((length, len(s) + 1, len(t) + 1))
    prefixes[0] = 1.0
    for level in range(1, length):
        for i in range(len(s)):
            running = 0.0
            for j in range(len(t)):
                running = decay * (running + decay * (s[i] == t[j]) * prefixes[level - 1, i, j])
                prefixes[level, i + 1, j + 1] = decay * prefixes[level, i, j + 1] + running
    total = 0.0
    for i in range(len(s)):
        for j in range(len(t)):
            total += (s[i] == t[j]) * prefixes[length - 1, i, j]
    return decay * decay * total


@numba.njit
def _textbook_pairs(codes, starts, pairs, length, decay):
    values = np.empty(len(pairs))
    for k in range(len(pairs)):
        i, j = pairs[k]
        s, t = codes[starts[i] : starts[i + 1]], codes[starts[j] : starts[j + 1]]
        values[k] = _textbook(s, t, length, decay)
    return values


def subsequence_gram(count=None, sample=20_000):
    texts = list(_messages()[0].text[:count])
    lengths = np.array([len(text) for text in texts])
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), dtype="<u4")
    pairs = np.random.default_rng(0).integers(len(texts), size=(sample, 2))
    textbook = partial(_textbook_pairs, codes, np.append(0, lengths.cumsum()))
    textbook(pairs[:1], 3, 0.5)  # compiles it
    triangle = (lengths.sum() ** 2 + lengths @ lengths) / 2
    peer = Sampled(partial(textbook, pairs, 3, 0.5), lengths[pairs].prod(axis=1).sum() / triangle)
    return Contest(
        partial(kk.Subsequence(length=3, decay=0.5), texts),
        {"textbook": peer},
        lambda matrix, values: relative_error(matrix[tuple(pairs.T)], values),
    )


def subsequence_fit(count):
    train, kernel = _messages()[0][:count], kk.Subsequence().normalized()
    return Contest(
        partial(kk.SVC(kernel, C=10).fit, train.text, train.label),
        {"k(X) alone": partial(kernel, train.text)},
        lambda model, _: f"converged: {model.converged_}; {train.text.nunique():,} distinct",
    )


def frame_cost(library, count, width):
    X = np.random.default_rng(0).standard_normal((count, width))
    y, frame = X[:, 0] * X[:, 1] > 0, library.DataFrame({f"x{j}": X[:, j] for j in range(width)})

    def job(rows):
        return kk.SVC().fit(rows, y).decision_function(rows)

    return Contest(partial(job, frame), {"array": partial(job, X)}, relative_error)


@attrs.frozen(kw_only=True)
class _Cauchy(kk.DistanceKernel):
    width: float = 1.0

    def formula(self, squared_distance):
        return 1 / (1 + squared_distance / self.width**2)


@attrs.frozen(kw_only=True)
class _Gaussian(kk.DistanceKernel):
    width: float = 1.0

    def formula(self, squared_distance):
        return np.exp(-squared_distance / self.width**2)


def own_formula(own, built_in, count):
    X, V = np.hsplit(np.random.default_rng(0).standard_normal((count, 9)), [8])
    ours, theirs = (partial(kernel.matmul, X, X, V) for kernel in (own, built_in))
    return Contest(ours, {type(built_in).__name__: theirs}, relative_error)


CASES = [
    case(GROUP, "SVC on a generated mixed frame, 20,000 rows", mixed_frame, 20_000),
    case(GROUP, "SVC with Spectrum, sms_spam", spectrum, quick=True),
    case(
        GROUP,
        "Subsequence matrix, 4,459 messages (textbook timed on 20,000 pairs, scaled by cells)",
        subsequence_gram,
    ),
    case(GROUP, "SVC with Subsequence, 1,500 messages", subsequence_fit, 1500),
    *(
        case(GROUP, f"{name} frame, 5,000 × {width}", frame_cost, library, 5000, width)
        for name, library in [("pandas", pd), ("Polars", pl)]
        for width in (8, 256)
    ),
    *(
        case(GROUP, f"own {name} formula, matmul on 10,000 rows", own_formula, *kernels, 10_000)
        for name, *kernels in [
            ("Gaussian", _Gaussian(width=2.0), kk.RBF(gamma=0.25)),
            ("Cauchy", _Cauchy(width=2.0), kk.RationalQuadratic(length_scale=2**0.5)),
        ]
    ),
]
