"""The outer loop of SMO: descents, and the measurements of the KKT gap between them.

A descent may work in float32, and looks only at its active set, so it can't tell that the problem
is solved. Only a measurement in float64, over all variables, ends the loop.
"""

import math
from typing import Annotated, Any

import numpy as np

from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import atomic_add
from kernelkit.runtime.jit.records import Doubles, Integers, IntegerVector, Record, array_of
from kernelkit.runtime.jit.spin_pool import spend
from kernelkit.solvers.qp.optimality import OUTCOME, goal_for, measure_point
from kernelkit.solvers.qp.smo.active_set import EVERYTHING, SAMPLE, VIOLATORS, activate
from kernelkit.solvers.qp.smo.descent import descend, float32_uncertainty
from kernelkit.solvers.qp.smo.residuals import refresh_in_float32, refresh_in_float64
from kernelkit.solvers.qp.smo.state import Solver, Variables
from kernelkit.tuning import (
    SMO_DESCENT_COST,
    SMO_DESCENT_VARIABLE_COST,
    SMO_GOAL_SHARE,
    SMO_MOST_FLOAT32_MEASUREMENTS,
    SMO_STAGE_GAP_SHARES,
    SMO_STAGED_FROM,
    SMO_SUM_DRIFT,
)


class Queue(Record):
    """Problems laid end to end as in `Problems`, and the numbers of those to solve."""

    numbers: IntegerVector
    taken: Integers  # a counter that all threads share: how many of the numbers they have taken
    starts: Integers
    points: Integers
    targets: Doubles
    lower: Doubles
    upper: Doubles
    beta: Doubles
    rounding: Doubles  # for each point
    budgets: Doubles  # for each problem
    outcomes: Annotated[Any, array_of(OUTCOME, 1)]


def solve_queue(queue: Queue, solver: Solver) -> int:
    """Solve one problem after another, until the queue is empty.

    A usual problem descends once or, if it is large, once for each stage, and is measured once.
    """
    while not solver.pool.cancelled:
        place = atomic_add(queue.taken, 1)
        if place >= len(queue.numbers):
            break
        number = queue.numbers[place]
        _load_problem(solver, queue, number)
        while not solver.pool.cancelled:
            _estimate_gap(solver)
            if _needs_measuring(solver):
                _measure_gap(solver)
                if _should_stop(solver):
                    _store_result(solver, queue, number)
                    break
            queue.outcomes[number].gap = solver.gap  # for the progress bar
            _descend_one_stage(solver)
    return 1


@subroutine
def _load_problem(solver: Solver, queue: Queue, number: int) -> None:
    """Copy a problem in. Its residuals start as those of β = 0, which are the targets."""
    variables, first = solver.variables, queue.starts[number]
    variables.size = queue.starts[number + 1] - first
    total, at_zero, has_repeats, last_point = 0.0, True, False, -1
    for k in range(variables.size):
        variables.points[k] = point = queue.points[first + k]
        variables.beta[k] = beta = queue.beta[first + k]
        variables.lower[k] = queue.lower[first + k]
        variables.upper[k] = queue.upper[first + k]
        variables.rounding[k] = queue.rounding[point]
        variables.targets[k] = variables.residual[k] = queue.targets[first + k]
        variables.residual_at[k] = variables.exact_at[k] = 0.0
        variables.exact_residual[k] = np.nan
        total += beta
        at_zero &= beta == 0
        has_repeats |= point == last_point
        last_point = point
    variables.total = total
    solver.at_zero = at_zero
    solver.change.has_repeats = has_repeats
    solver.budget = queue.budgets[number]
    solver.stage = EVERYTHING
    if variables.size >= SMO_STAGED_FROM:
        solver.stage = SAMPLE if at_zero else VIOLATORS
    # An infinite factor trusts no residual until it is computed in float64.
    solver.error_factor = 0.0 if solver.descent.is_float32 else np.inf
    solver.measured_gap = np.inf
    solver.stuck = solver.pool.failed = False
    solver.steps = solver.measurements = solver.active.size = 0
    solver.noise = solver.drift = solver.squared_distance = solver.pool.time = 0.0


