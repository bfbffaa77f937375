"""The base class of every learner: what comes before its solver, and what comes after."""

import functools
import numbers
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import attrs
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_random_state

from kernelkit.arrays import evenly_spaced
from kernelkit.data.batches import is_dask_array, read_source
from kernelkit.data.labels import feature_names
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.distance import RBF
from kernelkit.kernels.validation import POSITIVE, WHOLE, checked
from kernelkit.model import advice
from kernelkit.model.backend import Backend, backend_from
from kernelkit.model.exact import prepare_exact
from kernelkit.model.examples import Examples
from kernelkit.model.expansion import Expansion
from kernelkit.model.fitted import FittedModel
from kernelkit.model.low_rank.preparation import prepare_low_rank
from kernelkit.model.training import Request, Training
from kernelkit.runtime import memory
from kernelkit.runtime.progress import progress_bar
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import ADVICE_GOOD_SCORE, ADVICE_SCORED_ROWS

DEFAULT_KERNEL = RBF()

#: The parameters that `prepare` reads, and what it assumes of a learner that lacks one.
_SHARED_PARAMETERS: dict[str, Any] = {
    "tol": 1e-6,
    "solver": "auto",
    "rank": None,
    "class_weight": None,
    "indefinite": "raise",
    "progress": "auto",
    "random_state": 0,
    "backend": "cpu",
}
_SHARED_CHOICES = {"indefinite": ("raise", "clip", "allow"), "progress": ("auto", True, False)}
_NOT_IN_EVERY_FIT = ("feature_names_in_", "landmarks_", "landmark_indices_")


