"""Small models of every kind on generated data, and what can be observed of them."""

import datetime as dt
import warnings
from decimal import Decimal
from fractions import Fraction
from functools import cache
from uuid import UUID

import attrs
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.base import clone

import kernelkit as kk
from kernelkit.data.categories import Label
from kernelkit.gram.points import Points
from kernelkit.model.explain import Baseline

ROWS, NEW = 24, 9  # nine, since sparse coefficients take another path from eight rows on
WORDS = ["kernel", "ker\0nel\0", "\ud83d\ude00 pair", "\U0001f600 emoji", "", 'a "[{\\', "\udc80x"]


@cache
def data(kind):
    """Training rows and new rows."""
    rng, count = np.random.default_rng(0), ROWS + NEW
    X = rng.uniform(0.1, 2, (count, 3)).round(2)
    if kind == "far":
        X = X + np.array([1e4, 0, 0])
    elif kind == "gram":
        X = kk.RBF(gamma=0.5)(X, X[:ROWS]).round(6)
    elif kind in ("sparse", "wide"):
        width = 6 if kind == "sparse" else 2**40
        columns = (np.arange(3) * 2 + rng.integers(2, size=X.shape)) * (width // 6)
        X = sparse.csr_array((X.ravel(), columns.ravel(), 3 * np.arange(count + 1)), (count, width))
    elif kind == "frame":
        X = frame(
            {
                "age": X[:, 0],
                "income": X[:, 1] * 1000,
                "city": [["Oslo", "Rome", None][k] for k in rng.integers(3, size=count)],
                "country": ["one for all"] * count,
                "note": [f"note {WORDS[k]}{WORDS[k // 2]}" for k in rng.integers(7, size=count)],
                "unused": np.where(X[:, 2] > 1, np.nan, X[:, 2]),
            }
        )
    return X[:ROWS], X[ROWS:]


def frame(columns):
    """A frame whose text stays in Python's strings, which can hold a lone surrogate."""
    kinds = {name: object if {*map(type, c)} & {str} else float for name, c in columns.items()}
    return pd.DataFrame({name: pd.Series(c, dtype=kinds[name]) for name, c in columns.items()})


_STEPS = np.arange(ROWS)
TARGETS = {
    None: None,
    "two": _STEPS % 2,
    "three": np.array(["ant", "bee", "cat"])[_STEPS % 3],
    "six": _STEPS % 6,
    "number": np.sin(_STEPS),
    "numbers": np.column_stack([np.sin(_STEPS), np.cos(_STEPS)]),
}

MIXED = (
    kk.RBF().on("age", "income").standardized().named("money")
    + 0.5 * kk.Overlap().on("city", "country")
    + kk.Spectrum(length=2).normalized().on("note")
    # All rows share some tokens, so these linear terms are shifted, which pins the tokens' columns.
    + (0.1 * kk.Spectrum(length=3) + 0.1 * kk.Spectrum(length=4)).on("note")
)
NUMERIC = (
    kk.Linear()
    + 0.1 * kk.Polynomial(degree=2, gamma=0.5, coef0=2) * kk.Cosine()
    + kk.Sigmoid(gamma=0.1, coef0=-0.2).exp()
    + kk.RBF(gamma=[0.5, 0, 2]) ** 2
    + kk.Matern(nu=2.5, length_scale=[1, 2, 3]).named("smooth")
    + kk.RationalQuadratic(alpha=2, length_scale=3).on(0, -1)
    + kk.Periodic(period=1.5, length_scale=2).standardized({0: (1, 2)}, periods=True)
    + kk.Laplacian(gamma=0.3) * kk.Chi2(gamma=0.7)
    + kk.Intersection().normalized()
    + kk.Tanimoto()
    + kk.RBF().standardized()
    + 0.25
)
SUM = kk.RBF().on(0) + kk.Linear().on(1, 2)
PER_COLUMN = kk.Matern().on("age", "income", "city").per_column()
TABLE = kk.table_kernel(pd.concat([data("frame")[0]] * 50))  # enough rows to mix the numbers
SEASONAL = (kk.Linear() + kk.Periodic(period=12)).standardized()
SIGMOID = kk.Sigmoid(gamma=1.5, coef0=-1)

VALUES = [
    *(None, True, -(10**30), 0.1, -0.0, float("inf"), float("nan"), *WORDS, b"\0\xff\0"),
    *(Decimal("1.50"), Fraction(1, 3), UUID(int=7), range(1, 9, 2), (1, ("a",)), {2, 1}, {3: [4]}),
    *(dt.date(2020, 2, 29), dt.time(1, 2, 3, 4), dt.timedelta(-1, 2, 3), dt.datetime(1, 1, 1)),
    dt.datetime(2020, 1, 1, 12, tzinfo=dt.timezone(dt.timedelta(hours=2))),
    *(np.float32(0.1), np.float64("nan"), np.uint64(2**64 - 1), np.int8(-3), np.True_),
    *(np.str_("a\0"), np.bytes_(b"a\0"), np.datetime64("2020-01"), np.timedelta64(5, "ns")),
    *(np.array(3.0), np.empty((0, 2)), np.array(["a", "bc"]), np.array(["a"], dtype="T")),
    np.array([[1.0, "a", None], [2.0, None, 3]], dtype=object),
    np.ma.MaskedArray([1, 0], [False, True]),
    Label("(0, 1]"),
]
SPLITTERS = [
    ms.KFold(3, shuffle=True, random_state=1),
    ms.StratifiedKFold(4),
    ms.GroupKFold(2),
    ms.StratifiedGroupKFold(2, shuffle=True, random_state=2),
    ms.RepeatedKFold(n_splits=2, n_repeats=3, random_state=4),
    ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=5),
    ms.ShuffleSplit(2, test_size=0.3, train_size=0.5, random_state=6),
    ms.StratifiedShuffleSplit(2, test_size=6),
    ms.GroupShuffleSplit(2, train_size=0.5),
    ms.TimeSeriesSplit(2, max_train_size=9, test_size=3, gap=1),
    ms.LeaveOneOut(),
    ms.LeavePOut(2),
    ms.LeaveOneGroupOut(),
    ms.LeavePGroupsOut(2),
    ms.PredefinedSplit([0, 1, -1, 1]),
]

