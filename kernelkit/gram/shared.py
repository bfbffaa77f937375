"""Costly primitives, kept for the many fits that a search makes on parts of one table."""

import threading
from collections import Counter

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.gram.cpu.fused import FusedGram
from kernelkit.gram.operator import Gram
from kernelkit.gram.plan import Opaque, Plan, Primitive
from kernelkit.gram.points import Points
from kernelkit.gram.tiled import TiledGram

#: Nanoseconds an entry. A cheaper metric is computed again in less time than NumPy takes to
#: gather it and apply the formula.
_WORTH_KEEPING = 25.0
_FEWEST_COLUMNS = 100  # fewer can't cost that much


class SharedPrimitives:
    """Matrices between all rows of a table, within a memory budget in bytes.

    A primitive that depends on a fold, such as a standardised distance, is another primitive in
    each fold. So nothing that one fold has learned can reach another.
    """

    def __init__(self, table: Table, budget: float) -> None:
        self._table, self._room = table, int(budget // (8 * len(table) ** 2))
        self._matrices: dict[Primitive, Floats] = {}  # the last one used comes last
        self._requests: Counter[Primitive] = Counter()
        self._lock = threading.Lock()

    def operator(self, primitive: Primitive, left: Points, right: Points) -> Gram | None:
        """The primitive between two sets of the table's rows, if it is worth keeping."""
        opaque = isinstance(primitive.measure, Opaque)
        if not self._room or not (opaque or left.features(primitive).shape[1] >= _FEWEST_COLUMNS):
            return None
        with self._lock:
            matrix = self._matrices.pop(primitive, None)
            if matrix is None and (matrix := self._compute(primitive, left, right)) is None:
                return None
            self._matrices[primitive] = matrix
            if len(self._matrices) > self._room:
                del self._matrices[next(iter(self._matrices))]
        return _Gathered(matrix, left.table.origins, right.table.origins, left is right)

    def _compute(self, primitive: Primitive, left: Points, right: Points) -> Floats | None:
        plan, points = Plan(primitive()), Points(self._table)
        if isinstance(primitive.measure, Opaque):
            # Mirroring would hide the asymmetry of a user's function from the Mercer check.
            others = points if primitive.measure.thread_safe else Points(self._table)
            return TiledGram(plan, points, others).block()
        if left is not right or self._requests[primitive] < 0:
            return None
        self._requests[primitive] += 1
        if self._requests[primitive] == 1:  # it may never come again
            return None
        if FusedGram(plan, left, right).cost < _WORTH_KEEPING:
            self._requests[primitive] = -1
            return None
        return FusedGram(plan, points, points, checked=False).block()


class _Gathered(Gram):
    """Some rows and columns of a stored matrix, as a source of blocks."""

    def __init__(self, matrix: Floats, rows: Indices, columns: Indices, symmetric: bool) -> None:
        self.matrix, self.rows, self.columns = matrix, rows, columns
        self.shape, self.symmetric, self.cost = (len(rows), len(columns)), symmetric, 3.0

    def diagonal(self) -> Floats:
        return self.matrix[self.rows, self.columns]

    def _block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.matrix[self.rows[rows, None], self.columns[columns]]

    def _matmul(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self._block(rows, columns, mirrored) @ V
