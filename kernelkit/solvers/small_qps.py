"""Many small quadratic programs on one stored matrix, solved without returning to Python."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.stored import StoredGram
from kernelkit.runtime.compiler import compile_function
from kernelkit.runtime.threads import run_all
from kernelkit.solvers.box import measure_point
from kernelkit.solvers.pair_steps import (
    BETA,
    BLOCK_ROWS,
    LOWER,
    RESIDUAL,
    STEP_COST,
    UPPER,
    take_steps,
)
from kernelkit.solvers.problems import Outcomes, Problems

LARGEST = 1024  # variables
_MOST_TIME = 1e7  # nanoseconds for one problem; one that needs more needs another method
_TASK_ENTRIES = 2**19
_SIGNATURE = (
    "void(Array(f8, 2, 'C', readonly=True), f8[::1], intp[::1], intp[::1], intp[::1], intp[::1], "
    "f8[::1], f8[::1], f8[::1], f8[::1], f8, f8[:, ::1], f8[:, ::1], intp[::1], "
    "f8[::1], f8[::1], f8[::1], intp[::1])"
)


class Batch(NamedTuple):
    """Problems of at most `LARGEST` variables, a matrix with their points, and each one's row."""

    numbers: Indices
    gram: StoredGram
    places: Indices


def solve_small(
    batch: Batch, problems: Problems, beta: Floats, tol: float, found: Outcomes
) -> None:
    """Improve `beta` in place for a batch of the problems, and note in `found` how far that got."""
    compiled, sizes = compile_function(_solve_each, _SIGNATURE), problems.sizes
    matrix = batch.gram.matrix, batch.gram.rounding(), batch.places

    def task(numbers: Indices) -> None:
        size = sizes[numbers].max()
        scratch = np.empty((size, size)), np.empty((BLOCK_ROWS, size)), np.empty(size, np.intp)
        compiled(*matrix, numbers, *problems[:3], *problems.box, beta, 0.9 * tol, *scratch, *found)

    tasks = np.cumsum(np.square(sizes[batch.numbers] + 100)) // _TASK_ENTRIES
    cuts = [0, *np.flatnonzero(tasks[1:] != tasks[:-1]) + 1, len(tasks)]
    run_all(task, [batch.numbers[a:b] for a, b in itertools.pairwise(cuts) if a < b])


def _solve_each(
    K: Any, rounding: Any, places: Any, problems: Any, starts: Any, points: Any, targets: Any,
    lower: Any, upper: Any, beta: Any, goal: float, tile: Any, own: Any, indices: Any,
    intercepts: Any, objectives: Any, residuals: Any, iterations: Any,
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
                iterations[problem] = take_steps(tile, own, size, goal, most)
        for i in range(size):
            beta[first + i], own[-1, i] = own[BETA, i], rounding[indices[i]]
        gap, noise, intercepts[problem], objectives[problem] = measure_point(
            beta[first:last], residual, targets[first:last], own[LOWER], own[UPPER], own[-1]
        )
        residuals[problem] = max(gap, 0.0) + noise
