"""Finishing a problem that the first run of SMO has not solved.

Whenever SMO has used as much time as an interior-point solve would take, that gets a turn, so
neither can waste more than about half.
"""

import math

import numpy as np

from kernelkit import tuning
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.solvers.lowrank.pivoted_cholesky import Factor, growing_factor, largest_rank
from kernelkit.solvers.qp.dual import SmoRuns
from kernelkit.solvers.qp.interior_point import Dense, LowRank, affordable_sizes, interior_point
from kernelkit.solvers.qp.optimality import Iterate, errors


class Alternation:
    """SMO and the interior-point method in turn, on one problem. Times are in nanoseconds.

    Attributes
    ----------
    point : the best point so far
    turn_time : the time that the next turn of the interior-point method may take
    smo_time : what SMO has had since the last turn. At `turn_time`, the next turn is due.
    total_time : what both methods have had
    whole_turns, noisy_turns : the turns on all variables, and those with a gap near the noise
    last_objective : the objective after the last turn
    """

    def __init__(self, runs: SmoRuns, number: int) -> None:
        self.runs, self.number, self.span = runs, number, runs.problems.span(number)
        self.matrices, self.tol = runs.matrices, runs.settings.tol
        self.point = Iterate(runs.gram, runs.problems.take(number), runs.start[self.span])
        self.turn_time = float(runs.budgets[number])
        self.smo_time = self.total_time = 0.0
        self.whole_turns = self.noisy_turns = 0
        self.last_objective = self.point.measures.objective

    def finish(self) -> Iterate:
        """Go on until `tol` is met, rounding prevents that, or the time is up."""
        one_pass = self.runs.entries[self.number] * self.runs.gram.cost
        time_limit = tuning.QP_TIME_LIMIT + tuning.QP_MOST_PASSES * one_pass
        self._take_over_from_smo()
        for _ in range(tuning.QP_MOST_TURNS):
            if self.point.meets(self.tol) or self.total_time > time_limit:
                break
            if self.smo_time < self.turn_time:
                self._smo_turn()
            elif self._is_stopped_by_rounding():
                break
            else:
                self._interior_point_turn()
        return self.point

    def _smo_turn(self) -> None:
        runs = self.runs
        runs.beta[self.span] = self.point.beta
        runs.budgets[self.number] = self.turn_time - self.smo_time
        runs.run(self.matrices, runs.problems, np.array([self.number]))
        self._take_over_from_smo()

    def _take_over_from_smo(self) -> None:
        """Move to where SMO has left the problem, and give up float32 if it no longer helps."""
        outcome, float32_error = self.runs.outcomes[self.number], self.matrices.float32_error
        in_doubt = float32_error > 0 and not errors(outcome) <= self.tol
        improved = self.point.move_to(self.runs.beta[self.span], only_downhill=in_doubt)
        stalled = outcome["time"] < self.runs.budgets[self.number]
        self.total_time += outcome["time"]
        self.smo_time += max(outcome["time"], self.turn_time / tuning.QP_MOST_SMO_RUNS)
        if stalled or not improved or self._is_lost_in(float32_error):
            self.matrices = self.matrices._replace(descent=self.matrices.exact, float32_error=0.0)
        if math.isnan(outcome["gap"]):  # through Python, the operator will name the cause
            self.matrices = self.matrices._replace(compiled=False)

    def _is_lost_in(self, error: float) -> bool:
        """Whether errors that large in the entries could pass for a good part of the objective.

        They make eigenvalues of about −error·√n, and a descent would follow those uphill.
        """
        beta = self.point.beta
        false_gain = error * math.sqrt(len(beta)) * float(beta @ beta)
        return false_gain > tuning.QP_FALSE_GAIN_SHARE * abs(self.point.measures.objective)

    def _is_stopped_by_rounding(self) -> bool:
        measures = self.point.measures
        self.noisy_turns += measures.gap < tuning.QP_NOISY_GAP * measures.noise
        if self.noisy_turns > tuning.QP_MOST_NOISY_TURNS:
            return True
        had_its_chance = self.whole_turns >= tuning.QP_MOST_WHOLE_TURNS
        return had_its_chance and self.point.worst_noise() > self.tol / 8

    def _interior_point_turn(self) -> None:
        """Take a turn. If it gains more than SMO has since the last, SMO's next one is short."""
        before = self.point.measures.objective
        self.whole_turns += improve_by_interior_point(self.point, self.turn_time, self.tol)
        self.total_time += self.turn_time
        after = self.point.measures.objective
        if before - after > self.last_objective - before:
            self.turn_time *= tuning.QP_TURN_GROWTH_AFTER_WIN
            self.smo_time = (1 - tuning.QP_SMO_SHARE_AFTER_LOSS) * self.turn_time
        else:
            self.turn_time *= tuning.QP_TURN_GROWTH
            self.smo_time = 0.0
        self.last_objective = after


def improve_by_interior_point(point: Iterate, time: float, tol: float) -> bool:
    """Run the method on as much as that `time` affords. Says whether that was the whole problem.

    With too many variables for the whole matrix, it runs on all of them with a low-rank matrix,
    which finds most of the bounds, and then on those in doubt with their own matrix.
    """
    count = len(point.beta)
    size, rank = affordable_sizes(count, time)
    factor = _factor(_centred(point.gram), min(rank, largest_rank(count) // 2, count // 4))
    left_out = factor.gain * np.median(point.box.widths)  # its effect on the resiruns
    is_close = left_out < tuning.QP_CLOSE_FACTOR and point.measures.gap > 1
    if len(factor.rows) and (factor.exact or (is_close and size < count)):
        found = interior_point(LowRank(factor.rows), point.box, point.beta, point.residual, tol)
        point.move_to(found, only_downhill=True)
        if factor.exact:
            return True
    return _improve_doubtful(point, size, tol)


def _improve_doubtful(point: Iterate, size: int, tol: float) -> bool:
    """Solve for at most `size` variables, those least firmly on a bound. Says if that was all."""
    box, beta = point.box, point.beta.copy()
    excess = point.residual - point.measures.intercept
    # It is 0 for a free variable, and negative for one that wants to leave its bound.
    firmness = np.where(beta == box.lower, -excess, np.where(beta == box.upper, excess, 0))
    if size < len(beta):
        free, doubtful = np.count_nonzero(firmness == 0), np.count_nonzero(firmness < 1e-9)
        if free > tuning.QP_MOST_FREE * size or doubtful > tuning.QP_MOST_DOUBTFUL * size:
            return False
        size = min(size, tuning.QP_SIZE_PER_DOUBTFUL * int(doubtful) + tuning.QP_SPARE_SIZE)
    chosen = np.sort(np.lexsort((firmness, firmness != 0))[:size])
    hessian, own = Dense(_centred(point.gram.subset(chosen)).block()), beta[chosen]
    beta[chosen] = interior_point(hessian, box.take(chosen), own, point.residual[chosen], tol)
    point.move_to(beta, only_downhill=True)
    return len(chosen) == len(beta)


def _factor(gram: Gram, max_rank: int) -> Factor:
    """The best factor of at most that rank, or explicit features if they are very few."""
    features = gram.features()
    if features is not None and features.shape[1] <= max(max_rank, tuning.QP_FEW_FEATURES):
        return Factor(np.ascontiguousarray(features.T), True, 0.0)
    *_, factor = growing_factor(gram, max_rank)
    return factor


def _centred(gram: Gram) -> Gram:
    """The matrix as steps that sum to 0 see it. It is positive even if K is only once centred."""
    return CentredGram(gram, np.ones(len(gram)))
