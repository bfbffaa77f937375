"""Choosing the landmarks of a fit at low rank, among rows that come in batches."""

from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, evenly_spaced
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundKernel, bind_kernel
from kernelkit.mercer.check import MAX_ROWS
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.search import is_positive, precision_of
from kernelkit.model.low_rank.explicit import without_large_columns
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, silent
from kernelkit.solvers.linalg.dense import ratio
from kernelkit.solvers.lowrank.landmarks import (
    Basis,
    Pivoting,
    least_new_share,
    pivoted_basis,
    spectral_basis,
)
from kernelkit.tuning import (
    LANDMARK_CANDIDATES,
    LANDMARK_ERROR_SAMPLE,
    LANDMARK_MISSED_SHARE,
    LANDMARK_SCOUTS,
    LANDMARK_SMALL_POOL,
    LANDMARK_SPAN_SAMPLE,
)

#: Each draw of rows has random numbers of its own. Top-ups take the last, and those after it.
_FIRST_DRAW, _SECOND_DRAW, _ERROR_DRAW, _TOP_UP_DRAW = 0, 1, 2, 4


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
        span = _Span(self.bound, self.basis)
        rows, weights, complete = self.sample
        if complete:
            return span.relative_error(self.sample)
        # The sample flatters the landmarks, which are among its rows, so other rows are drawn. If
        # most rows lie inside the span, only a search through all of them finds the others.
        few = evenly_spaced(len(rows), LANDMARK_SPAN_SAMPLE)
        shares = span.missed_share(rows.take(few), LANDMARK_MISSED_SHARE)
        outside = np.average(shares > LANDMARK_MISSED_SHARE, weights=weights[few])
        score = span.size if outside > 0.5 else span.residual
        usual = np.average(score(rows, 0.0), weights=weights) or 1e-100
        return span.relative_error(sampler.draw(LANDMARK_ERROR_SAMPLE, _ERROR_DRAW, score, usual))


