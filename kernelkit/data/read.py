"""Turning what users pass as X into a table."""

import numbers
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from kernelkit.data.labels import Names, are_positions, as_name, as_names
from kernelkit.data.table import Table

_NUMBER_TYPES = (numbers.Real, Decimal, np.bool_, type(None))
_TOO_WIDE = (nw.Int128, nw.UInt128)
_WITH_NAN = (float, np.floating, np.datetime64, np.timedelta64)


def read_table(X: Any, name: str = "X") -> Table:
    """Read an array, nested lists, a sparse matrix, a data frame or dicts. `X` is never changed.

    A dict is one row. The table may share memory with `X`; `Table.take` copies.
    """
    if isinstance(X, Table):
        return X
    if sparse.issparse(X):
        _check_shape(X.shape, X.dtype, name)
        return Table(_canonical(X))
    if not isinstance(X, np.ndarray):
        if records := _as_records(X):
            return _read_records(records, name)
        if (frame := as_frame(X)) is not None:
            return _read_frame(frame, name)
        if nw.dependencies.is_into_series(X):
            series = nw.from_native(X, series_only=True)
            if not series.dtype.is_numeric():
                _check_shape((len(series), 1), None, name)
                return _from_columns([_read_series(series)], None, len(series))
        if isinstance(X, list | tuple) and X and (isinstance(X[0], str) or X[0] is None):
            X = np.fromiter(X, dtype=object, count=len(X))  # not padded to the longest string
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of {name} do not all have the same length") from error
    if array.dtype.kind in "UST":  # in nested lists, one string turns every number into text
        array = np.asarray(X, dtype=object)
    if array.ndim == 1 and array.dtype.kind == "O" and any(isinstance(x, str) for x in array):
        array = array[:, None]  # text is one column; numbers could as well be one row
    _check_shape(array.shape, array.dtype, name)
    if array.dtype.kind in "biuf":
        return Table(np.ascontiguousarray(array, dtype=np.float64))
    return _from_columns([_read_objects(column) for column in array.T], None, len(array))


def as_frame(X: Any) -> Any:
    """A data frame of any library as one of Narwhals. Other input gives `None`."""
    X = eager(X)
    return nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None


def eager(X: Any) -> Any:
    """A lazy frame computed, or a record batch as a table. Other input stays as it is."""
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(X, pyarrow.RecordBatch):
        return pyarrow.Table.from_batches([X])
    if nw.dependencies.is_dask_dataframe(X):
        return X.compute()
    return X.collect() if nw.dependencies.is_polars_lazyframe(X) else X


def read_new_rows(
    X: Any, names: Names | None, width: int, owner: str, used: set[int] | None
) -> Table:
    """Read rows to predict, and `align` them with those that `owner` was fitted on."""
    if not (isinstance(X, np.ndarray) or sparse.issparse(X)):
        if names is None and _as_records(X):
            raise ValueError(
                f"{owner} was fitted without column names, so a dict can't be matched with its "
                "columns; pass an array, or fit on a data frame"
            )
        if nw.dependencies.is_pandas_series(X) and _is_row(X, names or (), width):
            X = [X.tolist()] if names is None else X.to_dict()
    table = read_table(X)
    if table.width != width and table.names is None and used is None:
        table.numbers()  # of two faults, scikit-learn expects a bad value to be named first
    return align(table, names, width, owner, used)


def _is_row(series: Any, names: Names, width: int) -> bool:
    """Whether a series of pandas is one row, as `frame.iloc[0]` is, and not one column."""
    if 1 < width == len(series):
        return True
    return not {name for name in names if isinstance(name, str)}.isdisjoint(
        map(as_name, series.index)
    )


def align(
    table: Table, names: Names | None, width: int, owner: str, used: set[int] | None = None
) -> Table:
    """Give `table` the columns that `owner` saw: by name if both have names, else by position.

    Only the columns at the positions `used` (by default, all) must be among the names.
    """
    if table.names == names and table.width == width:
        return table
    if names is not None and table.names is not None and _match_by_name(table.names, names):
        present = set(map(str, table.names))
        found = table.select(
            [
                name if name in present or used is None or position in used else 0
                for position, name in enumerate(map(str, names))
            ]
        )
        return Table(found.values, names, found.other, table.row_ids)
    if table.width != width:
        raise ValueError(
            f"X has {table.width} features, but {owner} is expecting {width} features as input"
        )
    return Table(table.values, names, table.other, table.row_ids)


