"""The largest eigenpairs of a Gram matrix.

The Krylov method is block Davidson. A low-rank factor gives it both its starting vectors and its
preconditioner, so each pass through the matrix cuts the error by about the ratio of what the factor
leaves out to the eigenvalue sought.
"""

import math

import attrs
import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, share_done, silent
from kernelkit.runtime.threads import team, threaded_blas
from kernelkit.solvers.dense import FLOP_COST, combine, inner
from kernelkit.solvers.low_rank import growing_factor, largest_rank

_MOST_PASSES = 500
_ALWAYS_DENSE = 200  # points


@attrs.frozen(eq=False)
class Eigenpairs:
    """Positive eigenvalues in descending order, with a column of `vectors` for each.

    There are fewer than were asked for if the rest are not above rounding. `images` is the matrix
    times the vectors, and `residual` the worst ‖Av − λv‖/λ.
    """

    values: Floats
    vectors: Floats
    images: Floats
    residual: float
    iterations: int
    converged: bool

    def first(self, count: int) -> "Eigenpairs":
        """The leading pairs."""
        vectors, images = self.vectors[:, :count], self.images[:, :count]
        return attrs.evolve(self, values=self.values[:count], vectors=vectors, images=images)


@team()
def leading_eigenpairs(
    gram: Gram, count: int, *, tol: float, method: str = "auto", report: Report = silent
) -> Eigenpairs:
    """The `count` largest eigenpairs of a symmetric matrix."""
    count = min(count, len(gram))
    if _goes_dense(gram, count, method):
        return _dense(gram, count)
    fallback = method == "auto" and 24 * len(gram) ** 2 <= memory.working_bytes()
    passes = 20 + len(gram) / 2 / (count + gram.cost / FLOP_COST) if fallback else _MOST_PASSES
    pairs = _davidson(gram, count, tol, int(passes), report)
    return _dense(gram, count) if fallback and not pairs.converged else pairs


@team()
def eigenpairs_holding(
    gram: Gram, share: float, *, tol: float, method: str = "auto", report: Report = silent
) -> Eigenpairs:
    """The fewest leading eigenpairs that hold a `share` of the trace; all of them, for 1."""
    goal, count = share * gram.diagonal().sum(), min(16, len(gram))
    while True:
        if _goes_dense(gram, count, method) or (
            share == 1 and _goes_dense(gram, 8 * count, method)
        ):
            count = len(gram)
        pairs = leading_eigenpairs(gram, count, tol=tol, method=method, report=report)
        held = np.cumsum(pairs.values)
        if share < 1 and len(held) and held[-1] >= goal:
            return pairs.first(int(np.searchsorted(held, goal)) + 1)
        if len(held) < count or count == len(gram):
            return pairs
        # No later eigenvalue is larger than the last, so at least this many more are needed.
        missing = (goal - held[-1]) / pairs.values[-1]
        count = int(min(len(gram), max(3 * count, count + 2 * missing)))


def _goes_dense(gram: Gram, count: int, method: str) -> bool:
    crowded = len(gram) <= _ALWAYS_DENSE or 12 * count > len(gram)
    return method == "dense" or (method == "auto" and crowded)


def _noise(gram: Gram) -> float:
    """The size of the eigenvalues that rounding alone can make."""
    return 8 * float(gram.rounding().sum())


def _dense(gram: Gram, count: int) -> Eigenpairs:
    size = len(gram)
    few = 8 * count < size
    memory.require(
        8 * size**2 * (1 if few else 3),
        f"the dense solver for {count:,} components of {size:,} distinct rows",
        'ask for fewer components, with solver="auto"',
    )
    values = np.empty(0)
    # The subset driver can return too few pairs when eigenvalues cluster.
    for options in [{"subset_by_index": (size - count, size - 1)}] * few + [{"driver": "evd"}]:
        if len(values) < count:
            matrix = gram.block().T
            with threaded_blas(size):
                values, vectors = scipy.linalg.eigh(matrix, overwrite_a=True, **options)
    kept = np.flatnonzero(values > _noise(gram))[::-1][:count]
    values, vectors = values[kept], vectors[:, kept]
    return Eigenpairs(values, vectors, vectors * values, 0.0, 1, True)


