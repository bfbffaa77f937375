"""Finding the learner inside pipelines, searches and other wrappers."""

from __future__ import annotations

import numbers
import re
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.data.read import align, read_table
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.model.fitted import FittedModel
from kernelkit.model.learner import KernelLearner
from kernelkit.runtime.sklearn_internals import take_rows

_LONG_NUMBER = re.compile(r"\b\d+\.\d{10,}(e[-+]\d+)?")


@attrs.frozen(eq=False)
class Fitted:
    """A fitted model, as the `learner` at its heart and the `steps` that rows pass on their way."""

    steps: tuple[Any, ...]
    learner: Any

    @classmethod
    def of(cls, model: Any, method: str, caller: str) -> Fitted:
        """Take apart a model, whose learner must have `method`."""
        if isinstance(model, Kernel) or not hasattr(model, "fit"):
            raise TypeError(f"{caller} needs a fitted model, not {type(model).__name__}")
        check_is_fitted(model)
        steps = []
        while True:
            if isinstance(model, Pipeline):
                *front, model = [s for _, s in model.steps if s not in (None, "passthrough")]
                steps += front
            elif hasattr(model, "cv_results_") and hasattr(model, "refit") and not model.refit:
                raise ValueError(f"{caller} needs a fitted model, and this search has refit=False")
            elif hasattr(model, "best_estimator_"):
                model = model.best_estimator_
            elif isinstance(model, FittedModel) and hasattr(model, method):
                return cls(tuple(steps), model)  # its outputs may differ from its `estimator_`'s
            elif hasattr(model, "kernel_") and hasattr(getattr(model, "estimator_", None), method):
                model = model.estimator_
            elif hasattr(model, method):
                return cls(tuple(steps), model)
            else:
                raise TypeError(
                    f"{caller} needs a model with {method}(), and {type(model).__name__} has none"
                )

    @property
    def title(self) -> str:
        """The learner's class, and its kernel as the user wrote it, with computed numbers cut."""
        name, kernel = type(self.learner).__name__, getattr(self.learner, "kernel", None)
        if not isinstance(kernel, Kernel):
            return name
        return f"{name} with " + _LONG_NUMBER.sub(lambda n: f"{float(n[0]):.3g}", repr(kernel))

    def take(self, X: Any, table: Table, rows: Indices) -> Any:
        """Some rows of X, which was read as `table`, in a form that the model takes."""
        if not self.steps and isinstance(self.learner, KernelLearner):
            return table.take(rows)  # so that an error gives a row's position in X
        return table.values[rows] if sparse.issparse(X) else take_rows(X, rows)

    def call(self, method: str, X: Any, **options: Any) -> Any:
        """The learner's method on the rows X."""
        return getattr(self.learner, method)(self._transformed(X), **options)

    def refuse_precomputed(self, need: str) -> None:
        """Raise an error if the model takes a matrix, for a picture that has this `need`."""
        if get_tags((*self.steps, self.learner)[0]).input_tags.pairwise:
            raise ValueError(
                f"{need}, where a precomputed kernel has no values; use gram(), or embedding() "
                "with a KernelPCA"
            )

    def columns_read(self, table: Table, as_numbers: bool = False) -> range | list[int]:
        """The positions of the columns that may have a say in the output (`as_numbers`, if so)."""
        kernel = getattr(self.learner, "kernel_", None)
        if self.steps or not isinstance(kernel, Kernel):
            return range(table.width)
        seen = self._aligned(table)
        used = kernel._columns_used(seen, as_numbers)
        if as_numbers and hasattr(kernel, "number_columns"):  # it reads them, but requires nothing
            used = set(seen.positions(kernel.number_columns))
        if used is None and (table.names is None or table.names == seen.names):
            return range(table.width)
        positions = range(seen.width) if used is None else sorted(used)
        if not (table.is_labelled and seen.names):
            return list(positions)
        return table.positions([str(seen.names[position]) for position in positions])

    def is_support(self, X: Any, positions: Indices) -> Mask:
        """Which rows are support vectors, given their `positions` among all that the user gave.

        If those are not the training rows in their order, any row counts that equals one.
        """
        vectors = getattr(self.learner, "support_vectors_", np.empty((0, 0)))
        if not vectors.shape[0]:
            return np.zeros(len(positions), bool)
        known, _ = _fingerprints(vectors)
        own, slack = _fingerprints(self._aligned(read_table(self._transformed(X))).as_array())
        _, here, there = np.intersect1d(positions, self.learner.support_, return_indices=True)
        if len(here) and (np.abs(own[here] - known[there]) <= slack[here]).all():
            return np.isin(positions, self.learner.support_)
        known.sort()
        found: Mask = known.searchsorted(own - slack) < known.searchsorted(own + slack, "right")
        return found

    def _transformed(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def _aligned(self, table: Table) -> Table:
        """The learner's columns in its own order. It will itself report any that it misses."""
        names = getattr(self.learner, "feature_names_in_", None)
        width = getattr(self.learner, "n_features_in_", table.width)
        owner = type(self.learner).__name__
        return align(table, None if names is None else tuple(names), width, owner, used=set())


def chosen_target(output: Any, count: int) -> int:
    """The position of the target to draw, among a regressor's `count`."""
    if output is None and count == 1:
        return 0
    if isinstance(output, numbers.Integral) and 0 <= int(output) < count:
        return int(output)
    raise ValueError(
        f"the model predicts {count} target{'s' * (count > 1)}; choose one by giving output a "
        f"position from 0 to {count - 1}, not {output!r}"
    )


def _fingerprints(rows: Any) -> tuple[Floats, Floats]:
    """One number that tells each row's numbers from another's, and how far rounding may move it."""
    values = read_table(rows).values
    if not sparse.issparse(values):
        values = np.nan_to_num(values, posinf=0, neginf=0)
    factors = np.random.default_rng(0).uniform(1, 2, values.shape[1])
    return values @ factors, 1e-12 * (abs(values) @ factors)
