"""From the classifiers for pairs of classes to scikit-learn's arrays, and to votes."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.model.expansion import Expansion
from kernelkit.runtime.threads import spans
from kernelkit.solvers.qp.one_against_one import pair_ends
from kernelkit.solvers.qp.problems import Solutions

_DENSE_UP_TO = 10  # pairs; beyond them, most of a row's coefficients are zeros
_MARGINS_AT_ONCE = 2**22


def libsvm_layout(found: Solutions, labels: Indices) -> Floats:
    """The coefficients as in `dual_coef_`: row j is against a point's j-th other class."""
    own, class_count = labels[found.points], labels.max() + 1
    other = pair_ends(class_count).sum(axis=1)[found.problems] - own
    packed = np.zeros((class_count - 1, len(labels)))
    packed[other - (other > own), found.points] = found.coefficients
    return packed


def by_pair(found: Solutions, count: int) -> Any:
    """The coefficients of `count` points with a column for each pair; sparse if there are many."""
    shape = (count, len(found.intercepts))
    if shape[1] > _DENSE_UP_TO:
        return sparse.csr_array((found.coefficients, (found.points, found.problems)), shape=shape)
    matrix = np.zeros(shape)
    matrix[found.points, found.problems] = found.coefficients
    return matrix


def class_scores(margins: Expansion, table: Table, class_count: int) -> Floats:
    """Each class's votes, plus its summed margins squeezed into (−⅓, ⅓) to settle ties."""
    incidence, scores = _incidence(class_count), []
    chunks = spans(len(table), max(256, _MARGINS_AT_ONCE // incidence.shape[1]))
    for chunk in chunks:
        own = margins(table if len(chunks) == 1 else table.take(np.r_[chunk])).T
        wins, summed = (incidence @ np.sign(own) + class_count - 1) / 2, incidence @ own
        scores.append((wins + summed / (3 * (np.abs(summed) + 1))).T)
    return np.concatenate(scores)


@cache
def _incidence(class_count: int) -> Any:
    """A column for each pair, with +1 for its first class and −1 for its second."""
    ends = pair_ends(class_count)
    arrays = (np.tile([1.0, -1.0], len(ends)), ends.ravel(), 2 * np.arange(len(ends) + 1))
    return sparse.csc_array(arrays, shape=(class_count, len(ends))).tocsr()
