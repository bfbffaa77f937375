"""Points to try a kernel on when the user gives none."""

from collections.abc import Iterator

import numpy as np

from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel

_ROWS = 60
_WIDTHS = (2, 1, 5, 20)
_SCALES = (1.0, 0.3, 3.0, 0.03, 30.0, 1e-3, 1e3)


def generated_tables(kernel: Kernel) -> Iterator[Table]:
    """Seeded clouds of several widths and scales, with and without negative values."""
    parts = list(kernel._walk())
    columns = [column for part in parts for column in part._columns_chosen]
    names = list(dict.fromkeys(column for column in columns if isinstance(column, str)))
    least = max([len(names), *(c + 1 if c >= 0 else -c for c in columns if isinstance(c, int))])
    values = [
        getattr(part, field.name) for part in parts if not part._parts for field in part._fields
    ]
    per_column = [value for value in values if isinstance(value, tuple) and value]
    widths = dict.fromkeys(max(least, width) for width in (*map(len, per_column), *_WIDTHS))
    rng = np.random.default_rng(0)
    for scale in _SCALES:
        for width in widths:
            labels = (*names, *(f"column {i}" for i in range(len(names), width))) if names else None
            cloud = scale * rng.standard_normal((_ROWS, width))
            yield Table(cloud, labels)
            yield Table(np.abs(cloud), labels)
