"""Block Davidson, the Krylov eigensolver.

A low-rank factor gives it both its starting vectors and its preconditioner, so each pass through
the matrix cuts the error by about the ratio of what the factor leaves out to the eigenvalue sought.
"""

import math

import numpy as np
from scipy.linalg import blas

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, share_done
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs, judged, noise_of
from kernelkit.solvers.linalg.dense import combine, inner
from kernelkit.solvers.linalg.precision import fits_float32
from kernelkit.solvers.lowrank.pivoted_cholesky import factor_cost, growing_factor, largest_rank
from kernelkit.tuning.costs import FLOP_COST


class _Preconditioner:
    """The eigenpairs of a low-rank factor, held as combinations of its rows."""

    def __init__(self, gram: Gram, block: int, seed: int) -> None:
        centred = gram if isinstance(gram, CentredGram) else None
        gram = gram if centred is None else centred.sketch()
        size, single = len(gram), fits_float32(gram)
        one_pass = size**2 * (gram.cost / 2 + block * FLOP_COST)
        for factor in growing_factor(gram, largest_rank(size, single), single, seed):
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
        # The size of the eigenvalues left out, beside the least of those to start from.
        self.missed = min(factor.gain / self.values[:block][-1], 1.0) if len(kept) else 1.0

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
            (inner(self.rows, residuals).T @ mixes * gains) @ mixes.T, self.rows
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

    def make_room(self, count: int, capacity: int) -> None:
        """Keep the best for half a `capacity`, if `count` more vectors would not fit in it."""
        size = self.basis.shape[1]
        if self.used + count > capacity < size:
            kept = capacity // 2
            values, self.basis[:kept], self.images[:kept] = self.ritz(kept)
            self.projected[:kept, :kept], self.used = np.diag(values), kept


def davidson(
    gram: Gram, count: int, tol: float, passes: int, seed: int, report: Report
) -> Eigenpairs:
    size = len(gram)
    block = min(size, count + 2 + count // 4)
    capacity = min(size, max(3 * block, min(10 * block + 40, largest_rank(size) // 2)))
    memory.require(
        8 * size * (2 * capacity + 6 * block),
        f"finding {count:,} components of {size:,} distinct rows",
        "ask for fewer components",
    )
    preconditioner, space = _Preconditioner(gram, block, seed), _Subspace(capacity, size)
    # Noise reaches what the factor has missed altogether, which is much if the spectrum is flat.
    new = np.random.default_rng(seed).standard_normal((block, size))
    new *= max(preconditioner.missed**2, 1e-4) / math.sqrt(size)
    new[: len(preconditioner.values)] += preconditioner.guesses()
    iteration = 0
    while iteration < passes and space.extend(new, gram):
        iteration += 1
        values, vectors, images = space.ritz(block)
        residuals = images - values[:, None] * vectors
        errors = (np.linalg.norm(residuals, axis=1) - noise_of(gram)) / np.abs(values).clip(
            min=1e-300
        )
        worst = max(0.0, errors[:count].max())
        report(share_done(1.0, worst, tol))
        if worst <= tol:
            break
        sought = np.flatnonzero(errors[: count + 2] > tol)
        new = preconditioner.correct(residuals[sought], values[sought])
        # Each pass finds all the space's eigenpairs. Only a flat spectrum repays a wide one.
        flat = values[-1] > 0.9 * values[:count][-1]
        space.make_room(len(new), capacity if flat else min(capacity, 3 * block + 150))
    return judged(gram, values, vectors.T, images.T, worst, iteration, tol).first(count)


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
