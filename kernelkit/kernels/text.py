"""Kernels on categories and strings."""

import attrs

from kernelkit.data.categories import SameKinds
from kernelkit.data.table import Table
from kernelkit.data.tokens import Categories, Substrings, Text
from kernelkit.formula.expression import Expression
from kernelkit.gram.backends.cpu.subsequence import LONGEST, CommonSubsequences
from kernelkit.gram.plan import Metric, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import SHARE, WHOLE, checked_field
from kernelkit.registry import register


class SymbolicKernel(Kernel):
    """A kernel that compares values for equality alone, so their scale means nothing to it."""

    __slots__ = ()

    def _columns_used(self, table: Table, as_numbers: bool = False) -> set[int] | None:
        return set() if as_numbers else None

    @property
    def _has_row_gradient(self) -> bool:
        return False

    @property
    def _is_stationary(self) -> bool:
        return True


@register("overlap")
@attrs.frozen(kw_only=True, repr=False)
class Overlap(SymbolicKernel):
    """The share of columns whose categories are equal.

    Categories are matched by value. A string is one category, and so is being missing.
    """

    def _formula(self, view: View) -> Expression:
        return Primitive(Metric.PRODUCT, (*view, SameKinds(), Categories()))()


@register("spectrum")
@attrs.frozen(kw_only=True, repr=False)
class Spectrum(SymbolicKernel):
    """Σᵤ cᵤ(s) cᵤ(t), where cᵤ counts the occurrences of a string u of `length` code points.

    From Leslie, Eskin and Noble (2002).
    """

    _reads_text = True

    length: int = checked_field(3, "fixed", WHOLE)

    def _formula(self, view: View) -> Expression:
        return Primitive(Metric.PRODUCT, (*view, Text("Spectrum"), Substrings(self.length)))()


@register("subsequence")
@attrs.frozen(kw_only=True, repr=False)
class Subsequence(SymbolicKernel):
    """Σᵤ φᵤ(s) φᵤ(t) over the strings u of `length` code points (Lodhi and others, 2002).

    φᵤ(s) adds decay^span for each way that u occurs in s, gaps allowed, where the span runs from
    its first character to its last.
    """

    _reads_text = True

    length: int = checked_field(3, "fixed", WHOLE)
    decay: float = checked_field(0.5, "shape", SHARE)

    def _formula(self, view: View) -> Expression:
        measure = CommonSubsequences(self.length, self.decay)
        return Primitive(measure, (*view, Text("Subsequence", LONGEST)))()
