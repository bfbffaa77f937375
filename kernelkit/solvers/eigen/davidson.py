"""Block Davidson (Davidson, 1975), the Krylov eigensolver.

Each pass multiplies some new vectors by the matrix, takes the best approximate eigenpairs in the
space searched so far (the Ritz pairs), and makes the next vectors from their residuals.

A low-rank factor gives it both its start vectors and its preconditioner, so each pass cuts the
error by about the ratio of what the factor leaves out to the eigenvalue sought.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.runtime import memory
from kernelkit.runtime.progress import share_done
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs, Noise, above_rounding
from kernelkit.solvers.linalg.dense import combine, eigh, inner
from kernelkit.solvers.linalg.precision import fits_float32
from kernelkit.solvers.lowrank.pivoted_cholesky import factor_cost, growing_factor, largest_rank
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import (
    DAVIDSON_CLUSTER_RATIO,
    DAVIDSON_FACTOR_SHARE,
    DAVIDSON_FLAT_RATIO,
    DAVIDSON_GUARDS,
    DAVIDSON_LEAST_OVERLAP,
    DAVIDSON_MOST_GAIN,
    DAVIDSON_MOST_PASSES,
    DAVIDSON_START_NOISE,
    EIGH_FLOPS,
    FLOP_COST,
    davidson_block,
    davidson_capacity,
    davidson_least_rank,
)


class _RitzPairs(NamedTuple):
    """Approximate eigenvalues, largest first, with a row of `vectors` and of `images` for each."""

    values: Floats
    vectors: Floats
    images: Floats


def davidson(
    gram: Gram,
    count: int,
    settings: Settings,
    start: Floats | None = None,
    most_passes: int = DAVIDSON_MOST_PASSES,
) -> Eigenpairs:
    """The `count` largest eigenpairs of a symmetric matrix, with one product in each pass.

    `start` may hold a column for each of some leading eigenvectors, as far as they are known. Then
    no entry of the matrix is read, and all these columns are refined, so as to save passes.
    """
    size, rng = len(gram), np.random.default_rng(settings.seed)
    block = min(size, max(davidson_block(count), 0 if start is None else start.shape[1]))
    space = _SearchSpace(gram, count, block)
    if start is None:
        factor = _Preconditioner(gram, block, settings.seed)
        guesses = factor.guesses()
        scatter = max(factor.left_out, DAVIDSON_START_NOISE) ** 2
    else:
        factor = None
        guesses = _unit_rows(start.T[:block])
        scatter = DAVIDSON_START_NOISE
    # Noise reaches what the guesses have missed altogether, which is much if the spectrum is flat.
    new = rng.standard_normal((block, size)) * (scatter / math.sqrt(size))
    new[: len(guesses)] += guesses
    # The probe is a random vector, then its image, and so on. Whatever the guesses are, it brings
    # the leading eigenvectors into the space as fast as the Lanczos method would.
    probe = rng.standard_normal((1, size))
    space.extend(np.vstack([new, probe]))
    noise, passes = Noise.of(gram), 1
    while True:
        ritz = space.ritz_pairs(block)
        residuals = ritz.images - ritz.values[:, None] * ritz.vectors
        errors = _errors(ritz.values, residuals, count, settings.tol, noise)
        worst = max(0.0, errors.max())
        settings.report(share_done(1.0, worst, settings.tol))
        if worst <= settings.tol or passes >= most_passes:
            break
        new = residuals
        if factor is not None:
            unsettled = np.r_[np.flatnonzero(errors[:count] > settings.tol), count : len(errors)]
            new = residuals[unsettled]
            if ritz.values[-1] < DAVIDSON_CLUSTER_RATIO * ritz.values[:count][-1]:
                new = factor.correct(new, ritz.values[unsettled])
        probe = space.new_in_image(probe)
        is_flat = ritz.values[-1] > DAVIDSON_FLAT_RATIO * ritz.values[:count][-1]
        space.make_room(len(new) + 1, davidson_capacity(block, wide=is_flat or factor is None))
        if not space.extend(np.vstack([new, probe])):
            break
        passes += 1
    pairs = Eigenpairs(ritz.values, ritz.vectors.T, ritz.images.T, worst, passes)
    return above_rounding(gram, pairs).first(count)


def _errors(values: Floats, residuals: Floats, count: int, tol: float, noise: Noise) -> Floats:
    """A number that must fall to `tol`, for the first `count` Ritz pairs and the guards after them.

    For a wanted pair it is at least the relative residual. But a small residual does not show that
    no larger eigenvalue was missed, and that is what the guards are for.
    """
    values = values[: count + DAVIDSON_GUARDS]
    lengths = np.linalg.norm(residuals[: len(values)], axis=1) - noise.computed
    lengths = lengths.clip(min=0)
    sizes = np.abs(values).clip(min=max(noise.computed, 1e-300))
    last = min(count, len(values)) - 1
    # A random vector holds only about 1/√n of a missed eigenvector, so the residual that this
    # leaves is far less than its lead. That matters where the eigenvalues lie close together.
    gap = max((values[last] - values[-1]) / sizes[last], tol)
    goal = min(tol, gap * DAVIDSON_LEAST_OVERLAP / math.sqrt(residuals.shape[1]))
    errors: Floats = lengths / sizes * (tol / goal)
    # A guard may be inexact, as long as it can't overtake the last pair that is wanted.
    errors[count:] = (values[count:] + lengths[count:] - values[last]) / sizes[last]
    errors[np.abs(values) + lengths < noise.given] = 0  # such a pair will be dropped
    return errors


class _SearchSpace:
    """An orthonormal basis, its images under the matrix, and the matrix projected onto it."""

    def __init__(self, gram: Gram, count: int, block: int) -> None:
        size = len(gram)
        affordable = max(3 * block + 3, largest_rank(size) // 2)
        capacity = min(size, affordable, davidson_capacity(block, wide=True))
        memory.require(
            8 * size * (2 * capacity + 6 * block),
            f"finding {count:,} components of {size:,} distinct rows",
            "ask for fewer components",
        )
        self.gram = gram
        self.basis, self.images = np.empty((2, capacity, size))
        self.projected = np.empty((capacity, capacity))  # only its lower triangle is read
        self.used = 0

    def extend(self, rows: Floats) -> bool:
        """Add the span of `rows`, and say whether anything in it was new."""
        rows = _orthonormal(rows, self.basis[: self.used])[: len(self.basis) - self.used]
        added = slice(self.used, self.used + len(rows))
        self.used = added.stop
        self.basis[added] = rows
        self.images[added] = self.gram.matmul(rows.T).T
        self.projected[added, : self.used] = inner(rows, self.images[: self.used])
        return bool(len(rows))

    def ritz_pairs(self, count: int) -> _RitzPairs:
        """The best approximations to the leading eigenpairs."""
        used = slice(self.used)
        values, mixes = eigh(np.tril(self.projected[used, used]))
        leading = np.ascontiguousarray(mixes.T[::-1][:count])
        vectors = combine(leading, self.basis[used])
        return _RitzPairs(values[::-1][:count], vectors, combine(leading, self.images[used]))

    def new_in_image(self, rows: Floats) -> Floats:
        """For rows inside the space, the part of their images that lies outside it."""
        basis = self.basis[: self.used]
        images = _unit_rows(rows) @ basis.T @ self.images[: self.used]
        return images - images @ basis.T @ basis

    def make_room(self, count: int, limit: int) -> None:
        """Restart from the best half of `limit` vectors, if `count` more would exceed it."""
        limit = min(limit, len(self.basis))
        if self.used + count > limit and limit < len(self.gram):
            self.used, ritz = limit // 2, self.ritz_pairs(limit // 2)
            kept = slice(self.used)
            self.basis[kept] = ritz.vectors
            self.images[kept] = ritz.images
            self.projected[kept, kept] = np.diag(ritz.values)


class _Preconditioner:
    """The eigenpairs of a low-rank factor, held as combinations of its rows.

    `left_out` is the size of the eigenvalues that the factor lacks, as a share of the least one
    among the first `block`.
    """

    def __init__(self, gram: Gram, block: int, seed: int) -> None:
        # Centring takes a pass through the matrix, so the factor is centred afterwards.
        source = gram.sketch() if isinstance(gram, CentredGram) else gram
        size, in_float32 = len(gram), fits_float32(source)
        budget = DAVIDSON_FACTOR_SHARE * size**2 * (gram.cost / 2 + block * FLOP_COST)
        for factor in growing_factor(source, largest_rank(size, in_float32), in_float32, seed):
            rank = len(factor.rows)
            spent = factor_cost(source, rank, in_float32) + EIGH_FLOPS * rank**3 * FLOP_COST
            if rank >= davidson_least_rank(block) and spent > budget:
                break
        self.rows, self.block = factor.rows, block
        if isinstance(gram, CentredGram) and len(self.rows):
            unit = (gram.roots / np.linalg.norm(gram.roots)).astype(self.rows.dtype)
            update = blas.get_blas_funcs("ger", (self.rows,))
            update(-1.0, unit, self.rows @ unit, a=self.rows.T, overwrite_a=True)
        values, vectors = eigh(inner(self.rows, self.rows))
        rounding = 10 * np.finfo(self.rows.dtype).eps * values.max(initial=0)
        kept = np.flatnonzero(values > rounding)[::-1]
        self.values = values[kept]
        self.mixes = vectors[:, kept] / np.sqrt(self.values)
        self.left_out = min(factor.gain / self.values[:block][-1], 1.0) if len(kept) else 1.0

    def guesses(self) -> Floats:
        """The factor's leading eigenvectors, as rows."""
        return combine(self.mixes[:, : self.block].T, self.rows)

    def correct(self, residuals: Floats, values: Floats) -> Floats:
        """θ(θ − factor)⁻¹ r, leaving out the directions that the search has held from the start."""
        mixes, known = self.mixes[:, self.block :], self.values[self.block :]
        if not len(known):
            return residuals
        gains = known / np.maximum(values[:, None] - known, known / DAVIDSON_MOST_GAIN)
        along = inner(self.rows, residuals).T @ mixes
        return residuals + combine((along * gains) @ mixes.T, self.rows)


def _orthonormal(rows: Floats, basis: Floats) -> Floats:
    """An orthonormal basis of what `rows` add to the span of `basis`. Twice is enough."""
    for _ in range(2):
        rows = _unit_rows(rows)
        if len(basis):
            rows -= combine(inner(rows, basis), basis)
        values, mixes = eigh(inner(rows, rows))
        kept = values > 1e-13 * max(1e-10, values.max(initial=0))  # the rest is rounding
        rows = combine((mixes[:, kept] / np.sqrt(values[kept])).T, rows)
    return rows


def _unit_rows(rows: Floats) -> Floats:
    """The rows at length 1, without overflow. A row of zeros stays as it is."""
    scaled: Floats = rows / np.abs(rows).max(axis=1, keepdims=True).clip(min=1e-300)
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True).clip(min=1)
    return scaled
