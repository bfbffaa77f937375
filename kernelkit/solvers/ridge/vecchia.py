"""A preconditioner that serves many right-hand sides, rough kernels and tiny shifts.

A + αI is taken as LLᵀ + (UᵀU)⁻¹. L is a low-rank factor. U is a sparse inverse Cholesky factor of
what L leaves: the rows come in clusters, and each cluster depends only on the nearest rows of
earlier ones (Vecchia, 1988; Schäfer, Katzfuss and Owhadi, 2021).
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.linalg import solve_triangular

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import WeightedGram
from kernelkit.runtime import memory
from kernelkit.runtime.threads import checkpoint, run_all, spans
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import combine, inner
from kernelkit.solvers.linalg.precision import COARSER, fits_float32
from kernelkit.solvers.lowrank.pivoted_cholesky import Factor, growing_factor, largest_rank
from kernelkit.tuning import (
    VECCHIA_ALLOWED_RANK,
    VECCHIA_CLUSTER_SHARE,
    VECCHIA_FLOAT32_ERROR,
    VECCHIA_FLOAT32_SHIFTS,
    VECCHIA_LEAST_SHIFT,
    VECCHIA_NEIGHBOUR_SHARE,
    VECCHIA_NEIGHBOURS,
    VECCHIA_RANK_SHARE,
    VECCHIA_SMALL_REST,
    VECCHIA_SUMS,
    VECCHIA_TASK_ENTRIES,
)

T = TypeVar("T")
R = TypeVar("R")


class _Cluster(NamedTuple):
    """The `rows` of U. They have `values` in the columns `points`, whose last are those rows."""

    rows: Indices
    points: Indices
    values: Floats


class VecchiaPreconditioner:
    """About the inverse of `gram` + αI.

    Attributes
    ----------
    shift : α, or the least that rounding allows
    is_float32 : whether α is so large that L is held in float32
    is_low_rank : whether L leaves next to nothing beside α, so that no row needs neighbours
    """

    def __init__(self, gram: WeightedGram, alpha: float, seed: int) -> None:
        rounding = float(gram.rounding().sum())
        self.shift = max(alpha, VECCHIA_LEAST_SHIFT * rounding) or 1e-150
        self.is_float32 = COARSER * rounding < VECCHIA_FLOAT32_SHIFTS * alpha and fits_float32(gram)
        factor = self._low_rank_factor(gram, seed)
        self.is_low_rank = self._leaves_little(factor)
        columns = np.ascontiguousarray(factor.rows.T)
        del factor
        self._clusters, whitened = self._sparse_factor(gram, columns, seed)
        self._whitened = whitened.T  # (UL)ᵀ
        self._core = None
        if len(self._whitened):
            self._core = cholesky.factor_shifted(inner(self._whitened, self._whitened), 1.0)

    def invert(self, V: Floats) -> Floats:
        """The preconditioner times V, by Woodbury's identity."""
        V = self._forward(np.ascontiguousarray(V))
        if self._core is not None:
            weights = cholesky.solve(self._core, inner(self._whitened, V.T))
            V -= combine(weights.T, self._whitened).T
        return self._backward(V)

    def log_determinant(self) -> float:
        """That of the matrix which it inverts."""
        core = 0.0 if self._core is None else np.log(self._core.diagonal()).sum()
        diagonals = [values[:, -len(rows) :].diagonal() for rows, _, values in self._clusters]
        return float(2 * (core - np.log(np.concatenate(diagonals, dtype=np.float64)).sum()))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Random columns whose covariance is that matrix."""
        rank, size = self._whitened.shape
        columns = rng.choice([-1.0, 1.0], (size, count))
        columns += combine(rng.choice([-1.0, 1.0], (count, rank)), self._whitened).T
        for rows, points, values in self._clusters:
            earlier, own = np.hsplit(values.astype(np.float64), [len(points) - len(rows)])
            rest = columns[rows] - earlier @ columns[points[: -len(rows)]]
            columns[rows] = solve_triangular(own, rest, lower=True)
        return columns

    def _forward(self, V: Floats) -> Floats:
        product = np.empty(V.shape)

        def fill(clusters: list[_Cluster]) -> None:
            for rows, points, values in clusters:
                product[rows] = values @ V.take(points, axis=0).astype(values.dtype, copy=False)

        run_all(fill, self._shares())
        return product

    def _backward(self, V: Floats) -> Floats:
        def partial_sum(clusters: list[_Cluster]) -> Floats:
            total = np.zeros(V.shape)
            for rows, points, values in clusters:
                total[points] += values.T @ V[rows].astype(values.dtype, copy=False)
            return total

        first, *others = run_all(partial_sum, self._shares())
        for other in others:
            first += other
        return first

    def _shares(self) -> list[list[_Cluster]]:
        return [self._clusters[start::VECCHIA_SUMS] for start in range(VECCHIA_SUMS)]

    def _low_rank_factor(self, gram: Gram, seed: int) -> Factor:
        allowed = max(VECCHIA_ALLOWED_RANK, int(VECCHIA_RANK_SHARE[self.is_float32] * len(gram)))
        most = min(allowed, largest_rank(len(gram), self.is_float32))
        for factor in growing_factor(gram, most, self.is_float32, seed):
            if self._leaves_little(factor):
                break
        return factor

    def _leaves_little(self, factor: Factor) -> bool:
        return factor.gain < VECCHIA_SMALL_REST * self.shift

    def _sparse_factor(
        self, gram: WeightedGram, columns: Floats, seed: int
    ) -> tuple[list[_Cluster], Floats]:
        """U, and U times the `columns` of L."""
        count, diagonal = len(gram), gram.gram.diagonal()
        fewest, most = VECCHIA_NEIGHBOURS
        wanted = int(np.clip(VECCHIA_NEIGHBOUR_SHARE * count, fewest, most))
        neighbours = min(wanted, max(1, memory.working_bytes() // (16 * count)))
        order, clusters = _clustered(gram.gram, VECCHIA_CLUSTER_SHARE * wanted, seed)
        float32_error = np.finfo(np.float32).eps ** 2 * np.float64(np.abs(gram.diagonal()).sum())
        whitened = np.empty_like(columns)

        def conditioned(span: slice) -> _Cluster:
            checkpoint()
            points = rows = order[span]
            if span.start and not self.is_low_rank:
                earlier = order[: span.start]
                closeness = 2 * gram.gram.block(rows, earlier) - diagonal[rows, None]
                distances = diagonal[earlier] - closeness.max(axis=0)
                points = np.append(earlier[smallest(distances, neighbours)], rows)
            known = columns.take(points, axis=0)
            values = _last_rows_of_inverse(gram.block(points, points), known, self.shift, len(rows))
            whitened[rows] = values.astype(known.dtype, copy=False) @ known
            largest = np.abs(values).max()
            if float32_error * largest**2 < VECCHIA_FLOAT32_ERROR and 1e-12 < largest < 1e12:
                values = values.astype(np.float32)
            return _Cluster(rows, points, values)

        return for_each(gram, conditioned, clusters), whitened


def for_each(gram: Gram, function: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """As `run_all`, but in one thread if the operator needs that."""
    return run_all(function, tasks) if gram.thread_safe else list(map(function, tasks))


def smallest(values: Floats, count: int) -> Indices:
    """The ascending positions of the `count` smallest values."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.sort(np.argpartition(values, count)[:count])


