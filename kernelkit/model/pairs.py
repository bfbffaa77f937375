"""From the classifiers for pairs of classes to scikit-learn's arrays, and to votes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.runtime.memory import working_bytes
from kernelkit.runtime.threads import spans
from kernelkit.solvers.qp.one_against_one import pair_ends
from kernelkit.tuning import VOTE_COPIES, VOTE_FEWEST_ROWS, VOTE_KEPT_COUNTS, VOTE_MARGINS


def libsvm_layout(coefficients: Any, labels: Indices) -> Floats:
    """From a column for each pair to `dual_coef_`: row j is against a point's j-th other class."""
    if coefficients.shape[1] == 1:
        return coefficients.T  # type: ignore[no-any-return]
    points, pairs = coefficients.nonzero()
    own, class_count = labels[points], labels.max() + 1
    other = pair_ends(class_count).sum(axis=1)[pairs] - own
    packed = np.zeros((class_count - 1, len(labels)))
    if len(points):
        packed[other - (other > own), points] = coefficients[points, pairs]
    return packed


def class_scores(margins: Callable[[Table], Floats], table: Table, class_count: int) -> Floats:
    """Each class's votes, plus its summed margins squeezed into (−⅓, ⅓) to settle ties."""
    incidence = _incidence(class_count)
    pair_count = incidence.shape[1]
    fastest = max(VOTE_FEWEST_ROWS, VOTE_MARGINS // pair_count)
    affordable = max(1, working_bytes() // (8 * VOTE_COPIES * pair_count))
    chunks = spans(len(table), min(fastest, affordable))

    def scores(rows: Table) -> Floats:
        own = margins(rows).T
        summed = incidence @ own
        wins = (incidence @ np.sign(own, out=own) + class_count - 1) / 2
        return (wins + summed / (3 * (np.abs(summed) + 1))).T  # type: ignore[no-any-return]

    if len(chunks) == 1:
        return np.ascontiguousarray(scores(table))
    return np.concatenate([scores(table.take(np.r_[chunk])) for chunk in chunks])


@lru_cache(VOTE_KEPT_COUNTS)
def _incidence(class_count: int) -> Any:
    """A column for each pair, with +1 for its first class and −1 for its second."""
    ends = pair_ends(class_count)
    arrays = (np.tile([1.0, -1.0], len(ends)), ends.ravel(), 2 * np.arange(len(ends) + 1))
    return sparse.csc_array(arrays, shape=(class_count, len(ends))).tocsr()
