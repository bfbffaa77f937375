"""Moving the origin of feature space to the mean of the points."""

import copy

import numpy as np

from kernelkit.arrays import EPSILON, Floats, Indices, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.runtime.lazy import cached_property
from kernelkit.tuning import CENTRING_SAMPLE


class WeightedGram(Gram):
    """W^½ K W^½: the matrix whose spectrum is that of K with each point repeated by its weight."""

    def __init__(self, gram: Gram, weights: Floats) -> None:
        self.gram, self.weights, self.roots = gram, weights, np.sqrt(weights)
        self.shape, self.symmetric, self.cost = gram.shape, True, gram.cost
        self.thread_safe, self._all = gram.thread_safe, gram._all
        self._uniform = bool((weights == 1).all())

    def diagonal(self) -> Floats:
        return self.gram.diagonal() * self.weights

    def rounding(self) -> Floats:
        return self.gram.rounding() * self.weights

    def precision(self) -> float:
        return self.gram.precision()

    def features(self) -> Floats | None:
        features = self.gram.features()
        return None if features is None else self.project(features * self.roots[:, None])

    def in_float32(self) -> Gram | None:
        inner = self.gram.in_float32()
        if inner is None:
            return None
        other = copy.copy(self)
        other.gram, other.cost = inner, inner.cost
        return other

    def project(self, V: Floats) -> Floats:
        """The part of V in the space on which this matrix acts."""
        return V

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self._weigh(self.gram.compute_block(rows, columns, mirrored), rows, columns)

    def _weigh(self, block: Floats, rows: Indices, columns: Indices) -> Floats:
        if not self._uniform:
            block *= self.roots[rows, None]
            block *= self.roots[columns]
        return block

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = self.gram.compute_product(V * self.roots[columns, None], rows, columns, mirrored)
        return product * self.roots[rows, None]


class CentredGram(WeightedGram):
    """The weighted matrix of the points after their weighted mean is taken from each.

    Unlike other blocks, its square ones are symmetric only up to rounding.
    """

    @cached_property
    def means(self) -> Floats:
        """The weighted mean of each row of K."""
        return self.gram.matmul(self.weights / self.weights.sum())

    @cached_property
    def grand_mean(self) -> float:
        """The weighted mean of all of K."""
        return float(np.average(self.means, weights=self.weights))

    def sketch(self) -> Gram:
        """The matrix centred on the mean of a few points, which takes no pass through it."""
        sketch, sample = copy.copy(self), evenly_spaced(len(self), CENTRING_SAMPLE)
        shares = self.weights[sample] / self.weights[sample].sum()
        sketch.means = self.gram.matmul(shares, None, sample)
        sketch.grand_mean = float(sketch.means[sample] @ shares)
        return sketch

    def mean_output(self, coefficients: Floats, feature_weights: Floats | None) -> Floats:
        """The weighted mean of Kc over the points, or of Φ @ feature_weights if that is given."""
        if feature_weights is None:
            return self.means @ coefficients
        return self.weights @ self.gram.features() @ feature_weights / self.weights.sum()  # type: ignore[no-any-return]

    def diagonal(self) -> Floats:
        return (self.gram.diagonal() - 2 * self.means + self.grand_mean) * self.weights  # type: ignore[no-any-return]

    def rounding(self) -> Floats:
        return super().rounding() + EPSILON * 2 * np.abs(self.means) * self.weights

    def project(self, V: Floats) -> Floats:
        # What is there already is left alone: taking rounding off every entry would swamp the
        # tiny ones, which belong to the points with the largest kernel values.
        excess = self.roots @ V
        excess = excess * (np.abs(excess) > 4 * EPSILON * (self.roots @ np.abs(V)))
        along: Floats = np.multiply.outer(self.roots, excess / self.weights.sum())
        return V - along

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        block = self.gram.compute_block(rows, columns, mirrored)
        block -= self.means[rows, None] - self.grand_mean
        block -= self.means[columns]
        return self._weigh(block, rows, columns)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        padded = np.zeros((len(self), V.shape[1]))
        padded[columns] = V
        padded = self.project(padded)
        if "means" in vars(self):
            product = super().compute_product(padded, *self._all, True)
        else:  # they cost a whole pass by themselves, and little as one more column
            padded = np.column_stack([padded, self.roots / self.weights.sum()])
            product = super().compute_product(padded, *self._all, True)
            product, self.means = product[:, :-1], product[:, -1] / self.roots
        return self.project(product)[rows]