def _clustered(gram: Gram, size: float, seed: int) -> tuple[Indices, list[slice]]:
    """An order of the rows, and its spans of about `size` that share a nearest random row."""
    count, diagonal = len(gram), gram.diagonal()
    centres = np.random.default_rng(seed).permutation(count)[: 1 + int(count / size)]

    def nearest_centres(span: slice) -> Indices:
        return np.argmin(diagonal[centres] - 2 * gram.block(np.r_[span], centres), axis=1)  # type: ignore[no-any-return]

    tasks = spans(count, VECCHIA_TASK_ENTRIES // len(centres))
    labels = np.concatenate(for_each(gram, nearest_centres, tasks))
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    longest = int(3 * size)  # where many rows tie, one centre gets them all
    return order, [
        slice(start + part.start, start + part.stop)
        for start, length in zip(starts, np.diff(starts, append=count), strict=True)
        for part in spans(length, longest)
    ]


def _last_rows_of_inverse(block: Floats, known: Floats, shift: float, count: int) -> Floats:
    """Of the inverse Cholesky factor of block − known·knownᵀ + shift·I, raised if it has none."""
    rounding = np.finfo(known.dtype).eps * np.abs(block.diagonal())
    block -= known @ known.T
    while True:
        rest = block.copy()
        rest.flat[:: len(rest) + 1] += shift + rounding
        if (lower := cholesky.factor(rest.T)) is not None:
            last_columns = np.eye(len(lower), count, count - len(lower))
            return cholesky.solve_half(lower, last_columns, transposed=True).T
        shift *= 10
