"""The Gram operator of a fit at low rank."""

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.streamed import StreamedFeatures
from kernelkit.runtime import memory
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import spans


class FactoredGram(Gram):
    """K = ΦΦᵀ for streamed features Φ, each with its sign. Those of a row of weight 0 are 0.

    Ridge and kernel PCA work on the features, in passes that hold nothing of size n. Any other
    solver gets entries and products as from any operator, and then Φ is stored.
    """

    def __init__(self, streamed: StreamedFeatures) -> None:
        self.streamed = streamed
        self.shape, self.symmetric = (len(streamed), len(streamed)), True
        self.cost = streamed.covariance_cost() - streamed.cost

    def diagonal(self) -> Floats:
        return np.square(self._stored) @ self.streamed.signs

    def feature_weights(self, coefficients: Floats) -> Floats:
        """The w for which Φw = Kc."""
        return (coefficients.T @ self._stored * self.streamed.signs).T  # type: ignore[no-any-return]

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self._stored[rows] * self.streamed.signs @ self._stored[columns].T  # type: ignore[no-any-return]

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self._stored[rows] @ (V.T @ self._stored[columns] * self.streamed.signs).T  # type: ignore[no-any-return]

    @cached_property
    def _stored(self) -> Floats:
        streamed = self.streamed
        job = f"holding {streamed.width:,} features of {len(self):,} rows"
        memory.require(8 * len(self) * streamed.width, job, "lower the rank")
        features = np.zeros((len(self), streamed.width))
        weighted = np.flatnonzero(streamed.rows.weights)
        for span in spans(len(weighted), streamed.rows.most):
            table = streamed.rows.take(weighted[span])
            features[weighted[span]] = streamed.columns.against(table).block() @ streamed.basis
        return features
