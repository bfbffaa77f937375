"""From the classifiers for pairs of classes to scikit-learn's arrays, and to votes."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.data.table import Table
from kernelkit.learners.training import Expansion
from kernelkit.runtime.threads import team


def libsvm_layout(coefficients: Any, labels: Indices, class_count: int) -> Floats:
    """Pack sparse rows × pairs as `dual_coef_`: row j is against the j-th other class."""
    first, second = np.triu_indices(class_count, 1)
    entries = coefficients.tocoo()
    own, pair = labels[entries.row], entries.col
    other = first[pair] + second[pair] - own
    packed = np.zeros((class_count - 1, coefficients.shape[0]))
    packed[other - (other > own), entries.row] = entries.data
    return packed


@attrs.frozen(eq=False, slots=False)
class Ballot:
    """The decision functions of the pairs (0, 1), (0, 2), …, positive for their first class."""

    expansion: Expansion
    class_count: int

    def margins(self, table: Table) -> Floats:
        """A column of decision values for each pair."""
        coefficients = self.expansion.coefficients
        if not sparse.issparse(coefficients):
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
        margins = self.margins(table).T
        wins = (self._incidence @ np.sign(margins) + self.class_count - 1) / 2
        summed = self._incidence @ margins
        return (wins + summed / (3 * (np.abs(summed) + 1))).T  # type: ignore[no-any-return]

    @cached_property
    def _incidence(self) -> Any:
        """+1 for each pair's first class, and −1 for its second."""
        ends = np.stack(np.triu_indices(self.class_count, 1), axis=1)
        arrays = (np.tile([1.0, -1.0], len(ends)), ends.ravel(), 2 * np.arange(len(ends) + 1))
        return sparse.csc_array(arrays, shape=(self.class_count, len(ends))).tocsr()

    @cached_property
    def _transposed(self) -> Any:
        return self.expansion.coefficients.T.tocsr()

    @cached_property
    def _by_class(self) -> list[tuple[Indices, Indices, Floats]]:
        """The coefficients as dense blocks: an anchor has some only in its class's pairs."""
        coefficients = self.expansion.coefficients
        ends = np.stack(np.triu_indices(self.class_count, 1))
        entries = coefficients.tocoo()
        labels = np.zeros(coefficients.shape[0], dtype=np.intp)
        labels[entries.row] = ends[(entries.data < 0).astype(np.intp), entries.col]
        blocks = []
        for label in range(self.class_count):
            anchors = np.flatnonzero(labels == label)
            pairs = np.flatnonzero((ends == label).any(axis=0))
            blocks.append((anchors, pairs, coefficients[anchors][:, pairs].toarray()))
        return blocks
