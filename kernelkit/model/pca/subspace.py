"""Going back from kernel PCA's subspace: distances to it, and pre-images of its points."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.moments import column_moments
from kernelkit.data.table import Table, as_dense
from kernelkit.data.transforms import NonNegative
from kernelkit.fields import Fields
from kernelkit.gram.points import Points
from kernelkit.gram.row_gradient import feature_space_distance
from kernelkit.kernels.binding import BoundRows
from kernelkit.mercer.report import abbreviated
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.threads import spans, team
from kernelkit.solvers.linalg.lbfgs import minimize_rows
from kernelkit.tuning import PREIMAGE_ENTRIES, PREIMAGE_STEP_TOLERANCE


@register("subspace")
@attrs.frozen(eq=False)
class Subspace:
    """The points m + Σⱼ sⱼ vⱼ of feature space, for scores s.

    Attributes
    ----------
    bound : the kernel at the points xᵢ: all the distinct training rows, or the landmarks
    shares : the mean m is Σᵢ sharesᵢ φ(xᵢ)
    coefficients : the component vⱼ is Σᵢ coefficients[i, j] φ(xᵢ)
    scores : those of the xᵢ
    means : the inner product of each φ(xᵢ) with m
    """

    bound: BoundRows
    shares: Floats
    coefficients: Floats
    scores: Floats
    means: Floats

    @classmethod
    def affine(cls, bound: BoundRows, read: Any, rows: Floats, lengths: Floats) -> Subspace:
        """For features that are affine in the row, a subspace on no training row.

        `rows` has the columns `read` of the mean row, and of a row that lies each of the `lengths`
        away from it along its component. The other columns are those of the first centre.
        """
        copies = bound.points.table.take(np.zeros(len(rows), np.intp))
        table = attrs.evolve(copies, row_ids=None, shared=None)
        if sparse.issparse(table.values):
            arrays = np.ones(len(read)), read, np.arange(len(read) + 1)
            spread_out = sparse.csr_array(arrays, shape=(len(read), table.width))
            table = table.with_values((sparse.csr_array(rows) @ spread_out).sorted_indices())
        else:
            table.values[:, read] = rows
        inverses = 1 / np.where(lengths > 0, lengths, np.inf)
        shares = np.eye(1, len(rows))[0]
        coefficients = np.vstack([-inverses, np.diag(inverses)])
        scores = np.vstack([np.zeros_like(lengths), np.diag(lengths)])
        centres = bound.at(table)
        return cls(centres, shares, coefficients, scores, centres.gram().matmul(shares))

    @classmethod
    def load_fields(cls, fields: Fields) -> Subspace:
        bound = fields.take("bound", BoundRows)
        fields.require(len(bound), "bound", "have centres")
        return cls(
            bound,
            fields.floats("shares", len(bound)),
            fields.floats("coefficients", len(bound), "components"),
            fields.floats("scores", len(bound), "components"),
            fields.floats("means", len(bound)),
        )

    def without_training_rows(self) -> Subspace:
        """The same subspace as an `affine` one, for a kernel that allows it."""
        table = self.bound.points.table
        read = sorted(self.bound.kernel._columns_used(table) or range(table.width))
        mean, directions = self._mean_and_directions(table.select(read).values)
        lengths = np.abs(self.scores).mean(axis=0)
        steps = np.vstack([np.zeros_like(mean), directions * lengths[:, None]])
        return Subspace.affine(self.bound, read, mean + steps, lengths)

    def squared_distance(self, table: Table, scores: Floats) -> Floats:
        """From each row, which has these scores, to its projection."""
        own = self.bound.diagonal(table)
        along_mean = self.bound.against(table).matmul(self.shares)
        from_mean = own - 2 * along_mean + self.shares @ self.means
        return np.maximum(from_mean - np.square(scores).sum(axis=1), 0)  # type: ignore[no-any-return]

    @team()
    def pre_images(self, scores: Floats) -> Any:
        """The rows whose images are nearest to the points with these scores.

        Columns that the kernel does not read are as `Table.reduced_to` left them.
        """
        for part in self.bound.kernel._walk():
            if not part._has_row_gradient and all(own._has_row_gradient for own in part._parts):
                raise ValueError(
                    f"inverse_transform needs a kernel with a gradient, and {abbreviated(part)} "
                    "has none"
                )
        plan, table = self.bound.plan, self.bound.points.table
        memory.require(8 * len(scores) * table.width, "holding the pre-images", "pass fewer rows")
        used = self.bound.kernel._columns_used(table)
        read = np.arange(table.width) if used is None else np.array(sorted(used), dtype=np.intp)
        rows = table.select(read.tolist()).values if used is not None else table.values
        cost, directions = len(table) * len(plan.program.steps) + 20 * len(read), None
        if self.bound.is_affine:  # then the same combination of the rows has that very image
            mean, directions = self._mean_and_directions(rows)
            cost = table.width
        found = []
        for span in spans(len(scores), PREIMAGE_ENTRIES // cost):
            own = scores[span]
            near = table.take(self._nearest(own) if directions is None else np.zeros(len(own), int))
            near = attrs.evolve(near, values=as_dense(near.values), row_ids=None)
            if directions is not None:
                near.values[:, read] = mean + own @ directions
            elif len(read):
                near.values[:, read] = self._descend(own, near, read, rows)
            found.append(near.as_array())
        return np.concatenate(found)

    def _mean_and_directions(self, rows: Any) -> tuple[Floats, Floats]:
        """The combinations of the rows that m and each vⱼ are of their images."""
        mean = self.shares @ rows
        return mean, self.coefficients.T @ (rows if sparse.issparse(rows) else rows - mean)

    def _nearest(self, scores: Floats) -> Indices:
        """The training row whose image is nearest to each point."""
        from_mean = self.bound.plan.diagonal(self.bound.points) - 2 * self.means
        return (from_mean - 2 * scores @ self.scores.T).argmin(axis=1)  # type: ignore[no-any-return]

    def _descend(self, scores: Floats, start: Table, read: Indices, rows: Any) -> Floats:
        weights = self.shares + scores @ self.coefficients.T
        columns, _, variances = column_moments(rows, np.abs(self.shares) + 1e-300)
        units = np.zeros(len(read))  # a constant column stays as it is
        units[columns] = np.sqrt(variances)
        origin = start.values[:, read]
        floor = np.where(self._not_negative()[read], 0.0, -np.inf)

        def rows_at(problems: Indices, moves: Floats) -> Floats:
            return np.maximum(origin[problems] + moves * units, floor)  # type: ignore[no-any-return]

        def objective(problems: Indices, moves: Floats) -> tuple[Floats, Floats]:
            trial = start.take(problems)
            trial.values[:, read] = rows_at(problems, moves)
            value, gradient = feature_space_distance(
                self.bound.plan, Points(trial), self.bound.points, weights[problems]
            )
            return value, gradient[:, read] * units

        lower = (floor - origin) / np.where(units > 0, units, 1.0)
        moves = minimize_rows(objective, np.zeros_like(origin), lower, PREIMAGE_STEP_TOLERANCE)
        return rows_at(np.arange(len(origin)), moves)

    def _not_negative(self) -> Any:
        """Which columns reach a kernel that refuses negative values."""
        points = self.bound.points
        marked = np.zeros(points.table.width, dtype=bool)
        for primitive in self.bound.plan.primitives:
            if primitive.view and isinstance(primitive.view[-1], NonNegative):
                seen = points.view(primitive.view).column_ids
                marked[slice(None) if seen is None else seen] = True
        return marked
