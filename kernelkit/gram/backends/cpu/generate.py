"""Writing a formula out as one loop for numba to compile.

The source is made of our own templates and of counters. Numbers are read at run time, and nothing
that a user wrote appears in it.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from kernelkit.formula.expression import INPUT, NUMBER
from kernelkit.formula.program import Program, Step
from kernelkit.gram.backends.cpu import elementary
from kernelkit.gram.backends.cpu.lanes import LANE_BYTES
from kernelkit.gram.backends.cpu.primitives import TILE_ROWS
from kernelkit.runtime.jit.compiler import compile_source

#: A last step that stands for several results, which are written to one tile each.
OUTPUTS = "outputs"

_THROUGH_THE_C_LIBRARY = (
    "sin cos tan arcsin arccos arctan arctan2 sinh cosh arcsinh arccosh arctanh hypot cbrt "
    "floor ceil rint trunc sign fmod remainder logaddexp fmin fmax copysign"
)

#: Every value is a float of the loop's type `real`; a truth value is 0 or 1.
_TEMPLATES: dict[Any, str] = {
    np.add: "{0} + {1}",
    np.subtract: "{0} - {1}",
    np.multiply: "{0} * {1}",
    np.divide: "{0} / {1}",
    np.negative: "-{0}",
    np.positive: "{0}",
    np.absolute: "abs({0})",
    np.fabs: "abs({0})",
    np.square: "{0} * {0}",
    np.reciprocal: "one / {0}",
    np.sqrt: "math.sqrt({0})",
    np.exp: "exp({0})",
    np.exp2: f"exp({{0}} * real({float(np.log(2))}))",
    np.expm1: "expm1({0})",
    np.log: "log({0})",
    np.log2: f"log({{0}}) * real({float(1 / np.log(2))})",
    np.log10: f"log({{0}}) * real({float(1 / np.log(10))})",
    np.log1p: "log1p({0})",
    np.tanh: "tanh({0})",
    # A negative base has a real power only for a whole exponent, and then the sign of (−1)ⁿ.
    np.power: (
        "(one if ({1} == zero) | (abs({0}) == one) else exp({1} * log(abs({0})))) * ("
        "one if {0} >= zero else -one if {1} - real(2) * np.floor({1} * real(0.5)) == one "
        "else one if (np.floor({1}) == {1}) | ({0} == -np.inf) else real(np.nan))"
    ),
    np.maximum: "{0} if ({0} > {1}) | ({0} != {0}) else {1}",
    np.minimum: "{0} if ({0} < {1}) | ({0} != {0}) else {1}",
    np.where: "{1} if {0} != zero else {2}",
    np.less: "real({0} < {1})",
    np.less_equal: "real({0} <= {1})",
    np.greater: "real({0} > {1})",
    np.greater_equal: "real({0} >= {1})",
    np.equal: "real({0} == {1})",
    np.not_equal: "real({0} != {1})",
    **dict.fromkeys([np.logical_and, np.bitwise_and], "real(({0} != zero) & ({1} != zero))"),
    **dict.fromkeys([np.logical_or, np.bitwise_or], "real(({0} != zero) | ({1} != zero))"),
    **dict.fromkeys([np.logical_not, np.invert], "real({0} == zero)"),
    **{
        (ufunc := getattr(np, name)): f"real(np.{name}({', '.join(['{}'] * ufunc.nin)}))"
        for name in _THROUGH_THE_C_LIBRARY.split()
    },
}


def can_compile(program: Program) -> bool:
    """Whether every operation of a formula has a template."""
    return all(op in _TEMPLATES or op in (INPUT, NUMBER) for op, _ in program.steps)


@cache
def compile_formula(steps: tuple[Step, ...], dtype: np.dtype[Any]) -> Any:
    """A C function `(tiles, numbers, count)` that writes the formula over the first tile."""
    pointer = numba.types.CPointer(numba.from_dtype(dtype))
    signature = numba.intp(pointer, pointer, numba.intp)
    return compile_source(_source(steps, dtype), "formula", elementary, signature)


def _source(steps: tuple[Step, ...], dtype: np.dtype[Any]) -> str:
    tile_size = TILE_ROWS * LANE_BYTES // dtype.itemsize
    before, inside = [f"real = np.{dtype.name}", "zero, one = real(0), real(1)"], []
    for position, (operation, operands) in enumerate(steps):
        if operation == NUMBER:
            before.append(f"v{position} = numbers[{operands[0]}]")
        elif operation == INPUT:
            inside.append(f"v{position} = tiles[{operands[0] * tile_size} + entry]")
        elif operation != OUTPUTS:
            value = _TEMPLATES[operation].format(*(f"v{operand}" for operand in operands))
            inside.append(f"v{position} = {value}")
    results = steps[-1].operands if steps[-1].operation == OUTPUTS else [len(steps) - 1]
    inside += [f"tiles[{k * tile_size} + entry] = v{result}" for k, result in enumerate(results)]
    # The bound on the count tells LLVM that the tiles do not overlap.
    body = [*before, f"for entry in range(min(count, {tile_size})):", *(f"    {s}" for s in inside)]
    body.append("return 1")
    return "def formula(tiles, numbers, count):\n" + "".join(f"    {line}\n" for line in body)
