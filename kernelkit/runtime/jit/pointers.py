"""Pointers to arrays and functions, through which separately compiled code calls each other.

Code on plain pointers takes numba much less time to compile than code on arrays.
"""

import ctypes
import math
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types

from kernelkit.arrays import Indices
from kernelkit.runtime.jit.compiler import instruction

CACHE_LINE = 64  # bytes

#: The type of a pointer whose target only its final receiver knows.
UNTYPED = types.CPointer(types.uint8)

#: A C function that returns an integer: the address of a compiled one, or a ctypes callback.
Function: TypeAlias = Any


def address_of(array: Any) -> int:
    """Where a contiguous array starts."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # five times as quick as below
    except (TypeError, ValueError):  # it is read-only or empty
        assert array.flags.c_contiguous
        return int(array.ctypes.data)


def aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """An empty array that starts on a cache line; a vector that straddles two loads slowly."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -address_of(memory) % CACHE_LINE)


def call(function: Function, *arguments: Any) -> int:
    """Call a compiled function from Python, without the GIL, on records and integers."""
    prototype = ctypes.CFUNCTYPE(ctypes.c_ssize_t, *[ctypes.c_ssize_t] * len(arguments))
    return int(prototype(function)(*arguments))


@instruction
def invoke(typing: Any, function: Any, *arguments: Any) -> Any:
    """Call a `Function` from compiled code. It receives an array as a pointer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], k) for k in range(len(arguments))]
        for k, kind in enumerate(arguments):
            if isinstance(kind, types.Array):
                values[k] = context.make_array(kind)(context, builder, values[k]).data
        prototype = ir.FunctionType(args[0].type, [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], prototype.as_pointer()), values)

    return types.intp(types.intp, types.StarArgTuple.from_types(arguments)), emit


@instruction
def untyped(typing: Any, pointer: Any) -> Any:
    """A pointer or a record, as an `UNTYPED` pointer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(UNTYPED))

    return UNTYPED(pointer), emit


@instruction
def as_array(typing: Any, pointer: Any, *shape: Any) -> Any:
    """The vector or matrix of that shape which starts at a pointer."""
    kind = types.Array(pointer.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        extents = [builder.extract_value(args[1], k) for k in range(len(shape))]
        return emit_array(context, builder, kind, args[0], extents)

    return kind(pointer, types.StarArgTuple.from_types(shape)), emit


def emit_array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """Emit the code that makes a contiguous vector or matrix of the numba type `kind`."""
    array = context.make_array(kind)(context, builder)
    element = context.get_data_type(kind.dtype)
    size = context.get_constant(types.intp, context.get_abi_sizeof(element))
    strides = [builder.mul(shape[-1], size), size][-kind.ndim :]
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def shared_counter() -> Indices:
    """An integer for the atomic operations below. It starts at 0, alone on its cache line."""
    return np.zeros(16, np.intp)[8:9]


@instruction
def atomic_read(typing: Any, counter: Any) -> Any:
    """A counter's value, after which all that its writer did before is visible."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(args[0], "acquire", 8)

    return types.intp(counter), emit


def _atomic(operation: str) -> Any:
    @instruction
    def apply(typing: Any, counter: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.atomic_rmw(operation, *args, "acq_rel")

        return types.intp(counter, types.intp), emit

    return apply


#: These take a counter and a value, and return the counter's earlier value.
atomic_add = _atomic("add")
atomic_swap = _atomic("xchg")
