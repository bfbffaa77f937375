"""The compiled loop together with the arrays that it reads, and the memory that it works in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Indices
from kernelkit.formula.program import Program
from kernelkit.gram.backends.cpu.generate import compile_formula
from kernelkit.gram.backends.cpu.lanes import LANE_BYTES
from kernelkit.gram.backends.cpu.layout import Layout
from kernelkit.gram.backends.cpu.primitives import TILE_ROWS, Scratch, Side
from kernelkit.gram.backends.cpu.sweep import Context, sweep
from kernelkit.gram.compiled import UNIT, Job
from kernelkit.runtime.jit.pointers import aligned, call
from kernelkit.runtime.jit.records import compile_entry
from kernelkit.runtime.jit.spin_pool import Task
from kernelkit.runtime.lazy import cached_property
from kernelkit.tuning import LOOP_FEWEST_GROUPS, LOOP_LARGEST_GROUP, LOOP_PANEL_BYTES


class Area(NamedTuple):
    """The rows and the points of one task."""

    top: int
    bottom: int
    left: int
    right: int


class Loop:
    """A formula on two sets of points, in one float type."""

    def __init__(
        self,
        layout: Layout,
        program: Program,
        shape: tuple[int, int],
        symmetric: bool,
        dtype: np.dtype[Any],
    ) -> None:
        self.dtype, self.layout, self.lanes = dtype, layout, LANE_BYTES // dtype.itemsize
        real: Any = dtype.type
        self.function = compile_entry(sweep, real)
        self.formula = compile_formula(program.steps, dtype).address
        with np.errstate(over="ignore"):
            self.numbers = np.array(program.numbers, dtype)
        self.left = layout.side(0, shape[0], dtype)
        self.right = self.left if symmetric else layout.side(-1, shape[1], dtype)
        self.sparse_width = layout.sparse_width

    def group(self, side: Side, points: Indices) -> int:
        """How many of these points to pack at once: a multiple of the lanes and the tile's rows."""
        unit = max(self.lanes, TILE_ROWS)
        lines = 1 + side.dense.shape[1] + self.sparse_width
        fitting = LOOP_PANEL_BYTES // (lines * self.dtype.itemsize)
        most = min(fitting, LOOP_LARGEST_GROUP, len(points) // LOOP_FEWEST_GROUPS)
        return max(unit, most // unit * unit)

    @cached_property
    def _most_lines(self) -> int:
        """The most lines that the panels of any `UNIT` points on the left can need."""
        fullest = np.sort(np.diff(self.left.starts).sum(axis=0))[-UNIT:].sum()
        return int(1 + self.left.dense.shape[1] + min(self.sparse_width, fullest))

    def task(self, threads: int) -> Task:
        """The loop among the left side's points, for compiled code to run on so many threads."""
        side, lines = self.left, self._most_lines
        contexts = [self._context(side, side, UNIT, lines) for _ in range(threads)]
        return Task(function=self.function, contexts=contexts)

    def runner(self, swept: Side, packed: Side, group: int, **wanted: Any) -> Callable[..., bool]:
        """A function that runs the loop on an `Area` of the `Job` with the `wanted` fields.

        It takes further fields for that area alone, and says whether the entries were finite.
        """
        for name in ("rows", "points"):
            wanted[name] = np.ascontiguousarray(wanted[name], np.intp)
        points, lines = wanted["points"], 1 + packed.dense.shape[1]
        if len(packed.starts):
            filled = (packed.starts[:, points + 1] - packed.starts[:, points]).sum(axis=0)
            most = np.add.reduceat(filled, np.arange(0, len(points), group)).max()
            lines += min(self.sparse_width, int(most))

        def run(area: Area, **own: Any) -> bool:
            context = self._context(swept, packed, group, lines)
            job = Job(top=area.top, bottom=area.bottom, **wanted, **own)
            return bool(call(self.function, context, job, area.left, area.right))

        return run

    def _context(self, swept: Side, packed: Side, group: int, lines: int) -> Context:
        """The context for one thread to pack `group` points into so many lines."""
        primitives = len(self.layout.recipes)
        scratch = Scratch(
            panels=aligned((group // self.lanes, lines * self.lanes), self.dtype),
            norms=np.empty((primitives, group), self.dtype),
            tiles=aligned((primitives + 2, TILE_ROWS * self.lanes), self.dtype),
            line_of=np.zeros(self.sparse_width, np.uint32),
            block_lines=np.empty(len(self.layout.stored) + 1, np.intp),
            blank=np.zeros(lines, self.dtype),
        )
        return Context(
            formula=self.formula,
            numbers=self.numbers,
            recipes=self.layout.recipes,
            swept=swept,
            packed=packed,
            scratch=scratch,
        )
