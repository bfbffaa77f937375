"""The interface of every kernel."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import attrs
import numpy as np
from scipy import sparse

from kernelkit import kernels
from kernelkit.arrays import Floats
from kernelkit.data.batches import Batch, Rows
from kernelkit.data.read import read_table
from kernelkit.data.summaries import BatchedRows, TrainingRows, WholeRows
from kernelkit.data.table import Column, Table
from kernelkit.data.targets import read_numbers, read_weights
from kernelkit.errors import NotAKernelError
from kernelkit.formula.expression import Expression
from kernelkit.gram.operator import Gram
from kernelkit.gram.plan import View
from kernelkit.kernels.validation import SCALE_RULES, is_number
from kernelkit.runtime import memory


class Extent(NamedTuple):
    """How deep an expression is, how many base kernels it has, and the names given in it."""

    depth: int = 0
    size: int = 1
    names: frozenset[str] = frozenset()


class Kernel(ABC):
    """A function of two rows. Kernels are immutable values; combine them with `+`, `*` and `**`.

    To define a new one, subclass `DistanceKernel` or `DotProductKernel`, or use `Function`.
    """

    __slots__ = ()
    __array_ufunc__ = None  # so that `np.float64(2) * kernel` comes to `__rmul__`

    #: How tightly the printed expression binds: 0 a sum, 1 a product, 2 a power, 3 a call.
    _precedence: ClassVar[int] = 3
    #: The step that this operation adds to a proof of Mercer's condition.
    _rule: ClassVar[str | None] = None
    #: Whether it reads one column of strings.
    _reads_text: ClassVar[bool] = False
    #: Whether X is the Gram matrix itself, with a column for each training row.
    _is_pairwise: ClassVar[bool] = False

    def __call__(self, X: Any, Y: Any = None) -> Floats:
        """The Gram matrix k(X, Y) in float64. `k(X)` resolves on X, and is exactly symmetric."""
        gram = self._gram(X, Y)
        height, width = gram.shape
        memory.require(
            8 * height * width,
            f"a Gram matrix of {height:,} × {width:,}",
            "use kernel.matmul(X, Y, V), or give the kernel itself to a learner: neither holds it",
        )
        return gram.block()

    def diag(self, X: Any) -> Floats:
        """The diagonal of `k(X)`, in O(n)."""
        return self._gram(X, None).diagonal()

    def matmul(self, X: Any, Y: Any, V: Any) -> Floats:
        """`k(X, Y) @ V` for a vector or matrix V, without ever holding `k(X, Y)`."""
        gram = self._gram(X, Y)
        factors = read_numbers(V.toarray() if sparse.issparse(V) else V, "V")
        if factors.ndim not in (1, 2) or len(factors) != gram.shape[1]:
            raise ValueError(
                f"V must have a row for each of the {gram.shape[1]} rows of Y, but its shape is "
                f"{factors.shape}"
            )
        return gram.matmul(factors)

    def resolve(self, X: Any, sample_weight: Any = None) -> Kernel:
        """The same kernel with each "scale" and `standardized()` filled in from the rows X."""
        table = read_table(X)
        if sample_weight is None:
            return self._resolve(table, None)
        weights = read_weights(sample_weight, len(table))
        return self._resolve(table.take(np.flatnonzero(weights)), weights[weights > 0])

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """All parameters by name. `deep` is scikit-learn's argument, and changes nothing."""
        return kernels.parameters.get_params(self)

    def with_params(self, **changes: Any) -> Kernel:
        """A copy with some parameters changed."""
        return kernels.parameters.with_params(self, changes)

    def on(self, *columns: Column | Sequence[Column]) -> Kernel:
        """This kernel on some columns only, given by position or name."""
        return kernels.wrappers.on(self, columns)

    def standardized(
        self, moments: Mapping[Column, tuple[float, float]] | None = None, *, periods: bool = False
    ) -> Kernel:
        """This kernel on columns of mean 0 and variance 1, learned from the training rows.

        `moments` gives each column's mean and standard deviation; `resolve` fills it in.
        A period stays in its column's own unit, unless `periods` asks for standard deviations.
        """
        return kernels.standardized.standardized(self, moments, bool(periods))

    def per_column(self, scales: Any = None, *, categories: Sequence[int] = ()) -> Kernel:
        """This kernel on columns that are each multiplied by a scale, which can be learned.

        Unset, the scales resolve to 1 over each column's standard deviation. Under `Overlap` they
        weigh the columns. Where two rows differ in a column of categories, its scale is their
        distance in it. `categories` gives the positions of such columns; unset scales find those
        that are not numbers by themselves.
        """
        return kernels.per_column.per_column(self, scales, categories)

    def after(self, f: Callable[[Any], Any]) -> Kernel:
        """k(f(x), f(y)), where `f` maps an array of rows to an array of rows, each on its own."""
        return kernels.wrappers.wrap(kernels.wrappers.After, self, f)

    def named(self, name: str) -> Kernel:
        """This kernel under a name, which its parameters go by in a compound."""
        return kernels.wrappers.wrap(kernels.wrappers.Named, self, name)

    def exp(self) -> Kernel:
        """exp(k(x, y))."""
        return kernels.algebra.Exponential(self)

    def normalized(self) -> Kernel:
        """k(x, y)/√(k(x, x) k(y, y)), and 0 where that is 0/0."""
        return kernels.algebra.Normalized(self)

    def __add__(self, other: Kernel | float) -> Kernel:
        return kernels.algebra.add(self, other) if _is_operand(other) else NotImplemented

    def __radd__(self, other: float) -> Kernel:
        return kernels.algebra.add(other, self) if _is_operand(other) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        return kernels.algebra.multiply(self, other) if _is_operand(other) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, other: float) -> Kernel:
        return kernels.algebra.divide(self, other) if _is_operand(other) else NotImplemented

    def __pow__(self, exponent: int) -> Kernel:
        power = kernels.algebra.Power(self, exponent)
        return self if power.exponent == 1 else power

    def __sub__(self, other: Any = None) -> Kernel:
        raise NotAKernelError(
            "kernels can't be subtracted or negated: the difference need not be a Mercer kernel"
        )

    __rsub__ = __neg__ = __sub__

    def __repr__(self) -> str:
        given = [f for f in self._fields if getattr(self, f.name) != f.default]
        arguments = ", ".join(f"{f.alias}={getattr(self, f.name)!r}" for f in given)
        return f"{type(self).__name__}({arguments})"

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @abstractmethod
    def _formula(self, view: View) -> Expression:
        """This kernel in terms of primitives, on the columns at the end of `view`."""

    def _lower(self, view: View) -> Expression:
        formula = self._formula(view)
        if formula.label is None:
            formula.label = self
        return formula

    @property
    def _fields(self) -> list[Any]:
        """The attrs fields that the constructor takes."""
        kind: Any = type(self)
        return [field for field in attrs.fields(kind) if field.init] if attrs.has(kind) else []

    @property
    def _parts(self) -> tuple[Kernel, ...]:
        """The kernels that this one is made of."""
        return ()

    @property
    def _extent(self) -> Extent:
        return Extent()

    def _walk(self) -> Iterator[Kernel]:
        """This kernel and all that are inside it."""
        stack = [self]
        while stack:
            yield (kernel := stack.pop())
            stack.extend(reversed(kernel._parts))

    @property
    def _is_resolved(self) -> bool:
        return not self._widths_to_learn()

    def _resolve(self, table: Table, weights: Floats | None) -> Kernel:
        """As `resolve`, for weights that are all positive."""
        self._check_numbers(table)
        if self._is_resolved:
            return self
        return self._learn(WholeRows(table, np.ones(len(table)) if weights is None else weights))

    def _resolve_in_batches(self, rows: Rows) -> Kernel:
        """As `resolve` on all rows. Each part that learns from them takes a pass or two."""
        if self._extent.size > 1 and any(part._columns_chosen for part in self._walk()):
            rows.fold(_check_batch, max, self)
        return self._learn(BatchedRows(rows))

    def _learn(self, rows: TrainingRows) -> Kernel:
        """This kernel with all that depends on the training rows filled in."""
        if not (rules := self._widths_to_learn()):
            return self
        spread = self._spread(rows) or 1.0
        widths = {name: rule(spread) for name, rule in rules.items()}
        return attrs.evolve(self, **widths)  # type: ignore[misc]

    def _widths_to_learn(self) -> dict[str, Callable[[float], float]]:
        """The parameters that are "scale", each with its value as a function of the spread."""
        return {
            field.alias: SCALE_RULES[field.metadata["role"]]
            for field in self._fields
            if field.metadata.get("role") in SCALE_RULES
            and isinstance(getattr(self, field.name), str)
        }

    def _spread(self, rows: TrainingRows) -> float:
        """About half the usual distance between two rows, as this kernel's formula measures it."""
        return rows.total_variance()

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int] | None:
        """The positions of the columns that are read (`as_numbers`, if so), or `None` for all."""
        return None

    @property
    def _columns_chosen(self) -> tuple[Column, ...]:
        """The columns that this node asks for, by position or name."""
        return ()

    def _check_numbers(self, table: Table) -> None:  # noqa: B027
        """Name all the columns with bad values at once, where each part would name only its own."""

    @property
    def _is_stationary(self) -> bool:
        """Whether shifting a column is known to change nothing."""
        return False

    @property
    def _has_period(self) -> bool:
        """Whether this node has a period, and so must see its columns in their own units."""
        return any(field.metadata.get("role") == "period" for field in self._fields)

    @property
    def _runs_user_code(self) -> bool:
        """Whether some part calls a user's function, which may be neither pure nor thread-safe."""
        return any(part._runs_user_code for part in self._parts)

    @property
    def _has_user_values(self) -> bool:
        """Whether some values come from the user, who may have computed them in float32."""
        return any(part._has_user_values for part in self._parts)

    @property
    def _has_row_gradient(self) -> bool:
        """Whether k(x, y) can be differentiated with respect to x."""
        return not self._runs_user_code and all(part._has_row_gradient for part in self._parts)

    def _doubt(self) -> str | None:
        """Why Mercer's condition is not proved for this node, given that it is for its parts."""
        if type(self).__module__.startswith("kernelkit."):
            return None
        return "a user's own formula comes with no proof"

    def _gram(self, X: Any, Y: Any) -> Gram:
        return kernels.arguments.gram_between(self, X, Y)


def _check_batch(batch: Batch, kernel: Kernel) -> int:
    kernel._check_numbers(batch.table)
    return len(batch.table)


def _is_operand(value: Any) -> bool:
    return isinstance(value, Kernel) or is_number(value)