#: By name: a kernel or a learner, its rows, and its targets. With no rows it stays unfitted.
CASES = {
    "kernel": (NUMERIC, "dense", None),
    "kernel_on_text": (MIXED + kk.Subsequence(length=2, decay=0.4).on("note"), "frame", None),
    "unfitted": (kk.KernelSearchCV(kk.SVR(), {"x": VALUES, "cv": SPLITTERS}), None, None),
    "frozenset": (kk.KernelSearchCV(kk.SVR(), {"x": [frozenset("ab")]}), None, None),
    "svc": (kk.SVC(C=3, warm_start=True), "dense", "two"),
    "svc_six_classes": (kk.SVC(warm_start=True, decision_function_shape="ovo"), "dense", "six"),
    "svc_frame": (kk.SVC(MIXED, class_weight={"ant": 2.0}), "frame", "three"),
    "svc_linear": (kk.SVC(kk.Linear()), "far", "three"),
    "svc_wide": (kk.SVC(kk.RBF() + kk.Linear()), "wide", "two"),
    "svc_precomputed": (kk.SVC(kk.Precomputed()), "gram", "three"),
    "svc_clipped": (kk.SVC(SIGMOID, indefinite="clip"), "dense", "six"),
    "logistic": (kk.KernelLogisticRegression(MIXED), "frame", "three"),
    "logistic_linear": (kk.KernelLogisticRegression(kk.Linear()), "far", "two"),
    "logistic_rank": (kk.KernelLogisticRegression(rank=6), "dense", "six"),
    "svr": (kk.SVR(kk.RBF() + kk.Linear() + 1, warm_start=True), "far", "number"),
    "one_class": (kk.OneClassSVM(nu=0.3), "sparse", None),
    "one_class_linear": (kk.OneClassSVM(kk.Linear().on(2) + 2 * kk.Cosine() + 3), "dense", None),
    "ridge_periodic": (kk.KernelRidge(SEASONAL), "dense", "number"),
    "ridge": (kk.KernelRidge(NUMERIC, [0.1, 1], indefinite="allow"), "dense", "numbers"),
    "ridge_linear": (kk.KernelRidge(kk.Linear().on(1) + 2 * kk.Linear()), "far", "number"),
    "ridge_rank": (kk.KernelRidge(MIXED, rank=6), "frame", "number"),
    "ridge_rank_precomputed": (kk.KernelRidge(kk.Precomputed(), rank=5), "gram", "numbers"),
    "process": (kk.GaussianProcessRegressor(MIXED, 0.1, False), "frame", "numbers"),
    "process_learned": (kk.GaussianProcessRegressor(kk.Linear() + kk.RBF()), "far", "number"),
    "pca": (kk.KernelPCA(random_state=np.random.RandomState(3)), "dense", None),
    "pca_linear": (kk.KernelPCA(kk.Linear()), "far", None),
    "pca_rank": (kk.KernelPCA(rank=6), "sparse", None),
    "pca_clipped": (kk.KernelPCA(SIGMOID, indefinite="clip"), "dense", None),
    "nystroem": (kk.Nystroem(MIXED, rank=4).set_output(transform="pandas"), "frame", None),
    "table_kernel": (TABLE, "frame", None),
    "table_regressor": (kk.KernelRegressor(), "frame", "number"),
    "table_classifier": (kk.KernelClassifier(), "frame", "three"),
    "multiple": (kk.MultipleKernel(kk.SVC(SUM)), "dense", "two"),
    "per_column": (kk.RBF().per_column([1, 2, 3], categories=[2]), "dense", None),
    "learned": (kk.LearnedKernel(kk.KernelRidge(PER_COLUMN), ["alpha"]), "frame", "number"),
    "search": (
        kk.KernelSearchCV(
            kk.SVC(),
            [{"C": np.array([1.0, 10.0])}, {"kernel": [kk.Linear()]}],
            ms.StratifiedKFold(2, shuffle=True, random_state=0),
            "balanced_accuracy",
        ),
        "dense",
        "three",
    ),
    "search_two_scores": (
        kk.KernelSearchCV(
            kk.KernelRidge(MIXED),
            {"alpha": [0.1, 1]},
            2,
            ["r2", "neg_mean_absolute_error"],
            refit="r2",
        ),
        "frame",
        "number",
    ),
}


