"""Features of rows that come in batches, known only through sums over the rows.

Every method is one pass. Except in `outputs`, nothing that grows with the rows is held or sent.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import Batch, LocalRows, Rows, SentOnce, add_each
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.operators.wide import WideFactor
from kernelkit.runtime.threads import checkpoint, spans
from kernelkit.tuning import FLOP_COST, HOLDING_COST, SAMPLE_BATCH_ROWS, STREAMED_BLOCK_ENTRIES


class Columns(SentOnce):
    """A few functions of a row: the kernel at each landmark, or explicit features."""

    __slots__ = ()

    def against(self, table: Table) -> Gram:
        """Their values, with a row for each row of `table`."""
        raise NotImplementedError

    def both_ways(self, table: Table) -> tuple[Gram, Gram]:
        """`against(table)`, and its transpose."""
        forward = self.against(table)
        return forward, StoredGram(forward.block().T, symmetric=False)


class Rounding(NamedTuple):
    """How much rounding there is in the kernel's values.

    Attributes
    ----------
    total : that of k(x, x), summed over the weighted rows
    at_landmarks : that of k(x, x) at each landmark
    limits_rank : whether the landmarks are fewer than asked for, as the rest would add only that
    """

    total: float
    at_landmarks: Floats
    limits_rank: bool


class ScaledTargets(NamedTuple):
    """The matrix (y[:, columns] − means)/scales."""

    columns: Any
    means: Floats
    scales: Floats

    def take(self, chosen: Any) -> ScaledTargets:
        """Some of the columns."""
        return ScaledTargets(*(field[chosen] for field in self))


class Residuals(NamedTuple):
    """R = targets − (ΦZ + offsets), where no targets count as 0.

    With `float32`, the kernel is computed in it where that is faster, and may overflow in silence.
    """

    Z: Floats
    offsets: Floats
    targets: ScaledTargets | None = None
    float32: bool = False


class ResidualSums(NamedTuple):
    """For residuals R and weights W: ΦᵀWR, and the weighted sums of R and of its squares."""

    products: Floats
    totals: Floats
    squares: Floats


class Scatter(NamedTuple):
    """Of some rows: their weight and mean, and R with RᵀR = Σ w(x − mean)(x − mean)ᵀ."""

    weight: float
    mean: Floats
    triangle: Floats

    def joined(self, other: Scatter) -> Scatter:
        """That of both sets of rows together."""
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        stacked = np.vstack([self.triangle, other.triangle, (self.weight * share) ** 0.5 * step])
        return Scatter(weight, self.mean + share * step, _triangle_of(stacked))


@attrs.frozen(eq=False, kw_only=True)
class StreamedFeatures:
    """Φ = (columns(x) − centre) @ basis, for the weighted rows x of `sampler`.

    Attributes
    ----------
    signs : 1 for each feature, or −1 in the negative part of an indefinite kernel
    is_explicit : whether the columns are a linear kernel's own features, with the unit basis
    pilot : a small sample of the rows, on which a solver can try things out
    cost : a rough time in nanoseconds for one value of a column
    """

    sampler: Sampler
    columns: Columns
    centre: Floats
    basis: Floats
    signs: Floats
    is_explicit: bool
    pilot: Sample
    rounding: Rounding
    cost: float

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> Rows:
        """The rows, with their weights and targets."""
        return self.sampler.rows

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.signs)

    def reading_cost(self) -> float:
        """Rough nanoseconds a column's value that any pass takes, to read the rows."""
        return self.rows.cost / len(self.basis)

    def product_cost(self, outputs: int) -> float:
        """Rough nanoseconds a column's value for `residual_sums`."""
        return self.cost + min(self.cost, HOLDING_COST) + 3 * outputs * FLOP_COST

    def covariance_cost(self) -> float:
        """Rough nanoseconds a column's value for `covariance`."""
        return self.cost + HOLDING_COST + 1.5 * self.width * FLOP_COST

    def carrying(self, weights: Any, targets: Any) -> StreamedFeatures:
        """The same features, on rows with these weights and targets."""
        pilot, old = self.pilot, self.rows.weights
        if weights is not old:
            at = pilot.table.origins
            pilot = pilot._replace(weights=pilot.weights * np.asarray(weights[at] / old[at]))
        sampler = self.sampler._replace(rows=self.rows.carrying(weights, targets))
        return attrs.evolve(self, sampler=sampler, pilot=pilot)

    def on(self, sample: Sample) -> StreamedFeatures:
        """The same features on other rows, which have no targets."""
        count = len(sample.weights)
        most = min(self.rows.most, max(SAMPLE_BATCH_ROWS, -(-count // 4)))
        targets = np.empty((count, 0))
        rows = LocalRows(sample.table, sample.weights, targets, most, self.rows.side_by_side)
        return attrs.evolve(self, sampler=self.sampler._replace(rows=rows))

    def centred(self) -> tuple[StreamedFeatures, float]:
        """The features less their weighted mean, and the summed weight."""
        ones = Residuals(np.zeros((len(self.basis), 1)), -np.ones(1))
        sums, weight, _ = self.rows.fold(_residual_sums, add_each, self.columns, *ones)
        return attrs.evolve(self, centre=sums[:, 0] / weight[0]), float(weight[0])

    def on_columns(self, Z: Floats, offsets: Any = 0.0) -> tuple[Floats, Floats]:
        """The function ΦZ + offsets, as coefficients of the columns and an intercept."""
        coefficients = self.basis @ Z
        return coefficients, offsets - self.centre @ coefficients

    def outputs(self, Z: Floats, offsets: Floats) -> Floats:
        """ΦZ + offsets, with zeros for the rows of weight 0."""
        coefficients, intercepts = self.on_columns(Z, offsets)
        values = np.zeros((len(self), len(intercepts)))
        for rows, own in self.rows.fold(_outputs, operator.add, self.columns, coefficients):
            values[rows] = own + intercepts
        return values

    def residual_sums(self, residuals: Residuals) -> ResidualSums:
        """The sums of some residuals."""
        function = self.on_columns(residuals.Z, residuals.offsets)
        products, totals, squares = self.rows.fold(
            _residual_sums, add_each, self.columns, *function, residuals.targets, residuals.float32
        )
        with np.errstate(over="ignore", invalid="ignore"):
            products = self.basis.T @ (products - np.outer(self.centre, totals))
        return ResidualSums(products, totals, squares)

    def covariance(self, dtype: Any = np.float64) -> Floats:
        """ΦᵀWΦ, from features in that precision."""
        basis = self.basis.astype(dtype, copy=False)
        total: Floats = self.rows.fold(_covariance, operator.add, self.columns, basis, self.centre)
        return total

    def scatter(self) -> Scatter:
        """That of the columns and then the targets, each to its own precision at any scale."""
        return self.rows.fold(_scatter, Scatter.joined, self.columns)

    def target_summary(self) -> tuple[Floats, Floats]:
        """Each target's weighted mean, and its farthest distance from that."""
        parts = self.rows.fold(_summarise_targets, operator.add)
        weights, means, lows, highs = map(np.array, zip(*parts, strict=True))
        mean = means[0] + weights / weights.sum() @ (means - means[0])
        return mean, np.maximum(highs.max(axis=0) - mean, mean - lows.min(axis=0))

    def sample(self, size: int, Z: Floats, floor: float) -> Sample:
        """Rows whose chances follow `floor` + their squared lengths in ΦZ."""
        return self.sampler.draw(size, 3, _lengths, self.columns, *self.on_columns(Z), floor)


def _outputs(batch: Batch, columns: Columns, C: Floats) -> list[tuple[Indices, Floats]]:
    return [(batch.table.origins, columns.against(batch.table).matmul(C))]


def _residual_sums(
    batch: Batch,
    columns: Columns,
    C: Floats,
    offsets: Floats,
    targets: ScaledTargets | None = None,
    float32: bool = False,
) -> tuple[Floats, ...]:
    forward, backward = columns.both_ways(batch.table)
    weights, residuals = batch.weights[:, None], np.tile(-offsets, (len(batch.table), 1))
    if targets is not None:
        residuals += (batch.targets[:, targets.columns] - targets.means) / targets.scales
    if float32:
        forward, backward = forward.in_float32() or forward, backward.in_float32() or backward
    with np.errstate(over="ignore", invalid="ignore"):
        if forward.cost > HOLDING_COST:  # then each value is computed once, and used twice
            products = np.zeros_like(C)
            for span in spans(len(forward), max(256, STREAMED_BLOCK_ENTRIES // len(C))):
                block = forward.block(np.r_[span])
                residuals[span] -= block @ C
                products += block.T @ (weights[span] * residuals[span])
        else:
            if C.any():
                residuals -= forward.matmul(C)
            products = backward.matmul(weights * residuals)
        return products, batch.weights @ residuals, batch.weights @ np.square(residuals)


def _covariance(batch: Batch, columns: Columns, basis: Floats, centre: Floats) -> Floats:
    gram, factor = columns.against(batch.table), WideFactor(basis)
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


def _scatter(batch: Batch, columns: Columns) -> Scatter:
    block = np.hstack([columns.against(batch.table).block(), batch.targets])
    first, weight = block[0].copy(), float(batch.weights.sum())
    block -= first  # so that a constant column is exactly 0
    offset = batch.weights / weight @ block
    block -= offset
    block *= np.sqrt(batch.weights)[:, None]
    return Scatter(weight, first + offset, _triangle_of(block))


def _triangle_of(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _summarise_targets(batch: Batch) -> list[tuple[Any, ...]]:
    total, y = batch.weights.sum(), batch.targets
    return [(total, y[0] + batch.weights / total @ (y - y[0]), y.min(axis=0), y.max(axis=0))]


def _lengths(table: Table, columns: Columns, C: Floats, offsets: Floats, floor: float) -> Floats:
    lengths: Floats = np.square(columns.against(table).matmul(C) + offsets).sum(axis=1)
    return lengths + floor
