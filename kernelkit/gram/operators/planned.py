"""What all Gram operators that run a plan have in common."""

import numpy as np
from scipy.spatial.distance import cdist

from kernelkit.arrays import Floats, Indices, Matrix
from kernelkit.data.table import as_dense
from kernelkit.errors import NonFiniteKernelError
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.gram.plan import Metric, Opaque, Plan
from kernelkit.gram.points import Points
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import checkpoint, spans


class PlannedGram(Gram):
    """A plan between two sets of points. It is symmetric if they are the same object."""

    def __init__(self, plan: Plan, left: Points, right: Points) -> None:
        self.plan, self.left, self.right = plan, left, right
        self.shape, self.symmetric = (len(left), len(right)), left is right
        self.thread_safe = all(measure.thread_safe for measure in plan.opaque)
        self.sides = [left.beside(right, primitive) for primitive in plan.primitives]

    def diagonal(self) -> Floats:
        return self._diagonal.copy()

    def linear_terms(self) -> LinearTerms | None:
        terms = LinearTerms(self.plan, self.left)
        return terms if terms.width else None

    @cached_property
    def _diagonal(self) -> Floats:
        return self.plan.diagonal(self.left)

    def _refuse_entry(self, row: int, column: int) -> None:
        """Raise the error for an entry that is not finite."""
        inputs = [
            pairwise(primitive.measure, x[[row]], y[[column]])
            for primitive, (x, y) in zip(self.plan.primitives, self.sides, strict=True)
        ]
        first, second = self.left.table.origins[row], self.right.table.origins[column]
        self.plan.refuse(inputs, f"row {first} with row {second}")

    def _checked_block(self, block: Floats, rows: Indices, columns: Indices) -> Floats:
        if not np.isfinite(block).all():
            row, column = np.unravel_index(np.isfinite(block).argmin(), block.shape)
            self._refuse_entry(rows[row], columns[column])
        return block

    def _checked_product(self, product: Floats, rows: Indices, columns: Indices) -> Floats:
        if not np.isfinite(product).all():
            self.compute_block(rows[[np.isfinite(product).all(axis=1).argmin()]], columns, False)
            raise NonFiniteKernelError(
                "a sum of kernel values overflows to infinity; scale the kernel or the data down"
            )
        return product


def pairwise(measure: Metric | Opaque, x: Matrix, y: Matrix) -> Floats:
    """A primitive between two small sets of rows, straight from its definition."""
    if not isinstance(measure, Metric):
        return measure.block(x, y)
    x, y = as_dense(x), as_dense(y)
    if measure is Metric.MISMATCH:
        half = x.shape[1] // 2
        return np.einsum("ijk,k->ij", x[:, None, :half] != y[:, :half], x[0, half:])  # type: ignore[no-any-return]
    if measure is Metric.SQUARED_DISTANCE or measure is Metric.MANHATTAN:
        distances: Floats = cdist(
            x, y, "cityblock" if measure is Metric.MANHATTAN else "sqeuclidean"
        )
        return distances
    with np.errstate(all="ignore"):
        values: Floats = x @ y.T if measure is Metric.PRODUCT else np.empty((len(x), len(y)))
        if measure is not Metric.PRODUCT:
            for span in spans(len(x), 2**16 // max(1, y.size)):
                checkpoint()
                a = x[span, None]
                if measure is Metric.MINIMUM:
                    values[span] = np.minimum(a, y).sum(axis=2)
                else:
                    values[span] = ((a - y) ** 2 / np.where(a + y > 0, a + y, 1.0)).sum(axis=2)
    return values