class KernelLearner(FittedModel, BaseEstimator):  # type: ignore[misc]
    """A learner that takes any kernel. A subclass's `fit` has three steps::

        with self.prepare(X, y, sample_weight) as training:
            solution = some_solver(training.gram, training.targets, ...)
            return self.keep(training, solution)

    and it predicts with `evaluate`. It must have the parameter `kernel`. Any of `tol`, `solver`,
    `rank`, `class_weight`, `indefinite`, `progress`, `random_state` and `backend` that it has work
    as in kernelkit's own learners.
    """

    kernel: Kernel

    #: How searches treat the learner's own parameters. A "cost" multiplies the loss, a "penalty"
    #: multiplies ‖f‖², and a "target_unit" is a distance between targets. `LearnedKernel` sets
    #: them too, and scales a "target_tolerance", as SVR's `tol` is, to the targets.
    parameter_roles: ClassVar[dict[str, str]] = {}
    #: The values that some parameters may have, which `prepare` checks.
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {}
    #: Learners that differ only in these share work, when they are fitted by `fit_path`. A search
    #: takes that shortcut only for a class that sets this in its own body.
    path_parameters: ClassVar[tuple[str, ...]] = ()
    #: For the warning on a fit that misses `tol`: what that bounds, and what the user can do.
    error_name: ClassVar[str] = "an error"
    cure: ClassVar[str] = "raise tol"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):
            cls.__init__ = _with_hints(cls.__init__)  # type: ignore[method-assign]

    @contextmanager
    def prepare(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        kernel: Kernel | None = None,
        **needs: bool,
    ) -> Iterator[Training]:
        """Check the parameters and the input, and give the Gram operator with its targets.

        The backend and the progress bar last as long as the block. y is read as
        classes by a `ClassifierMixin` and as numbers by a `RegressorMixin`, and otherwise ignored.
        `needs` are fields of `Request`: pass `centred=False` if the method has no free intercept.
        `kernel` takes the place of the learner's own, as one that was learned from it does.
        """
        own = self._check_settings()
        backend, rank = backend_from(own["backend"]), own["rank"]
        source = read_table(X) if rank is None else _read_for_batches(X, backend)
        examples = self._with_targets(Examples.read(X, source, sample_weight), y)
        with backend, progress_bar(own["progress"], type(self).__name__) as report:
            settings = Settings(own["tol"], own["solver"], seed_from(own["random_state"]), report)
            kernel = self.kernel if kernel is None else kernel
            request = Request(kernel, settings, own["indefinite"], backend, **needs)
            request = request._replace(can_mend=hasattr(self, "indefinite"))
            if rank is None:
                yield prepare_exact(examples, request)
            else:
                yield prepare_low_rank(examples, request, checked(rank, "rank", WHOLE))

    def keep(self, training: Training, solution: Solution, **attributes: Any) -> Self:
        """Store the fitted function, with `kernel_`, `converged_`, `n_iter_` and `attributes`."""
        tol = training.settings.tol
        if not solution.beats_constant:
            raise ValueError(
                f"{type(self).__name__} finds no model that is better than a constant in float64. "
                f"Most likely {advice.why_unconverged(training)} {self.cure}."
            )
        if not solution.error <= tol:
            advice.warn(
                f"{type(self).__name__} stopped with {self.error_name} of {solution.error:.2g}, "
                f"above tol={tol:g}. Most likely {advice.why_unconverged(training)} {self.cure}.",
                ConvergenceWarning,
            )
        expansion = training.expansion(solution)
        fitted = {"converged_": bool(solution.error <= tol), "n_iter_": solution.iterations}
        if hasattr(self, "explain"):
            fitted["_baseline"] = training.baseline(expansion)
        if training.classes is not None:
            fitted["classes_"] = training.classes
        self._store(training, expansion, fitted | attributes)
        if training.examples.targets.size and not self.kernel._is_resolved:
            self._warn_of_dominant_column(training)
        return self

    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        """Fit learners that differ from this one only in `path_parameters`, in their order."""
        for learner in learners:
            learner.fit(X, y, sample_weight)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `kernel__name` swaps in a changed copy of the immutable kernel."""
        prefix = "kernel__"
        nested = {k.removeprefix(prefix): params.pop(k) for k in [*params] if k.startswith(prefix)}
        if nested:
            params["kernel"] = advice.as_kernel(params.get("kernel", self.kernel)).with_params(
                **nested
            )
        try:
            super().set_params(**params)
        except ValueError as error:
            hints = advice.parameter_hints(params.keys() - self.get_params(deep=False).keys())
            raise ValueError(f"{str(error).rstrip('.')}{hints}.") from None
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, Kernel) and self.kernel._is_pairwise
        return tags

    def _check_settings(self) -> dict[str, Any]:
        """Check the kernel and the parameters with `parameter_choices`; return the shared ones."""
        advice.as_kernel(self.kernel)
        own = _SHARED_PARAMETERS | vars(self)
        checked(own["tol"], "tol", POSITIVE)
        for name, allowed in (self.parameter_choices | _SHARED_CHOICES).items():
            if own[name] not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {own[name]!r}")
        return own

    def _with_targets(self, examples: Examples, y: Any) -> Examples:
        if isinstance(self, ClassifierMixin):
            return examples.with_classes(
                y, getattr(self, "class_weight", None), type(self).__name__
            )
        if isinstance(self, RegressorMixin):
            return examples.with_numbers(y, several=isinstance(self, MultiOutputMixin))
        return examples

    def _store(self, training: Training, expansion: Expansion, fitted: dict[str, Any]) -> None:
        """Store a fit in one step, so that an interrupt can't leave half of one."""
        rows = training.sample.table
        fitted |= training.attributes()
        fitted |= {
            "kernel_": training.kernel,
            "n_features_in_": rows.width,
            "_expansion": expansion,
        }
        fitted["_columns"] = rows.names, training.kernel._columns_used(rows)
        if (names := feature_names(rows.names)) is not None:
            fitted["feature_names_in_"] = names
        kept = {name: value for name, value in vars(self).items() if name not in _NOT_IN_EVERY_FIT}
        self.__dict__ = kept | fitted

    def _warn_of_dominant_column(self, training: Training) -> None:
        """A default width follows the largest column. That is no fault if the fit is good."""
        if (column := advice.dominant_column(training)) is None:
            return
        score = self._training_score(training)
        if score < ADVICE_GOOD_SCORE:
            advice.warn(
                f"{column} makes nearly all of each distance, so the kernel hardly sees the other "
                f"columns, and the fit scores only {score:.2f} on its own rows. Use "
                ".standardized() on the kernel, or scale the columns first.",
                advice.ScaleWarning,
            )

    def _training_score(self, training: Training) -> float:
        """The accuracy or R² on a sample of the training rows."""
        chosen = evenly_spaced(len(training.sample.table), ADVICE_SCORED_ROWS)
        truth = training.sample_targets(chosen)
        predicted = self.predict(training.sample.table.take(chosen))
        if training.classes is None:
            return float(r2_score(truth, predicted))
        return float(accuracy_score(training.classes[truth], predicted))


def seed_from(random_state: Any) -> int:
    """A seed for NumPy's generator, from any of scikit-learn's forms of `random_state`."""
    if isinstance(random_state, numbers.Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _read_for_batches(X: Any, backend: Backend) -> Any:
    if isinstance(X, Table):  # batches are found by their positions in this very table
        return attrs.evolve(X, row_ids=None, shared=None)
    if not is_dask_array(X):
        return read_source(X)
    if backend.reads_dask_arrays:
        return X
    memory.require(X.nbytes, "loading this Dask array", 'set backend="dask"')
    return read_source(X.compute())


def _with_hints(init: Callable[..., None]) -> Callable[..., None]:
    """A constructor whose error for one of scikit-learn's parameters says what to use instead."""

    @functools.wraps(init)
    def hinting(self: Any, *args: Any, **params: Any) -> None:
        try:
            init(self, *args, **params)
        except TypeError as error:
            unknown = params.keys() - set(init.__code__.co_varnames)
            raise TypeError(f"{error}{advice.parameter_hints(unknown)}") from None

    return hinting
