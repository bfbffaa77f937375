"""The compiled loop together with the arrays that it reads, and the memory that it works in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.formula.program import Program
from kernelkit.gram.backends.cpu.generate import compile_formula
from kernelkit.gram.backends.cpu.lanes import LANE_BYTES
from kernelkit.gram.backends.cpu.layout import Layout
from kernelkit.gram.backends.cpu.primitives import TILE_ROWS, Side
from kernelkit.gram.backends.cpu.sweep import Scratch, compile_sweep
from kernelkit.gram.compiled import UNIT
from kernelkit.runtime.jit.pointers import as_task, describe
from kernelkit.runtime.lazy import cached_property

_PANEL_BYTES = 2**18  # for the panels of one group, so that they stay in the L2 cache
_NOTHING = np.empty((0, 0))


class Loop:
    """A formula on two sets of points, in one float type."""

    def __init__(
        self, layout: Layout, program: Program, shape: tuple[int, int], symmetric: bool,
        dtype: np.dtype[Any],
    ) -> None:  # fmt: skip
        self.dtype, self.layout, self.lanes = dtype, layout, LANE_BYTES // dtype.itemsize
        self.address = compile_sweep(dtype)
        self.formula = compile_formula(program.steps, dtype).address
        with np.errstate(over="ignore"):
            self.numbers = np.array(program.numbers, dtype)
        self.left = layout.side(0, shape[0], dtype)
        self.right = self.left if symmetric else layout.side(-1, shape[1], dtype)
        self.sparse_width = layout.sparse_width
        self._described: dict[int, Indices] = {}

    def group(self, side: Side, points: Indices) -> int:
        """How many of these points to pack at once: a multiple of the lanes and the tile's rows."""
        unit = max(self.lanes, TILE_ROWS)
        lines = 1 + side.dense.shape[1] + self.sparse_width
        fitting = _PANEL_BYTES // (lines * self.dtype.itemsize)
        return max(unit, min(fitting, 256, len(points) // 8) // unit * unit)

    @cached_property
    def most_lines(self) -> int:
        """The most lines that the panels of any `UNIT` points on the left can need."""
        fullest = np.sort(np.diff(self.left.starts).sum(axis=0))[-UNIT:].sum()
        return int(1 + self.left.dense.shape[1] + min(self.sparse_width, fullest))

    def sweep(
        self, swept: Side, packed: Side, rows: Indices, points: Indices, group: int,
        mirrored: bool, V: Floats, out: Floats,
    ) -> Callable[..., bool]:  # fmt: skip
        """A function that runs the loop on one area: its top, bottom, left and right."""
        lines = 1 + packed.dense.shape[1]
        if len(packed.starts):
            filled = (packed.starts[:, points + 1] - packed.starts[:, points]).sum(axis=0)
            most = np.add.reduceat(filled, np.arange(0, len(points), group)).max()
            lines += min(self.sparse_width, int(most))
        arrays = [*(np.ascontiguousarray(i, np.intp) for i in (rows, points)), V, out]
        task = as_task(self.address)

        def run(area: tuple[int, int, int, int], images: Floats = _NOTHING) -> bool:
            scratch = self.scratch(group, lines)
            context = self.context(swept, packed, scratch)
            job = np.concatenate([describe([*arrays, images]), [*area[:2], mirrored]])
            return bool(task(context.ctypes.data, job.ctypes.data, *area[2:]))

        return run

    def context(self, swept: Side, packed: Side, scratch: Scratch) -> Indices:
        """The table through which the loop finds its arrays."""
        if id(swept) not in self._described:
            fixed = [self.numbers, self.layout.recipes, *swept, *packed]
            self._described[id(swept)] = describe(fixed)
        return np.concatenate([self._described[id(swept)], describe(scratch), [self.formula]])

    def scratch(self, group: int, lines: int) -> Scratch:
        """The memory for one thread to pack `group` points into so many lines."""
        primitives = len(self.layout.recipes)
        return Scratch(
            _aligned(group // self.lanes, lines * self.lanes, self.dtype),
            np.empty((primitives, group), self.dtype),
            _aligned(primitives + 2, TILE_ROWS * self.lanes, self.dtype),
            np.zeros(self.sparse_width, np.uint32),
            np.empty(len(self.layout.stored) + 1, np.intp),
            np.zeros(lines, self.dtype),
        )


def _aligned(height: int, width: int, dtype: np.dtype[Any]) -> Floats:
    """An empty array that starts on a cache line; a vector that straddles two loads slowly."""
    memory = np.empty(height * width + 16, dtype)
    skip = -memory.ctypes.data % 64 // dtype.itemsize
    return memory[skip : skip + height * width].reshape(height, width)
