"""Reading what a user passes to `fit`: the rows, their targets and their weights."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from sklearn.utils.validation import column_or_1d

from kernelkit.arrays import Floats
from kernelkit.data.batches import is_dask_array
from kernelkit.data.targets import check_target_shape, read_labels, read_targets, read_weights
from kernelkit.kernels.validation import NOT_NEGATIVE, checked


@attrs.frozen(eq=False)
class Examples:
    """All rows, as the user gave them.

    Attributes
    ----------
    X : the user's own object
    source : a table; or for a fit in batches, an array that has yet to be read
    weights : one for each row
    targets : a row of numbers for each row, or each row's position in `classes`
    target_shape : the shape of one row of y
    classes, class_weights : for a classifier, the classes that have weight, and their factors
    """

    X: Any
    source: Any
    weights: Any
    targets: Any
    target_shape: tuple[int, ...] = ()
    classes: Any = None
    class_weights: Any = None

    @classmethod
    def read(cls, X: Any, source: Any, sample_weight: Any) -> "Examples":
        """Rows with no targets. Beside a source that stays on a cluster, so may the weights."""
        _require_known_size(source, "X")
        count = len(source)
        if _stays_remote(source, sample_weight, "sample_weight") and sample_weight.shape == (
            count,
        ):
            weights = sample_weight
        elif sample_weight is None and is_dask_array(source):
            weights = np.broadcast_to(1.0, count)
        else:
            weights = read_weights(sample_weight, count)
        return cls(X, source, weights, np.empty((count, 0)))

    def with_numbers(self, y: Any, several: bool) -> "Examples":
        """With a regressor's target, or `several` of them."""
        count = len(self.source)
        y = y if _stays_remote(self.source, y, "y") else read_targets(y, count)
        check_target_shape(y, count)
        if y.ndim > 1 and not several:
            y = column_or_1d(y, warn=True)
        targets = y.reshape(count, math.prod(y.shape[1:]))
        return Examples(self.X, self.source, self.weights, targets, y.shape[1:])

    def with_classes(self, y: Any, class_weight: Any, owner: str) -> "Examples":
        """With a classifier's labels. A class with no weight is dropped, and its rows get none."""
        classes, labels = read_labels(y, len(self.source))
        weights = np.asarray(self.weights)
        totals = np.bincount(labels, weights, minlength=len(classes))
        factors = _class_weights(class_weight, classes, totals)
        present = totals * factors > 0
        if present.sum() < 2:
            raise ValueError(
                f"{owner} needs at least two classes, but y has {present.sum()} class "
                f"{'' if present.all() else 'with any weight '}({classes[present].tolist()})"
            )
        positions = (np.cumsum(present) - 1)[labels]
        weights = weights * present[labels]
        return Examples(
            self.X, self.source, weights, positions, (), classes[present], factors[present]
        )


def _stays_remote(source: Any, array: Any, name: str) -> bool:
    _require_known_size(array, name)
    return is_dask_array(array) and is_dask_array(source)


def _require_known_size(array: Any, name: str) -> None:
    if is_dask_array(array) and math.isnan(array.size):
        raise ValueError(
            f"the sizes of the chunks of {name} are unknown; call {name}.compute_chunk_sizes() "
            "first"
        )


def _class_weights(class_weight: Any, classes: Any, totals: Floats) -> Floats:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return float(totals[totals > 0].mean()) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f'class_weight must be a dict, "balanced" or None, not {class_weight!r}')
    labels = classes.tolist()
    # A fold may lack a class; but a stray key beside a class with no weight is a slip.
    if (stray := set(class_weight) - set(labels)) and set(labels) - set(class_weight):
        raise ValueError(f"class_weight names {list(stray)}, but the classes in y are {labels}")
    factors = [class_weight.get(label, 1) for label in labels]
    return np.array([checked(factor, "a class_weight", NOT_NEGATIVE) for factor in factors])
