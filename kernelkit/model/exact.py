"""The preparation of an exact fit: the kernel on the distinct training rows."""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import LocalRows, Rows
from kernelkit.data.distinct import Groups, group_rows
from kernelkit.data.sampling import Sample
from kernelkit.data.table import as_dense
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.binding import bind_kernel
from kernelkit.mercer.clip import Clipped, clip
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.search import precision_of
from kernelkit.model.examples import Examples
from kernelkit.model.training import Request, Training
from kernelkit.runtime.threads import team
from kernelkit.solvers.solution import Solution
from kernelkit.tuning import LINEAR_WEIGHTS_ALWAYS_KEPT


@attrs.frozen(eq=False, kw_only=True)
class ExactTraining(Training):
    """`groups` says which of the user's rows each row of the operator stands for."""

    groups: Groups
    clipped: Clipped | None

    @property
    def rows(self) -> Rows:
        count = len(self.weights)
        return LocalRows(self.sample.table, self.weights, np.empty((count, 0)), count, False)

    def dual_coefficients(self, solution: Solution) -> Floats:
        return self.for_each_given_row(solution.coefficients, self.groups.shares[:, None])

    def fitted_values(self, solution: Solution) -> Floats:
        if solution.feature_weights is not None:
            return self.expansion(solution)(self.sample.table)
        return self.gram.matmul(as_dense(solution.coefficients)) + solution.intercepts

    def for_each_given_row(self, values: Floats, factors: Any = 1.0) -> Floats:
        """The rows of `values` that go with the user's rows; zeros for those of weight 0."""
        given = np.zeros((len(self.examples.weights), values.shape[1]))
        given[self.groups.members] = values[self.groups.group_of] * factors
        return given

    def deviations(self) -> Floats:
        """How far the targets of each of the user's rows are from those of its merged row."""
        given = np.zeros(self.examples.targets.shape)
        given[self.groups.members] = self.groups.split(self.examples.targets)[1]
        return given

    def _on_centres(self, solution: Solution) -> Solution:
        if self.clipped is not None:
            coefficients = self.clipped.in_original_kernel(solution.coefficients)
            return attrs.evolve(solution, coefficients=coefficients)
        if solution.feature_weights is None and self.bound.has_cheap_products:
            return attrs.evolve(
                solution, feature_weights=self._linear_weights(solution.coefficients)
            )
        return solution

    def _linear_weights(self, coefficients: Any) -> Floats | None:
        """Φᵀc for a linear kernel, which lets the model do without its training rows."""
        if (features := self.gram.features()) is not None:
            return (coefficients.T @ features).T  # type: ignore[no-any-return]
        terms = self.gram.linear_terms()
        if terms is None or terms.rest.terms:
            return None
        room = max(self.sample.table.values.size, LINEAR_WEIGHTS_ALWAYS_KEPT)
        fits = terms.width * coefficients.shape[1] <= room
        return terms.transposed_times(coefficients) if fits else None


@team()
def prepare_exact(examples: Examples, request: Request) -> ExactTraining:
    """Merge equal rows; resolve the kernel on them, check it, and bind it."""
    kernel, table = request.kernel, examples.source
    check_square(kernel, table)
    if kernel._is_pairwise:
        groups = group_rows(None, examples.weights)
        rows = table if examples.weights.all() else table.take(groups.leaders)
    else:
        used = kernel._columns_used(table)
        read = table if used is None else table.select(sorted(used))
        labels = None if request.averages_targets else _as_labels(examples.targets)
        groups = group_rows(read, examples.weights, labels)
        weights = groups.weights if request.keeps_column_means else None
        rows = table.take(groups.leaders).reduced_to(used, weights)
    targets = examples.targets[groups.leaders]
    if request.averages_targets and len(groups.leaders) < len(groups.members):
        targets = groups.split(examples.targets)[0]

    resolved = kernel._resolve(rows, groups.weights)
    request.require_mercer(resolved, rows, examples.X)
    bound, clipped = bind_kernel(resolved, rows), None
    if request.clips and doubts(kernel):
        clipped = clip(bound.gram(), groups.weights, precision_of(kernel), request.centred)
    if clipped is None and request.centred and not request.keeps_origin:
        bound = bound.recentred(groups.weights)
    return ExactTraining(
        gram=request.backend.gram(bound) if clipped is None else clipped.gram,
        weights=groups.weights,
        targets=targets,
        settings=request.settings,
        kernel=resolved,
        examples=examples,
        sample=Sample(rows, groups.weights, True),
        bound=bound,
        is_unchanged=clipped is None,
        groups=groups,
        clipped=clipped,
    )


def _as_labels(targets: Any) -> Indices | None:
    """A whole number for each row, which is equal where the targets are."""
    if targets.ndim == 1:
        return targets  # type: ignore[no-any-return]
    if not targets.shape[1]:
        return None
    if targets.shape[1] == 1:  # sorting whole rows is much slower
        return np.sort(targets[:, 0]).searchsorted(targets[:, 0])  # type: ignore[no-any-return]
    return np.unique(targets, axis=0, return_inverse=True)[1].ravel()