class _Preconditioner:
    """The eigenpairs of a low-rank factor, held as combinations of its rows."""

    def __init__(self, gram: Gram, block: int, rng: np.random.Generator) -> None:
        size = len(gram)
        budget = size**2 * (gram.cost / 2 + block * FLOP_COST)  # the time of one pass
        for factor in growing_factor(gram, min(largest_rank(size), 10 * block + 400), rng):
            rank = len(factor.rows)
            if rank >= 2 * block and size * rank * (rank * FLOP_COST + gram.cost + 10) > budget / 2:
                break
        self.rows, self.block = factor.rows, block
        values, vectors = np.linalg.eigh(inner(self.rows, self.rows))
        kept = np.flatnonzero(values > 1e-14 * values.max(initial=0))[::-1]
        self.values, self.mixes = values[kept], vectors[:, kept] / np.sqrt(values[kept])

    def guesses(self) -> Floats:
        return combine(self.mixes[:, : self.block].T, self.rows)

    def correct(self, residuals: Floats, values: Floats) -> Floats:
        """θ(θ − factor)⁻¹ r, leaving out the directions that the search has held from the start."""
        mixes, known, theta = (
            self.mixes[:, self.block :],
            self.values[self.block :],
            values[:, None],
        )
        if not len(known):
            return residuals
        gains = known / np.maximum(theta - known, 0.05 * known)
        return residuals + combine(
            (inner(residuals, self.rows) @ mixes * gains) @ mixes.T, self.rows
        )


def _davidson(gram: Gram, count: int, tol: float, passes: int, report: Report) -> Eigenpairs:
    size, rng, noise = len(gram), np.random.default_rng(0), _noise(gram)
    block = min(size, count + 2 + count // 8)
    capacity = min(size, max(3 * block, min(10 * block + 40, largest_rank(size) // 2)))
    memory.require(
        8 * size * (2 * capacity + 6 * block),
        f"finding {count:,} components of {size:,} distinct rows",
        "ask for fewer components",
    )
    preconditioner = _Preconditioner(gram, block, rng)
    guesses = preconditioner.guesses()
    # A little noise reaches whatever the factor has missed altogether.
    new = rng.standard_normal((block, size)) * (1e-4 / math.sqrt(size))
    new[: len(guesses)] += guesses
    basis, images = np.empty((2, capacity, size))
    projected, used = np.empty((capacity, capacity)), 0
    iteration = 0
    while iteration < passes:
        iteration += 1
        new = _orthonormal(new, basis[:used])[: capacity - used]
        if not len(new):
            break
        added, used = slice(used, used + len(new)), used + len(new)
        basis[added], images[added] = new, gram.matmul(new.T).T
        projected[added, :used] = inner(images[added], basis[:used])
        spectrum, mixes = np.linalg.eigh(projected[:used, :used])  # reads the lower triangle
        spectrum, mixes = spectrum[::-1], np.ascontiguousarray(mixes.T[::-1])
        values = spectrum[:block]
        vectors, image = (combine(mixes[:block], each[:used]) for each in (basis, images))
        residuals = image - values[:, None] * vectors
        errors = (np.linalg.norm(residuals, axis=1) - noise) / np.abs(values).clip(min=1e-300)
        worst = max(0.0, errors[:count].max())
        report(share_done(1.0, worst, tol))
        if worst <= tol:
            break
        new = preconditioner.correct(residuals[errors > tol], values[errors > tol])
        if used + len(new) > capacity and capacity < size:
            kept = capacity // 2
            basis[:kept], images[:kept] = (combine(mixes[:kept], e[:used]) for e in (basis, images))
            projected[:kept, :kept], used = np.diag(spectrum[:kept]), kept
    found = np.count_nonzero(values[:count] > noise)
    return Eigenpairs(values, vectors.T, image.T, worst, iteration, worst <= tol).first(int(found))


def _orthonormal(rows: Floats, basis: Floats) -> Floats:
    """An orthonormal basis of what `rows` add to the span of `basis`. Twice is enough."""
    for _ in range(2):
        rows = rows / np.abs(rows).max(axis=1, keepdims=True).clip(min=1e-300)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1)
        if len(basis):
            rows -= combine(inner(rows, basis), basis)
        values, mixes = np.linalg.eigh(inner(rows, rows))
        kept = values > 1e-13 * max(1e-10, values.max(initial=0))
        rows = combine((mixes[:, kept] / np.sqrt(values[kept])).T, rows)
    return rows
