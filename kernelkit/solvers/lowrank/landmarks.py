"""Choosing landmarks among candidates, and an orthonormal basis of what they span."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kernelkit.arrays import Floats, Indices, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import WeightedGram
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all, spans, threaded_blas
from kernelkit.solvers.linalg.dense import eigh
from kernelkit.solvers.linalg.precision import fits_float32
from kernelkit.solvers.lowrank.pivoted_cholesky import growing_pivots

#: A landmark adds nothing but rounding if less than this share of k(x, x) is new in it.
_NOTHING_NEW, _NOTHING_NEW_IN_FLOAT32 = 1e-13, 2e-6

_MOST_SHORTLISTED = 1200  # pivots; choosing among them takes cubic time
_PANEL = 128  # columns
_FAINT = 1e-6  # a share of the trace, below which rounding would make that choice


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


def pivoted_basis(
    gram: Gram, weights: Floats, count: int, *, affine: bool, maybe_single: bool, seed: int,
    crowds: bool = False, report: Report = silent,
) -> Basis:  # fmt: skip
    """At most `count` landmarks by randomly pivoted Cholesky.

    An `affine` basis spans only the differences between them, so its columns sum to 0, and the
    kernel need be positive only once centred. `maybe_single` says that the entries may have been
    computed in float32. With `crowds`, rows that have many neighbours are favoured.
    """
    first = [_central_point(gram, weights)] if affine else []
    space = _Differences(gram, first[0]) if affine else gram
    wanted = min(count, len(gram)) - len(first)
    pivots = np.arange(len(gram))
    if count < len(gram):
        pivots = _choose(WeightedGram(space, weights), wanted, crowds, seed, report)
    # Random pivots reveal the rank poorly, so the landmarks are factored anew, largest pivot first.
    scales = space.rounding()[pivots]
    pivots, scales = pivots[scales > 0], (scales[scales > 0] / np.finfo(float).eps) ** -0.5
    scales *= np.linspace(1, 0.9, len(scales))  # ties go to the earlier, and not by rounding
    rank = 0
    if len(pivots):
        corner = space.block(pivots, pivots)
        least = _NOTHING_NEW
        if maybe_single and _is_single(gram.block(pivots[:64], pivots)):
            least = _NOTHING_NEW_IN_FLOAT32
        corner *= scales
        corner *= scales[:, None]
        if corner.diagonal().max() > least:
            with threaded_blas(len(corner)):
                upper, order, rank, _ = lapack.dpstrf(corner.T, tol=least, overwrite_a=True)
                inverse = np.triu(lapack.dtrtri(upper[:rank, :rank], overwrite_c=True)[0])
    if not rank:
        return _empty_basis(gram, first)
    kept = order[:rank] - 1
    inverse *= scales[kept, None]
    landmarks = np.array([*first, *pivots[kept]], dtype=np.intp)
    if not affine:
        return Basis(landmarks, inverse, np.ones(rank), None, rank < wanted)
    matrix, origin = (
        np.vstack([-inverse.sum(axis=0), inverse]),
        gram.block(landmarks[:1], landmarks),
    )
    return Basis(landmarks, matrix, np.ones(rank), origin[0], rank < wanted)


def _choose(gram: WeightedGram, count: int, crowds: bool, seed: int, report: Report) -> Indices:
    """Random pivots: more than `count` if that is cheap, and then the best of them."""
    tilt = _towards_crowds(gram) if crowds else None
    most = min(len(gram), max(count, min(2 * count, _MOST_SHORTLISTED)))
    if count >= _MOST_SHORTLISTED and fits_float32(gram):
        for _, pivots in growing_pivots(gram, count, True, seed, tilt):
            report(len(pivots) / count)
        if len(pivots) == count:  # else what is left is too faint for float32
            return pivots
    trace = gram.diagonal().sum()
    for factor, pivots in growing_pivots(gram, most, False, seed, tilt):
        report(len(pivots) / max(1, most))
        if len(pivots) >= count and factor.gain * count < _FAINT * trace:
            return pivots[:count]
    return pivots if len(pivots) <= count else pivots[_most_useful(factor.rows, pivots, count)]


def _towards_crowds(gram: WeightedGram) -> Callable[[Floats], Floats]:
    """Chances of weight × residual^¼ × density^½, where the usual ones are weight × residual.

    A target is usually rougher than the kernel, and then a landmark does most good where many rows
    share it. The powers come from trials on regression sets.
    """
    sample = evenly_spaced(len(gram), min(256, max(32, 2**20 // len(gram))))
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
    (along, across), chosen = np.empty((2, count, len(pivots))), np.empty(count, np.intp)
    slant = np.linspace(1, 1 - 1e-4, len(pivots))  # ties go to the earlier, and not by rounding
    for step in range(count):
        chosen[step] = best = np.argmax(slant * masses / lengths.clip(min=_FAINT**2))
        # What is left of the two matrices is products − AᵀA, and moments − AᵀB − BᵀA.
        A, B, length = along[:step], across[:step], max(lengths[best], _FAINT**2)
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

    run_all(fill, spans(len(pivots), _PANEL)[::-1])
    return products, moments


def spectral_basis(gram: Gram, weights: Floats, keep_negative: bool) -> Basis:
    """For an indefinite kernel: all candidates as landmarks, and their matrix's eigenvectors."""
    weighted = WeightedGram(gram, weights)
    values, vectors = eigh(weighted.block().T)
    sizes = np.abs(values) if keep_negative else values
    kept = np.flatnonzero(sizes > _NOTHING_NEW * np.abs(values).max())[::-1]
    if not len(kept):
        return _empty_basis(gram, [])
    matrix = vectors[:, kept] * weighted.roots[:, None] / np.sqrt(sizes[kept])
    return Basis(np.arange(len(gram)), matrix, np.sign(values[kept]), None, False)


def _empty_basis(gram: Gram, first: list[int]) -> Basis:
    """One landmark and the function 0, so that no array is empty."""
    landmarks = np.array(first or [0])
    origin = gram.diagonal()[landmarks] if first else None
    return Basis(landmarks, np.zeros((1, 1)), np.ones(1), origin, True)


def _is_single(block: Floats) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(block.astype(np.float32), block) and bool((block % 1).any())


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

    def _block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        block = self.gram._block(rows, columns, mirrored)
        block -= self.shifts[rows, None] + self.shifts[columns]
        return block

    def _matmul(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = self.gram._matmul(V, rows, columns, mirrored)
        product -= np.outer(self.shifts[rows], V.sum(axis=0)) + self.shifts[columns] @ V
        return product
