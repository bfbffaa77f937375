"""The gap-weighted subsequence kernel's recursion, run on a strip of strings at once.

Each lane holds one string. Strings are sorted by length first, so a strip carries little padding.
"""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.tokens import code_points
from kernelkit.gram.backends.cpu.lanes import (
    LANE_BYTES,
    load,
    load_spread,
    spread,
    store,
    where_equal,
)
from kernelkit.gram.plan import Opaque
from kernelkit.runtime.jit.compiler import compile_function, subroutine
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning import (
    SUBSEQUENCE_ENTRY_COST,
    SUBSEQUENCE_TASK_CELLS,
    SUBSEQUENCE_TILE_SIDE,
)

#: The time for one pair of strings grows with the product of their lengths.
LONGEST = 10_000

_LANES = LANE_BYTES // 8
_SIGNATURE = "void(f8[::1], intp[::1], b1, f8[:, ::1], f8, f8[:, ::1], f8[:, ::1])"


@attrs.frozen
class CommonSubsequences(Opaque):
    """The kernel between two columns of strings."""

    length: int
    decay: float

    cost = SUBSEQUENCE_ENTRY_COST
    thread_safe = True
    tile_side = SUBSEQUENCE_TILE_SIDE

    def block(self, x: Matrix, y: Matrix) -> Floats:
        rows, strips = _Sorted(x), _Sorted(y)
        block = np.empty((len(x), len(y)))
        tasks = []
        for strip in spans(len(y), _LANES)[::-1]:
            height = strip.stop if x is y else len(x)
            cells = rows.starts[: height + 1] * strips.lengths[strip.stop - 1] * self.length
            cuts = np.flatnonzero(np.diff(cells[:-1] // SUBSEQUENCE_TASK_CELLS, prepend=-1))
            tasks += [(slice(a, b), strip) for a, b in zip(cuts, [*cuts[1:], height], strict=True)]

        def task(area: tuple[slice, slice]) -> None:
            down, strip = area
            starts = rows.starts[down.start : down.stop + 1]
            values = self._run(rows.codes, starts, False, strips.panel(strip))
            values = values[:, : strip.stop - strip.start]
            block[np.ix_(rows.order[down], strips.order[strip])] = values
            if x is y:
                above = slice(down.start, min(down.stop, max(down.start, strip.start)))
                mirror = np.ix_(strips.order[strip], rows.order[above])
                block[mirror] = values[: above.stop - above.start].T

        run_all(task, tasks)
        return block

    def diagonal(self, x: Matrix) -> Floats:
        strings, values = _Sorted(x), np.empty(len(x))

        def task(strip: slice) -> None:
            panel = strings.panel(strip)
            own = np.where(panel < 0, -2.0, panel).ravel()  # padding must not match padding
            found = self._run(own, np.array([0, len(panel)]), True, panel)
            values[strings.order[strip]] = found[0, : strip.stop - strip.start]

        run_all(task, spans(len(x), _LANES)[::-1])
        return values

    def _run(self, codes: Floats, starts: Indices, own_lanes: bool, panel: Floats) -> Floats:
        values = np.zeros((len(starts) - 1, _LANES))
        if len(panel) >= self.length:
            prefixes = np.empty((self.length, (len(panel) + 1) * _LANES))
            compiled = compile_function(_compare, _SIGNATURE)
            compiled(codes, starts, own_lanes, panel, self.decay, prefixes, values)
        return values


class _Sorted:
    """Strings in order of length, as code points end to end."""

    def __init__(self, column: Matrix) -> None:
        texts = column[:, 0]
        self.order = np.argsort([len(text) for text in texts], kind="stable")
        codes, self.starts = code_points(texts[self.order])
        self.codes, self.lengths = codes.astype(np.float64), np.diff(self.starts)

    def panel(self, strip: slice) -> Floats:
        """A line for each position and a lane for each string, with −1 past a string's end."""
        lengths = self.lengths[strip]
        panel = np.full((lengths[-1], _LANES), -1.0)
        inside = np.arange(lengths[-1]) < lengths[:, None]
        panel.T[: len(lengths)][inside] = self.codes[
            self.starts[strip.start] : self.starts[strip.stop]
        ]
        return panel


@subroutine
def _advance(character: Any, panel: Any, decay: float, shorter: Any, longer: Any) -> None:
    """Take one more character of s into K′ of the paper, given K′ for subsequences one shorter."""
    fade, running = spread(panel, decay), spread(panel, 0)  # `running` is the paper's K″ over λ²
    for j in range(len(panel)):
        at = j * _LANES
        running = running * fade + where_equal(character, load(panel, at), load(shorter, at))
        store(longer, at + _LANES, load(longer, at + _LANES) * fade + running * (fade * fade))


def _compare(
    codes: Any, starts: Any, own_lanes: bool, panel: Any, decay: float, prefixes: Any, values: Any
) -> None:
    """Compare each string s in `codes` with the strip. With `own_lanes`, s is a panel too."""
    last = len(prefixes) - 1
    for row in range(len(values)):
        for level in range(len(prefixes)):
            for at in range(0, prefixes.shape[1], _LANES):
                store(prefixes[level], at, spread(panel, 0 if level else 1))
        sums = spread(panel, 0)
        for i in range(starts[row], starts[row + 1]):
            character = load(codes, i * _LANES) if own_lanes else load_spread(codes, i)
            longest = prefixes[last]
            for at in range(0, len(panel) * _LANES, _LANES):
                sums = sums + where_equal(character, load(panel, at), load(longest, at))
            for level in range(last, 0, -1):
                _advance(character, panel, decay, prefixes[level - 1], prefixes[level])
        store(values, row * _LANES, sums * spread(panel, decay * decay))
