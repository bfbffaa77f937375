"""Products with many columns, for which BLAS on a stored block beats the compiled loop."""

from collections.abc import Callable

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning import WIDE_BLOCK_ENTRIES, WIDE_BLOCK_ROWS, WIDE_PANEL


class WideFactor:
    """A matrix to multiply blocks by. Zeros at the foot of its columns cost nothing."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.panels = [
            (panel, 1 + np.flatnonzero(matrix[:, panel].any(axis=1)).max(initial=0))
            for panel in spans(matrix.shape[1], WIDE_PANEL)
        ]

    def row_spans(self, count: int) -> list[slice]:
        """Cut `count` rows into blocks that are small, and yet tall enough for BLAS."""
        depth = len(self.matrix)
        return spans(count, max(WIDE_BLOCK_ENTRIES // depth, min(depth, WIDE_BLOCK_ROWS)))

    def after(self, block: Floats, out: Floats | None = None) -> Floats:
        """`block @ matrix`, in the matrix's precision."""
        if out is None:
            out = np.empty((len(block), self.matrix.shape[1]), self.matrix.dtype)
        block = block.astype(self.matrix.dtype, copy=False)
        for panel, depth in self.panels:
            np.matmul(block[:, :depth], self.matrix[:depth, panel], out=out[:, panel])
        return out

    def after_gram(self, gram: Gram) -> Floats:
        """`gram.matmul(matrix)`."""
        product = np.empty((len(gram), self.matrix.shape[1]))
        self.for_row_spans(gram, lambda span: self.after(gram.block(np.r_[span]), product[span]))
        return product

    def for_row_spans(self, gram: Gram, action: Callable[[slice], object]) -> None:
        """Act on each span of the operator's rows, side by side if it allows that."""
        tasks = self.row_spans(len(gram))
        for wave in [tasks] if gram.thread_safe else [[task] for task in tasks]:
            run_all(action, wave)