@cache
def model(name):
    """The fitted model of a case. It is shared, so copy it before a change."""
    found, rows, targets = CASES[name]
    if isinstance(found, kk.Kernel) or rows is None:
        return found
    return clone(found).fit(data(rows)[0], TARGETS[targets])


def calls(found, X):
    """By name, each way to use a kernel or a fitted model on new rows."""
    if isinstance(found, kk.Kernel):
        return {"gram": lambda: found(X)}
    names = ["predict", "decision_function", "score_samples", "transform", "explain"]
    names += ["predict_interval"]
    uses = {n: lambda n=n: getattr(found, n)(X) for n in names if hasattr(found, n)}
    if getattr(found, "_subspace", None) is not None:
        uses["reconstruction_error"] = lambda: found.reconstruction_error(X)
        uses["inverse_transform"] = lambda: found.inverse_transform(found.transform(X[:2]))
    if hasattr(found, "coef_"):
        uses["coef_"] = lambda: found.coef_
    return uses


def outputs(found, X):
    """The results of all those calls."""
    return {name: call() for name, call in calls(found, X).items()}


def state(value):
    """All that an object holds, private or not, as nested plain values that compare exactly."""
    kind = type(value)
    if isinstance(value, kk.Kernel):
        return kind, value, repr(value)
    if isinstance(value, Points):  # the rest is a cache
        return state(value.table)
    if isinstance(value, Baseline):
        return state(value.means())
    if isinstance(value, np.ma.MaskedArray):
        return kind, value.dtype, state(value.tolist())
    if isinstance(value, pd.DataFrame):
        return kind, list(value.columns), state(value.to_numpy())
    if sparse.issparse(value):
        return kind, value.shape, state([value.data, value.indices, value.indptr])
    if isinstance(value, np.ndarray):
        held = state(value.tolist()) if value.dtype.kind in "OT" else value.tobytes()
        return kind, value.dtype, value.shape, held
    if isinstance(value, np.random.RandomState):
        return state(value.get_state())
    if isinstance(value, dict):
        return {key: state(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return kind, [state(each) for each in value]
    if attrs.has(kind):
        return kind, state(attrs.asdict(value, recurse=False))
    if kind.__module__.startswith(("kernelkit", "sklearn")) and not isinstance(value, type):
        return kind, state(vars(value))
    return kind, sorted(value) if kind is set else repr(value)


def quietly(function, *arguments):
    """Call a function whose warnings are beside the point."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*arguments)
