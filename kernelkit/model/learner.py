"""The part of scikit-learn's estimator protocol that all learners share."""

import copy
import inspect
import numbers
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state

from kernelkit.data.batches import Batch, LocalRows, is_dask_array, read_part, read_source
from kernelkit.data.labels import feature_names
from kernelkit.data.read import read_new_rows
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.distance import RBF
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.validation import POSITIVE, checked
from kernelkit.model.backend import Backend, lazily, open_backend
from kernelkit.model.training import Training
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, progress_bar

DEFAULT_KERNEL = RBF()

_CONVERTED_WHOLE = 2**20  # values
_NOT_IN_EVERY_FIT = ("feature_names_in_", "landmarks_", "landmark_indices_")

_FOR_STRINGS = {
    "linear": "kk.Linear()",
    "poly": "kk.Polynomial()",
    "sigmoid": "kk.Sigmoid()",
    "precomputed": "kk.Precomputed()",
}


class KernelLearner(BaseEstimator):  # type: ignore[misc]
    """A learner that takes any kernel."""

    kernel: Kernel
    tol: float
    indefinite: str
    progress: bool | str
    backend: str
    kernel_: Kernel

    #: How searches treat the learner's own parameters. A "cost" multiplies the loss, a "penalty"
    #: multiplies ‖f‖², and a "target_unit" is a distance between targets.
    parameter_roles: ClassVar[dict[str, str]] = {}
    #: Learners that differ only in these share work, when they are fitted by `fit_path`.
    path_parameters: ClassVar[tuple[str, ...]] = ()

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `kernel__name` swaps in a changed copy of the immutable kernel."""
        prefix = "kernel__"
        nested = {k.removeprefix(prefix): params.pop(k) for k in [*params] if k.startswith(prefix)}
        if nested:
            params["kernel"] = _as_kernel(params.get("kernel", self.kernel)).with_params(**nested)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, Precomputed)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "kernel_")

    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        """Fit learners that differ from this one only in `path_parameters`, in their order."""
        for learner in learners:
            learner.fit(X, y, sample_weight)

    def _check_settings(self, **choices: tuple[Any, ...]) -> None:
        """Check the shared parameters, and that each one named is among its `choices`."""
        _as_kernel(self.kernel)
        if hasattr(self, "tol"):
            checked(self.tol, "tol", POSITIVE)
        choices |= {"indefinite": ("raise", "clip", "allow"), "progress": ("auto", True, False)}
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {getattr(self, name)!r}")

    @contextmanager
    def _fitting(self) -> Iterator[tuple[Backend, Report]]:
        """The backend and the progress bar, for as long as a fit needs them."""
        title = type(self).__name__
        with open_backend(self.backend) as backend, progress_bar(self.progress, title) as report:
            yield backend, report

    def _warn_unconverged(
        self, training: Training, measure: str, reached: float, cure: str
    ) -> None:
        cause = training.scale_advice() or "the problem is ill-conditioned for that tol:"
        self._warn(
            f"{type(self).__name__} stopped with {measure} of {reached:.2g}, above "
            f"tol={self.tol:g}. Most likely {cause} {cure}.",
            ConvergenceWarning,
        )

    @staticmethod
    def _warn(message: str, category: type[Warning]) -> None:
        """Warn at the line of the user's call."""
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals["__name__"].startswith(("kernelkit.", "contextlib")):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, category, stacklevel=level)

    def _keep(self, table: Table, training: Training, **fitted: Any) -> None:
        """Store a fit in one step, so that an interrupt can't leave half of one."""
        fitted |= {"kernel_": training.kernel, "n_features_in_": table.width}
        if (names := feature_names(table.names)) is not None:
            fitted["feature_names_in_"] = names
        fitted["_columns"] = table.names, training.kernel._columns_used(table)
        kept = {name: value for name, value in vars(self).items() if name not in _NOT_IN_EVERY_FIT}
        self.__dict__ = kept | fitted

    def _new_rows(self, X: Any) -> Table:
        """Read rows to predict, with their columns as they were in training."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        names, used = self._columns
        table = read_new_rows(X, names, self.n_features_in_, type(self).__name__, used)
        self.kernel_._check_numbers(table)
        return table

    def _for_each_row(
        self, X: Any, method: Callable[[Any, Table], Any], empty: Callable[[], Any]
    ) -> Any:
        """`method(self, rows)` on new rows. `empty()` gives its result for none.

        A Dask array gives a lazy result. A large array that is mapped or needs converting is read
        in batches.
        """
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if is_dask_array(X):
            if X.ndim == 2 and not np.isnan(X.shape[1]):  # a wrong width need not wait
                self._new_rows(np.zeros((1, X.shape[1])))
            model = copy.copy(self)  # a later fit must not change the result
            return lazily(partial(model._in_batches, method, empty()), X, empty())
        if isinstance(X, np.ndarray) and X.size > _CONVERTED_WHOLE:
            ready = X.dtype == np.float64 and X.flags.c_contiguous
            if isinstance(X, np.memmap) or not (ready and X.flags.writeable):
                return self._in_batches(method, empty(), X, 0)
        return method(self, self._new_rows(X))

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

        ones, most = np.broadcast_to(1.0, count), max(2048, 2**22 * count // result.size)
        LocalRows(source, ones, np.empty((count, 0)), most, False, first_row).fold(fill, max)
        return result

    @staticmethod
    def _require_room(count: int, width: int) -> None:
        job = f"a result of {count:,} × {width:,}"
        memory.require(8 * count * width, job, "pass fewer rows at a time, or a Dask array")


def seed_from(random_state: Any) -> int:
    """A seed for NumPy's generator, from any of scikit-learn's forms of `random_state`."""
    if isinstance(random_state, numbers.Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _as_kernel(kernel: Any) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    hint = _FOR_STRINGS.get(kernel, "kk.RBF()") if isinstance(kernel, str) else "kk.RBF()"
    if callable(kernel) and not isinstance(kernel, type):
        hint = "kk.Function(f)"
    raise TypeError(f"kernel must be a kernelkit kernel, such as {hint}, not {kernel!r}")
