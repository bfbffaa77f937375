"""How far a feasible point is from the optimum."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.extending import register_jitable

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.jit.compiler import compile_function, subroutine
from kernelkit.solvers.qp.problem import Box, Problems
from kernelkit.tuning import QP_NEARLY_OPTIMAL, QP_NOISY_GAP, QP_RESIDUAL_DRIFT


class Measures(NamedTuple):
    """What a feasible point's residual says about it.

    Attributes
    ----------
    gap : the KKT gap, by which the least b allowed exceeds the greatest
    noise : how far rounding in the kernel's entries leaves the gap uncertain
    intercept : the mean residual of the free variables or, with none, the middle of b's interval
    edge : the intercept, raised until no variable that can rise has a positive excess
    objective : ½βᵀKβ − tᵀβ
    """

    gap: float
    noise: float
    intercept: float
    edge: float
    objective: float


#: How far a problem has come. The first fields are those of `Measures`. The steps are counted
#: over all runs of SMO, and the time is the last run's, as estimated in nanoseconds.
OUTCOME = np.dtype([(name, np.float64) for name in (*Measures._fields, "steps", "time")])

#: An array with an `OUTCOME` for each problem, or one element of it.
Outcomes: TypeAlias = Any


def errors(outcomes: Outcomes) -> Floats:
    """What must be within `tol`: each KKT gap, with its uncertainty."""
    return np.maximum(outcomes["gap"], 0) + outcomes["noise"]  # type: ignore[no-any-return]


@register_jitable  # type: ignore[untyped-decorator]
def goal_for(tol: float, noise: float) -> float:
    """The gap to aim for, so that it meets `tol` together with the noise if it can."""
    return max(tol - noise, max(tol, noise) / 8)


@subroutine
def measure_point(
    beta: Any, residual: Any, targets: Any, lower: Any, upper: Any, rounding: Any, size: int
) -> tuple[float, float, float, float, float]:
    """The fields of `Measures`."""
    least = loosely_least = -np.inf
    greatest = loosely_greatest = np.inf
    largest_beta = variance = free_sum = free_weight = 0.0
    for k in range(size):
        largest_beta = max(largest_beta, abs(beta[k]))
    for k in range(size):
        r, width = residual[k], upper[k] - lower[k]
        least = max(least, r) if beta[k] < upper[k] else least
        greatest = min(greatest, r) if beta[k] > lower[k] else greatest
        # A variable that only rounding keeps from its bound says nothing about b.
        margin = 1e-12 * min(width, largest_beta)
        can_rise, can_fall = beta[k] < upper[k] - margin, beta[k] > lower[k] + margin
        loosely_least = max(loosely_least, r) if can_rise else loosely_least
        loosely_greatest = min(loosely_greatest, r) if can_fall else loosely_greatest
        if can_rise and can_fall:
            free_sum += width * r
            free_weight += width
        variance += rounding[k] * beta[k] * beta[k]
    if free_weight:
        b = free_sum / free_weight
    elif abs(loosely_least + loosely_greatest) < np.inf:
        b = (loosely_least + loosely_greatest) / 2
    else:
        b = loosely_least if loosely_greatest == np.inf else loosely_greatest
    twice_objective = total = largest_rounding = 0.0
    for k in range(size):
        excess = residual[k] - b
        twice_objective -= beta[k] * (targets[k] + excess)  # it cancels less than r does
        total += beta[k]
        # A point that is far beyond the margin stays there, however noisy its residual is.
        if beta[k] != 0 or not excess * excess > QP_NOISY_GAP**2 * rounding[k] * variance:
            largest_rounding = max(largest_rounding, rounding[k])
    noise = math.sqrt(largest_rounding * variance)
    objective = (twice_objective - b * total) / 2
    return least - greatest, noise, b, max(b, least), objective


def measure(
    beta: Floats, residual: Floats, targets: Floats, box: Box, rounding: Floats
) -> Measures:
    """Measure a feasible point, given its residual and the Gram operator's `rounding()`."""
    compiled = compile_function(measure_point, "UniTuple(f8, 5)(" + "f8[::1], " * 6 + "intp)")
    return Measures(*compiled(beta, residual, targets, *box, rounding, len(beta)))


