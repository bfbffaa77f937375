"""From the classifiers for pairs of classes to scikit-learn's arrays, and to votes."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.learners.expansion import Expansion
from kernelkit.runtime.threads import spans, team
from kernelkit.solvers.one_against_one import PairSolutions, pair_ends

_DENSE_UP_TO = 10  # pairs; beyond them, most of a row's coefficients are zeros
_MARGINS_AT_ONCE = 2**22


def libsvm_layout(found: PairSolutions, labels: Indices, class_count: int) -> Floats:
    """The coefficients as in `dual_coef_`: row j is against a point's j-th other class."""
    own = labels[found.points]
    other = pair_ends(class_count).sum(axis=1)[found.pairs] - own
    packed = np.zeros((class_count - 1, len(labels)))
    packed[other - (other > own), found.points] = found.coefficients
    return packed


def by_pair(found: PairSolutions, count: int) -> Any:
    """The coefficients of `count` points with a column for each pair; sparse if there are many."""
    shape = (count, len(found.intercepts))
    if shape[1] > _DENSE_UP_TO:
        return sparse.csr_array((found.coefficients, (found.points, found.pairs)), shape=shape)
    matrix = np.zeros(shape)
    matrix[found.points, found.pairs] = found.coefficients
    return matrix


@attrs.frozen(eq=False, slots=False)
class Ballot:
    """The decision functions of the pairs of classes, positive for their first class."""

    expansion: Expansion
    class_count: int

    def __reduce__(self) -> tuple[Any, ...]:
        return Ballot, (self.expansion, self.class_count)  # without what is cached

    def margins(self, table: Table) -> Floats:
        """A column of decision values for each pair."""
        if not sparse.issparse(self.expansion.coefficients):
            return self.expansion(table)
        gram = self.expansion.anchored.against(table)
        if len(table) < 8:
            return (self._transposed @ gram.block().T).T + self.expansion.intercept  # type: ignore[no-any-return]
        margins = np.tile(self.expansion.intercept[:, None], len(table))
        with team():
            for anchors, pairs, block in self._by_class:
                margins[pairs] += gram.matmul(block, None, anchors).T
        return margins.T

    def scores(self, table: Table) -> Floats:
        """Each class's votes, plus its summed margins squeezed into (−⅓, ⅓) to settle ties."""
        chunks = spans(len(table), max(256, _MARGINS_AT_ONCE // self._incidence.shape[1]))
        if len(chunks) > 1:
            return np.concatenate([self.scores(table.take(np.r_[chunk])) for chunk in chunks])
        margins = self.margins(table).T
        wins = (self._incidence @ np.sign(margins) + self.class_count - 1) / 2
        summed = self._incidence @ margins
        return (wins + summed / (3 * (np.abs(summed) + 1))).T  # type: ignore[no-any-return]

    @cached_property
    def _incidence(self) -> Any:
        """+1 for each pair's first class, and −1 for its second."""
        ends = pair_ends(self.class_count)
        arrays = (np.tile([1.0, -1.0], len(ends)), ends.ravel(), 2 * np.arange(len(ends) + 1))
        return sparse.csc_array(arrays, shape=(self.class_count, len(ends))).tocsr()

    @cached_property
    def _transposed(self) -> Any:
        return self.expansion.coefficients.T.tocsr()

    @cached_property
    def _by_class(self) -> list[tuple[Indices, Indices, Floats]]:
        """The coefficients as dense blocks: an anchor has some only in its class's pairs."""
        coefficients, ends = self.expansion.coefficients, pair_ends(self.class_count)
        entries = coefficients.tocoo()
        labels = np.zeros(coefficients.shape[0], dtype=np.intp)
        labels[entries.row] = ends[entries.col, (entries.data < 0).astype(np.intp)]
        blocks = []
        for label in range(self.class_count):
            anchors = np.flatnonzero(labels == label)
            pairs = np.flatnonzero((ends == label).any(axis=1))
            blocks.append((anchors, pairs, coefficients[anchors][:, pairs].toarray()))
        return blocks
