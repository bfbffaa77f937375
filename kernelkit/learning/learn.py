"""Finding the kernel and the noise under which the targets are most probable.

One quasi-Newton method goes through stages of ever larger batches, so that most of its steps are
cheap. The last stage is all the rows if they are few, and then it ends at the true optimum. Past
that it is a bounded number of batches, which count as independent.
"""

import math
from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.kernels.algebra import Sum, split_weight
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.learning.mercer_range import values_within_range
from kernelkit.learning.objective import Model, Objective, matrix_of
from kernelkit.learning.observations import Observations, covering_batches
from kernelkit.learning.options import Effort, Options
from kernelkit.learning.start import starting_models
from kernelkit.learning.wrong_targets import Corrections, gross_errors, mended
from kernelkit.runtime.memory import working_bytes
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import team
from kernelkit.solvers.likelihood.process import variance_of
from kernelkit.solvers.likelihood.quasi_newton import Evaluation, QuasiNewton
from kernelkit.tuning import (
    LEARNING_COMPOUND_TOLERANCE,
    LEARNING_EARLY_BATCHES,
    LEARNING_EARLY_PRIOR,
    LEARNING_EARLY_TOLERANCE,
    LEARNING_GROWTH,
    LEARNING_LEAST_ROWS,
    LEARNING_OTHER_START_GAIN,
    LEARNING_RESTART_JUMP,
    LEARNING_RESTART_LOSS,
    LEARNING_RESTART_NEAR,
)


class Learned(NamedTuple):
    """A process with the covariance variance · (kernel + noise / weight), in the targets' unit.

    Attributes
    ----------
    kernel : resolved. If it is `relative` and its scale is free, a sum has a variance of about 1,
        and any other kernel the weight 1.
    variance : 1 unless `relative`
    outlier_noise : what the replaced targets would add to `noise`
    outliers : the rows with gross errors, which `outlier_noise` does not cover
    usual_weight : the mean weight of a row, where copies count as one row
    """

    kernel: Kernel
    noise: float
    variance: float
    usual_weight: float
    converged: bool
    steps: int
    outlier_noise: float = 0.0
    outliers: Indices = np.zeros(0, dtype=np.intp)

    @property
    def deviation(self) -> float:
        """The standard deviation of the noise in a usual row, in the targets' unit."""
        return math.sqrt(self.variance * self.noise / self.usual_weight)


@team()
def learn_kernel(
    kernel: Kernel,
    table: Table,
    targets: Floats,
    weights: Floats,
    options: Options,
    report: Report = silent,
) -> Learned:
    """Learn a kernel from rows, a column of `targets` for each output, and the rows' weights.

    All outputs share the kernel and the noise. A row's noise is `noise` over its weight.
    """
    check_square(kernel, table)
    observed = Observations.of(kernel, table, targets, weights)
    resolved = kernel._resolve(observed.table, observed.weights)
    rng = np.random.default_rng(options.seed)
    stages = _stages(observed.size, options.effort)
    sample = observed.take(np.sort(rng.permutation(observed.size)[: stages[0].size]))
    if options.robust and len(stages) == 1:  # the targets are judged again under a learned kernel
        stages.insert(0, stages[0]._replace(is_last=False, progress=(0.0, 0.3)))
    models = starting_models(kernel, resolved, sample, options)
    descents = [_Descent(model, QuasiNewton(np.zeros(model.size))) for model in models]
    for stage in stages:
        rows = covering_batches(descents[0].kernel, observed.table, stage.size, stage.batches, rng)
        batches = given = [observed.take(each) for each in rows]
        if options.robust:
            batches = mended(descents[0].kernel, descents[0].noise, given)
        for descent in descents:
            descent.run(stage, batches, options, report)
        if descents[-1].value < descents[0].value - LEARNING_OTHER_START_GAIN:
            descents.reverse()
        del descents[1:]
    if options.effort.restarts:
        descents[0].restart(stages[-1], options.effort)
    learned = descents[0].result(batches[0], options)
    if held := values_within_range(resolved, learned.kernel, batches[0], options):
        options = options._replace(fixed=[*options.fixed, *held])
        return learn_kernel(kernel.with_params(**held), table, targets, weights, options, report)
    if not options.robust:
        return learned
    corrections = Corrections.of(given, batches)
    gap = corrections.gap(learned.deviation)
    outliers = gross_errors(learned.kernel, learned.noise, table, targets, weights, gap, rng)
    added = corrections.mean_square(table.origins[outliers]) / learned.variance
    return learned._replace(outlier_noise=added, outliers=outliers)


