"""A kernel as a few pairwise primitives and one scalar formula."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, Protocol, TypeAlias

import attrs
import numpy as np

from kernelkit.arrays import Floats, Matrix
from kernelkit.data.table import Table
from kernelkit.errors import NonFiniteKernelError
from kernelkit.formula.affine import Affine, as_affine
from kernelkit.formula.expression import INPUT, Expression, variable
from kernelkit.formula.program import Program
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import spans


class Metric(enum.IntEnum):
    """A sum over the columns of two rows x and y."""

    PRODUCT = 0  # x·y
    MINIMUM = 1  # min(x, y), for x, y ≥ 0
    SQUARED_DISTANCE = 2  # (x − y)²
    MANHATTAN = 3  # |x − y|
    CHI2 = 4  # (x − y)²/(x + y), for x, y ≥ 0
    MISMATCH = 5  # w·[x ≠ y], where the second half of the columns holds the w of the first

    @property
    def is_distance(self) -> bool:
        """Whether it is 0 between equal rows."""
        return self >= Metric.SQUARED_DISTANCE


class Opaque(ABC):
    """Any other function of two rows, computed a block at a time."""

    __slots__ = ()

    cost: ClassVar[float] = 100.0  # as for a Gram operator, and so is the next
    thread_safe: ClassVar[bool] = False
    tile_side: ClassVar[int] = 512

    @abstractmethod
    def block(self, x: Matrix, y: Matrix) -> Floats:
        """The values between two sets of rows. If `x is y`, one triangle may be mirrored."""

    def diagonal(self, x: Matrix) -> Floats:
        """The value of each row with itself."""
        return np.concatenate([self.block(x[s], x[s]).diagonal() for s in spans(x.shape[0], 64)])


#: The maps that lead from the user's table to the columns that a primitive sees.
View: TypeAlias = tuple[Any, ...]


@attrs.frozen
class Primitive:
    """A pairwise quantity that formulas are built on. Equal ones are computed once."""

    measure: Metric | Opaque
    view: View

    def __call__(self) -> Expression:
        """The quantity, as an input of a formula."""
        return variable(self)


@attrs.frozen(eq=False)
class InverseRootDiagonal:
    """A view with the one column 1/√k(x, x), or 0 where k(x, x) is 0."""

    plan: Plan


class HasDiagonals(Protocol):
    """What a plan needs of some points to give k(x, x)."""

    table: Table

    def diagonal(self, primitive: Primitive) -> Floats:
        """A primitive between each row and itself."""


class Plan:
    """A formula whose inputs are primitives."""

    def __init__(self, formula: Expression) -> None:
        self.formula = formula
        self.program = Program.of(formula)
        self.primitives: tuple[Primitive, ...] = self.program.inputs

    @cached_property
    def affine(self) -> Affine:
        """The formula as a weighted sum."""
        return as_affine(self.formula)

    @cached_property
    def is_linear(self) -> bool:
        """Whether the formula is a constant plus a weighted sum of dot products."""
        return all(is_dot_product(term) for _, term in self.affine.terms)

    @property
    def opaque(self) -> list[Opaque]:
        """The measures that are not metrics."""
        return [p.measure for p in self.primitives if isinstance(p.measure, Opaque)]

    def diagonal_inputs(self, points: HasDiagonals) -> list[Floats]:
        """Each primitive between each point and itself."""
        return [points.diagonal(primitive) for primitive in self.primitives]

    def diagonal(self, points: HasDiagonals) -> Floats:
        """k(x, x) for each point."""
        inputs = self.diagonal_inputs(points)
        values = self.evaluate(inputs, (len(points.table),))
        if not np.isfinite(values).all():
            origins = np.where(np.isfinite(values), np.inf, points.table.origins)
            row = origins.argmin()
            self.refuse([each[row] for each in inputs], f"row {origins[row]:.0f} with itself")
        return values

    def evaluate(self, inputs: Sequence[Any], shape: tuple[int, ...]) -> Floats:
        """The formula on arrays of the primitives' values."""
        values = np.asarray(self.program.evaluate(inputs), dtype=np.float64)
        return values if values.shape == shape else np.full(shape, values)

    def refuse(self, inputs: Sequence[Any], where: str) -> NoReturn:
        """Name the part of the kernel that is not finite at these values of the primitives."""
        culprit = self.program.blame(inputs)
        raise NonFiniteKernelError(
            f"{'the kernel' if culprit is None else repr(culprit)} gives NaN or overflows to "
            f"infinity for {where}; check its parameters, or scale the data with .standardized()"
        )


def is_dot_product(term: Expression) -> bool:
    """Whether a node of a formula is a plain dot product."""
    return term.operation is INPUT and term.value.measure is Metric.PRODUCT
