"""Choosing the landmarks of a fit at low rank, among rows that come in batches."""

from collections.abc import Callable

import attrs
import numpy as np

from kernelkit.arrays import Floats, evenly_spaced
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundKernel, BoundRows, bind_kernel
from kernelkit.mercer.check import MAX_ROWS
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.search import is_positive, precision_of
from kernelkit.model.subspace import is_affine
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, silent
from kernelkit.solvers.lowrank.landmarks import Basis, pivoted_basis, spectral_basis

#: There are this many candidates for each landmark, or more while that takes little memory.
CANDIDATES = 6
SMALL_POOL = 2**22  # numbers

_SCOUTS = 100  # landmarks whose residuals steer the choice of the candidates
_ERROR_SAMPLE = 4096  # rows


@attrs.frozen
class LandmarkRequest:
    """What a learner wants of its landmarks.

    Attributes
    ----------
    rank : the most landmarks
    centred : whether the method ignores the origin of feature space
    supervised : whether they are to fit a target, and not the kernel itself
    indefinite : "raise", "clip" or "allow"
    check : called with the first sample of the rows; it raises if it refuses the kernel on them
    """

    rank: int
    centred: bool
    supervised: bool
    indefinite: str
    check: Callable[[Table], None]
    report: Report = silent


@attrs.frozen(eq=False)
class Landmarks:
    """Some of the training rows, and a basis of what they span in feature space.

    Attributes
    ----------
    sample : weighted rows that stand for all; the landmarks were chosen on them
    rows, bound : the landmarks, and the kernel bound to them
    definite : whether the kernel passed as it is, with no need to clip or allow anything
    """

    sample: Sample
    rows: Table
    bound: BoundKernel
    basis: Basis
    definite: bool

    def relative_error(self, sampler: Sampler) -> float:
        """An estimate of the share of the kernel's trace that the landmarks leave out."""
        rows, weights, complete = self.sample
        if not complete:  # the sample would flatter it, since the landmarks are among its rows
            usual = np.average(np.abs(self.bound.diagonal(rows)), weights=weights) or 1.0
            rows, weights, _ = sampler.draw(_ERROR_SAMPLE, 2, _size, self.bound, usual)
        left = weights @ np.abs(_left_out(rows, self.bound, self.basis))
        return float(left and left / (weights @ np.abs(self.bound.diagonal(rows)) or left))


def choose_landmarks(kernel: Kernel, sampler: Sampler, request: LandmarkRequest) -> Landmarks:
    """Landmarks for a resolved kernel, among the rows of `sampler`."""
    rank, centred, indefinite = request.rank, request.centred, request.indefinite
    width = sampler.rows.take(np.arange(1)).width
    size = max(CANDIDATES * rank, SMALL_POOL // max(2 * rank, 8 * width, 128))
    pool = sampler.draw(size, 0, _even_chances, kernel)
    count = min(rank, len(pool.table))
    memory.require(8 * count * (len(pool.table) + 6 * count), f"rank={rank:,}", "lower it")
    request.check(pool.table)
    bound = bind_kernel(kernel, pool.table)
    positive, definite = _definiteness(kernel, bound, pool.table, centred, indefinite)
    if definite:
        space = _Space.of(kernel, bound, pool.weights, centred, positive, sampler.seed)
        if not pool.complete:
            pool = space.better_pool(pool, sampler, size, min(rank, _SCOUTS))
        chosen, bound = pool, space.bound
        basis = space.basis(pool, rank + space.spare, request.supervised, request.report)
    else:
        chosen = sampler.draw(rank, 1, _even_chances, kernel)
        own = bound.at(chosen.table).gram()
        basis = spectral_basis(own, chosen.weights, keep_negative=indefinite == "allow")
    rows = chosen.table.take(basis.landmarks)
    return Landmarks(pool, rows, bound.at(rows).take(np.arange(len(rows))), basis, definite)


def _definiteness(
    kernel: Kernel, bound: BoundKernel, pool: Table, centred: bool, indefinite: str
) -> tuple[bool, bool]:
    """Whether the kernel seems positive as it is, and whether it does in the sense needed."""
    if not doubts(kernel) or (indefinite == "raise" and not centred):
        return True, True
    matrix = bound.at(pool.take(evenly_spaced(len(pool), MAX_ROWS))).gram().block()
    positive = is_positive(matrix, precision_of(kernel), False)
    if positive or indefinite == "raise":
        return positive, True
    return False, centred and is_positive(matrix, precision_of(kernel), True)


@attrs.frozen(eq=False)
class _Space:
    """How to choose landmarks for a positive kernel.

    A basis is `affine` if the kernel is positive only once centred, or if it loses less to rounding
    that way. That takes up a landmark, so a plain linear kernel gets a `spare` one.
    """

    bound: BoundKernel
    affine: bool
    spare: int
    maybe_single: bool
    seed: int

    @classmethod
    def of(
        cls, kernel: Kernel, bound: BoundKernel, weights: Floats, centred: bool, positive: bool,
        seed: int,
    ) -> "_Space":  # fmt: skip
        linear = centred and isinstance(bound, BoundRows) and is_affine(bound.plan)
        moved = bound.recentred(weights) if centred else bound
        affine = linear or not positive or moved is not bound
        return cls(moved, affine, int(linear), kernel._has_user_values, seed)

    def basis(
        self, pool: Sample, count: int, crowds: bool = False, report: Report = silent
    ) -> Basis:
        return pivoted_basis(
            self.bound.at(pool.table).gram(), pool.weights, count, affine=self.affine,
            maybe_single=self.maybe_single, seed=self.seed, crowds=crowds, report=report,
        )  # fmt: skip

    def better_pool(self, pool: Sample, sampler: Sampler, size: int, scouts: int) -> Sample:
        """Draw anew, favouring the rows that a few landmarks miss: outliers and rare kinds."""
        basis = self.basis(pool, scouts)
        rows = pool.table.take(basis.landmarks)
        bound = self.bound.at(rows).take(np.arange(len(rows)))
        left, diagonal = _left_out(pool.table, bound, basis), bound.diagonal(pool.table)
        floor = np.average(np.abs(left) + 1e-9 * np.abs(diagonal), weights=pool.weights) or 1e-100
        return sampler.draw(size, 1, _need, bound, basis, floor)


def _even_chances(table: Table, kernel: Kernel) -> Floats:
    bind_kernel(kernel, table).diagonal(table)  # this validates the rows, in their order
    return np.ones(len(table))


def _size(table: Table, bound: BoundKernel, floor: float) -> Floats:
    return np.abs(bound.diagonal(table)) + floor


def _need(table: Table, bound: BoundKernel, basis: Basis, floor: float) -> Floats:
    return np.abs(_left_out(table, bound, basis)) + floor


def _left_out(table: Table, bound: BoundKernel, basis: Basis) -> Floats:
    """Each row's squared distance from what the landmarks span, in feature space."""
    gram, factor, left = bound.against(table), WideFactor(basis.matrix), bound.diagonal(table)

    def project(span: slice) -> None:
        block = gram.block(np.r_[span])
        if basis.origin is not None:
            left[span] += basis.origin[0] - 2 * block[:, 0]
            block -= basis.origin
        features = factor.after(block)
        left[span] -= np.einsum("ij,ij->i", features, features)

    factor.for_row_spans(gram, project)
    return left
