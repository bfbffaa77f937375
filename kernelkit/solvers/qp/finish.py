"""Finishing a quadratic program that SMO's first attempt has not solved.

Whenever SMO has used as much time as an interior-point solve would take, that gets a turn, so
neither can waste more than about half.
"""

import math
from collections.abc import Callable

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.solvers.lowrank.pivoted_cholesky import Factor, growing_factor, largest_rank
from kernelkit.solvers.qp.box import Box, Measures, goal_for, measure
from kernelkit.solvers.qp.interior_point import Dense, LowRank, affordable_sizes, interior_point
from kernelkit.solvers.qp.problems import Outcomes, Problems, errors
from kernelkit.solvers.qp.smo.driver import Matrices, Stopping, run_smo

_MOST_ROUNDS = 200
_NOISY_GAP, _MOST_NOISY_TURNS = (
    16,
    3,
)  # a gap is the worst of many errors, each as large as the noise


def first_budgets(sizes: Indices, cost: float) -> Floats:
    """The nanoseconds that SMO gets before the first turn of the other method."""
    return 2e7 + 3 * np.square(sizes, dtype=float) * cost  # type: ignore[no-any-return]


def finish(
    gram: Gram, matrices: Matrices, problems: Problems, number: int, start: Floats, beta: Floats,
    outcomes: Outcomes, tol: float, poll: Callable[[], None],
) -> None:  # fmt: skip
    """Go on with one problem, which an attempt from `start` has left at `beta` with its outcome."""
    span, outcome, exact = problems.span(number), outcomes[number], matrices.exact
    state = _State(*problems.one(gram, number), start[span])
    budgets = first_budgets(problems.sizes, exact.cost)
    budget = float(budgets[number])
    limit = 2e10 + 500 * len(state.beta) ** 2 * gram.cost
    work, unrewarded, whole_turns, noisy_turns = 0.0, 0.0, 0, 0
    last_objective, attempted = state.measures.objective, True
    for _ in range(_MOST_ROUNDS):
        if attempted:
            stalled = outcome["time"] < budgets[number]
            improved = state.move_to(beta[span], only_downhill=matrices.float32_error > 0)
            work, attempted = work + outcome["time"], False
            unrewarded += max(outcome["time"], budget / 16)
            if stalled or not improved or state.is_lost_in(matrices.float32_error):
                matrices = Matrices(exact, exact, 0.0, matrices.compiled)
            if math.isnan(outcome["gap"]):  # through Python, the operator will name the cause
                matrices = matrices._replace(compiled=False)
        if state.measures.gap <= goal_for(tol, state.measures.noise) or work > limit:
            break
        if unrewarded >= budget:
            noisy_turns += state.measures.gap < _NOISY_GAP * state.measures.noise
            if noisy_turns > _MOST_NOISY_TURNS or (
                whole_turns >= 2 and state.worst_noise() > tol / 8
            ):
                break  # rounding is what keeps it from the optimum
            before = state.measures.objective
            whole_turns += _second_order_turn(state, budget, tol)
            work += budget
            # If that gained more than SMO has since the last turn, SMO gets only a short one.
            won = before - state.measures.objective > last_objective - before
            budget *= 1.4 if won else 2
            unrewarded, last_objective = 0.9 * budget * won, state.measures.objective
            continue
        beta[span], budgets[number], attempted = state.beta, budget - unrewarded, True
        queue = np.array([number])
        run_smo(matrices, problems, queue, beta, outcomes, Stopping(tol, budgets, poll))
        if errors(outcome) <= tol:
            return
    beta[span] = state.beta
    outcomes[number] = (*state.measures, outcome["steps"], outcome["time"])


class _State:
    """A feasible point, and its residual in float64."""

    def __init__(self, gram: Gram, targets: Floats, box: Box, start: Floats) -> None:
        self.gram, self.targets, self.box = gram, targets, box
        self.beta, self.residual = np.zeros(len(targets)), targets.copy()
        self.rounding = gram.rounding()
        self.measures = self._measure(self.beta, self.residual)
        self.drift, self.total = 0.0, float(start.sum())
        if start.any():
            self.move_to(start)

    def _measure(self, beta: Floats, residual: Floats) -> Measures:
        return measure(beta, residual, self.targets, self.box, self.rounding)

    def worst_noise(self) -> float:
        """The noise if every variable went to its far bound."""
        return self._measure(self.box.lower + self.box.upper, self.residual).noise

    def is_lost_in(self, blur: float) -> bool:
        """Whether errors that large in the entries could pass for a good part of the objective.

        They make eigenvalues of about −blur·√n, and a descent would follow those uphill.
        """
        false_gain = blur * math.sqrt(len(self.beta)) * float(self.beta @ self.beta)
        return false_gain > abs(self.measures.objective) / 5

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
