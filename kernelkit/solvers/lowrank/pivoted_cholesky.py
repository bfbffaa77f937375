"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022), a block at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.threads import run_all
from kernelkit.solvers.linalg.dense import column_dots, column_spans
from kernelkit.solvers.linalg.precision import COARSER
from kernelkit.tuning import FLOP_COST, PIVOTS_FIRST_BLOCK, PIVOTS_KEPT_SHARE, PIVOTS_LARGEST_BLOCK


class Factor(NamedTuple):
    """K ≈ rowsᵀ rows.

    Attributes
    ----------
    rows : the factor, with a column for each point
    exact : whether nothing but rounding is left of K
    gain : the squared length of the latest rows, about the size of the eigenvalues that are left
    """

    rows: Floats
    exact: bool
    gain: float


def largest_rank(count: int, in_float32: bool = False) -> int:
    """The rank at which a factor of `count` points takes half of the working memory."""
    return max(1, min(count, memory.working_bytes() // (count * (8 if in_float32 else 16))))


def factor_cost(gram: Gram, rank: int, in_float32: bool) -> float:
    """Estimated nanoseconds to compute a factor and the inner products of its rows."""
    return len(gram) * rank * (gram.cost + (rank * FLOP_COST + 10) / (1 + in_float32))


def growing_factor(
    gram: Gram, max_rank: int, in_float32: bool = False, seed: int = 0
) -> Iterator[Factor]:
    """Yield ever better factors, until one is exact or has `max_rank`, or K proves indefinite.

    With `in_float32` they are exact only to that precision.
    """
    return (factor for factor, _ in growing_pivots(gram, max_rank, in_float32, seed))


def growing_pivots(
    gram: Gram,
    max_rank: int,
    in_float32: bool,
    seed: int,
    tilt: Callable[[Floats], Floats] | None = None,
) -> Iterator[tuple[Factor, Indices]]:
    """As `growing_factor`, with the point that each row of a factor came from.

    A point's chance to be drawn follows its residual, or what `tilt` makes of all residuals.
    """
    count, rng = len(gram), np.random.default_rng(seed)
    rank = 0
    # The system commits only the pages that get written.
    rows = np.empty((max_rank, count), np.float32 if in_float32 else np.float64)
    residual, rounding = gram.diagonal(), gram.rounding() * (COARSER / 8 if in_float32 else 1)
    indefinite = -1e-3 * np.abs(residual).max()
    size, gain, chosen = PIVOTS_FIRST_BLOCK, np.inf, np.empty(0, np.intp)
    while True:
        chances = np.where(residual > 16 * np.sqrt(1 + rank) * rounding, residual, 0.0)
        positive = residual.min() >= indefinite
        exact = bool(positive and not chances.any())
        yield Factor(rows[:rank], exact, 0.0 if exact else gain if positive else np.inf), chosen
        if rank == max_rank or not positive or exact:
            return
        chances = chances if tilt is None else tilt(chances)
        draws = rng.choice(count, min(size, max_rank - rank), p=chances / chances.sum())
        pivots = np.unique(draws)
        known = rows[:rank, pivots].T.astype(np.float64)
        scales = residual[pivots] ** -0.5
        corner = (gram.block(pivots, pivots) - known @ known.T) * np.outer(scales, scales)
        np.fill_diagonal(corner, 1.0)
        lower, order, accepted, _ = lapack.dpstrf(corner, lower=True, tol=PIVOTS_KEPT_SHARE)
        kept = order[:accepted] - 1
        inverse = lapack.dtrtri(np.tril(lower[:accepted, :accepted]), lower=True)[0] * scales[kept]
        lengths = _extend(gram, rows, rank, pivots[kept], inverse.astype(rows.dtype))
        residual -= lengths
        residual[pivots[kept]] = 0
        chosen = np.concatenate([chosen, pivots[kept]])
        rank, gain = rank + accepted, float(lengths.sum()) / accepted
        size = min(max(2 * accepted, PIVOTS_FIRST_BLOCK), PIVOTS_LARGEST_BLOCK)


def _extend(gram: Gram, rows: Floats, rank: int, pivots: Indices, inverse: Floats) -> Floats:
    """Write the rows for `pivots` after the first `rank`; return their squares' column sums."""
    known, everything = np.ascontiguousarray(rows[:rank, pivots].T), np.arange(len(gram))

    def extend(span: slice) -> Floats:
        block = gram.block(pivots, everything[span]).astype(rows.dtype, copy=False)
        block -= known @ rows[:rank, span]
        new = np.matmul(inverse, block, out=rows[rank : rank + len(pivots), span])
        return column_dots(new, new)

    tasks = column_spans(len(gram), len(pivots) * (gram.cost + 2 + rank * FLOP_COST))
    return np.concatenate(run_all(extend, tasks) if gram.thread_safe else [*map(extend, tasks)])
