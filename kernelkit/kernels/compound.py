"""What all kernels that are made of other kernels have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import attrs

from kernelkit.data.summaries import TrainingRows
from kernelkit.data.table import Table
from kernelkit.kernels.base import Extent, Kernel

#: Printing, comparing and pickling recurse, and must stay within Python's stack.
MAX_DEPTH = 100
MAX_SIZE = 10_000


@attrs.frozen(repr=False)
class Compound(Kernel):
    """A node of an expression. It keeps a proof of Mercer's condition, by `_rule`."""

    #: The fields that are parameters, beside those of the parts.
    _own_parameters: ClassVar[tuple[str, ...]] = ()

    _measured: Extent = attrs.field(init=False, eq=False)
    #: Two kernels that hold all the parts, so that a long sum is not measured anew at each `+`.
    _joined: tuple[Kernel, ...] | None = attrs.field(
        default=None, kw_only=True, eq=False, metadata={"saved": False}
    )

    def __attrs_post_init__(self) -> None:
        parts = self._parts if self._joined is None else self._joined
        if any(part._is_pairwise for part in parts):
            raise ValueError(
                "Precomputed() stands alone; combine the matrices themselves before you pass them"
            )
        depths, sizes, name_sets = zip(*[part._extent for part in parts], strict=True)
        if self._joined is not None:  # a part of the same class has been flattened into this one
            depths = tuple(p._extent.depth - (type(p) is type(self)) for p in parts)
            object.__setattr__(self, "_joined", None)
        names = frozenset(self._own_names).union(*name_sets)
        if len(names) < len(self._own_names) + sum(map(len, name_sets)):
            every = [*self._own_names, *(name for each in name_sets for name in each)]
            raise ValueError(f'the name "{max(names, key=every.count)}" is used twice in a kernel')
        if max(depths) >= MAX_DEPTH:
            raise ValueError(
                f"a kernel may be nested at most {MAX_DEPTH} deep (the depth limit); plain sums "
                "and products are flat and don't count, or write the formula as one Function"
            )
        if sum(sizes) > MAX_SIZE:
            raise ValueError(
                f"a kernel may hold at most {MAX_SIZE:,} base kernels (the size limit); use ** in "
                "place of repeated factors, or write the formula as one Function"
            )
        object.__setattr__(self, "_measured", Extent(max(depths) + 1, sum(sizes), names))

    @property
    def _extent(self) -> Extent:
        return self._measured

    @property
    def _own_names(self) -> tuple[str, ...]:
        return ()

    @abstractmethod
    def _with_parts(self, parts: Sequence[Kernel]) -> Kernel:
        """The same operation on other parts."""

    @property
    def _is_resolved(self) -> bool:
        return all(part._is_resolved for part in self._parts)

    def _learn(self, rows: TrainingRows) -> Kernel:
        if self._is_resolved:
            return self
        return self._with_parts([part._learn(rows) for part in self._parts])

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int] | None:
        used: set[int] = set()
        for part in self._parts:
            if (columns := part._columns_used(table, as_numbers)) is None:
                return None
            used |= columns
        return used

    def _check_numbers(self, table: Table) -> None:
        if self._extent.size > 1 and not table.is_finite():
            used = self._columns_used(table, as_numbers=True)
            if used is not None:
                table.select(sorted(used)).numbers()
            elif not self._runs_user_code:
                table.numbers()

    @property
    def _is_stationary(self) -> bool:
        return all(part._is_stationary for part in self._parts)


@attrs.frozen(repr=False)
class Wrapper(Compound):
    """An operation on one kernel."""

    kernel: Kernel

    @property
    def _parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def _with_parts(self, parts: Sequence[Kernel]) -> Kernel:
        return attrs.evolve(self, kernel=parts[0])

    def _method(self, name: str, *arguments: str) -> str:
        return f"{bracketed(self.kernel, 3)}.{name}({', '.join(arguments)})"


def bracketed(kernel: Kernel, precedence: int) -> str:
    """The printed kernel, in brackets if it binds less tightly than `precedence`."""
    return repr(kernel) if kernel._precedence >= precedence else f"({kernel!r})"
