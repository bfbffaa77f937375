"""Compiled code reads and assigns the fields of records that Python has laid out."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernelkit.runtime.jit.pointers import address_of, as_array, call
from kernelkit.runtime.jit.records import (
    DoubleMatrix,
    Doubles,
    RealMatrix,
    Record,
    compile_entry,
)


class Table(Record):
    values: RealMatrix
    scale: float


class Sums(Record):
    done: bool = False
    table: Table
    count: int = 0
    by_row: Doubles
    squares: Doubles
    result: DoubleMatrix = None


def add_rows(sums: Sums, first: int) -> int:
    values = sums.table.values
    for i in range(first, len(values)):
        sums.by_row[sums.count] = sums.table.scale * (values[i, 0] + values[i, -1])
        sums.squares[sums.count] = values[i, 0] * values[i, 0]
        sums.count += 1
    sums.result = as_array(sums.by_row, 1, sums.count)
    sums.done = True
    return values.shape[1]


def change_scale(table: Table) -> int:
    table.scale = 0.0
    return 1


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_fields_are_read_and_assigned_through_nested_records(real):
    values = np.arange(300, dtype=real).reshape(100, 3)
    sums = Sums.with_arrays(98, table=Table(values=values.copy(), scale=0.5))
    gc.collect()  # only the record keeps the table and its array alive
    assert call(compile_entry(add_rows, real), sums, 2) == 3
    assert (sums.memory.count, sums.memory.done) == (98, True)
    assert_array_equal(sums.view("result", np.float64), [values[2:, 1]])


def test_compiled_code_may_not_assign_to_a_constant():
    with pytest.raises(TypeError, match=r"Table\.scale has no default"):
        compile_entry(change_scale)


def test_an_array_of_another_type_or_with_gaps_is_refused():
    for array in (np.ones(4, np.float32), np.ones(4)[::2]):
        with pytest.raises(AssertionError):
            Sums(by_row=array)


def test_read_only_and_empty_arrays_have_addresses():
    array = np.arange(5.0)
    frozen = np.broadcast_to(array, 5)
    assert address_of(frozen) == address_of(array) == address_of(array[:0]) == array.ctypes.data
