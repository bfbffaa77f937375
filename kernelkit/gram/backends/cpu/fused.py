"""The Gram operator that shares the compiled loop out among threads."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices, evenly_spaced
from kernelkit.formula.expression import INPUT, NUMBER
from kernelkit.gram.backends.cpu.lanes import LANE_BYTES
from kernelkit.gram.backends.cpu.layout import Layout
from kernelkit.gram.backends.cpu.loop import Loop
from kernelkit.gram.backends.cpu.primitives import TILE_ROWS
from kernelkit.gram.compiled import UNIT, CompiledTask
from kernelkit.gram.operators.planned import PlannedGram
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.memory import working_bytes
from kernelkit.runtime.threads import run_all, spans, team, thread_count

_SHORTEST_TASK, _LONGEST_TASK = 3e5, 3e7  # nanoseconds: worth waking a thread; quick to interrupt
_USUAL_TASKS = 32
_CHEAP = (np.add, np.subtract, np.multiply, np.negative, np.where, INPUT, NUMBER)


class FusedGram(PlannedGram):
    """Computes entries a tile at a time, and uses each tile before it leaves the cache.

    How work is cut into tasks depends on sizes alone, so the number of threads changes no bit.
    """

    def __init__(self, plan: Plan, left: Points, right: Points, checked: bool = True) -> None:
        super().__init__(plan, left, right)
        self.checked, self.is_compiled = checked, self.symmetric
        self.layout = Layout.choose(plan.primitives, self.sides, left, right)
        operations = [step.operation for step in plan.program.steps]
        self.cost = 0.1 + self.layout.cost + sum(0.01 if o in _CHEAP else 0.5 for o in operations)
        self.dtype: np.dtype[Any] = np.dtype(np.float64)

    def in_float32(self) -> FusedGram | None:
        return self._coarse if self.dtype == np.float64 else None

    @cached_property
    def _coarse(self) -> FusedGram:
        twin = copy.copy(self)
        twin.dtype, twin.cost, twin.checked = np.dtype(np.float32), self.cost / 2.5, False
        vars(twin).pop("_loop", None)
        return twin

    def rounding(self) -> Floats:
        if self.dtype == np.float64:
            return super().rounding()
        # Rounding moves a row in proportion to its length, so outliers are the less certain.
        side = self._loop.left
        lengths = np.einsum("ij,ij->i", side.dense, side.dense, dtype=np.float64)
        lengths += side.norms.sum(axis=0) if len(side.norms) else 0
        usual = np.sort(lengths[evenly_spaced(len(self), 64)])
        with np.errstate(all="ignore"):
            beyond = np.fmax(lengths / usual[len(usual) // 2], 1)
            return np.abs(self._diagonal) * np.finfo(np.float32).eps * beyond  # type: ignore[no-any-return]

    def compiled_task(self, threads: int) -> CompiledTask:
        loop = self._loop
        scratches = [loop.scratch(UNIT, loop.most_lines) for _ in range(threads)]
        contexts = np.array([loop.context(loop.left, loop.left, each) for each in scratches])
        return CompiledTask(loop.address, contexts, (loop, scratches))

    @cached_property
    def _loop(self) -> Loop:
        return Loop(self.layout, self.plan.program, self.shape, self.symmetric, self.dtype)

    def _block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        loop, block = self._loop, np.empty((len(rows), len(columns)), self.dtype)
        if not block.size:
            return block
        group = loop.group(loop.right, columns)
        entries = self._task_entries(block.size / (1 + mirrored), self.cost + 1)
        side = math.sqrt(entries * (1 + mirrored))  # a square on the diagonal is half the work
        height = _round_up(min(side, len(rows)), group if mirrored else TILE_ROWS)
        width = height if mirrored else _round_up(entries / height, group)
        areas = [
            (down.start, down.stop, across.start, across.stop)
            for down in spans(len(rows), height)
            for across in spans(len(columns), width)
            if not mirrored or down.start <= across.start
        ]
        none = np.empty((0, 0), self.dtype)
        sweep = loop.sweep(loop.left, loop.right, rows, columns, group, mirrored, none, block)
        finite, block = all(run_all(sweep, areas)), block.astype(np.float64, copy=False)
        return block if finite or not self.checked else self._checked_block(block, rows, columns)

    def mirrors(self, count: int) -> bool:
        # Unless the tile can be turned, an entry's second use takes a sum across the lanes.
        can_turn = LANE_BYTES // self.dtype.itemsize <= TILE_ROWS
        return (0.01 if can_turn else 0.1) * count < self.cost

    def band_matmul(self, V: Floats, points: Indices | None, start: int, stop: int) -> Floats:
        """The part of `matmul(V, points, points)` that comes from one band of the triangle.

        Those are the entries whose later point is from `start` to `stop`, both multiples of `UNIT`.
        """
        return self._product(V, *self._indices(points, points), start, stop)

    def _matmul(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self._product(V, rows, columns, mirrored and self.mirrors(V.shape[1]), 0, len(rows))

    def _product(
        self, V: Floats, rows: Indices, columns: Indices, mirrored: bool, start: int, stop: int
    ) -> Floats:
        loop, count = self._loop, V.shape[1]
        scale = 2.0 ** np.frexp(np.abs(V).max())[1] if self.dtype == np.float32 else 1.0
        factors = np.zeros((count, _round_up(len(columns), loop.lanes)), self.dtype)
        factors[:, : len(columns)] = V.T / scale
        product = np.zeros((count, _round_up(len(rows), loop.lanes)))
        group = loop.group(loop.left, rows)
        entries = self._task_entries(len(rows) * len(columns), self.cost + 0.03 * count)
        width = _round_up(entries / len(columns), group)
        cuts = [(max(s.start, start), min(s.stop, stop)) for s in spans(len(rows), width)]
        areas = [(0, len(columns), left, right) for left, right in cuts[::-1] if left < right]
        sweep = loop.sweep(loop.right, loop.left, columns, rows, group, mirrored, factors, product)
        if mirrored:
            self._add_mirrored(sweep, areas, product)
        else:
            run_all(sweep, areas)
        with np.errstate(over="ignore", invalid="ignore"):
            product = product.T[: len(rows)] * scale
        return self._checked_product(product, rows, columns) if self.checked else product

    @staticmethod
    @team()
    def _add_mirrored(sweep: Any, areas: list[tuple[int, int, int, int]], product: Floats) -> None:
        """Every task adds to the rows before its own, so each gets a sum to itself."""

        def task(area: tuple[int, int, int, int]) -> Floats:
            images = np.zeros((len(product), area[3]))
            sweep(area, images)
            return images

        with np.errstate(over="ignore", invalid="ignore"):
            fitting = max(thread_count(), working_bytes() // 16 // product.nbytes)
            for wave in spans(len(areas), fitting):
                for images in run_all(task, areas[wave]):
                    product[:, : images.shape[1]] += images

    @staticmethod
    def _task_entries(entries: float, cost: float) -> float:
        time = entries * cost
        if time < 3 * _SHORTEST_TASK:
            return entries
        return min(max(time / _USUAL_TASKS, _SHORTEST_TASK), _LONGEST_TASK) / cost


def _round_up(value: float, unit: int) -> int:
    return max(1, math.ceil(value / unit)) * unit
