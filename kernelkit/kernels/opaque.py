"""Kernels whose values come from the user."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Matrix
from kernelkit.data.table import as_dense
from kernelkit.data.transforms import for_user, function_name
from kernelkit.formula.expression import Expression
from kernelkit.gram.plan import Opaque, Primitive, View
from kernelkit.kernels.base import Kernel
from kernelkit.registry import register


@attrs.frozen(repr=False)
class Function(Kernel):
    """A kernel given by `f(X, Y)`, which returns the block of the Gram matrix between two arrays.

    `mercer=True` is your word that it is a Mercer kernel; learners then skip their check.
    """

    _runs_user_code = True
    _has_user_values = True

    f: Callable[[Any, Any], Any] = attrs.field(
        hash=False, validator=attrs.validators.is_callable(), metadata={"role": "fixed"}
    )
    mercer: bool = attrs.field(
        default=False,
        kw_only=True,
        validator=attrs.validators.in_((False, True)),
        metadata={"role": "fixed"},
    )

    def _formula(self, view: View) -> Expression:
        return Primitive(_Call(self), view)()

    def _doubt(self) -> str | None:
        return None if self.mercer else "it was not declared with mercer=True"

    def __repr__(self) -> str:
        return f"Function({function_name(self.f)}{', mercer=True' if self.mercer else ''})"


@attrs.frozen
class _Call(Opaque):
    kernel: Function

    def block(self, x: Matrix, y: Matrix) -> Floats:
        block = np.asarray(as_dense(self.kernel.f(for_user(x), for_user(y))))
        if block.shape != (x.shape[0], y.shape[0]):
            raise ValueError(
                f"{self.kernel!r} returned shape {block.shape} for {x.shape[0]} and "
                f"{y.shape[0]} rows; it must return a matrix with one entry for each pair of rows"
            )
        if block.dtype.kind not in "biuf":
            raise ValueError(
                f"{self.kernel!r} returned {block.dtype} values; they must be real numbers"
            )
        return block.astype(np.float64, copy=False)


@register("precomputed")
@attrs.frozen(kw_only=True, repr=False)
class Precomputed(Kernel):
    """X is the Gram matrix itself: n × n to fit, and m × n to predict. It stands alone."""

    _is_pairwise = True
    _has_user_values = True

    def _formula(self, view: View) -> Expression:
        raise TypeError("Precomputed() has no formula")

    def _doubt(self) -> str:
        return "a matrix says nothing of other rows"