@subroutine
def _estimate_gap(solver: Solver) -> None:
    """Estimate the gap and the intercept, from float32 residuals or from those of β = 0.

    In float64 an estimate would cost as much as a measurement, so a gap of 0 asks for one.
    """
    solver.gap = 0.0
    if solver.descent.is_float32:
        refresh_in_float32(solver)
    if solver.descent.is_float32 or solver.at_zero:
        solver.gap, _, solver.intercept, _, _ = _measures(solver.variables)


@subroutine
def _needs_measuring(solver: Solver) -> bool:
    """Whether the loop may be at its end, or the estimate of the gap is lost in float32 error."""
    clearly_open = solver.gap > max(goal_for(solver.tol, solver.noise), float32_uncertainty(solver))
    return solver.stuck or solver.pool.time > solver.budget or not clearly_open


@subroutine
def _measure_gap(solver: Solver) -> None:
    """Measure the KKT gap in float64. It is NaN if an entry or a residual is not finite."""
    _restore_sum(solver.variables)
    finite = refresh_in_float64(solver)
    measures = _measures(solver.variables)
    solver.gap, solver.noise, solver.intercept, solver.edge, solver.objective = measures
    if solver.pool.failed or not finite:
        solver.gap = np.nan
    solver.previous_gap, solver.measured_gap = solver.measured_gap, solver.gap
    solver.measurements += 1
    solver.drift += solver.noise


@subroutine
def _should_stop(solver: Solver) -> bool:
    """Whether the problem is solved, is out of time, or has stalled and is left to the caller."""
    if solver.descent.is_float32:
        worse = solver.gap > solver.previous_gap
        stalled = worse or solver.measurements == SMO_MOST_FLOAT32_MEASUREMENTS
    else:
        stalled = solver.stuck
    still_open = solver.gap > goal_for(solver.tol, solver.noise)
    return stalled or solver.pool.time > solver.budget or not still_open


@subroutine
def _descend_one_stage(solver: Solver) -> None:
    """Descend on the stage's variables: part of the way at first, and in the end to `tol`."""
    goal = SMO_GOAL_SHARE * goal_for(solver.tol, solver.noise)
    if solver.stage != EVERYTHING:
        goal = max(SMO_STAGE_GAP_SHARES[solver.stage] * solver.gap, goal)
    steps_before = solver.steps
    activate(solver.active, solver.variables, solver.stage, solver.intercept)
    descend(solver, goal)
    spend(solver.pool, SMO_DESCENT_COST + SMO_DESCENT_VARIABLE_COST * solver.variables.size)
    no_step = solver.steps == steps_before
    solver.stuck = solver.pool.failed or (no_step and solver.stage == EVERYTHING)
    solver.stage = min(solver.stage + 1, EVERYTHING)
    solver.at_zero = False


@subroutine
def _store_result(solver: Solver, queue: Queue, number: int) -> None:
    """Copy the outcome out, and β too unless the gap is NaN."""
    outcome, first = queue.outcomes[number], queue.starts[number]
    outcome.gap = solver.gap
    outcome.noise = solver.noise
    outcome.intercept = solver.intercept
    outcome.edge = solver.edge
    outcome.objective = solver.objective
    outcome.steps += solver.steps
    outcome.time = solver.pool.time
    if not math.isnan(solver.gap):
        for k in range(solver.variables.size):
            queue.beta[first + k] = solver.variables.beta[k]


@subroutine
def _measures(v: Variables) -> tuple[float, float, float, float, float]:
    return measure_point(v.beta, v.residual, v.targets, v.lower, v.upper, v.rounding, v.size)


@subroutine
def _restore_sum(variables: Variables) -> None:
    """Millions of steps let Σβ drift. A free variable makes up for it."""
    beta, missing, magnitude = variables.beta, variables.total, 0.0
    for k in range(variables.size):
        missing -= beta[k]
        magnitude += abs(beta[k])
    if abs(missing) > SMO_SUM_DRIFT * magnitude:
        for k in range(variables.size):
            if variables.lower[k] + abs(missing) < beta[k] < variables.upper[k] - abs(missing):
                beta[k] += missing
                return
