"""Turning what users pass as X into a table."""

import numbers
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from kernelkit.data.table import Table

_NUMBER_TYPES = (numbers.Real, Decimal, np.bool_, type(None))


def read_table(X: Any, name: str = "X") -> Table:
    """Read an array, nested lists, a sparse matrix or a data frame. `X` is never changed.

    The table may share memory with `X`; `Table.take` copies.
    """
    if isinstance(X, Table):
        return X
    if sparse.issparse(X):
        _check_shape(X.shape, X.dtype, name)
        return Table(_canonical(X))
    if not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X):
        return _read_frame(nw.from_native(X, eager_only=True), name)
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of {name} do not all have the same length") from error
    _check_shape(array.shape, array.dtype, name)
    if array.dtype.kind in "biuf":
        return Table(np.ascontiguousarray(array, dtype=np.float64))
    if array.dtype.kind in "US":  # in nested lists, one string turns every number into text
        array = np.asarray(X, dtype=object)
    return _from_columns(list(array.T), None)


def align(
    table: Table,
    names: tuple[str, ...] | None,
    width: int,
    owner: str,
    used: set[int] | None = None,
) -> Table:
    """Give `table` the columns that `owner` saw: by name if both have names, else by position.

    Only the columns at the positions `used` (by default, all) must be among the names.
    """
    if names is not None and table.names is not None:
        if table.names == names:
            return table
        present = set(table.names)
        found = table.select(
            [
                name if name in present or used is None or position in used else 0
                for position, name in enumerate(names)
            ]
        )
        return Table(found.values, names, found.other)
    if table.width != width:
        raise ValueError(
            f"X has {table.width} features, but {owner} is expecting {width} features as input"
        )
    return table if names is None else Table(table.values, names, table.other)


def _check_shape(shape: tuple[int, ...], dtype: Any, name: str) -> None:
    if dtype is not None and dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array with one row a sample, but {name} has shape {shape}. Reshape "
            "your data with reshape(-1, 1) if it is one column, or reshape(1, -1) if it is one row"
        )
    for size, noun, term in zip(shape, ("rows", "columns"), ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"{name} has no {noun}: found 0 {term}(s) (shape={shape}) while a minimum of 1 "
                "is required."
            )


def _canonical(X: Any) -> Any:
    """CSR with sorted indices and no repeated entries or stored zeros."""
    # The cast comes first: repeated entries could overflow a narrow type as they are summed.
    if X.format == "coo":
        X = sparse.coo_array((X.data.astype(np.float64), X.coords), shape=X.shape)
    matrix = sparse.csr_array(X, dtype=np.float64)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def _read_frame(frame: Any, name: str) -> Table:
    _check_shape(frame.shape, None, name)
    names = tuple(frame.columns)
    names_or_none = names if any(isinstance(label, str) for label in names) else None
    columns = []
    for series in frame.iter_columns():
        if series.dtype.is_numeric() or series.dtype == nw.Boolean:
            column = series.to_numpy()
            if column.dtype.kind not in "biuf":
                column = series.cast(nw.Float64).to_numpy()
        else:
            column = np.fromiter(series.to_list(), dtype=object, count=len(series))
            column[series.is_null().to_numpy()] = None
        columns.append(column)
    return _from_columns(columns, names_or_none and tuple(map(str, names)))


def _from_columns(columns: list[Any], names: tuple[str, ...] | None) -> Table:
    values = np.zeros((len(columns), len(columns[0])))
    other = {}
    for position, column in enumerate(columns):
        if column.dtype.kind in "biuf" or (
            column.dtype.kind == "O"
            and all(issubclass(kind, _NUMBER_TYPES) for kind in set(map(type, column)))
        ):
            values[position] = column
        else:
            other[position] = np.fromiter(column, dtype=object, count=len(column))
    return Table(np.ascontiguousarray(values.T), names, other)
