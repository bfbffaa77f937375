"""A descent: select a working set, solve it on its own block of K, and update the active set.

Large working sets follow ThunderSVM (Wen, Shi, Li, He and Chen, 2018).
"""

import math

from kernelkit.gram.compiled import fill_block
from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import as_array, invoke
from kernelkit.runtime.jit.spin_pool import spend
from kernelkit.solvers.qp.smo.active_set import find_extremes, shrink
from kernelkit.solvers.qp.smo.residuals import add_to_change, multiply
from kernelkit.solvers.qp.smo.state import Solver
from kernelkit.solvers.qp.smo.working_set import select_working_set
from kernelkit.tuning import (
    SMO_ACTIVE_VARIABLE_COST,
    SMO_FLOAT32_MARGIN,
    SMO_GOAL_SHARE,
    SMO_PART_GAP_SHARE,
    SMO_PART_STEPS,
    SMO_STEP_COST,
    SMO_STEP_VARIABLE_COST,
    SMO_WHOLE_GAP_SHARE,
    SMO_WHOLE_STEPS,
)


@subroutine
def descend(solver: Solver, goal: float) -> None:
    """Improve the active variables until their gap seems within `goal`, or time is up.

    It only seems so: shrunk variables are not looked at again, and float32 errors add up.
    """
    pool, active, working = solver.pool, solver.active, solver.working
    while pool.time < solver.budget and not pool.cancelled:
        find_extremes(active)
        shrink(active)
        if not active.top - active.bottom > max(goal, float32_uncertainty(solver)):
            break
        select_working_set(working, active, solver.variables.size)
        block = as_array(working.block, working.padded, working.stride)
        fill_block(solver.descent, as_array(working.points, working.padded), block)
        if pool.failed or pool.cancelled:
            break
        _solve_working_set(solver, goal)
        _accept_new_values(solver)
        if solver.change.size == 0:
            break
        if working.size < active.size:  # otherwise the pair steps have kept all up to date
            multiply(solver.descent, solver.change, active.points, active.size)
            for k in range(active.size):
                active.residual[k] -= solver.change.product[k]


@subroutine
def float32_uncertainty(solver: Solver) -> float:
    """How far float32 errors may have moved the gap since it was measured in float64."""
    return SMO_FLOAT32_MARGIN * solver.float32_error * math.sqrt(abs(solver.squared_distance))


@subroutine
def _solve_working_set(solver: Solver, goal: float) -> None:
    """Take pair steps, until the working set's gap is a share of the active set's."""
    active, working = solver.active, solver.working
    gap = active.top - active.bottom
    if working.size == active.size:
        own_goal = max(goal, SMO_WHOLE_GAP_SHARE * gap)
        most_steps = SMO_WHOLE_STEPS * working.size
    else:
        own_goal = max(SMO_GOAL_SHARE * goal, SMO_PART_GAP_SHARE * gap)
        most_steps = SMO_PART_STEPS * working.size
    steps = invoke(solver.take_steps, solver, own_goal, most_steps)
    solver.steps += steps
    float32_words = working.padded * (1 if solver.descent.is_float32 else 2)
    step_cost = SMO_STEP_COST + SMO_STEP_VARIABLE_COST * float32_words
    spend(solver.pool, steps * step_cost + SMO_ACTIVE_VARIABLE_COST * active.size)


@subroutine
def _accept_new_values(solver: Solver) -> None:
    """Copy the working set's β to the variables, and gather the differences in `solver.change`."""
    variables, working = solver.variables, solver.working
    solver.change.size = 0
    for slot in range(working.size):
        k, new = solver.active.variables[working.places[slot]], working.beta[slot]
        amount = new - variables.beta[k]
        variables.beta[k] = new
        add_to_change(solver.change, working.points[slot], amount)
        solver.squared_distance += amount * (2 * (new - variables.exact_at[k]) - amount)
