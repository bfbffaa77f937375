"""Many small quadratic programs on one stored matrix, solved without returning to Python."""

import itertools
from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.stored import StoredGram
from kernelkit.runtime.compiler import compile_function
from kernelkit.runtime.threads import run_all
from kernelkit.solvers.box import Box, measure_point
from kernelkit.solvers.pair_steps import (
    BETA,
    BLOCK_ROWS,
    LOWER,
    RESIDUAL,
    STEP_COST,
    UPPER,
    take_steps,
)

LARGEST = 1024  # variables
_MOST_TIME = 1e7  # nanoseconds for one problem; one that needs more needs another method
_TASK_ENTRIES = 2**19
_SIGNATURE = (
    "void(Array(f8, 2, 'C', readonly=True), f8[::1], intp[::1], intp[::1], intp[::1], intp[::1], "
    "f8[::1], f8[::1], f8[::1], f8[::1], f8, f8[:, ::1], f8[:, ::1], intp[::1], f8[:, ::1])"
)


def solve_small(
    gram: StoredGram, chosen: Indices, places: Indices, points: Indices, starts: Indices,
    targets: Floats, box: Box, beta: Floats, tol: float, results: Floats,
) -> None:  # fmt: skip
    """Improve `beta` in place for the `chosen` problems, of at most `LARGEST` variables.

    Problem p is at `starts[p]:starts[p + 1]` in `points` and the arrays after it; `places` gives a
    point's row in `gram`. Its row of `results` gets the fields of `Measures` and the step count.
    """
    sizes = starts[1:] - starts[:-1]
    compiled, rounding = compile_function(_solve_each, _SIGNATURE), gram.rounding()

    def task(problems: Indices) -> None:
        size = sizes[problems].max()
        compiled(
            gram.matrix, rounding, problems, places, points, starts, targets, *box, beta,
            0.9 * tol, np.empty((size, size)),
            np.empty((BLOCK_ROWS, size)), np.empty(size, np.intp), results,
        )  # fmt: skip

    batch = np.cumsum(np.square(sizes[chosen] + 100)) // _TASK_ENTRIES
    cuts = [0, *np.flatnonzero(batch[1:] != batch[:-1]) + 1, len(chosen)]
    run_all(task, [chosen[a:b] for a, b in itertools.pairwise(cuts) if a < b])


def _solve_each(
    K: Any, rounding: Any, problems: Any, places: Any, points: Any, starts: Any, targets: Any,
    lower: Any, upper: Any, beta: Any, goal: float, tile: Any, own: Any, indices: Any, results: Any,
) -> None:  # fmt: skip
    for problem in problems:
        first, last = starts[problem], starts[problem + 1]
        size, residual = last - first, own[RESIDUAL]
        for i in range(size):
            indices[i] = places[points[first + i]]
        for i in range(size):
            row = K[indices[i]]
            for j in range(size):
                tile[i, j] = row[np.uintp(indices[j])]
            own[BETA, i] = beta[first + i]
            own[LOWER, i], own[UPPER, i] = lower[first + i], upper[first + i]
        for solved in (False, True):  # the second time, to measure a residual with no drift
            for i in range(size):
                residual[i] = targets[first + i]
            for i in range(size):
                factor = own[BETA, i]
                for j in range(size if factor else 0):
                    residual[j] -= factor * tile[i, j]
            if not solved:
                most = int(_MOST_TIME / (size * STEP_COST + 30))
                results[problem, 4] = take_steps(tile, own, size, goal, most)
        for i in range(size):
            beta[first + i], own[-1, i] = own[BETA, i], rounding[indices[i]]
        measures = measure_point(
            beta[first:last], residual, targets[first:last], own[LOWER], own[UPPER], own[-1]
        )
        for field in range(4):
            results[problem, field] = measures[field]
