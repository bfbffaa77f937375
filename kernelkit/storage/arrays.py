"""Records for the arrays that are more than plain bytes: sparse, masked, of text or of objects."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.fields import NONE, Fields, Group
from kernelkit.storage.tree import Record


def _sparse_fields(matrix: Any) -> dict[str, Any]:
    return {
        "width": int(matrix.shape[1]),
        "starts": matrix.indptr,
        "columns": matrix.indices[: matrix.nnz],
        "values": matrix.data[: matrix.nnz],
    }


def _sparse(fields: Fields) -> Any:
    """SciPy and our compiled loops trust all of this."""
    width, values = fields.whole("width"), fields.array("values", "float64", None)
    columns = fields.indices("columns", len(values), width)
    starts = fields.indices("starts", None, len(values) + 1)
    spans_all = len(starts) and starts[0] == 0 and starts[-1] == len(values)
    fields.require(spans_all and (np.diff(starts) >= 0).all(), "starts", "rise from 0 to the end")
    matrix = sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, width))
    fields.require(matrix.has_canonical_format, "columns", "ascend within each row")
    return matrix


def _masked_fields(array: Any) -> dict[str, Any]:
    mask, values = np.ma.getmaskarray(array), array.data.copy()
    values[mask] = None if array.dtype == object else np.zeros((), array.dtype)  # or stray memory
    return {"mask": mask, "values": values}


def _masked(fields: Fields) -> Any:
    mask = fields.array("mask", "bool", None)
    return np.ma.MaskedArray(fields.array("values", "", len(mask)), mask)


def _packed(column: Any) -> Any:
    """A column of objects, in arrays if it is all floats or all text."""
    items = column.tolist()
    kinds = set(map(type, items))
    if kinds == {float}:
        return Group(floats=np.array(items))
    if not kinds <= {str, NONE}:
        return items
    text = "".join(filter(None, items)).encode(errors="surrogatepass")
    lengths = np.array([-1 if item is None else len(item) for item in items], np.int64)
    return Group(text=np.frombuffer(text, np.uint8), lengths=lengths)


def _unpacked(column: Any) -> list[Any]:
    if isinstance(column, list):
        return column
    if "floats" in column:
        return column.array("floats", "float64", None).tolist()  # type: ignore[no-any-return]
    text = column.array("text", "uint8", None).tobytes().decode(errors="surrogatepass")
    lengths = column.indices("lengths", None, len(text) + 1, lowest=-1)
    ends = [0, *lengths.clip(min=0).cumsum().tolist()]
    column.require(ends[-1] == len(text), "lengths", "add up to the length of the text")
    spans = zip(pairwise(ends), lengths.tolist(), strict=True)
    return [None if length < 0 else text[start:end] for (start, end), length in spans]


def _object_fields(array: Any) -> dict[str, Any]:
    columns = [array] if array.ndim == 1 else array.T
    return {"dimensions": array.ndim, "columns": [_packed(column) for column in columns]}


def _objects(fields: Fields) -> Any:
    dimensions = fields.whole("dimensions", 1, 2)
    columns = [_unpacked(each) for each in fields.items("columns", list, Fields)]
    fields.require(len(set(map(len, columns))) == 1, "columns", "have one length")
    fields.require(dimensions == 2 or len(columns) == 1, "columns", "be one, for a vector")
    array = np.stack([np.fromiter(each, object, len(each)) for each in columns], axis=1)
    return array if dimensions == 2 else array[:, 0].copy()


RECORDS = [
    Record("sparse", (sparse.csr_array,), _sparse_fields, _sparse),
    Record("masked", (np.ma.MaskedArray,), _masked_fields, _masked, lambda a: a.ndim == 1),
    Record(
        "objects",
        (np.ndarray,),
        _object_fields,
        _objects,
        lambda array: array.dtype == object and array.ndim in (1, 2),
    ),
    Record(
        "strings",
        (np.ndarray,),
        lambda array: {"items": array.tolist()},
        lambda fields: np.array(fields.items("items", str), np.dtypes.StringDType()),
        lambda array: array.dtype == np.dtypes.StringDType() and array.ndim == 1,
    ),
]
