"""Validating what comes beside X: weights, regression targets and class labels."""

import datetime
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from kernelkit.arrays import Floats, Indices

NO_WEIGHT = "every sample_weight is zero; at least one weight must be positive"

_ONE_LABEL = "Unknown label type: y should be a 1d array, with one label for each row"
_MULTI_LABEL_CURE = (
    "For multi-label targets, give a matrix of 0 and 1 to scikit-learn's OneVsRestClassifier "
    "around this classifier; for one-hot classes, pass y.argmax(axis=1)"
)

_TIME = datetime.datetime | np.datetime64 | np.timedelta64
_NUMBER = int | float | np.number | np.bool_


def read_weights(sample_weight: Any, count: int, first_row: int | None = None) -> Floats:
    """One finite weight for each row, none negative and not all 0.

    Given their `first_row`, these are only some of the rows, and may all have weight 0.
    """
    if sample_weight is None:
        return np.ones(count)
    weights = read_numbers(sample_weight, "sample_weight", first_row or 0)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if (weights < 0).any():
        row = np.argmax(weights < 0)
        where = f"row {row + (first_row or 0)}"
        raise ValueError(f"sample_weight is negative in {where} ({weights[row]:g})")
    if first_row is None and not weights.any():
        raise ValueError(NO_WEIGHT)
    return weights


def read_targets(y: Any, count: int) -> Floats:
    """One finite number, or one row of them, for each row."""
    targets = read_numbers(_given(y), "y")
    check_target_shape(targets, count)
    return targets


def check_target_shape(targets: Any, count: int) -> None:
    """Refuse an array that is not `count` numbers, or as many rows of them."""
    if targets.ndim not in (1, 2) or not targets.size:
        raise ValueError(f"y must be a vector or have one column a target, not {targets.shape}")
    _check_length(targets, count)


def read_labels(y: Any, count: int) -> tuple[Any, Indices]:
    """The sorted classes, and the position among them of each row's label."""
    y = plain_labels(_given(y))
    try:
        labels = np.asarray(y)
    except ValueError as error:
        raise ValueError(f"{_ONE_LABEL}, but is ragged. {_MULTI_LABEL_CURE}") from error
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        _narrow(np.asarray(y, dtype=object).ravel())  # among strings, NaN would turn into "nan"
    if labels.ndim == 2 and labels.shape[1] > 1:
        raise ValueError(f"{_ONE_LABEL}, but has shape {labels.shape}. {_MULTI_LABEL_CURE}")
    if labels.ndim != 1 or labels.dtype.kind == "c":
        labels = column_or_1d(labels, warn=True)
    _check_length(labels, count)
    _refuse_missing_times(labels, "y", 0)
    if labels.dtype.kind == "f":
        read_numbers(labels, "y")
    elif labels.dtype.kind == "O":
        labels = _narrow(labels)
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            f"Unknown label type: y is continuous (row {np.argmax(labels % 1 != 0)} is not a whole "
            "number), and a classifier needs classes; use KernelRidge to predict numbers"
        )
    if labels.dtype.kind not in "biufUO":
        check_classification_targets(labels)
    classes = np.unique(labels)
    return classes, classes.searchsorted(labels)


def plain_labels(y: Any) -> Any:
    """Labels in a dtype that scikit-learn's metrics and splitters know. Others stay as they are."""
    kind = getattr(getattr(y, "dtype", None), "kind", None)
    if kind == "T":
        return y.astype(object)
    if kind == "O" and y.ndim == 1 and all(isinstance(label, _NUMBER) for label in y):
        return np.array(list(y))
    return y


def read_numbers(values: Any, name: str, first_row: int = 0) -> Floats:
    """An array of any shape, in float64, with no NaN or infinity."""
    _refuse_masked(values, name)
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    _refuse_missing_times(array, name, first_row)
    try:
        numbers = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with none missing: {error}") from error
    if not np.isfinite(numbers).all():
        first = tuple(np.argwhere(~np.isfinite(np.atleast_1d(numbers)))[0])
        kind = "NaN" if np.isnan(np.atleast_1d(numbers)[first]) else "infinity"
        raise ValueError(f"{name} contains {kind} (the first in row {first_row + first[0]})")
    return numbers


def _given(y: Any) -> Any:
    if y is None:
        raise ValueError("this learner requires y to be passed, but the target y is None")
    _refuse_masked(y, "y")
    return y.toarray() if sparse.issparse(y) else y


def _refuse_masked(values: Any, name: str) -> None:
    if np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(values.mask))[0, 0]
        raise ValueError(f"{name} has masked values (the first in row {row}); fill or drop them")


def _refuse_missing_times(array: Any, name: str, first_row: int) -> None:
    """NumPy would convert NaT to the least of all integers."""
    if array.dtype.kind in "Mm":
        missing = np.isnat(array)
    elif array.dtype.kind == "O" and any(
        issubclass(kind, _TIME) for kind in set(map(type, array.flat))
    ):
        missing = np.vectorize(_is_missing_time, otypes=[bool])(array)
    else:
        return
    if missing.any():
        row = first_row + np.argwhere(np.atleast_1d(missing))[0, 0]
        raise ValueError(f"{name} contains NaT (the first in row {row}); fill or drop those rows")


def _is_missing_time(value: Any) -> bool:
    return isinstance(value, _TIME) and bool(value != value)


def _check_length(y: Any, count: int) -> None:
    if len(y) != count:
        raise ValueError(f"inconsistent numbers of samples: X has {count} rows, and y {len(y)}")


def _narrow(labels: Any) -> Any:
    """Check labels held as objects, which must be all text or all numbers."""
    is_text = isinstance(labels[0], str)
    for row, label in enumerate(labels):
        if isinstance(label, list | tuple | set | np.ndarray):
            raise ValueError(f"{_ONE_LABEL}, but row {row} holds {label!r}. {_MULTI_LABEL_CURE}")
        fits = isinstance(label, str if is_text else _NUMBER)
        if not fits or label != label:
            raise ValueError(
                f"Unknown label type: y holds {label!r} in row {row}; labels must be all strings "
                "or all whole numbers, with none missing (NaN)"
            )
    return labels if is_text else np.array(labels.tolist())
