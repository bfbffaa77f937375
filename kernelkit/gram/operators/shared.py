"""Costly primitives, kept for the many fits that a search makes on parts of one table."""

import threading
import weakref
from typing import Any

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.gram.backends.cpu.fused import FusedGram
from kernelkit.gram.backends.tiled import TiledGram
from kernelkit.gram.operator import Gram
from kernelkit.gram.plan import Opaque, Plan, Primitive
from kernelkit.gram.points import Points
from kernelkit.tuning import SHARED_PRIMITIVE_FEWEST_COLUMNS, SHARED_PRIMITIVE_LEAST_COST


class SharedPrimitives:
    """Matrices between all rows of a table, within a memory budget in bytes.

    A primitive that depends on a fold, such as a standardised distance, is another primitive in
    each fold. So nothing that one fold has learned can reach another.
    """

    def __init__(self, table: Table, budget: float) -> None:
        self._table, self._room = table, int(budget // (8 * len(table) ** 2))
        self._matrices: dict[Primitive, Floats] = {}  # the last one used comes last
        self._seen: set[Primitive] = set()
        self._refused: set[Primitive] = set()
        self._readers: weakref.WeakSet[_Gathered] = weakref.WeakSet()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a scorer may copy a fold's model, and the copy shares nothing

    def operator(self, primitive: Primitive, left: Points, right: Points) -> Gram | None:
        """The primitive between two sets of the table's rows, if it is worth keeping."""
        opaque = isinstance(primitive.measure, Opaque)
        cheap = not opaque and left.features(primitive).shape[1] < SHARED_PRIMITIVE_FEWEST_COLUMNS
        if cheap or not self._room:
            return None
        with self._lock:
            if (matrix := self._matrices.pop(primitive, None)) is None:
                if not (self._is_worth_it(primitive, left, right) and self._make_room()):
                    return None
                try:
                    matrix = self._compute(primitive)
                except Exception:  # maybe on rows that no fold has; a fold that does will raise
                    self._refused.add(primitive)
                    return None
            self._matrices[primitive] = matrix
            reader = _Gathered(matrix, left.table.origins, right.table.origins, left is right)
            self._readers.add(reader)
        return reader

    def _is_worth_it(self, primitive: Primitive, left: Points, right: Points) -> bool:
        if not isinstance(primitive.measure, Opaque) and primitive not in self._refused:
            if left is not right:
                return False
            if primitive not in self._seen:  # it may never come again
                self._seen.add(primitive)
                return False
            if FusedGram(Plan(primitive()), left, right).cost < SHARED_PRIMITIVE_LEAST_COST:
                self._refused.add(primitive)
        return primitive not in self._refused

    def _make_room(self) -> bool:
        """Drop the oldest matrix if need be. Dropping one that is being read would free nothing."""
        read = {id(reader.matrix) for reader in self._readers}
        idle = [primitive for primitive, matrix in self._matrices.items() if id(matrix) not in read]
        if idle and len(self._matrices) == self._room:
            del self._matrices[idle[0]]
        return len(self._matrices) < self._room

    def _compute(self, primitive: Primitive) -> Floats:
        plan, points = Plan(primitive()), Points(self._table)
        if not isinstance(primitive.measure, Opaque):
            return FusedGram(plan, points, points, checked=False).block()
        # Mirroring would hide the asymmetry of a user's function from the Mercer check.
        others = points if primitive.measure.thread_safe else Points(self._table)
        return TiledGram(plan, points, others).block()


class _Gathered(Gram):
    """Some rows and columns of a stored matrix, as a source of blocks."""

    def __init__(self, matrix: Floats, rows: Indices, columns: Indices, symmetric: bool) -> None:
        self.matrix, self.rows, self.columns = matrix, rows, columns
        self.shape, self.symmetric, self.cost = (len(rows), len(columns)), symmetric, 3.0

    def diagonal(self) -> Floats:
        return self.matrix[self.rows, self.columns]

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.matrix[self.rows[rows, None], self.columns[columns]]

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.compute_block(rows, columns, mirrored) @ V
