"""A numba type for a fixed number of floats that live in vector registers.

LLVM vectorises element-wise loops by itself, but does not keep a block of running sums in
registers, and that is what makes a matrix product fast. `Lanes` is LLVM's own portable vector type;
it spans several registers of whatever processor compiles it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from kernelkit.runtime.jit.compiler import instruction, processor

#: Four rows of running sums take half of the registers: 32 of 64 bytes with AVX-512, else 16 of
#: 32 bytes (AVX2) or 32 of 16 bytes (NEON).
LANE_BYTES = 256 if "+avx512f" in processor() else 64


class Lanes(types.Type):  # type: ignore[misc]
    """`LANE_BYTES` of floats of one type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, LANE_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _element(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector = context.get_value_type(Lanes(signature.args[0].dtype))
    return builder.bitcast(_element(context, builder, signature, args), vector.as_pointer())


@instruction
def lane_count(typing: Any, array: Any) -> Any:
    """How many of the array's elements fill the lanes."""
    count = Lanes(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@instruction
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The lanes that start at a flat offset into a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@instruction
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes at a flat offset into a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


def _broadcast(context: Any, builder: Any, lanes: Lanes, value: Any) -> Any:
    blank = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), lanes.count)(None))


@instruction
def spread(typing: Any, like: Any, value: Any) -> Any:
    """One number in every lane, in the float type of `like` (an array, or lanes)."""
    lanes = Lanes(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, lanes, args[1])

    return lanes(like, like.dtype), emit


@instruction
def load_spread(typing: Any, array: Any, offset: Any) -> Any:
    """The element at a flat offset into a contiguous array, in every lane."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = builder.load(_element(context, builder, signature, args))
        return _broadcast(context, builder, lanes, element)

    return lanes(array, types.intp), emit


@instruction
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = args[0].type.element
        name = f"llvm.vector.reduce.fadd.v{lanes.count}f{lanes.dtype.bitwidth}"
        kind = ir.FunctionType(element, [element, args[0].type])
        reduce = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
        return builder.call(reduce, [element(-0.0), args[0]], fastmath=("reassoc",))

    return lanes.dtype(lanes), emit


@instruction
def all_at_least(typing: Any, a: Any, b: Any) -> Any:
    """Whether a ≥ b in every lane; false if any is NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *args), ir.IntType(a.count))
        return builder.icmp_signed("==", bits, bits.type(-1))

    return types.boolean(a, b), emit


@instruction
def where_equal(typing: Any, a: Any, b: Any, values: Any) -> Any:
    """`values` in the lanes where a equals b, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", *args[:2]), args[2], args[2].type(None))

    return values(a, b, values), emit


@instruction
def transpose(
    typing: Any, source: Any, rows: Any, width: Any, offset: Any, target: Any, at: Any, stride: Any
) -> Any:
    """Copy 8 × 8 values. Line k of `target`, from `at + k·stride` on, gets column `offset + k` of
    the first eight `rows` of `source`, which is `width` wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        origin, numbers, destination = (
            context.make_array(signature.args[k])(context, builder, args[k]).data for k in (0, 1, 4)
        )
        eight, index = ir.VectorType(context.get_value_type(source.dtype), 8), args[2].type

        def place(base: Any, line: Any, step: Any, start: Any) -> Any:
            pointer = builder.gep(base, [builder.add(builder.mul(line, step), start)])
            return builder.bitcast(pointer, eight.as_pointer())

        chosen = [builder.load(builder.gep(numbers, [index(k)])) for k in range(8)]
        lines = [builder.load(place(origin, row, args[2], args[3]), align=4) for row in chosen]
        zips = [
            ir.VectorType(ir.IntType(32), 8)([h + k // 2 + k % 2 * 8 for k in range(8)])
            for h in (0, 4)
        ]
        for _ in range(3):  # three perfect shuffles
            lines = [
                builder.shuffle_vector(lines[k], lines[k + 4], z) for k in range(4) for z in zips
            ]
        for k, line in enumerate(lines):
            builder.store(line, place(destination, index(k), args[6], args[5]), align=4)

    return types.void(source, rows, types.intp, types.intp, target, types.intp, types.intp), emit


def _lane_by_lane(build: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    @instruction
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, args: build(builder, *args)

    return apply


def _define_operator(symbol: Any, opcode: str) -> None:
    @type_callable(symbol)  # type: ignore[untyped-decorator]
    def result_type(typing: Any) -> Any:
        return lambda a, b: a if isinstance(a, Lanes) and a == b else None

    @lower_builtin(symbol, Lanes, Lanes)  # type: ignore[untyped-decorator]
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, opcode)(*args, flags=("contract",))


smaller = _lane_by_lane(lambda ir, a, b: ir.select(ir.fcmp_ordered("<", a, b), a, b))
larger = _lane_by_lane(lambda ir, a, b: ir.select(ir.fcmp_ordered(">", a, b), a, b))
_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