def _match_by_name(given: Names, expected: Names) -> bool:
    """The labels 0, 1, 2, … count as none at all, unless the other side has them too."""
    if are_positions(given):
        return set(expected) <= set(given) and not are_positions(expected)
    return not (are_positions(expected) and set(given).isdisjoint(expected))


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
    if X.format in ("csr", "csc") and X.nnz:  # SciPy does not check, and compiled code trusts it
        limit, stored = X.shape[X.format == "csr"], X.indices[: X.nnz]
        if stored.min() < 0 or stored.max() >= limit or (np.diff(X.indptr) < 0).any():
            raise ValueError(
                f"the sparse matrix is malformed: its indices run from {stored.min()} to "
                f"{stored.max()} for a shape of {X.shape}, or its indptr falls"
            )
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
    names = as_names(frame.columns)
    if nw.dependencies.is_pandas_dataframe(native := frame.to_native()):
        plain = all(
            isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(native.dtypes)
        )
    else:
        plain = all(map(_is_numpy_number, frame.schema.dtypes()))
    if plain:  # a wide frame is much faster to convert whole
        return Table(np.ascontiguousarray(frame.to_numpy(), dtype=np.float64), names)
    return _from_columns([_read_series(each) for each in frame.iter_columns()], names, len(frame))


def _is_numpy_number(dtype: Any) -> bool:
    return bool(dtype.is_float() or dtype.is_integer()) and type(dtype) not in _TOO_WIDE


def _as_records(X: Any) -> Sequence[Mapping[Any, Any]]:
    """The rows of a dict or of a list of dicts. Other input has none."""
    rows = X if isinstance(X, list | tuple) else [X]
    return rows if all(isinstance(row, Mapping) for row in rows) else []


def _read_records(records: Sequence[Mapping[Any, Any]], name: str) -> Table:
    """A key that some rows lack is a missing value in them."""
    keys = list({key: None for record in records for key in record})
    _check_shape((len(records), len(keys)), None, name)
    rows = [[record.get(key) for key in keys] for record in records]
    if {type(value) for row in rows for value in row} <= {int, float, np.float64}:
        return Table(np.array(rows, dtype=np.float64), as_names(keys))
    columns = [_read_objects(column) for column in zip(*rows, strict=True)]
    return _from_columns(columns, as_names(keys), len(rows))


def _read_series(series: Any) -> Any:
    """Numbers with NaN for what is missing, or else objects with `None`."""
    dtype = series.dtype
    if _is_numpy_number(dtype) and (column := series.to_numpy()).dtype.kind in "iuf":
        return column
    if dtype.is_numeric() or dtype == nw.Boolean:
        return series.cast(nw.Float64).to_numpy()
    column = np.fromiter(series.to_list(), dtype=object, count=len(series))
    column[series.is_null().to_numpy()] = None
    is_category = dtype in (nw.Categorical, nw.Enum)
    return column if is_category else _read_objects(column)


def _read_objects(column: Any) -> Any:
    """As `_read_series`, for one column of an array."""
    column = np.fromiter(column, dtype=object, count=len(column))
    kinds = set(map(type, column))
    if markers := {kind for kind in kinds if kind.__name__ in ("NAType", "NaTType")}:
        column[[type(value) in markers for value in column]] = None
    if np.timedelta64 not in kinds and all(issubclass(k, _NUMBER_TYPES) for k in kinds - markers):
        return column.astype(np.float64)
    if any(issubclass(kind, _WITH_NAN) for kind in kinds):
        column[[isinstance(v, _WITH_NAN) and v != v for v in column]] = None
    return column


def _from_columns(columns: list[Any], names: Names | None, count: int) -> Table:
    other = {position: column for position, column in enumerate(columns) if column.dtype == object}
    values = np.zeros((len(columns), count))
    for position, column in enumerate(columns):
        if position not in other:
            values[position] = column
    return Table(np.ascontiguousarray(values.T), names, other)
