"""The largest eigenpairs of a Gram matrix.

The Krylov method is block Davidson. A low-rank factor gives it both its starting vectors and its
preconditioner, so each pass through the matrix cuts the error by about the ratio of what the factor
leaves out to the eigenvalue sought.
"""

import math

import attrs
import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from kernelkit.arrays import EPSILON, Floats
from kernelkit.gram.centred import CentredGram
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, share_done, silent
from kernelkit.runtime.threads import team, threaded_blas
from kernelkit.solvers.dense import FLOP_COST, combine, inner, significant_svd
from kernelkit.solvers.low_rank import factor_cost, growing_factor, largest_rank
from kernelkit.solvers.precision import fits_float32

_MOST_PASSES = 500

_LANCZOS_FROM, _LANCZOS_UP_TO = 120, 600  # points


@attrs.frozen(eq=False)
class Eigenpairs:
    """Positive eigenvalues in descending order, with a column of `vectors` for each.

    There are fewer than were asked for if the rest are not above rounding. `images` is the matrix
    times the vectors, and `residual` the worst ‖Av − λv‖/λ beyond rounding, or the rounding
    itself over the largest λ if that is more. `directions` holds Φᵀv/√λ, if features Φ were used.
    """

    values: Floats
    vectors: Floats
    images: Floats
    residual: float
    iterations: int
    converged: bool
    directions: Floats | None = None

    def first(self, count: int) -> "Eigenpairs":
        """The leading pairs."""
        vectors, images = self.vectors[:, :count], self.images[:, :count]
        directions = None if self.directions is None else self.directions[:, :count]
        return attrs.evolve(
            self, values=self.values[:count], vectors=vectors, images=images, directions=directions
        )


@team()
def leading_eigenpairs(
    gram: Gram, count: int, *, tol: float, method: str = "auto", report: Report = silent
) -> Eigenpairs:
    """The `count` largest eigenpairs of a symmetric matrix."""
    count = min(count, len(gram))
    if (features := gram.features()) is not None:
        vectors, roots, directions = significant_svd(features)
        images, values = vectors * roots**2, roots**2
        return Eigenpairs(values, vectors, images, EPSILON, 1, tol >= EPSILON, directions.T).first(
            count
        )
    if method == "auto" and _LANCZOS_FROM <= len(gram) <= _LANCZOS_UP_TO and 8 * count < len(gram):
        return _lanczos(gram, count, tol) or _dense(gram, count, tol)
    if _goes_dense(gram, count, method):
        return _dense(gram, count, tol)
    fallback = method == "auto" and 24 * len(gram) ** 2 <= memory.working_bytes()
    passes = 20 + len(gram) / 2 / (count + gram.cost / FLOP_COST) if fallback else _MOST_PASSES
    pairs = _davidson(gram, count, tol, int(passes), report)
    return _dense(gram, count, tol) if fallback and not pairs.converged else pairs


