"""What a fitted learner does with new rows."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats
from kernelkit.data.batches import Batch, LocalRows, is_dask_array, read_part, read_source
from kernelkit.data.labels import Names, feature_names
from kernelkit.data.read import align, read_new_rows
from kernelkit.data.table import Table, loaded_names
from kernelkit.fields import FLAG, NUMBER, Fields, is_one_of
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundRows
from kernelkit.model.backend import Backend, backend_from, lazily
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import Baseline, explain
from kernelkit.runtime import memory
from kernelkit.tuning import CONVERTED_WHOLE, PREDICT_BATCH_OUTPUTS, PREDICT_BATCH_ROWS


def _predicts(learner: Any) -> bool:
    return hasattr(learner, "predict")


class FittedModel:
    """The half of `KernelLearner` that reads new rows and applies the fitted function to them."""

    kernel_: Kernel
    n_features_in_: int
    _expansion: Expansion
    _baseline: Baseline
    _columns: tuple[Names | None, set[int] | None]  # their names, and those that the kernel reads

    def evaluate(self, X: Any) -> Floats:
        """The fitted function on new rows: a column for each output, or a vector if there is one.

        It takes all that `fit` does. A Dask array gives a lazy result.
        """
        return self._for_each_row(X, type(self)._outputs)  # type: ignore[no-any-return]

    @available_if(_predicts)  # type: ignore[untyped-decorator]
    def explain(self, X: Any) -> dict[str, Floats]:
        """Split each prediction or decision value among the terms of the sum and "intercept".

        A term's share is measured from its mean over the training rows. For an `SVC` with three or
        more classes, the shares have a column for each pair and add up to the "ovo" values.
        """
        table = self._new_rows(X)
        shares = explain(self._expansion, self._baseline, table)
        return {name: self._shaped(share) for name, share in shares.items()}

    def save_fit(self, fit: dict[str, Any]) -> None:
        """Leave out of a file the attributes that `load_fit` works out from the others."""
        if "_expansion" not in fit:  # a learner need not use `keep`
            return
        fit["_column_names"] = fit.pop("_columns")[0]
        fit.pop("feature_names_in_", None)
        if self.kernel_ is getattr(self._expansion.bound, "kernel", None):
            del fit["kernel_"]

    def load_fit(self, fit: Fields) -> None:
        """Check the attributes that came from a file. Extend it to check those of your own.

        After it, shapes may use the lengths "features", "outputs" and a classifier's "classes".
        """
        if "_expansion" not in fit and "_column_names" not in fit:
            return
        self._load_function(fit)
        fit.take("converged_", *FLAG)
        fit.take("n_iter_")
        if hasattr(self, "explain"):
            suits = fit.take("_baseline", Baseline).suits(self.kernel_, fit.lengths["outputs"])
            fit.require(suits, "_baseline", "have a mean for each term and each output")
        if isinstance(self, ClassifierMixin):
            _check_classes(fit)

    def _load_function(self, fit: Fields) -> None:
        """Check that the fitted function and the kernel go with the columns."""
        fit.take("kernel", Kernel)
        if "backend" in fit:
            fit.take("backend", str, Backend)
        function, width = fit.take("_expansion", Expansion), int(fit.whole("n_features_in_", 1))
        fit.lengths |= {"features": width, "outputs": len(function.intercept)}
        names, bound = loaded_names(fit, "_column_names", width), function.bound
        if isinstance(bound, BoundRows):
            self.kernel_ = fit.take("kernel_", Kernel) if "kernel_" in fit else bound.kernel
            centres = bound.points.table
            suits = not self.kernel_._is_pairwise and (centres.width, centres.names) == (
                width,
                names,
            )
            self._columns = names, self.kernel_._columns_used(centres)
        else:
            suits = fit.take("kernel_", Kernel)._is_pairwise and (bound.columns < width).all()
            self._columns = names, None
        fit.require(suits, "_expansion", "go with the kernel and the columns")
        delattr(self, "_column_names")
        if (texts := feature_names(names)) is not None:
            self.feature_names_in_ = texts
        if "landmark_indices_" in fit or "landmarks_" in fit:
            count = len(fit.indices("landmark_indices_", "landmarks"))
            self._load_rows(fit, "landmarks_", count)

    def _load_rows(self, fit: Fields, name: str, count: int) -> Any:
        """An attribute that shows some of the training rows."""
        shape = (0, 0) if self.kernel_._is_pairwise else (count, "features")
        return fit.array(name, "float64 object", *shape, or_sparse=True)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def _outputs(self, table: Table) -> Floats:
        return self._shaped(self._function(table))

    def _function(self, table: Table) -> Floats:
        """The fitted function, with a column for each output."""
        return self._expansion(table, backend_from(getattr(self, "backend", "cpu")))

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _new_rows(self, X: Any) -> Table:
        """Read rows to predict, with their columns as they were in training."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        names, used = self._columns
        table = read_new_rows(X, names, self.n_features_in_, type(self).__name__, used)
        self.kernel_._check_numbers(table)
        return table

    def _for_each_row(
        self, X: Any, method: Callable[[Any, Table], Any], empty: Callable[[], Any] | None = None
    ) -> Any:
        """`method(self, rows)` on new rows. `empty()` gives its result for none, unless that is
        shaped as the fitted function's.

        A Dask array gives a lazy result. A large array that is mapped or needs converting is read
        in batches.
        """
        is_large = isinstance(X, np.ndarray) and X.size > CONVERTED_WHOLE
        if not (is_dask_array(X) or (is_large and not _is_ready(X))):
            return method(self, self._new_rows(X))
        check_is_fitted(self)
        none = empty() if empty else self._shaped(np.empty((0, len(self._expansion.intercept))))
        if is_large:
            return self._in_batches(method, none, X, 0)
        if X.ndim == 2 and not np.isnan(X.shape[1]):  # a wrong width need not wait
            align(Table(np.zeros((1, X.shape[1]))), None, self.n_features_in_, type(self).__name__)
        model = copy.copy(self)  # a later fit must not change the result
        return lazily(functools.partial(model._in_batches, method, none), X, none)

    def _in_batches(
        self, method: Callable[[Any, Table], Any], empty: Any, X: Any, first_row: int
    ) -> Any:
        source = read_source(X)
        count = len(source)
        if isinstance(source, Table):
            return method(self, self._new_rows(read_part(source, first_row + np.arange(count))))
        self._require_room(count, int(np.prod(empty.shape[1:])))
        result = np.empty((count, *empty.shape[1:]), empty.dtype)

        def fill(batch: Batch) -> int:
            result[batch.table.origins - first_row] = method(self, self._new_rows(batch.table))
            return 0

        ones = np.broadcast_to(1.0, count)
        most = max(PREDICT_BATCH_ROWS, PREDICT_BATCH_OUTPUTS * count // result.size)
        LocalRows(source, ones, np.empty((count, 0)), most, False, first_row).fold(fill, max)
        return result

    @staticmethod
    def _require_room(count: int, width: int) -> None:
        job = f"a result of {count:,} × {width:,}"
        memory.require(8 * count * width, job, "pass fewer rows at a time, or a Dask array")


def _check_classes(fit: Fields) -> None:
    classes = fit.array("classes_", "", "classes")
    if classes.dtype == object:
        alike = (all(is_one_of(c, kinds) for c in classes) for kinds in [(str,), NUMBER + FLAG])
        fit.require(any(alike), "classes_", "be all strings or all numbers")
    ascending = len(classes) > 1 and (classes[:-1] < classes[1:]).all()
    fit.require(ascending, "classes_", "be two or more, in ascending order")


def _is_ready(X: Any) -> bool:
    """Whether an array is in memory, in the form that the compiled loop reads."""
    in_memory = X.flags.writeable and not isinstance(X, np.memmap)
    return bool(in_memory and X.dtype == np.float64 and X.flags.c_contiguous)
