"""Minimising ½‖f‖² + C Σ wᵢ·log-loss by Newton's method, with three safeguards.

A line search makes each step lower the objective. A step's equations are solved until what they
leave is small beside what the step gains. And a large C is reached through smaller ones, so that
each step starts near its goal (Marteau-Ferey, Bach and Rudi, 2019).

The error is the largest change that the last step made to a training row's log-odds. Where rounding
keeps the log-odds of all but impossible classes from settling, it is that in the probabilities.
"""

import math

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.factored import FactoredGram
from kernelkit.runtime.progress import Report, share_done, silent
from kernelkit.runtime.threads import checkpoint, team
from kernelkit.solvers.large_columns import LargeColumns, largest_cap
from kernelkit.solvers.logistic.dual import KernelSpace
from kernelkit.solvers.logistic.loss import LogLoss, LossAt, class_contrasts
from kernelkit.solvers.logistic.primal import LandmarkSpace, LinearSpace
from kernelkit.solvers.logistic.space import Function, NewtonStep, Space
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import (
    NEWTON_COST_FACTOR,
    NEWTON_EASY_SIZE,
    NEWTON_IDLE_STEPS,
    NEWTON_LARGEST_IMBALANCE,
    NEWTON_LARGEST_NOISE,
    NEWTON_MOST_HALVINGS,
    NEWTON_MOST_STEPS,
    NEWTON_OBJECTIVE_ROUNDING,
    NEWTON_SAFE_CHANGE,
    NEWTON_SHORTFALL,
    NEWTON_STAGE_TOL,
)


@team()
def logistic_path(
    gram: Gram, labels: Indices, weights: Floats, costs: list[float], settings: Settings
) -> list[Solution]:
    """A solution for each C in `costs`, each started from that of the next smaller.

    `labels` count from 0. A solution's outputs are the log-odds of the second of two classes, or
    a score for each of more.
    """
    totals = np.bincount(labels, weights.astype(np.float64))
    loss = LogLoss(labels, weights, class_contrasts(len(totals)))
    space = _space_for(gram, max(costs) * weights, settings)
    start = np.linalg.lstsq(loss.contrasts.T, np.log(totals) - np.log(totals).mean())[0]
    newton = _Newton(space, loss, space.constant(start), settings)
    solutions = {C: newton.solve(C) for C in sorted(set(costs))}
    return [solutions[C] for C in costs]


def _space_for(gram: Gram, weights: Floats, settings: Settings) -> Space:
    if isinstance(gram, FactoredGram):
        return LandmarkSpace(gram.streamed, settings.seed)
    if (terms := gram.linear_terms()) is None:
        return KernelSpace(gram, None, settings.seed)
    if LinearSpace.suits(terms):
        columns = LargeColumns.find(terms, weights, harmless=0, too_large=0)
        if columns is not None:
            return LinearSpace(columns, settings.seed)
    large = LargeColumns.find(terms, weights, len(weights), largest_cap(settings.tol))
    return KernelSpace(gram, large, settings.seed)


class _Newton:
    """The best function so far, for the C that has been `reached`."""

    def __init__(self, space: Space, loss: LogLoss, start: Function, settings: Settings) -> None:
        self.space, self.loss, self.function, self.settings = space, loss, start, settings
        size = space.size(loss.at(start.outputs).curvature().traces)
        self.reached = NEWTON_EASY_SIZE / NEWTON_COST_FACTOR / size if size > 0 else math.inf
        self.steps = 0

    def solve(self, C: float) -> Solution:
        """Go on to a larger C."""
        self.steps, tol, report = 0, self.settings.tol, self.settings.report
        while (noise := self.space.noise(self.function)) < NEWTON_LARGEST_NOISE:
            self.reached = min(C, self.reached * NEWTON_COST_FACTOR)
            if self.reached == C:
                error = self._descend(tol, report) + self.space.noise(self.function)
                break
            self._descend(NEWTON_STAGE_TOL, silent)
        else:
            error = max(1.0, noise * C / self.reached)
        loss = self._loss().at(self.function.outputs)
        if (imbalance := self.space.imbalance(self.function, loss)) > NEWTON_LARGEST_IMBALANCE:
            error = max(error, imbalance)
        found = self.space.solution(self.function, loss)
        if len(self.loss.contrasts) > 1:
            found = found.combined(self.loss.contrasts)
        return attrs.evolve(found, error=error, iterations=self.steps)

    def _loss(self) -> LogLoss:
        return self.loss._replace(weights=self.reached * self.loss.weights)

    def _descend(self, tol: float, report: Report) -> float:
        """Take steps until one is shorter than `tol`, or rounding ends them. Returns the error."""
        here = self._loss().at(self.function.outputs)
        error, idle_steps = math.inf, 0
        for _ in range(NEWTON_MOST_STEPS):
            self.steps += 1
            step, last_error = self.space.newton_step(self.function, here), error
            error = here.log_odds_change(step.change.outputs)
            rounding = NEWTON_OBJECTIVE_ROUNDING * (here.value + self.function.dot(self.function))
            is_negligible = abs(step.decrement) + step.shortfall <= rounding
            is_accurate = is_negligible or step.shortfall <= 4 * NEWTON_SHORTFALL * step.decrement
            if is_accurate and error < NEWTON_SAFE_CHANGE:
                length, there = 1.0, here.loss.at(self.function.outputs + step.change.outputs)
            else:
                length, there = _line_search(self.function, step, here, rounding)
            if not length:
                break
            self.function = self.function.moved(step.change, length)
            report(share_done(10.0, error, tol))
            if is_accurate and error * max(1, length) <= tol:
                return error
            idle_steps += is_negligible and error >= last_error
            if idle_steps > NEWTON_IDLE_STEPS:
                return float(np.abs(there.probabilities - here.probabilities).max())
            here = there
        return max(error, math.sqrt(step.shortfall))


def _line_search(
    function: Function, step: NewtonStep, here: LossAt, rounding: float
) -> tuple[float, LossAt]:
    """A length that lowers the objective, or else 0; and the loss there.

    Newton's steps are too short while classes are being separated, so it tries longer ones too.
    """
    change = step.change
    slope, curvature = function.dot(change), change.dot(change)

    def loss_at(length: float) -> LossAt:
        checkpoint()
        return here.loss.at(function.outputs + length * change.outputs)

    def descent(length: float, there: LossAt) -> float:
        return float(np.vdot(there.residuals, change.outputs)) - slope - length * curvature

    length, there = 1.0, loss_at(1.0)
    if descent(length, there) > 0.1 * step.decrement > 0:
        while descent(1.5 * length, further := loss_at(1.5 * length)) > 0:
            length, there = 1.5 * length, further
        return length, there
    for _ in range(NEWTON_MOST_HALVINGS):
        gain = here.value - there.value - length * (slope + length * curvature / 2)
        if gain + rounding >= 0.1 * length * abs(step.decrement):  # Armijo's condition
            return length, there
        length /= 2
        there = loss_at(length)
    return 0.0, here
