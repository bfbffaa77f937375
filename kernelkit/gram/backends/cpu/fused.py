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
from kernelkit.gram.backends.cpu.loop import Area, Loop
from kernelkit.gram.backends.cpu.primitives import TILE_ROWS
from kernelkit.gram.operators.planned import PlannedGram
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points
from kernelkit.runtime.jit.spin_pool import Task
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.memory import working_bytes
from kernelkit.runtime.threads import run_all, spans, team, thread_count
from kernelkit.tuning import (
    FLOP_COST,
    LOOP_CHEAP_OPERATION_COST,
    LOOP_ENTRY_COST,
    LOOP_FEWEST_TASKS,
    LOOP_FLOAT32_SPEEDUP,
    LOOP_IMAGES_MEMORY_SHARE,
    LOOP_LENGTH_SAMPLE,
    LOOP_LONGEST_TASK,
    LOOP_OPERATION_COST,
    LOOP_SHORTEST_TASK,
    LOOP_SUMMED_MIRROR_COST,
    LOOP_TRANSPOSED_MIRROR_COST,
    LOOP_USUAL_TASKS,
    LOOP_WRITE_COST,
)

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
        costs = [
            LOOP_CHEAP_OPERATION_COST if o in _CHEAP else LOOP_OPERATION_COST for o in operations
        ]
        self.cost = LOOP_ENTRY_COST + self.layout.cost + sum(costs)
        self.dtype: np.dtype[Any] = np.dtype(np.float64)

    def in_float32(self) -> FusedGram | None:
        return self._float32 if self.dtype == np.float64 else None

    @cached_property
    def _float32(self) -> FusedGram:
        gram = copy.copy(self)
        gram.dtype = np.dtype(np.float32)
        gram.cost = self.cost / LOOP_FLOAT32_SPEEDUP
        gram.checked = False
        vars(gram).pop("_loop", None)
        return gram

    def rounding(self) -> Floats:
        if self.dtype == np.float64:
            return super().rounding()
        # Rounding moves a row in proportion to its length, so outliers are the less certain.
        side = self._loop.left
        lengths = np.einsum("ij,ij->i", side.dense, side.dense, dtype=np.float64)
        lengths += side.norms.sum(axis=0) if len(side.norms) else 0
        usual = np.sort(lengths[evenly_spaced(len(self), LOOP_LENGTH_SAMPLE)])
        with np.errstate(all="ignore"):
            beyond = np.fmax(lengths / usual[len(usual) // 2], 1)
            return np.abs(self._diagonal) * np.finfo(np.float32).eps * beyond  # type: ignore[no-any-return]

    def compiled_task(self, threads: int) -> Task:
        return self._loop.task(threads)

    @cached_property
    def _loop(self) -> Loop:
        return Loop(self.layout, self.plan.program, self.shape, self.symmetric, self.dtype)

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        loop, block = self._loop, np.empty((len(rows), len(columns)), self.dtype)
        if not block.size:
            return block
        group = loop.group(loop.right, columns)
        uses = 2 if mirrored else 1  # of each entry that is computed
        entries = self._task_entries(block.size / uses, self.cost + LOOP_WRITE_COST)
        side = math.sqrt(entries * uses)  # a square on the diagonal is half the work
        height = _round_up(min(side, len(rows)), group if mirrored else TILE_ROWS)
        width = height if mirrored else _round_up(entries / height, group)
        areas = [
            Area(down.start, down.stop, across.start, across.stop)
            for down in spans(len(rows), height)
            for across in spans(len(columns), width)
            if not mirrored or down.start <= across.start
        ]
        sweep = loop.runner(
            loop.left, loop.right, group, rows=rows, points=columns, mirrored=mirrored, block=block
        )
        finite = all(run_all(sweep, areas))
        block = block.astype(np.float64, copy=False)
        return block if finite or not self.checked else self._checked_block(block, rows, columns)

    def mirrors(self, count: int) -> bool:
        # Unless the tile can be transposed, an entry's second use takes a sum across the lanes.
        can_transpose = LANE_BYTES // self.dtype.itemsize <= TILE_ROWS
        mirror_cost = LOOP_TRANSPOSED_MIRROR_COST if can_transpose else LOOP_SUMMED_MIRROR_COST
        return count * mirror_cost < self.cost

    def band_matmul(self, V: Floats, points: Indices | None, start: int, stop: int) -> Floats:
        """The part of `matmul(V, points, points)` that comes from one band of the triangle.

        Those are the entries whose later point is from `start` to `stop`, both multiples of `UNIT`.
        """
        return self._product(V, *self._indices(points, points), start, stop)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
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
        entries = self._task_entries(len(rows) * len(columns), self.cost + FLOP_COST * count)
        width = _round_up(entries / len(columns), group)
        cuts = [(max(s.start, start), min(s.stop, stop)) for s in spans(len(rows), width)]
        areas = [Area(0, len(columns), left, right) for left, right in cuts[::-1] if left < right]
        # The loop adds Vᵀ @ Kᵀ, so its rows are our columns.
        job = {"rows": columns, "points": rows, "factors": factors, "product": product}
        sweep = loop.runner(loop.right, loop.left, group, mirrored=mirrored, **job)
        if mirrored:
            self._add_mirrored(sweep, areas, product)
        else:
            run_all(sweep, areas)
        with np.errstate(over="ignore", invalid="ignore"):
            product = product.T[: len(rows)] * scale
        return self._checked_product(product, rows, columns) if self.checked else product

    @staticmethod
    @team()
    def _add_mirrored(sweep: Any, areas: list[Area], product: Floats) -> None:
        """Every task adds to the rows before its own, so each gets a sum to itself."""

        def task(area: Area) -> Floats:
            images = np.zeros((len(product), area.right))
            sweep(area, images=images)
            return images

        with np.errstate(over="ignore", invalid="ignore"):
            room = int(LOOP_IMAGES_MEMORY_SHARE * working_bytes())
            fitting = max(thread_count(), room // product.nbytes)
            for wave in spans(len(areas), fitting):
                for images in run_all(task, areas[wave]):
                    product[:, : images.shape[1]] += images

    @staticmethod
    def _task_entries(entries: float, cost: float) -> float:
        time = entries * cost
        if time < LOOP_FEWEST_TASKS * LOOP_SHORTEST_TASK:
            return entries
        return min(max(time / LOOP_USUAL_TASKS, LOOP_SHORTEST_TASK), LOOP_LONGEST_TASK) / cost


def _round_up(value: float, unit: int) -> int:
    return max(1, math.ceil(value / unit)) * unit
