"""What a solver is given for a fit, and the way from its solution to a fitted function."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import Rows
from kernelkit.data.sampling import Sample
from kernelkit.data.table import Table
from kernelkit.errors import NotMercerError
from kernelkit.gram.operator import Gram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundKernel, BoundRows
from kernelkit.mercer.check import refute_on_training_rows
from kernelkit.mercer.report import abbreviated
from kernelkit.model.backend import CPU, Backend
from kernelkit.model.examples import Examples
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import Baseline
from kernelkit.solvers.solution import Settings, Solution


class Request(NamedTuple):
    """What a learner asks of the preparation.

    Attributes
    ----------
    centred : whether the method has a free intercept, or otherwise ignores the origin of feature
        space. The kernel then needs to be positive only once centred, and may be moved.
    keeps_origin : whether it must not be moved all the same, as the coefficients don't sum to 0
    averages_targets : whether equal rows may merge though their targets differ, and get the mean.
        That is exact for a squared loss.
    needs_positive : whether `indefinite="allow"` must clip all the same
    keeps_column_means : whether a column that the kernel does not read leaves its mean, not NaN
    can_mend : whether the learner has the parameter `indefinite`, for an error to suggest
    """

    kernel: Kernel
    settings: Settings = Settings()
    indefinite: str = "raise"
    backend: Backend = CPU
    centred: bool = True
    keeps_origin: bool = False
    averages_targets: bool = False
    needs_positive: bool = False
    keeps_column_means: bool = False
    can_mend: bool = True

    @property
    def clips(self) -> bool:
        """Whether an indefinite kernel's negative part is to be dropped."""
        return self.indefinite == "clip" or (self.indefinite == "allow" and self.needs_positive)

    def require_mercer(self, resolved: Kernel, rows: Table, X: Any) -> None:
        """Refuse a kernel that is refuted on `rows`, read from X, unless that is to be mended."""
        mended = self.indefinite != "raise"
        report = refute_on_training_rows(
            self.kernel, resolved, rows, X, centred=self.centred, symmetry_only=mended
        )
        if report is not None:
            message = f"{abbreviated(self.kernel)} is not a Mercer kernel on these rows. "
            message += report.reason
            is_indefinite = report.witness is not None and report.witness.coefficients is not None
            if is_indefinite and self.can_mend:
                message += ' Use a Mercer kernel, or set indefinite="clip" or "allow".'
            raise NotMercerError(message, report)


@attrs.frozen(eq=False, kw_only=True)
class Training(ABC):
    """A resolved and checked kernel on the training rows. A solver needs the first four fields.

    Attributes
    ----------
    gram : the kernel's matrix among the rows. In an exact fit, equal rows count as one.
    weights : each of those rows' weight. It may be 0 only in a fit with `rank`.
    targets : each one's row of numbers or, for a classifier, its position in `classes`
    settings : the learner's `tol`, `solver` and `random_state`, and its progress bar
    kernel : the kernel, resolved on the training rows
    examples : all rows, as the user gave them
    sample : weighted rows that stand for all; in an exact fit, those of `gram`
    bound : the kernel, bound to the centres that the fitted function may be built on
    is_unchanged : whether `gram` holds that kernel itself, with nothing clipped from it
    """

    gram: Gram
    weights: Any
    targets: Any
    settings: Settings
    kernel: Kernel
    examples: Examples
    sample: Sample
    bound: BoundKernel
    is_unchanged: bool

    @property
    def classes(self) -> Any:
        """A classifier's classes, sorted. One that has no weight is left out."""
        return self.examples.classes

    @property
    def class_weights(self) -> Any:
        """The factor that the learner's `class_weight` gives each class. `weights` lack it."""
        return self.examples.class_weights

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """The rows of `gram`, for a pass over them."""

    @abstractmethod
    def dual_coefficients(self, solution: Solution) -> Floats:
        """The coefficients as users see them: for each of their own rows, or each landmark."""

    @abstractmethod
    def fitted_values(self, solution: Solution) -> Floats:
        """The solution's outputs on the rows of `gram`. Those of weight 0 get zeros."""

    @abstractmethod
    def _on_centres(self, solution: Solution) -> Solution:
        """The same function, with a row of coefficients for each centre of `bound`."""

    def sample_targets(self, indices: Indices) -> Any:
        """The targets of some rows of `sample`."""
        return self.targets[indices]

    def attributes(self) -> dict[str, Any]:
        """The fitted attributes that every model from this kind of preparation has."""
        return {}

    def expansion(self, solution: Solution) -> Expansion:
        """The fitted function. It keeps only the centres that it needs."""
        solution = self._on_centres(solution)
        explicit: dict[int, Floats] = {}
        coefficients, constant = solution.coefficients, 0.0
        needed = np.flatnonzero(abs(coefficients).sum(axis=1))
        if solution.feature_weights is not None:
            assert isinstance(self.bound, BoundRows)
            explicit, constant = self.bound.explicit_weights(coefficients, solution.feature_weights)
            if len(explicit) == len(self.bound.terms):
                needed = np.arange(0)
        labels = None if isinstance(coefficients, np.ndarray) else self.targets[needed]
        centres = self.bound.take(needed)
        intercepts = solution.intercepts + constant
        return Expansion(centres, coefficients[needed], intercepts, explicit, labels)

    def intercepts(self, solution: Solution) -> Floats:
        """The intercepts that go with `dual_coefficients` and the kernel as the user wrote it."""
        solution = self._on_centres(solution)
        offset = self.bound.lost_offset(solution.coefficients, solution.feature_weights)
        return solution.intercepts + offset  # type: ignore[no-any-return]

    def baseline(self, expansion: Expansion) -> Baseline:
        """What `explain` measures a function's terms from."""
        baseline = Baseline.over(self.sample, expansion)
        if self.kernel._is_pairwise or not self.sample.complete:
            baseline.means()  # now, so that the model holds no copy of the matrix or the sample
        return baseline

    def users_rows(self, table: Table, indices: Indices) -> Any:
        """A copy of some rows for an attribute, without what the kernel does not read."""
        if self.kernel._is_pairwise:
            return np.empty((0, 0))
        return table.take(indices).reduced_to(self.kernel._columns_used(table)).as_array()
