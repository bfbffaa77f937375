"""What a fitted Gaussian process knows besides its mean."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.fields import FLAG, Fields
from kernelkit.kernels.binding import BoundKernel, BoundRows
from kernelkit.model.exact import ExactTraining
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.progress import Report
from kernelkit.runtime.threads import spans, team
from kernelkit.solvers.posterior.choose import METHODS, process_system
from kernelkit.solvers.posterior.system import Covariance, ProcessSystem
from kernelkit.solvers.solution import Settings

#: Up to so many distinct rows, whatever the memory, the likelihood is exact.
FEW_ROWS = 10_000
#: By the number of distinct rows past which it holds, what `std_tol="auto"` means instead of `tol`.
AUTO_STD_TOL = {FEW_ROWS: 0.005, 25_000: 0.05}


@register("posterior")
@attrs.frozen(eq=False, slots=False)
class Posterior:
    """A process that has seen some distinct rows. Its factor is made on demand, and never copied.

    Attributes
    ----------
    bound : the kernel, bound to the rows
    weights, targets : each row's total weight, and its mean targets
    noise : the variance of an observation of weight 1
    intercept : whether the mean is a free constant
    method, seed : as in `Settings`
    std_tol : the share by which a standard deviation may be too large
    repeats_likelihood : what the log-likelihood gains by taking the user's rows one by one
    """

    bound: BoundKernel
    weights: Floats
    targets: Floats
    noise: float
    intercept: bool
    method: str
    seed: int
    std_tol: float
    repeats_likelihood: float

    def __reduce__(self) -> tuple[Any, ...]:
        return Posterior, attrs.astuple(self, recurse=False)  # without what is cached

    @classmethod
    def of(
        cls, training: ExactTraining, noise: float, intercept: bool, std_tol: float | None
    ) -> Posterior:
        """For the rows of a fit. Without a `std_tol`, their number sets it."""
        settings = training.settings
        if std_tol is None:
            looser = [tol for rows, tol in AUTO_STD_TOL.items() if len(training.weights) > rows]
            std_tol = max(looser, default=settings.tol)
        return cls(
            bound=training.bound,
            weights=training.weights,
            targets=training.targets,
            noise=noise,
            intercept=intercept,
            method=settings.method,
            seed=settings.seed,
            std_tol=float(std_tol),
            repeats_likelihood=_repeats_likelihood(training, noise, intercept),
        )

    @classmethod
    def load_fields(cls, fields: Fields) -> Posterior:
        bound = fields.take("bound", BoundRows)
        fields.require(len(bound), "bound", "have centres")
        weights, noise = fields.floats("weights", len(bound)), fields.take("noise", float)
        std_tol, method = fields.take("std_tol", float), fields.take("method", str)
        fields.require((weights > 0).all(), "weights", "be positive")
        fields.require(0 <= noise < np.inf, "noise", "be finite, and not negative")
        fields.require(0 < std_tol < np.inf, "std_tol", "be finite and positive")
        fields.require(method in METHODS, "method", f"be one of {METHODS}")
        return cls(
            bound=bound,
            weights=weights,
            targets=fields.floats("targets", len(bound), None),
            noise=noise,
            intercept=bool(fields.take("intercept", *FLAG)),
            method=method,
            seed=int(fields.whole("seed")),
            std_tol=std_tol,
            repeats_likelihood=fields.take("repeats_likelihood", float),
        )

    @cached_property
    def system(self) -> ProcessSystem:
        """The equations, ready to be solved."""
        return self._system(self.method)

    @team()
    def variances(self, table: Table, report: Report) -> Covariance:
        """The function's variance at each row."""
        values, converged = np.empty(len(table)), True
        batches = spans(len(table), self.system.batch_rows())
        for span in batches:
            rows = table if len(batches) == 1 else table.take(np.r_[span])
            cross, prior = self.bound.against(rows), self.bound.diagonal(rows)
            found = self.system.covariance(cross, prior, self.std_tol)
            values[span] = found.values
            converged &= found.converged
            report(span.stop / len(table))
        return Covariance(values, converged)

    @team()
    def covariance(self, table: Table) -> Covariance:
        """The function's covariance between each two rows."""
        count = len(table)
        job, way_around = f"the covariance of {count:,} rows", "ask for standard deviations"
        memory.require(32 * count * (count + len(self.weights)), job, way_around)
        prior = self.bound.at(table).gram().block()
        return self.system.covariance(self.bound.against(table), prior, self.std_tol)

    @cached_property
    @team()
    def log_likelihood(self) -> float:
        """The log-density of the targets; beside a free mean, that of their differences."""
        count, outputs = self.targets.shape
        system = self.system
        if count <= FEW_ROWS and not system.is_exact:
            system = self._system("cholesky")
        centred = self.targets - system.shares @ self.targets * self.intercept
        found = system.likelihood(centred * system.gram.roots[:, None])
        each = found.log_determinant + (count - self.intercept) * np.log(2 * np.pi)
        return float(self.repeats_likelihood - (outputs * each + found.squares) / 2)

    def _system(self, method: str) -> ProcessSystem:
        settings = Settings(method=method, seed=self.seed)
        return process_system(self.bound.gram(), self.weights, self.noise, self.intercept, settings)


def _repeats_likelihood(training: ExactTraining, noise: float, intercept: bool) -> float:
    """Whole weights count repeats of a row. Other weights only divide its noise."""
    weights = training.examples.weights
    scatter = float((weights @ np.square(training.deviations())).sum())
    weights = weights[weights > 0]
    count, twice_each = weights.sum(), 0.0
    if (weights % 1).any():
        count = len(weights)
        twice_each = np.log(weights).sum() - intercept * np.log(weights.mean())
    if not noise:  # copies then say nothing new, unless they contradict each other
        return -np.inf if scatter else float(training.targets.shape[1] * twice_each / 2)
    twice_each -= (count - len(training.weights)) * np.log(2 * np.pi * noise)
    return float(training.targets.shape[1] * twice_each - scatter / noise) / 2
