"""Names for the array types that every layer passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # NumPy's annotations lose track of float types too often
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

#: A C-ordered float64 array or a canonical SciPy CSR array. SciPy ships no annotations.
Matrix: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)