def choose_landmarks(kernel: Kernel, sampler: Sampler, request: LandmarkRequest) -> Landmarks:
    """Landmarks for a resolved kernel, among the rows of `sampler`."""
    rank, centred, indefinite = request.rank, request.centred, request.indefinite
    width = sampler.rows.take(np.arange(1)).width
    size = max(LANDMARK_CANDIDATES * rank, LANDMARK_SMALL_POOL // max(2 * rank, 8 * width, 128))
    pool = sampler.draw(size, _FIRST_DRAW, _even_chances, kernel)
    count = min(rank, len(pool.table))
    memory.require(8 * count * (len(pool.table) + 6 * count), f"rank={rank:,}", "lower it")
    request.check(pool.table)
    bound = bind_kernel(kernel, pool.table)
    positive, definite = _definiteness(kernel, bound, pool.table, centred, indefinite)
    if definite:
        chooser = _Chooser.of(bound, pool.weights, request, positive, sampler)
        pool, basis = chooser.choose(pool, size)
        chosen, bound = pool, chooser.bound
    else:
        chosen = sampler.draw(rank, _SECOND_DRAW, _even_chances, kernel)
        own = bound.at(chosen.table).gram()
        basis = spectral_basis(own, chosen.weights, keep_negative=indefinite == "allow")
    span = _Span.of(bound, chosen, basis)
    return Landmarks(pool, chosen.table.take(basis.landmarks), span.bound, basis, definite)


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
class _Chooser:
    """How to choose landmarks for a positive kernel.

    A basis is `affine` if the kernel is positive only once centred, or if it loses less to rounding
    that way. That takes up a landmark, so for a plain linear kernel `count` is one more than asked.
    """

    bound: BoundKernel
    affine: bool
    count: int
    request: LandmarkRequest
    sampler: Sampler

    @classmethod
    def of(
        cls,
        bound: BoundKernel,
        weights: Floats,
        request: LandmarkRequest,
        positive: bool,
        sampler: Sampler,
    ) -> "_Chooser":
        linear = request.centred and bound.is_affine
        moved = bound.recentred(weights) if request.centred else bound
        affine = linear or not positive or moved is not bound
        count = request.rank + int(linear)
        if (reduced := without_large_columns(moved, weights, request.rank)) is not None:
            return cls(reduced, affine, count - len(reduced.columns), request, sampler)
        return cls(moved, affine, count, request, sampler)

    def choose(self, pool: Sample, size: int) -> tuple[Sample, Basis]:
        """From a first sample to a better one, in draws of `size` rows, and the basis on that."""
        if pool.complete:
            return pool, self._basis(pool)
        pool = self._favouring_outliers(pool, size)
        basis = self._basis(pool)
        # With landmarks to spare the model should be exact, so no row at all may be left out.
        turn = _TOP_UP_DRAW
        while basis.exhausted and (larger := self._with_missed_rows(pool, basis, size, turn)):
            known = np.count_nonzero(basis.matrix.any(axis=0))
            pool, basis = larger, self._basis(larger)
            if np.count_nonzero(basis.matrix.any(axis=0)) <= known:  # those rows were rounding
                break
            turn += 1
        return pool, basis

    def _basis(self, pool: Sample) -> Basis:
        request = self.request
        pivoting = Pivoting(self.affine, self.sampler.seed, request.supervised, request.report)
        return pivoted_basis(self.bound.at(pool.table).gram(), pool.weights, self.count, pivoting)

    def _favouring_outliers(self, pool: Sample, size: int) -> Sample:
        """Draw anew, favouring the rows that a few landmarks miss: outliers and rare kinds."""
        gram = self.bound.at(pool.table).gram()
        count = min(self.request.rank, LANDMARK_SCOUTS)
        scouts = pivoted_basis(gram, pool.weights, count, Pivoting(self.affine, self.sampler.seed))
        if scouts.exhausted:  # the search for missed rows will do the same, and more
            return pool
        span = _Span.of(self.bound, pool, scouts)
        floors = span.residual(pool.table, 0.0) + 1e-9 * span.size(pool.table, 0.0)
        floor = np.average(floors, weights=pool.weights) or 1e-100
        return self.sampler.draw(size, _SECOND_DRAW, span.residual, floor)

    def _with_missed_rows(self, pool: Sample, basis: Basis, size: int, turn: int) -> Sample | None:
        """The pool and a sample of the rows outside its span; `None` if there are none."""
        span = _Span.of(self.bound, pool, basis)
        least = max(LANDMARK_MISSED_SHARE, least_new_share(self.bound.at(pool.table).gram()))
        drawn = self.sampler.draw(size, turn, span.missed_share, least)
        missed = span.missed_share(drawn.table, least) > least
        missed &= ~np.isin(drawn.table.origins, pool.table.origins)
        if not missed.any():
            return None
        origins = np.concatenate([pool.table.origins, drawn.table.origins[missed]])
        return self.sampler.take(origins, np.concatenate([pool.weights, drawn.weights[missed]]))


def _even_chances(table: Table, kernel: Kernel) -> Floats:
    bind_kernel(kernel, table).diagonal(table)  # this validates the rows, in their order
    return np.ones(len(table))


class _Span(NamedTuple):
    """What some landmarks span in feature space, and scores by which to draw other rows."""

    bound: BoundKernel
    basis: Basis

    @classmethod
    def of(cls, bound: BoundKernel, pool: Sample, basis: Basis) -> "_Span":
        rows = pool.table.take(basis.landmarks)
        return cls(bound.at(rows).take(np.arange(len(rows))), basis)

    def size(self, table: Table, floor: float) -> Floats:
        """|k(x, x)|, plus a floor."""
        return np.abs(self.bound.diagonal(table)) + floor

    def residual(self, table: Table, floor: float) -> Floats:
        """Each row's squared distance from the span, plus a floor."""
        gram, left = self.bound.against(table), self.bound.diagonal(table)
        factor, origin = WideFactor(self.basis.matrix), self.basis.origin

        def project(rows: slice) -> None:
            block = gram.block(np.r_[rows])
            if origin is not None:
                left[rows] += origin[0] - 2 * block[:, 0]
                block -= origin
            features = factor.after(block)
            left[rows] -= np.einsum("ij,ij->i", features, features)

        factor.for_row_spans(gram, project)
        return np.abs(left) + floor

    def missed_share(self, table: Table, least: float) -> Floats:
        """That distance as a share of the row's size; but next to 0 unless it is above `least`."""
        origin = 0.0 if self.basis.origin is None else abs(self.basis.origin[0])
        residual = self.residual(table, 0.0)
        share = ratio(residual, np.maximum(self.size(table, origin), residual))
        return np.where(share > least, share, 1e-100)

    def relative_error(self, sample: Sample) -> float:
        """The share of a sample's trace that lies outside the span."""
        left = sample.weights @ self.residual(sample.table, 0.0)
        return float(left and left / (sample.weights @ self.size(sample.table, 0.0) or left))
