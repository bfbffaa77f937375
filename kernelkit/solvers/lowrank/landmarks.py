"""Choosing landmarks among candidates, and an orthonormal basis of what they span."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelkit.arrays import EPSILON, Floats, Indices, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import WeightedGram
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all, spans, threaded_blas
from kernelkit.solvers.linalg.dense import eigh
from kernelkit.solvers.linalg.precision import fits_float32
from kernelkit.solvers.lowrank.pivoted_cholesky import growing_pivots
from kernelkit.tuning import (
    LANDMARK_CROWD_SAMPLE,
    LANDMARK_FAINT_SHARE,
    LANDMARK_LEAST_NEW,
    LANDMARK_LEAST_NEW_IN_EPSILONS,
    LANDMARK_PANEL,
    LANDMARK_SHORTLIST,
)


class Basis(NamedTuple):
    """Functions fⱼ = Σᵢ matrix[i, j] k(·, landmarkᵢ) with ⟨fᵢ, fⱼ⟩ = 0, and ⟨fⱼ, fⱼ⟩ = signs[j].

    Attributes
    ----------
    landmarks : their positions among the candidates
    signs : 1, or −1 in the negative part of an indefinite kernel
    origin : for an affine basis, the kernel between the first landmark and each; else `None`
    exhausted : whether the landmarks leave nothing but rounding of the candidates
    """

    landmarks: Indices
    matrix: Floats
    signs: Floats
    origin: Floats | None
    exhausted: bool


class Pivoting(NamedTuple):
    """How to choose landmarks.

    Attributes
    ----------
    affine : span only the differences between them. The basis's columns then sum to 0, and the
        kernel need be positive only once centred.
    crowds : favour rows that have many neighbours
    """

    affine: bool
    seed: int
    crowds: bool = False
    report: Report = silent


def pivoted_basis(gram: Gram, weights: Floats, count: int, pivoting: Pivoting) -> Basis:
    """At most `count` landmarks by randomly pivoted Cholesky."""
    first = [_central_point(gram, weights)] if pivoting.affine else []
    space = _Differences(gram, first[0]) if pivoting.affine else gram
    wanted = min(count, len(gram)) - len(first)
    pivots = np.arange(len(gram))
    if count < len(gram):
        pivots = _choose(WeightedGram(space, weights), wanted, pivoting)
    pivots, matrix = _orthonormalised(space, pivots, least_new_share(gram))
    rank = len(pivots)
    if not rank:
        return _empty_basis(gram, first)
    landmarks, origin = np.array([*first, *pivots], dtype=np.intp), None
    if pivoting.affine:
        matrix = np.vstack([-matrix.sum(axis=0), matrix])
        origin = gram.block(landmarks[:1], landmarks)[0]
    return Basis(landmarks, matrix, np.ones(rank), origin, rank < wanted)


def least_new_share(gram: Gram) -> float:
    """A landmark adds nothing but rounding if less than this share of k(x, x) is new in it."""
    return max(LANDMARK_LEAST_NEW, LANDMARK_LEAST_NEW_IN_EPSILONS * gram.precision())


def _orthonormalised(gram: Gram, pivots: Indices, least: float) -> tuple[Indices, Floats]:
    """The pivots that add at least that share, and the inverse of their Cholesky factor.

    Random pivots reveal the rank poorly, so they are factored anew, largest pivot first.
    """
    sizes = gram.rounding()[pivots] / EPSILON
    pivots, scales = pivots[sizes > 0], sizes[sizes > 0] ** -0.5
    scales *= np.linspace(1, 0.9, len(scales))  # ties go to the earlier, and not by rounding
    if not len(pivots):
        return pivots, np.empty((0, 0))
    corner = gram.block(pivots, pivots)
    corner *= scales
    corner *= scales[:, None]
    if corner.diagonal().max() <= least:
        return pivots[:0], np.empty((0, 0))
    with threaded_blas(len(corner)):
        upper, order, rank, _ = lapack.dpstrf(corner.T, tol=least, overwrite_a=True)
        inverse = np.triu(lapack.dtrtri(upper[:rank, :rank], overwrite_c=True)[0])
    kept = order[:rank] - 1
    inverse *= scales[kept, None]
    return pivots[kept], inverse


def _choose(gram: WeightedGram, count: int, pivoting: Pivoting) -> Indices:
    """Random pivots: more than `count` if that is cheap, and then the best of them."""
    seed, report = pivoting.seed, pivoting.report
    tilt = _towards_crowds(gram) if pivoting.crowds else None
    most = min(len(gram), max(count, min(2 * count, LANDMARK_SHORTLIST)))
    if count >= LANDMARK_SHORTLIST and fits_float32(gram):
        for _, pivots in growing_pivots(gram, count, True, seed, tilt):
            report(len(pivots) / count)
        if len(pivots) == count:  # else what is left is too faint for float32
            return pivots
    trace = gram.diagonal().sum()
    for factor, pivots in growing_pivots(gram, most, False, seed, tilt):
        report(len(pivots) / max(1, most))
        if len(pivots) >= count and factor.gain * count < LANDMARK_FAINT_SHARE * trace:
            return pivots[:count]
    return pivots if len(pivots) <= count else pivots[_most_useful(factor.rows, pivots, count)]


def _towards_crowds(gram: WeightedGram) -> Callable[[Floats], Floats]:
    """Chances of weight × residual^¼ × density^½, where the usual ones are weight × residual.

    A target is usually rougher than the kernel, and then a landmark does most good where many rows
    share it. The powers come from trials on regression sets.
    """
    sample = evenly_spaced(len(gram), min(256, max(32, LANDMARK_CROWD_SAMPLE // len(gram))))
    diagonal, block = gram.gram.diagonal(), gram.gram.block(sample)
    units = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    block *= units
    block *= units[sample, None]
    block[np.arange(len(sample)), sample] = 0
    density = gram.weights[sample] @ np.square(block, out=block) / gram.weights[sample].sum()
    factors: Floats = gram.weights * np.sqrt(density + np.median(density) / 20 + 1e-6)
    return lambda residuals: factors * (residuals / gram.weights) ** 0.25


def _most_useful(rows: Floats, pivots: Indices, count: int) -> Indices:
    """Of a factor's pivots, take each time the one that removes the most from the trace.

    This is the greedy choice of Smola and Schölkopf (2000), on the matrix that the factor holds.
    """
    products, moments = _among_pivots(rows, pivots)
    # With the chosen projected out: each point's squared length, and that times its usefulness.
    lengths, masses = np.ones(len(pivots)), moments.diagonal().copy()
    along, across = np.empty((2, count, len(pivots)))
    chosen = np.empty(count, np.intp)
    slant = np.linspace(1, 1 - 1e-4, len(pivots))  # ties go to the earlier, and not by rounding
    for step in range(count):
        chosen[step] = best = np.argmax(slant * masses / lengths.clip(min=LANDMARK_FAINT_SHARE**2))
        # What is left of the two matrices is products − AᵀA, and moments − AᵀB − BᵀA.
        A, B, length = along[:step], across[:step], max(lengths[best], LANDMARK_FAINT_SHARE**2)
        along[step] = (products[best] - A[:, best] @ A) / length**0.5
        across[step] = (moments[best] - A[:, best] @ B - B[:, best] @ A) / length**0.5
        across[step] -= along[step] * (masses[best] / length / 2)
        masses -= 2 * along[step] * across[step]
        lengths -= np.square(along[step])
        masses[best] = -np.inf
    return chosen


def _among_pivots(rows: Floats, pivots: Indices) -> tuple[Floats, Floats]:
    """PᵀP and PᵀSP, for the pivots' columns P at length 1, and S = rows @ rowsᵀ at trace 1."""
    points = np.triu(rows[:, pivots])  # below the diagonal there is only rounding
    points /= np.linalg.norm(points, axis=0)
    # Few parts, since each takes a whole square of fresh memory.
    halves = spans(rows.shape[1], -(-rows.shape[1] // 2))
    spread, *rest = run_all(lambda span: rows[:, span] @ rows[:, span].T, halves)
    spread += sum(rest)
    spread /= spread.trace()
    products, moments = np.empty((2, *spread.shape))

    def fill(panel: slice) -> None:
        top = slice(panel.stop)
        corner, own = points[top, top].T, points[top, panel]
        for matrix, right in [(products, own), (moments, spread[top, top] @ own)]:
            matrix[top, panel] = block = corner @ right
            matrix[panel, top] = block.T

    run_all(fill, spans(len(pivots), LANDMARK_PANEL)[::-1])
    return products, moments


def spectral_basis(gram: Gram, weights: Floats, keep_negative: bool) -> Basis:
    """For an indefinite kernel: all candidates as landmarks, and their matrix's eigenvectors."""
    weighted = WeightedGram(gram, weights)
    values, vectors = eigh(weighted.block().T)
    sizes = np.abs(values) if keep_negative else values
    kept = np.flatnonzero(sizes > LANDMARK_LEAST_NEW * np.abs(values).max())[::-1]
    if not len(kept):
        return _empty_basis(gram, [])
    matrix = vectors[:, kept] * weighted.roots[:, None] / np.sqrt(sizes[kept])
    return Basis(np.arange(len(gram)), matrix, np.sign(values[kept]), None, False)


def _empty_basis(gram: Gram, first: list[int]) -> Basis:
    """One landmark and the function 0, so that no array is empty."""
    landmarks = np.array(first or [0])
    origin = gram.diagonal()[landmarks] if first else None
    return Basis(landmarks, np.zeros((1, 1)), np.ones(1), origin, True)


def _central_point(gram: Gram, weights: Floats) -> int:
    sample = evenly_spaced(len(gram), 64)
    along_mean = gram.matmul(weights[sample] / weights[sample].sum(), None, sample)
    distances = gram.diagonal() - 2 * along_mean
    # The first of near ties, or rounding would choose.
    return int(np.argmax(distances <= distances.min() + 1e-9 * np.abs(distances).max()))


class _Differences(Gram):
    """The matrix of the points φ(x) − φ(x₀)."""

    def __init__(self, gram: Gram, origin: int) -> None:
        self.gram, self.origin, self.along = gram, origin, gram.block(np.array([origin]))[0]
        self.shape, self.symmetric, self.cost = gram.shape, True, gram.cost
        self.thread_safe = gram.thread_safe
        self.shifts = self.along - self.along[origin] / 2

    def diagonal(self) -> Floats:
        diagonal: Floats = self.gram.diagonal() - 2 * self.shifts
        diagonal[self.origin] = 0
        return diagonal

    def rounding(self) -> Floats:
        own = self.gram.rounding()
        rounding: Floats = np.maximum(own + own[self.origin], super().rounding())
        rounding[self.origin] = 0
        return rounding

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        block = self.gram.compute_block(rows, columns, mirrored)
        block -= self.shifts[rows, None] + self.shifts[columns]
        return block

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = self.gram.compute_product(V, rows, columns, mirrored)
        product -= np.outer(self.shifts[rows], V.sum(axis=0)) + self.shifts[columns] @ V
        return product