@team()
def eigenpairs_holding(
    gram: Gram, share: float, *, tol: float, method: str = "auto", report: Report = silent
) -> Eigenpairs:
    """The fewest leading eigenpairs that hold a `share` of the trace; all of them, for 1."""
    goal, count = share * gram.diagonal().sum(), min(16, len(gram))
    while True:
        if (
            gram.features() is not None
            or _goes_dense(gram, count, method)
            or (share == 1 and _goes_dense(gram, 8 * count, method))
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
    crowded = len(gram) < _LANCZOS_FROM or 12 * count > len(gram)
    return method == "dense" or (method == "auto" and crowded)


def _noise(gram: Gram) -> float:
    """The size of the eigenvalues that rounding alone can make."""
    return 8 * float(gram.rounding().sum())


def _dense(gram: Gram, count: int, tol: float) -> Eigenpairs:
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
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return _judged(gram, values, vectors, vectors * values, 0.0, 1, tol)


def _lanczos(gram: Gram, count: int, tol: float) -> Eigenpairs | None:
    """ARPACK's answer on a small matrix, if it can be certified.

    Lanczos can miss a copy of a repeated eigenvalue. None is missed if, with the pairs found taken
    out, all eigenvalues lie below the last found: a Cholesky factorisation shows that.
    """
    matrix, rng = gram.block(), np.random.default_rng(0)
    operator = LinearOperator(matrix.shape, matrix.dot, dtype=np.float64)
    try:
        values, vectors = eigsh(operator, count, which="LA", tol=tol / 10, maxiter=30, rng=rng)
    except ArpackError:
        return None
    values, vectors = values[::-1], vectors[:, ::-1]
    images = matrix @ vectors
    if not values[-1] > _noise(gram):
        return None
    worst = float(np.linalg.norm(images / values - vectors, axis=0).max())
    rest = blas.dgemm(
        1.0, vectors * values, vectors, -1.0, matrix.T, trans_b=True, overwrite_c=True
    )
    rest.flat[:: len(rest) + 1] += values[-1] * (1 + tol)
    if not worst <= tol or lapack.dpotrf(rest, lower=True, clean=False, overwrite_a=True)[1]:
        return None
    return _judged(gram, values, vectors, images, worst, 1, tol)


class _Preconditioner:
    """The eigenpairs of a low-rank factor, held as combinations of its rows."""

    def __init__(self, gram: Gram, block: int) -> None:
        centred = gram if isinstance(gram, CentredGram) else None
        gram = gram if centred is None else centred.sketch()
        size, single = len(gram), fits_float32(gram)
        one_pass = size**2 * (gram.cost / 2 + block * FLOP_COST)
        for factor in growing_factor(gram, largest_rank(size, single), single):
            rank = len(factor.rows)
            eigh_cost = 6 * rank**3 * FLOP_COST
            if (
                rank >= min(6 * block, 2 * block + 100)
                and factor_cost(gram, rank, single) + eigh_cost > 0.7 * one_pass
            ):
                break
        self.rows, self.block = factor.rows, block
        if centred is not None and len(self.rows):  # now centre on the mean of all points
            unit = (centred.roots / np.linalg.norm(centred.roots)).astype(self.rows.dtype)
            update = blas.get_blas_funcs("ger", (self.rows,))
            update(-1.0, unit, self.rows @ unit, a=self.rows.T, overwrite_a=True)
        values, vectors = np.linalg.eigh(inner(self.rows, self.rows))
        kept = np.flatnonzero(values > 10 * np.finfo(self.rows.dtype).eps * values.max(initial=0))[
            ::-1
        ]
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


class _Subspace:
    """An orthonormal basis, its images under the matrix, and the matrix projected onto it."""

    def __init__(self, capacity: int, size: int) -> None:
        self.basis, self.images = np.empty((2, capacity, size))
        self.projected, self.used = np.empty((capacity, capacity)), 0

    def extend(self, rows: Floats, gram: Gram) -> bool:
        """Add the span of `rows`, and say whether anything in it was new."""
        rows = _orthonormal(rows, self.basis[: self.used])[: len(self.basis) - self.used]
        added, self.used = slice(self.used, self.used + len(rows)), self.used + len(rows)
        self.basis[added], self.images[added] = rows, gram.matmul(rows.T).T
        # Only the lower triangle is read.
        self.projected[added, : self.used] = inner(rows, self.images[: self.used])
        return bool(len(rows))

    def ritz(self, count: int) -> tuple[Floats, Floats, Floats]:
        """The best approximations to the leading eigenvalues and vectors, and their images."""
        values, mixes = np.linalg.eigh(self.projected[: self.used, : self.used])
        leading = np.ascontiguousarray(mixes.T[::-1][:count])
        vectors, images = (
            combine(leading, each[: self.used]) for each in (self.basis, self.images)
        )
        return values[::-1][:count], vectors, images

    def make_room(self, count: int) -> None:
        """Keep only the better half, if `count` more vectors would not fit."""
        capacity, size = self.basis.shape
        if self.used + count > capacity < size:
            kept = capacity // 2
            values, self.basis[:kept], self.images[:kept] = self.ritz(kept)
            self.projected[:kept, :kept], self.used = np.diag(values), kept


def _davidson(gram: Gram, count: int, tol: float, passes: int, report: Report) -> Eigenpairs:
    size = len(gram)
    block = min(size, count + 2 + count // 4)
    capacity = min(size, max(3 * block, min(10 * block + 40, largest_rank(size) // 2)))
    memory.require(
        8 * size * (2 * capacity + 6 * block),
        f"finding {count:,} components of {size:,} distinct rows",
        "ask for fewer components",
    )
    preconditioner, space = _Preconditioner(gram, block), _Subspace(capacity, size)
    # A little noise reaches whatever the factor has missed altogether.
    new = np.random.default_rng(0).standard_normal((block, size)) * (1e-4 / math.sqrt(size))
    new[: len(preconditioner.values)] += preconditioner.guesses()
    iteration = 0
    while iteration < passes and space.extend(new, gram):
        iteration += 1
        values, vectors, images = space.ritz(block)
        residuals = images - values[:, None] * vectors
        errors = (np.linalg.norm(residuals, axis=1) - _noise(gram)) / np.abs(values).clip(
            min=1e-300
        )
        worst = max(0.0, errors[:count].max())
        report(share_done(1.0, worst, tol))
        if worst <= tol:
            break
        sought = np.flatnonzero(errors[: count + 2] > tol)
        new = preconditioner.correct(residuals[sought], values[sought])
        space.make_room(len(new))
    return _judged(gram, values, vectors.T, images.T, worst, iteration, tol).first(count)


def _judged(
    gram: Gram, values: Floats, vectors: Floats, images: Floats, residual: float, passes: int,
    tol: float,
) -> Eigenpairs:  # fmt: skip
    """Drop the pairs that are rounding, and count rounding into the residual."""
    count = int(np.count_nonzero(values > _noise(gram)))
    if count:
        residual = max(residual, float(np.linalg.norm(gram.rounding())) / values[0])
    return Eigenpairs(values, vectors, images, residual, passes, residual <= tol).first(count)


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