def fixed_sum(beta: Floats) -> float:
    """Σβ; and exactly 0 if that is only rounding."""
    total = float(beta.sum())
    return total if abs(total) > 1e-11 * np.abs(beta).sum() else 0.0


class Iterate:
    """A feasible point of one problem, with its residual and its measures in float64."""

    def __init__(self, gram: Gram, problem: Problems, start: Floats) -> None:
        self.gram = gram.subset(problem.points)
        self.targets, self.box = problem.targets, problem.box
        self.total = fixed_sum(start)
        self.rounding = self.gram.rounding()
        self.beta, self.residual = np.zeros(len(start)), self.targets.copy()
        self.measures = self._measure(self.beta, self.residual)
        self.drift = 0.0  # the rounding that updates have left in the residual
        if start.any():
            self.move_to(start)

    def meets(self, tol: float) -> bool:
        """Whether the gap meets `tol`, or is as small as the noise lets it be."""
        return bool(self.measures.gap <= goal_for(tol, self.measures.noise))

    def worst_noise(self) -> float:
        """The noise if every variable went to its far bound."""
        return self._measure(self.box.lower + self.box.upper, self.residual).noise

    def move_to(self, beta: Floats, only_downhill: bool = False) -> bool:
        """Go to `beta`, unless that is uphill and must not be. Says whether it went."""
        beta = self.box.feasible(beta, self.total)  # millions of steps let the sum drift
        change = beta - self.beta
        moved, support = np.flatnonzero(change), np.flatnonzero(beta)
        # Updating is cheaper than starting afresh, but its errors add up.
        drift = self.drift + self.measures.noise
        if len(moved) < len(support) and drift < QP_RESIDUAL_DRIFT:
            residual = self.residual - self.gram.matmul(change[moved], None, moved)
        else:
            residual, drift = self.targets - self.gram.matmul(beta[support], None, support), 0.0
        measures = self._measure(beta, residual)
        if only_downhill:
            descent = change @ (self.residual + residual - 2 * measures.intercept)
            uncertainty = (self.measures.noise + measures.noise) * math.sqrt(change @ change)
            if not (len(moved) and descent >= -uncertainty):
                return False
        self.beta, self.residual = beta, residual
        self.measures, self.drift = measures, drift
        return True

    def primal_objective(self) -> float:
        """½‖f‖² + bΣβ + Σ max(lower · excess, upper · excess), and what noise may add to that."""
        box, measures = self.box, self.measures
        excess = self.residual - measures.intercept
        penalty = measures.objective + self.targets @ self.beta
        loss = np.maximum(box.lower * excess, box.upper * excess).sum()
        primal = penalty + measures.intercept * self.total + loss
        return float(primal + measures.noise * np.linalg.norm(box.widths))

    def beats_constant(self, tol: float) -> bool:
        """Whether the primal objective is no worse than the best constant's."""
        slack = tol * self.box.widths.sum()
        return bool(self.primal_objective() <= self._best_constant().objective + slack)

    def become_constant(self) -> bool:
        """Go to f = 0, if the dual objective shows that to be nearly optimal. Says if it went."""
        constant, zeros = self._best_constant(), np.zeros_like(self.beta)
        dual_bound = -self.measures.objective - self.measures.noise * np.linalg.norm(self.beta)
        is_feasible = not self.box.feasible(zeros, self.total).any()
        if not (is_feasible and dual_bound >= (1 - QP_NEARLY_OPTIMAL) * constant.objective):
            return False
        self.beta, self.residual = zeros, self.targets
        self.measures = self.measures._replace(intercept=constant.intercept, objective=0.0)
        return True

    def _best_constant(self) -> Measures:
        """Its intercept and primal objective. By duality, the latter is the greatest tᵀβ."""
        beta = self.box.filled(np.argsort(-self.targets), self.total)
        return self._measure(beta, self.targets)._replace(objective=float(self.targets @ beta))

    def _measure(self, beta: Floats, residual: Floats) -> Measures:
        return measure(beta, residual, self.targets, self.box, self.rounding)