class _Stage(NamedTuple):
    """The size and number of some batches, and the span of the progress bar that they take."""

    size: int
    batches: int
    is_last: bool
    progress: tuple[float, float]

    def tolerance(self, effort: Effort) -> float:
        """The gain for each row at which the stage stops."""
        least = 0.0 if self.is_last else LEARNING_EARLY_TOLERANCE / (self.size * self.batches)
        return max(least, effort.tolerance * self.size / 1e6)


def _stages(rows: int, effort: Effort) -> list[_Stage]:
    fitting = working_bytes() // 32  # entries; the line search holds two factors of each batch
    size, count = rows, 1
    if rows > effort.whole_rows or rows * rows > fitting:
        size = min(effort.batch_rows, rows, max(LEARNING_LEAST_ROWS, math.isqrt(fitting // 2)))
        count = max(1, min(effort.batches, 2 * -(-rows // size), fitting // size**2))
    stages = [_Stage(size, count, True, (0.3, 1.0))]
    while (size := size // LEARNING_GROWTH) >= LEARNING_LEAST_ROWS:
        end = stages[0].progress[0]
        stages.insert(0, _Stage(size, LEARNING_EARLY_BATCHES, False, (end / 3, end)))
    return stages


@attrs.define(eq=False)
class _Descent:
    """The way down from one start."""

    model: Model
    method: QuasiNewton
    objective: Objective = attrs.field(init=False)
    converged: bool = False

    @property
    def kernel(self) -> Kernel:
        return self.model.coordinates.kernel_at(self.method.x)

    @property
    def noise(self) -> float:
        return self.model.noise_at(self.method.x)

    @property
    def value(self) -> float:
        return self.method.value * self.objective.rows

    def run(
        self, stage: _Stage, batches: list[Observations], options: Options, report: Report
    ) -> None:
        """Minimise the objective of one stage."""
        prior = options.prior if stage.is_last else LEARNING_EARLY_PRIOR
        self.objective = Objective(self.model, batches, self.model.prior_precisions(prior))
        tolerance = stage.tolerance(options.effort)
        if prior is None and self.model.coordinates.kernel._extent.size > 1:
            tolerance *= LEARNING_COMPOUND_TOLERANCE
        first, (begin, end) = self.method.steps, stage.progress

        def reporting(x: Floats) -> Evaluation:
            report(end - (end - begin) * 0.85 ** (self.method.steps - first))
            return self.objective(x)

        self.converged = self.method.minimize(reporting, tolerance, options.effort.most_steps)
        if self.objective.best is None:
            self._raise_noise_until_definite()
            self.converged = self.method.minimize(reporting, tolerance, options.effort.most_steps)

    def restart(self, stage: _Stage, effort: Effort) -> None:
        """Descend again with the largest scales larger still, unless that starts far worse.

        Small batches favour a smooth function, which may stay a local optimum. The objective keeps
        the lower of the two ends.
        """
        x = self.method.x.copy()
        for axis in self.model.coordinates.axes.values():
            if axis.role == "column_scales":
                own = x[axis.place]
                own[own > own.max() - LEARNING_RESTART_NEAR] += LEARNING_RESTART_JUMP
        if np.array_equal(x, self.method.x):
            return
        if self.objective(x).value < self.method.value + LEARNING_RESTART_LOSS:
            self.method.x = x
            self.method.minimize(self.objective, stage.tolerance(effort), effort.most_steps)

    def _raise_noise_until_definite(self) -> None:
        """An indefinite kernel needs more noise, the more rows there are. Other errors escape."""
        for _ in range(30):
            try:
                self.model.fit(self.method.x, self.objective.batches)
            except np.linalg.LinAlgError:
                if not self.model.learns_noise:
                    break
                self.method.x[-1] += 1.5
            else:
                return
        raise ValueError(
            "the kernel can't be learned, since its matrix plus the noise is not positive definite"
        )

    def result(self, batch: Observations, options: Options) -> Learned:
        """The lowest point, in the scale that the options ask for."""
        fit = self.objective.best
        assert fit is not None
        kernel, factor = fit.kernel, 1.0
        if self.model.scales_freely and not options.relative:
            kernel, factor = kernel * fit.variance, fit.variance
        elif self.model.scales_freely and isinstance(kernel, Sum):
            factor = 1 / (variance_of(matrix_of(kernel, batch, True), centred=True) or 1.0)
            kernel = kernel * factor
        elif self.model.scales_freely:
            weight, kernel = split_weight(kernel)
            factor = 1 / (weight or 1.0)
        return Learned(
            kernel,
            noise=fit.noise * factor,
            variance=fit.variance / factor,
            usual_weight=batch.usual_weight,
            converged=self.converged,
            steps=self.method.steps,
        )
