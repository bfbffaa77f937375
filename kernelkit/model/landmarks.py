"""What every fit at low rank starts with: a resolved and checked kernel, and its landmarks."""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, evenly_spaced
from kernelkit.data.distinct import group_rows
from kernelkit.data.read import read_table
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operators.streamed import StreamedGram
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundKernel, BoundRows, bind_kernel
from kernelkit.kernels.opaque import Function, Precomputed, has_users_values
from kernelkit.kernels.streamed import resolve_in_batches
from kernelkit.kernels.validation import WHOLE, checked
from kernelkit.kernels.wrappers import After
from kernelkit.mercer.check import MAX_ROWS
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.search import is_positive, precision_of
from kernelkit.model.backend import Backend
from kernelkit.model.subspace import is_affine
from kernelkit.model.training import Training, require_mercer
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, silent
from kernelkit.solvers.lowrank.landmarks import Basis, pivoted_basis, spectral_basis

#: There are this many candidates for each landmark, or more while that takes little memory.
CANDIDATES = 6
SMALL_POOL = 2**22  # numbers

_SCOUTS = 100  # landmarks whose residuals steer the choice of the candidates
_ERROR_SAMPLE = 4096  # rows


@attrs.frozen(eq=False)
class Landmarked:
    """A kernel bound to landmarks among the training rows.

    Attributes
    ----------
    candidates : the kernel on a weighted sample that stands for all rows; on all, if `complete`
    rows, bound : the landmarks, and the kernel anchored at them
    gram : all training rows against the landmarks
    definite : whether the kernel passed as it is, with no need to clip or allow anything
    target_shape : the shape of one row of y
    """

    candidates: Training
    complete: bool
    rows: Table
    bound: BoundKernel
    basis: Basis
    gram: StreamedGram
    definite: bool
    target_shape: tuple[int, ...]

    @classmethod
    def prepare(
        cls, kernel: Kernel, X: Any, y: Any, sample_weight: Any, *, rank: Any, indefinite: str,
        centred: bool, supervised: bool, seed: int, backend: Backend, report: Report,
    ) -> "Landmarked":  # fmt: skip
        """Choose at most `rank` landmarks. `centred` says that the method ignores the origin."""
        rank = int(checked(rank, "rank", WHOLE))
        side_by_side = not any(isinstance(part, Function | After) for part in kernel._walk())
        layout = min(max(2**24 // rank, 4096), 2**15), side_by_side
        rows, target_shape = backend.rows(X, y, sample_weight, supervised, layout)
        first, precomputed = rows.take(np.arange(1)), isinstance(kernel, Precomputed)
        if precomputed and len(rows) != first.width:
            check_square(kernel, read_table(X))
        sampler = Sampler(rows, kernel._columns_used(first), not precomputed, seed)
        resolved = resolve_in_batches(kernel, rows)
        size = max(CANDIDATES * rank, SMALL_POOL // max(2 * rank, 8 * first.width, 128))
        pool = sampler.draw(size, 0, _even_chances, resolved)
        count = min(rank, len(pool.table))
        memory.require(8 * count * (len(pool.table) + 6 * count), f"rank={rank:,}", "lower it")
        require_mercer(kernel, resolved, pool.table, X, centred, indefinite)
        bound = bind_kernel(resolved, pool.table)
        positive, definite = _definiteness(kernel, bound, pool.table, centred, indefinite)
        if definite:
            space = _Space.of(kernel, bound, pool.weights, centred, positive, seed)
            if not pool.complete:
                pool = space.better_pool(pool, sampler, size, min(rank, _SCOUTS))
            chosen, bound = pool, space.bound
            basis = space.basis(pool, rank + space.spare, supervised, report)
        else:
            chosen = sampler.draw(rank, 1, _even_chances, resolved)
            own = bound.at(chosen.table).gram()
            basis = spectral_basis(own, chosen.weights, keep_negative=indefinite == "allow")
        landmarks, among = chosen.table.take(basis.landmarks), bound.at(pool.table)
        candidates = Training(
            group_rows(None, pool.weights), pool.table, resolved, among, among.gram(), None
        )
        bound = bound.at(landmarks).take(np.arange(len(landmarks)))
        gram = StreamedGram(sampler, bound, bound.against(pool.table).cost, layout)
        return cls(candidates, pool.complete, landmarks, bound, basis, gram, definite, target_shape)

    def guide(self) -> StreamedGram:
        """The matrix on a small sample: the landmarks, and about as many other candidates."""
        rows, weights = self.candidates.rows, self.candidates.groups.weights
        step = max(1, len(rows) // (len(self.rows) + 500))
        is_landmark = np.isin(rows.origins, self.rows.origins)
        kept = np.flatnonzero(is_landmark | (np.arange(len(rows)) % step == 0))
        weights = np.where(is_landmark, weights, weights * step)
        return self.gram.on(Sample(rows.take(kept), weights[kept], False))

    def rounding(self) -> tuple[float, Floats]:
        """The rounding of k(x, x), summed over the weighted rows, and at each landmark."""
        total = float(self.candidates.groups.weights @ self.candidates.gram.rounding())
        return total, self.bound.at(self.rows).gram().rounding()

    def relative_error(self) -> float:
        """An estimate of the share of the kernel's trace that the landmarks leave out."""
        rows, weights = self.candidates.rows, self.candidates.groups.weights
        if not self.complete:  # the candidates would flatter it, since the landmarks are among them
            usual = np.average(np.abs(self.candidates.gram.diagonal()), weights=weights) or 1.0
            rows, weights, _ = self.gram.sampler.draw(_ERROR_SAMPLE, 2, _size, self.bound, usual)
        left = weights @ np.abs(_left_out(rows, self.bound, self.basis))
        return float(left and left / (weights @ np.abs(self.bound.diagonal(rows)) or left))

    def fitted(self) -> dict[str, Any]:
        """The attributes that every model on landmarks has."""
        precomputed = isinstance(self.candidates.kernel, Precomputed)
        return {
            "landmarks_": np.empty((0, 0)) if precomputed else self.rows.as_array().copy(),
            "landmark_indices_": self.rows.origins.copy(),
        }


def stages(report: Report) -> tuple[Report, Report]:
    """Share a progress bar between choosing the landmarks and solving."""
    return (lambda share: report(0.25 * share)), (lambda share: report(0.25 + 0.75 * share))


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
        return cls(moved, affine, int(linear), has_users_values(kernel), seed)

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
