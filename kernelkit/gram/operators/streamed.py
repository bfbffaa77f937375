"""The matrix K between many rows and a few landmarks, known only through sums over the rows.

Every method is one pass, in which nothing that grows with the rows is held or sent anywhere.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple, Protocol

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.batches import Batch, LocalRows, Rows, add_each
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.linear import LinearGram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.runtime.threads import checkpoint, spans
from kernelkit.tuning.costs import FLOP_COST

#: Nanoseconds to write an entry to a block and read it twice. A costlier one is computed once.
_HOLDING_COST = 3.0


class Landmarks(Protocol):
    """A kernel anchored at the landmarks. It can be pickled."""

    def against(self, table: Table) -> Gram: ...

    def both_ways(self, table: Table) -> tuple[Gram, Gram]: ...

    def diagonal(self, table: Table) -> Floats: ...


class Targets(NamedTuple):
    """The matrix (y[:, columns] − means)/scales."""

    columns: Any
    means: Floats
    scales: Floats


class Pull(NamedTuple):
    """For residuals R and weights W: KᵀWR, and the weighted sums of R and of its squares."""

    along: Floats
    total: Floats
    squares: Floats


class Scatter(NamedTuple):
    """Of some rows: their number, weight and mean, and R with RᵀR = Σ w(x − mean)(x − mean)ᵀ."""

    rows: int
    weight: float
    mean: Floats
    triangle: Floats

    def joined(self, other: Scatter) -> Scatter:
        """That of both sets of rows together."""
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        stacked = np.vstack([self.triangle, other.triangle, (self.weight * share) ** 0.5 * step])
        mean = self.mean + share * step
        return Scatter(self.rows + other.rows, weight, mean, _triangle_of(stacked))


@attrs.frozen(eq=False)
class _Axes:
    """The axes of a linear kernel's feature space, as landmarks."""

    linear: Landmarks
    width: int

    def against(self, table: Table) -> Gram:
        gram = self.linear.against(table)
        assert isinstance(gram, LinearGram)
        return StoredGram(gram.times_features(np.eye(self.width)), symmetric=False)

    def both_ways(self, table: Table) -> tuple[Gram, Gram]:
        forward = self.against(table)
        return forward, StoredGram(forward.block().T, symmetric=False)

    def diagonal(self, table: Table) -> Floats:
        return self.linear.diagonal(table)


