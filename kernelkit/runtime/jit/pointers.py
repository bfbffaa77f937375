"""Passing arrays and functions by address, so that separately compiled code can call each other.

A *task* is a C function `task(context, job, start, stop)` on integers, which returns 0 if it fails.
The first two are the addresses of tables of integers.
"""

import ctypes
import struct
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types

from kernelkit.arrays import Indices
from kernelkit.runtime.jit.compiler import instruction

TASK_SIGNATURE = "intp(CPointer(intp), CPointer(intp), intp, intp)"

#: Makes the address of a task callable from Python, without the GIL.
as_task = ctypes.CFUNCTYPE(*[ctypes.c_ssize_t] * 5)


def describe(arrays: Iterable[Any]) -> Indices:
    """A table with the address, the length and the last extent of each contiguous array."""
    return np.array([(a.ctypes.data, len(a), a.shape[-1]) for a in arrays], dtype=np.intp).ravel()


#: The types that a *record*, a `NamedTuple` in memory, may hold besides `int` and `float`.
Integers: TypeAlias = Annotated[Any, types.CPointer(types.intp)]
Doubles: TypeAlias = Annotated[Any, types.CPointer(types.float64)]
Singles: TypeAlias = Annotated[Any, types.CPointer(types.float32)]


def pack(record: tuple[Any, ...]) -> Any:
    """Lay a record out in memory. A pointer is given as its contiguous array, or as an address."""
    values = [value.ctypes.data if isinstance(value, np.ndarray) else value for value in record]
    return np.frombuffer(struct.pack(_layout(type(record)), *values), np.intp)


@cache
def _layout(kind: Any) -> str:
    return "".join("d" if field is float else "n" for field in kind.__annotations__.values())


def record_reader(kind: Any) -> Any:
    """A function for compiled code, from an address to the record of this `kind` that lies there.

    Code on plain pointers takes numba much less time to compile than code on arrays.
    """
    numbers = {int: types.intp, float: types.float64}
    fields = [numbers.get(each) or each.__metadata__[0] for each in kind.__annotations__.values()]
    record = types.NamedTuple(fields, kind)

    @instruction
    def read(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            layout = context.get_value_type(record)
            return builder.load(builder.inttoptr(args[0], layout.as_pointer()))

        return record(types.intp), emit

    return read


@instruction
def pointer_to(typing: Any, address: Any, kind: Any) -> Any:
    """An address, as a pointer to the NumPy type `kind`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(kind.dtype)(types.intp, kind), emit


@instruction
def address_of(typing: Any, pointer: Any) -> Any:
    """A pointer, as an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.intp))

    return types.intp(pointer), emit


def _array_at(dimensions: int) -> Any:
    @instruction
    def view(typing: Any, table: Any, place: Any, kind: Any) -> Any:
        array_type = types.Array(kind.dtype, dimensions, "C")

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first, number = builder.gep(args[0], [args[1]]), args[1].type
            address, *shape = (
                builder.load(builder.gep(first, [number(k)])) for k in range(1 + dimensions)
            )
            array, size = context.make_array(array_type)(context, builder), kind.dtype.bitwidth // 8
            strides = [builder.mul(shape[-1], number(size)), number(size)][-dimensions:]
            data = builder.inttoptr(address, array.data.type)
            context.populate_array(
                array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
            )
            return array._getvalue()

        return array_type(table, types.intp, kind), emit

    return view


#: These take a pointer to a table, the place of an array's description in it, and a NumPy type.
vector_at, matrix_at = _array_at(1), _array_at(2)


@instruction
def invoke(typing: Any, address: Any, *arguments: Any) -> Any:
    """Call the C function at `address`, which takes numbers and returns an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], k) for k in range(len(arguments))]
        kind = ir.FunctionType(args[0].type, [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.intp(types.intp, types.StarArgTuple.from_types(arguments)), emit


@instruction
def atomic_read(typing: Any, pointer: Any, index: Any) -> Any:
    """An element, after which all that its writer did before is visible."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(builder.gep(args[0], [args[1]]), "acquire", 8)

    return types.intp(pointer, types.intp), emit


def _atomic(operation: str) -> Any:
    @instruction
    def apply(typing: Any, pointer: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            place = builder.gep(args[0], [args[1]])
            return builder.atomic_rmw(operation, place, args[2], "acq_rel")

        return types.intp(pointer, types.intp, types.intp), emit

    return apply


#: These take a pointer, an index and a value, and return the element's earlier value.
atomic_add, atomic_swap = _atomic("add"), _atomic("xchg")
