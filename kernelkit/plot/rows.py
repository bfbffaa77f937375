"""Which rows a picture shows, and what it calls them."""

from typing import Any

import attrs
import narwhals.stable.v2 as nw
import numpy as np

from kernelkit.arrays import Indices
from kernelkit.data.table import Table

_OF_EACH_CLASS = 30


@attrs.frozen(eq=False)
class Shown:
    """Ascending positions among the rows, and the words for them if they are not all."""

    rows: Indices
    note: str = ""


def sample(count: int, most: int, classes: Indices | None = None) -> Shown:
    """A fixed random sample, in which even the rarest of the rows' `classes` has some rows."""
    if count <= most:
        return Shown(np.arange(count))
    order = np.random.default_rng(0).permutation(count)
    note = f"a sample of {most:,} of {count:,} rows"
    if classes is not None:
        sizes = np.bincount(classes)
        least = np.clip(most // (2 * np.count_nonzero(sizes)), 1, _OF_EACH_CLASS)
        by_class = np.argsort(classes[order], kind="stable")
        rank = np.empty(count, np.intp)
        rank[by_class] = np.arange(count) - np.repeat(sizes.cumsum() - sizes, sizes)
        if (rank[most:] < least).any():
            note += ", favouring rare classes"
        order = order[np.argsort(rank >= least, kind="stable")]
    return Shown(np.sort(order[:most]), note)


def row_names(X: Any, table: Table, rows: Indices) -> list[Any]:
    """Each row's text if that is all it holds, else its label in pandas' index, or its position."""
    if table.width == 1 and table.other:
        return list(table.other[0][rows])
    return list(X.index[rows] if nw.dependencies.is_pandas_dataframe(X) else rows)


def column_name(table: Table, position: int) -> str:
    """A column's label on an axis."""
    return str(table.names[position]) if table.names and table.is_labelled else f"column {position}"