@attrs.frozen(eq=False)
class StreamedGram:
    """The rows of `sampler` against `landmarks`.

    Attributes
    ----------
    cost : a rough time in nanoseconds for one entry
    layout : the arguments `most` and `side_by_side`, for `LocalRows` of a sample
    """

    sampler: Sampler
    landmarks: Landmarks
    cost: float
    layout: tuple[int, bool]

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def _rows(self) -> Rows:
        return self.sampler.rows

    def reading_cost(self, count: int) -> float:
        """Rough nanoseconds an entry that any pass takes besides, with `count` landmarks."""
        return self._rows.cost / count

    def pull_cost(self, columns: int) -> float:
        """Rough nanoseconds an entry for `pull`."""
        return self.cost + min(self.cost, _HOLDING_COST) + 3 * columns * FLOP_COST

    def covariance_cost(self, width: int) -> float:
        """Rough nanoseconds an entry for `covariance`."""
        return self.cost + _HOLDING_COST + 1.5 * width * FLOP_COST

    def pull(
        self, C: Floats, offsets: Floats, targets: Targets | None = None, coarse: bool = False
    ) -> Pull:
        """The sums for R = targets − (KC + offsets), where no targets count as 0.

        With `coarse`, entries are in float32 where that is faster, and may overflow in silence.
        """
        return Pull(*self._rows.fold(_pull, add_each, self.landmarks, C, offsets, targets, coarse))

    def means(self, count: int) -> tuple[float, Floats]:
        """The summed weight, and the weighted mean of each of K's `count` columns."""
        along, total, _ = self.pull(np.zeros((count, 1)), -np.ones(1))
        return float(total[0]), along[:, 0] / total[0]

    def covariance(self, basis: Floats, centre: Floats) -> Floats:
        """ΦᵀWΦ for the features Φ = (K − centre) @ basis, which are in its precision."""
        covariance: Floats = self._rows.fold(
            _covariance, operator.add, self.landmarks, basis, centre
        )
        return covariance

    def trace(self) -> tuple[Any, ...]:
        """The number of rows that have weight, and the weighted sum of k(x, x)."""
        return self._rows.fold(_trace, add_each, self.landmarks)

    def peaks(self, C: Floats, offsets: Floats) -> Floats:
        """Two rows: the maximum of each column of KC + offsets, and that of its negative."""
        peaks: Floats = self._rows.fold(_peaks, np.maximum, self.landmarks, C, offsets)
        return peaks

    def target_summary(self) -> tuple[Floats, Floats]:
        """Each target's weighted mean, and its farthest distance from that."""
        parts = self._rows.fold(_summarise_targets, operator.add)
        weights, means, lows, highs = map(np.array, zip(*parts, strict=True))
        mean = means[0] + weights / weights.sum() @ (means - means[0])
        return mean, np.maximum(highs.max(axis=0) - mean, mean - lows.min(axis=0))

    def scatter(self) -> Scatter:
        """The spread of K's columns, each to its own precision however their scales differ."""
        return self._rows.fold(_scatter, Scatter.joined, self.landmarks)

    def sample(self, size: int, C: Floats, offsets: Floats, floor: float) -> Sample:
        """Rows whose chances follow `floor` + their squared lengths in KC + offsets."""
        return self.sampler.draw(size, 3, _lengths, self.landmarks, C, offsets, floor)

    def of_features(self, width: int) -> StreamedGram:
        """For a linear kernel: its `width` explicit features in place of K."""
        return attrs.evolve(self, landmarks=_Axes(self.landmarks, width))

    def on(self, sample: Sample) -> StreamedGram:
        """The same landmarks against other rows, which have no targets."""
        count = len(sample.weights)
        most = min(self.layout[0], max(1024, -(-count // 4)))
        rows = LocalRows(sample.table, sample.weights, np.empty((count, 0)), most, self.layout[1])
        return attrs.evolve(self, sampler=self.sampler._replace(rows=rows))


def _pull(
    batch: Batch, landmarks: Landmarks, C: Floats, offsets: Floats, targets: Targets | None,
    coarse: bool,
) -> tuple[Floats, ...]:  # fmt: skip
    forward, backward = landmarks.both_ways(batch.table)
    weights, residuals = batch.weights[:, None], np.tile(-offsets, (len(batch.table), 1))
    if targets is not None:
        residuals += (batch.targets[:, targets.columns] - targets.means) / targets.scales
    if coarse:
        forward, backward = forward.in_float32() or forward, backward.in_float32() or backward
    with np.errstate(over="ignore", invalid="ignore"):
        if forward.cost > _HOLDING_COST:
            along = np.zeros_like(C)
            for span in spans(len(forward), max(256, 2**18 // len(C))):
                block = forward.block(np.r_[span])
                residuals[span] -= block @ C
                along += block.T @ (weights[span] * residuals[span])
        else:
            if C.any():
                residuals -= forward.matmul(C)
            along = backward.matmul(weights * residuals)
        return along, batch.weights @ residuals, batch.weights @ np.square(residuals)


def _covariance(batch: Batch, landmarks: Landmarks, basis: Floats, centre: Floats) -> Floats:
    gram, factor = landmarks.against(batch.table), WideFactor(basis)
    total, part = np.zeros((basis.shape[1],) * 2), None
    roots = np.sqrt(batch.weights)[:, None]
    for span in factor.row_spans(len(gram)):
        checkpoint()
        block = gram.block(np.r_[span])
        block -= centre
        with np.errstate(over="ignore", invalid="ignore"):
            features = factor.after(block)
            features *= roots[span].astype(basis.dtype)
            part = np.matmul(features.T, features, out=part)
            total += part
    return total


def _scatter(batch: Batch, landmarks: Landmarks) -> Scatter:
    block, weight = landmarks.against(batch.table).block(), float(batch.weights.sum())
    first = block[0].copy()
    block -= first  # so that a constant column is exactly 0
    offset = batch.weights / weight @ block
    block -= offset
    block *= np.sqrt(batch.weights)[:, None]
    return Scatter(len(block), weight, first + offset, _triangle_of(block))


def _triangle_of(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _trace(batch: Batch, landmarks: Landmarks) -> tuple[Any, ...]:
    return len(batch.table), batch.weights @ landmarks.diagonal(batch.table)


def _peaks(batch: Batch, landmarks: Landmarks, C: Floats, offsets: Floats) -> Floats:
    values = landmarks.against(batch.table).matmul(C) + offsets
    return np.stack([values.max(axis=0), -values.min(axis=0)])


def _summarise_targets(batch: Batch) -> list[tuple[Any, ...]]:
    total, y = batch.weights.sum(), batch.targets
    return [(total, y[0] + batch.weights / total @ (y - y[0]), y.min(axis=0), y.max(axis=0))]


def _lengths(
    table: Table, landmarks: Landmarks, C: Floats, offsets: Floats, floor: float
) -> Floats:
    lengths: Floats = np.square(landmarks.against(table).matmul(C) + offsets).sum(axis=1)
    return lengths + floor
