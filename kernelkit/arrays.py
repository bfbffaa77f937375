"""The array types and small array helpers that every layer uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # NumPy's annotations lose track of float types too often
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

#: A C-ordered float64 array or a canonical SciPy CSR array. SciPy ships no annotations.
Matrix: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)


def evenly_spaced(count: int, about: int) -> Indices:
    """A fixed sample of `range(count)`: all of it, or from `about` to twice that many indices."""
    return np.arange(0, count, max(1, count // about))
