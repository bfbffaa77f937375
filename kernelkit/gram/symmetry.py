"""Testing a user's matrix for symmetry."""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.runtime.threads import run_all, spans
from kernelkit.tuning import SYMMETRY_TILE

#: It may have been computed in float32, and then differ from its transpose by this share.
SYMMETRY_TOLERANCE = 1e-5


def largest_asymmetry(matrix: Floats) -> tuple[int, int, float]:
    """Where a square matrix differs most from its transpose, and by what share of its scale."""

    def scan(down: slice) -> tuple[float, int, int, float]:
        found = []
        for across in spans(down.stop, SYMMETRY_TILE):
            tile = matrix[down, across]
            differences = np.abs(tile - matrix[across, down].T)
            i, j = np.unravel_index(differences.argmax(), tile.shape)
            found.append((differences[i, j], across.start + j, down.start + i, np.abs(tile).max()))
        return *max(found)[:3], max(each[3] for each in found)

    found = run_all(scan, spans(len(matrix), SYMMETRY_TILE))
    difference, row, column, _ = max(found)
    scale = max(difference, *(each[3] for each in found))
    return int(row), int(column), float(difference and difference / scale)
