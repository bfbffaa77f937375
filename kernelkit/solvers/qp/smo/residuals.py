"""Bringing a problem's residuals up to date: roughly for all, exactly wherever it could matter."""

import math
from typing import Any

import numpy as np

from kernelkit.runtime.jit.compiler import ZERO, subroutine
from kernelkit.runtime.jit.spin_pool import CANCELLED
from kernelkit.solvers.qp.smo.workspace import add_column, multiply, workspace_at


@subroutine
def _subtract(
    table: int, port: int, single: int, size: int, twins: int, since: Any, share: float,
    residuals: Any,
) -> float:  # fmt: skip
    """Apply the change from `share` times `since` to the residuals that are marked in `chosen`."""
    work, count, columns = workspace_at(table), ZERO, ZERO
    for k in range(size):
        work.active[count], work.active_points[count] = k, work.points[k]
        count += work.chosen[k]
    for k in range(size if count else 0):
        change = work.beta[k] - share * since[k]
        columns = add_column(work.columns, work.changes, columns, work.points[k], change)
    time: float = multiply(table, port, single, count, columns, twins)
    for k in range(count):
        residuals[work.active[k]] -= work.product[k]
    return time


@subroutine
def refresh_roughly(table: int, port: int, size: int, active: int, twins: int) -> float:
    """Update `rough`, which the `active` variables bring with them. Returns a rough time."""
    work = workspace_at(table)
    for k in range(size):
        work.chosen[k] = 1
    for k in range(active):
        work.rough[work.active[k]], work.chosen[work.active[k]] = work.residual[k], 0
    time: float = _subtract(table, port, work.single, size, twins, work.rough_at, 1.0, work.rough)
    for k in range(size):
        work.rough_at[k] = work.beta[k]
    return time


@subroutine
def refresh_exactly(
    table: int, port: int, size: int, twins: int, afresh: bool, roughness: Any, slop: float
) -> tuple[float, float]:
    """Put float64 residuals in `rough`, for the support vectors and all that could bound the gap.

    A rough residual is trusted to within its point's `roughness` times `slop`, which grows with the
    worst-case sum of the entries' errors, and is at least eight times any error that is seen. With
    an infinite `slop`, all become exact. Returns the new `slop`, or NaN if a residual is not
    finite, and a rough time.
    """
    work = workspace_at(table)
    beta, rough, exact, chosen = work.beta, work.rough, work.exact, work.chosen
    moved = support = 0
    for k in range(size):
        change = abs(beta[k] - work.exact_at[k])
        moved, support = moved + (change != 0), support + (beta[k] != 0)
        slop += 4 * roughness[work.points[k]] * change if change else 0.0  # it may be infinite
    for k in range(size):  # updating is cheaper than starting afresh, but its errors add up
        chosen[k] = not (afresh or moved >= support or math.isnan(exact[k]))
        exact[k] = exact[k] if chosen[k] else np.nan
    share, time, more = 1.0, 0.0, 1
    while more and not work.board[CANCELLED]:
        time += _subtract(table, port, ZERO, size, twins, work.exact_at, share, exact)
        top, bottom = -np.inf, np.inf
        for k in range(size):
            if chosen[k]:
                if not abs(exact[k]) < np.inf:
                    return np.nan, time
                error = abs(rough[k] - exact[k]) / (roughness[work.points[k]] + 1e-300)
                slop, rough[k] = max(slop, 8 * error) if error < np.inf else np.inf, exact[k]
            top = max(top, rough[k] if beta[k] < work.upper[k] else -np.inf)
            bottom = min(bottom, rough[k] if beta[k] > work.lower[k] else np.inf)
        share, more = 0.0, 0
        for k in range(size):
            r, band = rough[k], roughness[work.points[k]] * slop
            clear = (work.lower[k] == 0) & (r + band < top) | (work.upper[k] == 0) & (
                r - band > bottom
            )
            chosen[k] = math.isnan(exact[k]) & ~(clear & (beta[k] == 0) & (abs(r) < np.inf))
            exact[k], more = work.targets[k] if chosen[k] else exact[k], more + chosen[k]
    for k in range(size):
        work.exact_at[k] = work.rough_at[k] = beta[k]
    return slop, time
