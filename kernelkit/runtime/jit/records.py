"""Records that Python lays out in memory, and whose fields compiled code uses by name.

    class Walk(Record):
        steps: Doubles         # no default: Python gives it, and it never changes
        position: float = 0.0  # a default: it starts at zero, and compiled code may assign to it

    def advance(walk: Walk, k: int) -> int:
        walk.position += walk.steps[k]
        return 1

    call(compile_entry(advance), Walk(steps=np.ones(3)), 2)

A field is an `int`, a `float`, a `bool`, another record, or one of the types defined here.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeAlias, dataclass_transform

import numpy as np
from numba import extending, from_dtype, types

from kernelkit.runtime.jit.compiler import compile_callback
from kernelkit.runtime.jit.pointers import (
    CACHE_LINE,
    UNTYPED,
    Function,
    address_of,
    emit_array,
)


class Field(NamedTuple):
    """How a field lies in memory, how a value gets there, and its numba type given `real`."""

    c_type: Any
    to_c: Callable[[Any], Any]
    numba_type: Callable[[Any], Any]


def array_of(dtype: Any, dimensions: int) -> Field:
    """A vector, a matrix or, with 0 dimensions, a pointer. A `dtype` of None stands for `real`."""

    def to_c(array: Any) -> Any:
        assert dtype is None or array.dtype == dtype
        return (address_of(array), *array.shape) if dimensions else address_of(array)

    def numba_type(real: Any) -> Any:
        element = from_dtype(np.dtype(real if dtype is None else dtype))
        return types.Array(element, dimensions, "C") if dimensions else types.CPointer(element)

    c_type = ctypes.c_ssize_t * (1 + dimensions) if dimensions else ctypes.c_void_p
    return Field(c_type, to_c, numba_type)


_address = attrgetter("_as_parameter_")


def _function_to_c(function: Function) -> Any:
    return function if isinstance(function, int) else ctypes.c_ssize_t.from_buffer(function)


def _records_to_c(records: list["Record"]) -> Any:
    return (ctypes.c_void_p * len(records))(*map(_address, records))


#: Pointers, which have no length. `Reals` are in the float type that the reader is compiled for.
Flags: TypeAlias = Annotated[Any, array_of(np.int8, 0)]
Integers: TypeAlias = Annotated[Any, array_of(np.intp, 0)]
Singles: TypeAlias = Annotated[Any, array_of(np.float32, 0)]
Doubles: TypeAlias = Annotated[Any, array_of(np.float64, 0)]
Reals: TypeAlias = Annotated[Any, array_of(None, 0)]
Untyped: TypeAlias = Annotated[Any, array_of(np.uint8, 0)]

#: Arrays, which know their shape.
IntegerVector: TypeAlias = Annotated[Any, array_of(np.intp, 1)]
RealVector: TypeAlias = Annotated[Any, array_of(None, 1)]
RealMatrix: TypeAlias = Annotated[Any, array_of(None, 2)]
DoubleMatrix: TypeAlias = Annotated[Any, array_of(np.float64, 2)]

#: A `Function`, for `invoke`.
Callee: TypeAlias = Annotated[Any, Field(ctypes.c_ssize_t, _function_to_c, lambda _: types.intp)]

#: A list of records of any class. Compiled code can only hand one on to a `Function`.
Records: TypeAlias = Annotated[
    Any, Field(ctypes.POINTER(ctypes.c_void_p), _records_to_c, lambda _: types.CPointer(UNTYPED))
]

_NUMBERS = {
    int: Field(ctypes.c_ssize_t, int, lambda _: types.intp),
    float: Field(ctypes.c_double, float, lambda _: types.float64),
    bool: Field(ctypes.c_bool, bool, lambda _: types.boolean),
}


def _field(annotation: Any) -> Field:
    if isinstance(annotation, type) and issubclass(annotation, Record):
        return Field(ctypes.c_void_p, _address, lambda real: _RecordType(annotation, real))
    return _NUMBERS.get(annotation) or annotation.__metadata__[0]


@dataclass_transform(kw_only_default=True)
class Record:
    """A C structure that keeps alive all that it points to.

    In Python, an attribute holds the value that was given. `memory` holds the present ones.
    """

    _fields: ClassVar[dict[str, Field]]
    _constants: ClassVar[list[str]]
    _structure: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls._fields = {name: _field(kind) for name, kind in cls.__annotations__.items()}
        cls._constants = [name for name in cls._fields if name not in vars(cls)]
        names = sorted(cls._fields, key=lambda name: name in vars(cls))  # the constants first
        layout = [(name, cls._fields[name].c_type) for name in names]
        cls._structure = type(cls.__name__, (ctypes.Structure,), {"_fields_": layout})

    def __init__(self, *addresses: int, **values: Any) -> None:
        """`addresses` are for `with_arrays`, and go to the constants in their order."""
        self.__dict__ = values
        memory, fields = self._structure(*addresses), self._fields
        for name, value in values.items():
            setattr(memory, name, fields[name].to_c(value))
        self.memory = memory
        self._as_parameter_ = ctypes.addressof(memory)  # what ctypes passes for this object

    @classmethod
    def with_arrays(cls, length: int, **values: Any) -> Self:
        """A record whose constants, unless given, point to room for `length` elements each."""
        # At an odd number of cache lines apart, the arrays don't compete for the same cache sets.
        spacing = CACHE_LINE * ((8 * length // CACHE_LINE + 1) | 1)
        size = spacing * len(cls._constants)
        arrays = np.empty(size + CACHE_LINE, np.uint8)
        first = (address_of(arrays) // CACHE_LINE + 1) * CACHE_LINE
        record = cls(*range(first, first + size, spacing), **values)
        vars(record)["_arrays"] = arrays
        return record

    def view(self, name: str, dtype: Any) -> Any:
        """The array that compiled code has assigned to a field."""
        address, *shape = getattr(self.memory, name)
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(address))


@cache
def compile_entry(function: Any, real: Any = np.uint8) -> Function:
    """Compile a function for the records and numbers that its annotations name.

    `real` is the float type of their `Reals`, and takes the place of the global of that name.
    Without one, the function can hand `Reals` on but not read them.
    """
    from kernelkit.runtime.jit.numba_internals import declare_attributes

    declare_attributes(_RecordType)
    kinds = [_field(kind).numba_type(real) for kind in function.__annotations__.values()]
    return compile_callback(function, kinds[-1](*kinds[:-1]), real=real)


class _RecordType(types.Type):  # type: ignore[misc]
    """To numba, a record is a pointer to its memory."""

    def __init__(self, kind: type[Record], real: Any) -> None:
        self.kind, self.real = kind, real
        super().__init__(f"{kind.__module__}.{kind.__name__}[{real.__name__}]")

    def field_type(self, name: str) -> Any:
        return self.kind._fields[name].numba_type(self.real)


extending.register_model(_RecordType)(extending.models.OpaqueModel)


def _slots(context: Any, builder: Any, record: _RecordType, pointer: Any, name: str) -> list[Any]:
    """Pointers to the parts of a field: one, or for an array its data and then its extents."""
    kind = record.field_type(name)
    parts = [UNTYPED, *[types.intp] * kind.ndim] if isinstance(kind, types.Array) else [kind]
    first = getattr(record.kind._structure, name).offset
    return [
        builder.bitcast(
            builder.gep(pointer, [context.get_constant(types.intp, first + 8 * k)]),
            context.get_data_type(part).as_pointer(),
        )
        for k, part in enumerate(parts)
    ]


@extending.lower_getattr_generic(_RecordType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, record: _RecordType, pointer: Any, name: str) -> Any:
    kind = record.field_type(name)
    loads = [builder.load(slot) for slot in _slots(context, builder, record, pointer, name)]
    if name in record.kind._constants:  # LLVM may then move the loads out of loops
        for load in loads:
            load.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(kind, types.Array):
        return emit_array(context, builder, kind, loads[0], loads[1:])
    return context.data_model_manager[kind].from_data(builder, loads[0])


@extending.lower_setattr_generic(_RecordType)  # type: ignore[untyped-decorator]
def _assign_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (record, kind), (pointer, value) = signature.args, args
    if name in record.kind._constants:
        raise TypeError(f"{record.kind.__name__}.{name} has no default, so it is constant")
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        data = builder.bitcast(array.data, context.get_value_type(UNTYPED))
        parts = [data, *(builder.extract_value(array.shape, k) for k in range(kind.ndim))]
    else:
        parts = [context.data_model_manager[kind].as_data(builder, value)]
    for part, slot in zip(parts, _slots(context, builder, record, pointer, name), strict=True):
        builder.store(part, slot)
