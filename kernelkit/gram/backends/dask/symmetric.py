"""Sharing a product with a symmetric matrix among tasks, so that few entries are computed twice."""

import math

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.backends.cpu.fused import FusedGram
from kernelkit.gram.compiled import UNIT
from kernelkit.gram.operator import Gram
from kernelkit.tuning import DASK_POINTS_ON_A_LINE

_PRIMES = (2, 3, 5, 7, 11, 13, 17, 23, 31, 43, 61, 89, 127)


def symmetric_share(gram: Gram, points: Indices | None, V: Floats, task: int, count: int) -> Floats:
    """One of `count` terms that add up to the product of V with the matrix of `points`."""
    if not isinstance(gram, FusedGram):
        order = next((p for p in _PRIMES if p * DASK_POINTS_ON_A_LINE >= len(V)), _PRIMES[-1])
        return _along_lines(gram, points, V, order, task, count)
    # The triangle up to a point grows with its square.
    ends = (math.ceil(len(V) * math.sqrt(k / count) / UNIT) * UNIT for k in (task, task + 1))
    return gram.band_matmul(V, points, *ends)


def _along_lines(
    gram: Gram, points: Indices | None, V: Floats, order: int, task: int, count: int
) -> Floats:
    """The share of any other operator, which can use an entry twice only within a symmetric block.

    The points are dealt into the cells of an affine plane of prime order q, and each line gives one
    such block. Two cells share exactly one line. A cell lies on q + 1 lines, so q times its own
    block is taken off.
    """
    per_cell = math.ceil(len(V) / order**2)
    grid = np.arange(order**2 * per_cell).reshape(order, order, per_cell)
    along = np.arange(order)
    product = np.zeros_like(V)

    def add(cells: Indices, factor: int) -> None:
        places = cells[cells < len(V)]
        own = places if points is None else points[places]
        product[places] += factor * gram.matmul(V[places], own, own)

    for line in range(task, order * (order + 1), count):
        slope, offset = divmod(line, order)
        if slope == order:
            add(grid[offset], 1)
        else:
            add(grid[along, (offset + slope * along) % order], 1)
            add(grid[slope, offset], -order)
    return product
