"""Solving the quadratic program of `box.py` to a KKT gap that is true in float64.

Fast descents alternate with exact measurements of the residual. Whenever SMO has used as much time
as an interior-point solve would take, that gets a turn, so neither can waste more than about half.
"""

import math

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.centred import CentredGram
from kernelkit.gram.operator import Gram
from kernelkit.runtime.progress import Report, share_done, silent
from kernelkit.runtime.threads import team
from kernelkit.solvers.box import Box, Measures, QPSolution, measure
from kernelkit.solvers.interior_point import Dense, LowRank, affordable_sizes, interior_point
from kernelkit.solvers.low_rank import Factor, growing_factor, largest_rank
from kernelkit.solvers.precision import coarse_twin
from kernelkit.solvers.smo import descend

_FIRST_BUDGET = 2e7  # nanoseconds
_MOST_ROUNDS = 200


@team()
def solve_qp(
    gram: Gram, targets: Floats, box: Box, *, tol: float, start: Floats | None = None,
    report: Report = silent,
) -> QPSolution:  # fmt: skip
    """Minimise ½βᵀKβ − tᵀβ in the box with Σβ = 0, from the feasible point `start` (default 0)."""
    state = _State(gram, targets, box)
    if start is not None and start.any():
        state.total = start.sum()
        state.move_to(start)
    first_gap = state.measures.gap
    full_pass = len(gram) ** 2 * gram.cost
    updates, blur = coarse_twin(gram)
    budget, limit = _FIRST_BUDGET + full_pass, 2e10 + 500 * full_pass
    steps, work, unrewarded, whole_turns = 0, 0.0, 0.0, 0
    last_objective = state.measures.objective
    for _ in range(_MOST_ROUNDS):
        gap, noise = state.measures[:2]
        goal = max(tol - noise, tol / 8, noise / 8)
        if gap <= goal or work > limit:
            break
        if unrewarded >= budget:
            if whole_turns >= 2 and state.worst_noise() > tol / 8:
                break  # rounding is what keeps it from the optimum
            before = state.measures.objective
            whole_turns += _second_order_turn(state, budget, tol)
            work += budget
            # If that gained more than SMO has since the last turn, SMO gets only a short one.
            won = before - state.measures.objective > last_objective - before
            budget *= 1.4 if won else 2
            unrewarded, last_objective = 0.9 * budget * won, state.measures.objective
            continue
        descent = descend(
            gram, updates, box, state.beta, state.residual, goal=0.9 * goal, blur=blur,
            budget=budget - unrewarded, on_gap=lambda gap: report(share_done(first_gap, gap, tol)),
        )  # fmt: skip
        steps, work = steps + descent.steps, work + descent.work
        improved = state.move_to(descent.beta, only_downhill=blur > 0)
        unrewarded += max(descent.work, budget / 16)
        if not improved or 8 * blur * np.linalg.norm(descent.beta) > max(gap, 1):
            updates, blur = gram, 0.0
    gap, noise, intercept, objective = state.measures
    error = max(gap, 0.0) + noise
    return QPSolution(state.beta, intercept, objective, error, steps, error <= tol)


class _State:
    """A feasible point, and its residual in float64."""

    def __init__(self, gram: Gram, targets: Floats, box: Box) -> None:
        self.gram, self.targets, self.box = gram, targets, box
        self.beta, self.residual = np.zeros(len(targets)), targets.copy()
        self.rounding = gram.rounding()
        self.measures = self._measure(self.beta, self.residual)
        self.drift = self.total = 0.0

    def _measure(self, beta: Floats, residual: Floats) -> Measures:
        return measure(beta, residual, self.targets, self.box, self.rounding)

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
        if len(moved) < len(support) and drift < 1e-10:
            residual = self.residual - self.gram.matmul(change[moved], None, moved)
        else:
            residual, drift = self.targets - self.gram.matmul(beta[support], None, support), 0.0
        measures = self._measure(beta, residual)
        if only_downhill:
            descent = change @ (self.residual + residual - 2 * measures.intercept)
            uncertainty = (self.measures.noise + measures.noise) * math.sqrt(change @ change)
            if not (len(moved) and descent >= -uncertainty):
                return False
        self.beta, self.residual, self.measures, self.drift = beta, residual, measures, drift
        return True


def _second_order_turn(state: _State, budget: float, tol: float) -> bool:
    """Run the interior-point method on what `budget` affords. Says whether that was everything.

    With too many variables for the whole matrix, it runs on all of them with a low-rank matrix,
    which finds most of the bounds, and then on those in doubt with their own matrix.
    """
    gram, box, count = state.gram, state.box, len(state.beta)
    size, max_rank = affordable_sizes(count, budget)
    rows, exact, gain = _factor(_centred(gram), min(max_rank, largest_rank(count) // 2, count // 4))
    # What the factor leaves out moves the residuals by about this much.
    close = gain * np.median(box.upper - box.lower) < 100 and state.measures.gap > 1
    if len(rows) and (exact or (close and size < count)):
        found = interior_point(LowRank(rows), box, state.beta, state.residual, tol)
        state.move_to(found, only_downhill=True)
        if exact:
            return True
    pull, beta = state.residual - state.measures.intercept, state.beta.copy()
    # How firmly each variable is held to a bound; at most 0 if it is free or wants to leave.
    hold = np.where(beta == box.lower, -pull, np.where(beta == box.upper, pull, 0))
    if size < count:
        free, doubtful = np.count_nonzero(hold == 0), np.count_nonzero(hold < 1e-9)
        if free > 0.8 * size or doubtful > 2 * size:
            return False
        size = min(size, 3 * int(doubtful) + 200)
    chosen = np.sort(np.lexsort((hold, hold != 0))[:size])
    hessian, own = Dense(_centred(gram.subset(chosen)).block()), beta[chosen]
    beta[chosen] = interior_point(hessian, box.take(chosen), own, state.residual[chosen], tol)
    state.move_to(beta, only_downhill=True)
    return len(chosen) == count


def _factor(gram: Gram, max_rank: int) -> Factor:
    """The best factor of at most that rank, or explicit features if they are very few."""
    if (features := gram.features()) is not None and features.shape[1] <= max(max_rank, 16):
        return Factor(np.ascontiguousarray(features.T), True, 0.0)
    *_, factor = growing_factor(gram, max_rank)
    return factor


def _centred(gram: Gram) -> Gram:
    """The matrix as steps that sum to 0 see it. It is positive even if K is only once centred."""
    return CentredGram(gram, np.ones(len(gram)))
