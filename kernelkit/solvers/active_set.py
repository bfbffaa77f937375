"""The variables that block SMO has not set aside, and the choice of a block among them."""

import math
from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.runtime.compiler import compile_function, subroutine
from kernelkit.solvers.box import Box
from kernelkit.solvers.pair_steps import BETA, BLOCK_ROWS, LOWER, RESIDUAL, UPPER, take_steps

#: Further rows of the variables: β at the start, and the round in which each last entered a block.
_START, _ENTERED = 4, 5


class ActiveSet:
    """Holds the active variables side by side. `beta` has all of them, in the original order."""

    def __init__(self, beta: Floats, residual: Floats, box: Box) -> None:
        self.beta = beta.copy()
        self._variables = np.stack([beta, residual, *box, beta, np.zeros_like(beta)])
        self._points, self._count = np.arange(len(beta)), len(beta)
        self._block: Indices = self._points[:0]
        self._squared_distance = 0.0

    def __len__(self) -> int:
        return self._count

    @property
    def points(self) -> Indices:
        """The active variables' original positions."""
        return self._points[: self._count]

    def lower_residuals(self, amounts: Floats) -> None:
        """Subtract from the residuals."""
        self._variables[RESIDUAL, : self._count] -= amounts

    def survey(self) -> tuple[float, int, float]:
        """Set aside the variables that can't be half of a violating pair.

        Returns the KKT gap (NaN after an overflow), the number of free variables, and the distance
        from the start.
        """
        survey = compile_function(_survey, "Tuple((f8, intp, intp))(f8[:, ::1], intp[::1])")
        gap, free, self._count = survey(self._variables, self.points)
        return gap, free, math.sqrt(abs(self._squared_distance))

    def choose(self, size: int) -> Indices:
        """Pick the next block of at most `size`, and return its original positions."""
        if size >= self._count:
            self._block = np.arange(self._count)
        else:
            choose = compile_function(_choose, "intp(f8[:, ::1], intp, intp[::1], f8[::1])")
            block = np.empty(size, dtype=np.intp)
            self._block = block[: choose(self._variables, self._count, block, np.empty(size))]
        return self._points[self._block]

    def solve(self, tile: Floats, goal: float, most: int) -> tuple[int, Indices, Floats]:
        """Take steps in the block. Returns their number, and which variables moved by how much.

        Residuals are updated only if the block holds all active variables.
        """
        size = len(self._block)
        moved, change = np.empty(size, dtype=np.intp), np.empty(size)
        solve = compile_function(
            _solve,
            "Tuple((intp, intp, f8))(f8[:, ::1], f8[:, ::1], intp[::1], intp[::1], f8[:, ::1], "
            "f8, intp, f8[::1], intp[::1], f8[::1])",
        )
        steps, count, further = solve(
            tile, self._variables, self.points, self._block, np.empty((BLOCK_ROWS, size)),
            goal, most, self.beta, moved, change,
        )  # fmt: skip
        self._squared_distance += further
        return steps, moved[:count], change[:count]


def _survey(variables: Any, points: Any) -> tuple[float, int, int]:
    beta, residual = variables[BETA], variables[RESIDUAL]
    lower, upper = variables[LOWER], variables[UPPER]
    top, bottom, poison = -np.inf, np.inf, 0.0
    for k in range(len(points)):
        top = max(top, residual[k] if beta[k] < upper[k] else -np.inf)
        bottom = min(bottom, residual[k] if beta[k] > lower[k] else np.inf)
        poison += 0 * residual[k]
    kept = free = 0
    for k in range(len(points)):
        can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
        free += can_rise & can_fall
        r = residual[k]
        if (can_rise & (r >= bottom)) | (can_fall & (r <= top)):
            if kept < k:
                points[kept] = points[k]
                for row in range(len(variables)):
                    variables[row, kept] = variables[row, k]
            kept += 1
    return top - bottom + poison, free, kept


@subroutine
def _offer(scores: Any, items: Any, first: int, size: int, score: float, item: int) -> None:
    """Put an item in place of the least in the binary heap at `first:first + size`."""
    at = 0
    while 2 * at + 1 < size:
        left, right = 2 * at + 1, min(2 * at + 2, size - 1)
        child = right if scores[first + right] < scores[first + left] else left
        if scores[first + child] >= score:
            break
        scores[first + at], items[first + at] = scores[first + child], items[first + child]
        at = child
    scores[first + at], items[first + at] = score, item


def _choose(variables: Any, count: int, block: Any, scores: Any) -> int:
    """Half of the block for the free variables that entered last, the rest for the worst violators.

    Each of the three parts is a heap that keeps its best candidates.
    """
    beta, residual = variables[BETA], variables[RESIDUAL]
    lower, upper, entered = variables[LOWER], variables[UPPER], variables[_ENTERED]
    taken, latest = 0, 0.0
    for k in range(count):
        latest = max(latest, abs(entered[k]))
    for part in range(3):
        size = (len(block) - taken) // (2 if part < 2 else 1)
        for slot in range(taken, taken + size):
            scores[slot], block[slot] = -np.inf, -1
        for k in range(count):
            can_rise, can_fall = beta[k] < upper[k], beta[k] > lower[k]
            if part == 0:
                score = entered[k] if can_rise & can_fall & (entered[k] > 0) else -np.inf
            elif part == 1:
                score = residual[k] if can_rise else -np.inf
            else:
                score = -residual[k] if can_fall else -np.inf
            if score > scores[taken] and entered[k] >= 0:
                _offer(scores, block, taken, size, score, k)
        for slot in range(taken, taken + size):
            item = block[slot]
            if item >= 0:  # a negative round marks it as taken
                entered[item] = -entered[item] if part == 0 else -latest - 1
                block[taken] = item
                taken += 1
    for slot in range(taken):
        entered[block[slot]] *= -1
    return taken


def _solve(
    tile: Any, variables: Any, points: Any, block: Any, own: Any, goal: float, most: int,
    beta: Any, moved: Any, change: Any,
) -> tuple[int, int, float]:  # fmt: skip
    for row in range(UPPER + 1):
        for slot in range(len(block)):
            own[row, slot] = variables[row, block[slot]]
    steps = take_steps(tile, own, len(block), goal, most)
    count, further = 0, 0.0
    for slot in range(len(block)):
        k, new = block[slot], own[BETA, slot]
        if len(block) == len(points):
            variables[RESIDUAL, k] = own[RESIDUAL, slot]
        old = variables[BETA, k]
        if new != old:
            moved[count], change[count] = points[k], new - old
            further += (new - old) * (new + old - 2 * variables[_START, k])
            variables[BETA, k] = beta[points[k]] = new
            count += 1
    return steps, count, further
