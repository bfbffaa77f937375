"""Bringing residuals up to date: in float32 for all, and in float64 wherever it could matter."""

import math
from typing import Any

import numpy as np

from kernelkit.gram.compiled import UNIT, CompiledMatrix, add_product
from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import as_array
from kernelkit.solvers.qp.smo.state import Change, Solver
from kernelkit.tuning import SMO_FLOAT32_MARGIN, SMO_RESIDUAL_DRIFT, SMO_SEEN_ERROR_MARGIN


@subroutine
def refresh_in_float32(solver: Solver) -> None:
    """Update all residuals. Those of the active set are copied, and the others computed."""
    variables, active = solver.variables, solver.active
    for k in range(variables.size):
        variables.marked[k] = True
    for place in range(active.size):
        variables.residual[active.variables[place]] = active.residual[place]
        variables.marked[active.variables[place]] = False
    _update_marked(solver, solver.descent, variables.residual, variables.residual_at)
    squared_distance = 0.0
    for k in range(variables.size):
        variables.residual_at[k] = variables.beta[k]
        moved = variables.beta[k] - variables.exact_at[k]
        squared_distance += moved * moved
    solver.squared_distance = squared_distance


@subroutine
def refresh_in_float64(solver: Solver) -> bool:
    """Make exact the residuals of the support vectors, and of all that could bound the gap.

    The others keep their float32 values, which are too far from the extremes to matter. If descents
    are in float64, `error_factor` is infinite and all become exact. Says whether all are finite.
    """
    variables = solver.variables
    _mark_updatable(solver)
    while not solver.pool.cancelled:
        _update_marked(solver, solver.exact, variables.exact_residual, variables.exact_at)
        if not _adopt_exact(solver):
            return False
        if _mark_doubtful(solver) == 0:
            break
    for k in range(variables.size):
        variables.exact_at[k] = variables.residual_at[k] = variables.beta[k]
    solver.squared_distance = 0.0
    return True


@subroutine
def _mark_updatable(solver: Solver) -> None:
    """Mark the exact residuals that are known for an earlier β, unless it is best to drop them.

    It also widens `error_factor`, by the worst that the float32 errors can have added up to since.
    """
    variables = solver.variables
    moved = support = 0
    error_factor = solver.error_factor
    for k in range(variables.size):
        distance = abs(variables.beta[k] - variables.exact_at[k])
        error = SMO_FLOAT32_MARGIN * solver.point_errors[variables.points[k]]
        error_factor += error * distance if distance else 0.0  # the error may be infinite
        moved += distance != 0
        support += variables.beta[k] != 0
    solver.error_factor = error_factor
    # Updating is cheaper than starting afresh if few have moved, but its errors add up.
    afresh = moved >= support or solver.drift > SMO_RESIDUAL_DRIFT
    for k in range(variables.size):
        variables.exact_residual[k] = np.nan if afresh else variables.exact_residual[k]
        variables.marked[k] = not math.isnan(variables.exact_residual[k])


@subroutine
def _adopt_exact(solver: Solver) -> bool:
    """Replace the marked residuals by their exact values, and widen `error_factor` to cover the
    errors that this shows. Says whether all are finite."""
    variables = solver.variables
    error_factor = solver.error_factor
    for k in range(variables.size):
        if variables.marked[k]:
            exact = variables.exact_residual[k]
            if not abs(exact) < np.inf:
                return False
            point_error = solver.point_errors[variables.points[k]] + 1e-300
            seen = abs(variables.residual[k] - exact) / point_error
            error_factor = max(
                error_factor, SMO_SEEN_ERROR_MARGIN * seen if seen < np.inf else np.inf
            )
            variables.residual[k] = exact
    solver.error_factor = error_factor
    return True


@subroutine
def _mark_doubtful(solver: Solver) -> int:
    """Mark and count the residuals that are not exact and must be. They start again from β = 0."""
    variables = solver.variables
    beta, lower, upper = variables.beta, variables.lower, variables.upper
    top, bottom = -np.inf, np.inf
    for k in range(variables.size):
        residual = variables.residual[k]
        top = max(top, residual if beta[k] < upper[k] else -np.inf)
        bottom = min(bottom, residual if beta[k] > lower[k] else np.inf)
    count = 0
    for k in range(variables.size):
        residual, exact = variables.residual[k], variables.exact_residual[k]
        error = solver.point_errors[variables.points[k]] * solver.error_factor
        below_top = (lower[k] == 0) & (residual + error < top)
        above_bottom = (upper[k] == 0) & (residual - error > bottom)
        harmless = (beta[k] == 0) & (abs(residual) < np.inf) & (below_top | above_bottom)
        variables.marked[k] = doubtful = math.isnan(exact) & ~harmless
        variables.exact_residual[k] = variables.targets[k] if doubtful else exact
        variables.exact_at[k] = 0.0
        count += doubtful
    return count


@subroutine
def _update_marked(solver: Solver, matrix: CompiledMatrix, residual: Any, since: Any) -> None:
    """Subtract K·(β − `since`) from the marked elements of `residual`."""
    variables, change = solver.variables, solver.change
    count = 0
    for k in range(variables.size):
        variables.marked_points[count] = variables.points[k]
        variables.marked_variables[count] = k
        count += variables.marked[k]
    if count == 0:
        return
    change.size = 0
    for k in range(variables.size):
        add_to_change(change, variables.points[k], variables.beta[k] - since[k])
    multiply(matrix, change, variables.marked_points, count)
    for place in range(count):
        residual[variables.marked_variables[place]] -= change.product[place]


@subroutine
def add_to_change(change: Change, point: int, amount: float) -> None:
    """Note that a variable has moved. Neighbours at one point share an element."""
    if amount == 0:
        return
    size = change.size
    if size and change.points[size - 1] == point:
        change.amounts[size - 1] += amount
    else:
        change.points[size], change.amounts[size] = point, amount
        change.size = size + 1


@subroutine
def multiply(matrix: CompiledMatrix, change: Change, points: Any, count: int) -> None:
    """Set `change.product` to K·Δβ at `count` points. Equal neighbours are computed once."""
    product = change.product
    for k in range(count + UNIT):
        product[k] = 0.0
    if change.size == 0:
        return
    distinct_points, distinct = points, count
    if change.has_repeats:
        distinct_points, distinct, last = change.distinct_points, 0, -1
        for k in range(count):
            distinct_points[distinct] = points[k]
            distinct += points[k] != last
            last = points[k]
    moved = as_array(change.points, change.size)
    add_product(matrix, change.amounts, moved, as_array(distinct_points, distinct), product)
    if change.has_repeats:
        for k in range(count - 1, 0, -1):
            product[k] = product[distinct - 1]
            distinct -= points[k] != points[k - 1]
