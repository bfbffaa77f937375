"""What every fit at low rank starts with: a resolved and checked kernel, and its landmarks."""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.distinct import group_rows
from kernelkit.data.read import read_table
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operators.streamed import StreamedGram
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundKernel
from kernelkit.kernels.opaque import Function, Precomputed
from kernelkit.kernels.streamed import resolve_in_batches
from kernelkit.kernels.validation import WHOLE, checked
from kernelkit.kernels.wrappers import After
from kernelkit.model.backend import Backend
from kernelkit.model.landmarks import LandmarkRequest, Landmarks, choose_landmarks
from kernelkit.model.training import Training, require_mercer
from kernelkit.runtime.progress import Report
from kernelkit.solvers.lowrank.landmarks import Basis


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
    chosen: Landmarks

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

        def check(sample: Table) -> None:
            require_mercer(kernel, resolved, sample, X, centred, indefinite)

        request = LandmarkRequest(rank, centred, supervised, indefinite, check, report)
        chosen = choose_landmarks(resolved, sampler, request)
        pool = chosen.sample
        among = chosen.bound.at(pool.table)
        candidates = Training(
            group_rows(None, pool.weights), pool.table, resolved, among, among.gram(), None
        )
        gram = StreamedGram(sampler, chosen.bound, chosen.bound.against(pool.table).cost, layout)
        return cls(
            candidates, pool.complete, chosen.rows, chosen.bound, chosen.basis, gram,
            chosen.definite, target_shape, chosen,
        )  # fmt: skip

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
        return self.chosen.relative_error(self.gram.sampler)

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
