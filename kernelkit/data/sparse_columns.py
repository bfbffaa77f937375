"""Work on the columns of CSR matrices, in time and memory that do not depend on their number."""

import numpy as np
from scipy import sparse

from kernelkit.arrays import Indices, Matrix


def take_columns(matrix: Matrix, positions: Indices) -> Matrix:
    """Distinct columns of a dense or sparse matrix."""
    if not sparse.issparse(matrix):
        return matrix.take(positions, axis=1)
    if not len(positions):
        return sparse.csr_array((matrix.shape[0], 0))
    order = np.argsort(positions)
    found = order[np.searchsorted(positions[order], matrix.indices).clip(max=len(order) - 1)]
    kept = positions[found] == matrix.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[matrix.indptr]
    shape = (matrix.shape[0], len(positions))
    result = sparse.csr_array((matrix.data[kept], found[kept], starts), shape=shape)
    result.sort_indices()
    return result


def used_columns(matrix: Matrix) -> tuple[Indices, Indices]:
    """The columns in which a CSR matrix stores anything, and each entry's place among them."""
    if matrix.shape[1] > 4 * matrix.nnz:
        return np.unique(matrix.indices.astype(np.intp), return_inverse=True)
    used = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1)[matrix.indices]


def share_columns(x: Matrix, y: Matrix, used: Indices, places: Indices) -> tuple[Matrix, Matrix]:
    """Renumber the columns of both: first those that y uses, given by `used_columns`, then x's."""
    own, width = places, len(used)
    if x is not y:
        own = np.searchsorted(used, x.indices)
        new = np.append(used, -1)[own] != x.indices
        extra, own[new] = np.unique(x.indices[new], return_inverse=True)
        own[new] += width
        width += len(extra)
    narrow = sparse.csr_array((y.data, places, y.indptr), shape=(y.shape[0], width))
    if x is y:
        return narrow, narrow
    return sparse.csr_array((x.data, own, x.indptr), shape=(x.shape[0], width)), narrow
