"""From principal components to the fitted attributes of kernel PCA."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.batches import Batch, add_each
from kernelkit.data.table import as_dense
from kernelkit.kernels.binding import BoundKernel, BoundRows
from kernelkit.model.exact import ExactTraining
from kernelkit.model.expansion import Expansion
from kernelkit.model.low_rank.preparation import LowRankTraining
from kernelkit.model.pca.subspace import Subspace
from kernelkit.model.training import Training
from kernelkit.solvers.eigen.components import Components, Wanted
from kernelkit.tuning import PCA_NEAR_TIE


class _Centroid(NamedTuple):
    """The rows' weighted mean in feature space, m = Σᵢ sharesᵢ φ(centreᵢ).

    Attributes
    ----------
    products : the inner product of each φ(centreᵢ) with m
    scatter : Σ w‖φ(x) − m‖² over the rows
    rows, weight : the number of the user's rows that have weight, and their summed weight
    """

    shares: Floats
    products: Floats
    scatter: float
    rows: int
    weight: float


def finish_components(
    training: Training, found: Components, wanted: Wanted
) -> tuple[Components, dict[str, Any]]:
    """The components that are wanted, signed and padded with zeros; and their attributes."""
    centroid = _centroid(training, found)
    kept = len(found.values)
    if 0 < wanted.share < 1 and found.scores is None:
        enough = 1 + int(found.values.cumsum().searchsorted(wanted.share * centroid.scatter))
        kept = min(kept, enough)
    found = _rescaled(found, _signs(training, found)[:kept], wanted.number or max(1, kept))
    values, lengths = found.values, np.sqrt(np.where(found.values > 0, found.values, 1.0))

    if isinstance(training, ExactTraining):
        assert found.scores is not None
        scores, coefficients = found.scores, found.coefficients
        eigenvectors = training.for_each_given_row(
            coefficients / training.weights[:, None] * lengths
        )
    else:
        assert isinstance(training, LowRankTraining)
        scores = training.expansion(found)(training.landmarks.rows)
        coefficients, eigenvectors = training.dual_coefficients(found), scores / lengths

    subspace, bound = None, training.bound
    if isinstance(bound, BoundRows) and training.is_unchanged:
        is_explicit = found.feature_weights is not None and training.expansion(found).explicit
        if is_explicit and bound.is_affine:
            subspace = _affine_subspace(training, bound, found)
        elif not is_explicit or bound.plan.is_linear:  # else large columns hide the other terms
            subspace = Subspace(bound, centroid.shares, coefficients, scores, centroid.products)
            if bound.is_affine and training.expansion(found).explicit:
                subspace = subspace.without_training_rows()
    degrees_of_freedom = centroid.weight - min(1.0, centroid.weight / centroid.rows)
    return found, {
        "eigenvalues_": values,
        "eigenvectors_": eigenvectors,
        "explained_variance_": values / (degrees_of_freedom or 1.0),
        "explained_variance_ratio_": values / max(centroid.scatter, values.sum(), 1e-300),
        "n_components_": len(values),
        "_subspace": subspace,
    }


def _centroid(training: Training, found: Components) -> _Centroid:
    means = found.column_means
    scatter: Any = found.trace
    if isinstance(training, ExactTraining):
        weight, count = float(training.weights.sum()), len(training.groups.members)
        return _Centroid(training.weights / weight, means, scatter, count, weight)

    # The mean's projection onto what the landmarks span stands for it.
    assert isinstance(training, LowRankTraining)
    features = training.gram.streamed
    basis, rows = training.landmarks.basis, training.landmarks.rows
    count, weight, diagonal_sum = training.rows.fold(_sums, add_each, training.bound)
    if features.is_explicit:
        means = features.columns.against(rows).matmul(means)
    origin = 0 if basis.origin is None else basis.origin
    shares = basis.matrix @ ((means - origin) @ basis.matrix)
    shares[0] += basis.origin is not None
    products = training.bound.against(rows).matmul(shares)
    if not training.is_unchanged:  # then k(x, x) is not that of the kernel that was fitted
        scatter = attrs.evolve(features, centre=means).covariance().diagonal() @ features.signs
    elif scatter is None:
        scatter = diagonal_sum - weight * shares @ (2 * means - products)
    return _Centroid(shares, products, scatter, count, weight)


def _sums(batch: Batch, bound: BoundKernel) -> tuple[Any, ...]:
    return len(batch.table), batch.weights.sum(), batch.weights @ bound.diagonal(batch.table)


def _signs(training: Training, found: Components) -> Floats:
    """The sign of each component's largest score. Of near ties, the first in the sample counts."""
    if not len(found.values):
        return np.ones(0)
    scores = found.scores
    if scores is None:
        function = training.expansion(found)
        scores = function(training.sample.table)
    sizes = np.abs(scores)
    first = (sizes >= (1 - PCA_NEAR_TIE) * sizes.max(axis=0)).argmax(axis=0)
    signs: Floats = np.sign(scores[first, np.arange(len(first))])
    if training.sample.complete:
        return signs
    highest: Any = np.maximum
    up, down = training.rows.fold(_peaks, highest, function)
    return np.where(np.abs(up - down) > PCA_NEAR_TIE * up, np.sign(up - down), signs)


def _peaks(batch: Batch, function: Expansion) -> Floats:
    scores = function(batch.table)
    return np.stack([scores.max(axis=0), -scores.min(axis=0)])


def _rescaled(found: Components, signs: Floats, count: int) -> Components:
    """A component for each of the `signs`, multiplied by it; then zeros, up to `count`."""

    def padded(array: Any, factors: Any = signs) -> Any:
        if array is None:
            return None
        result = np.zeros((*array.shape[:-1], count))
        result[..., : len(signs)] = array[..., : len(signs)] * factors
        return result

    return attrs.evolve(
        found,
        coefficients=padded(found.coefficients),
        intercepts=padded(found.intercepts),
        feature_weights=padded(found.feature_weights),
        scores=padded(found.scores),
        values=padded(found.values, 1.0),
    )


def _affine_subspace(training: Training, bound: BoundRows, found: Components) -> Subspace:
    """A subspace on no training row: the mean row, and one a standard deviation along each axis.

    Features are affine in the row, so the regression of the rows on their scores gives those.
    """
    first = bound.points.table.take(np.arange(1))
    read = sorted(training.kernel._columns_used(first) or range(first.width))
    origin = as_dense(first.select(read).values)
    function = training.expansion(found)
    weight, total, products = training.rows.fold(_regression, add_each, function, read, origin)
    deviations = np.sqrt(found.values / weight)
    inverses = 1 / np.where(deviations > 0, deviations, np.inf)
    steps = np.vstack([np.zeros_like(origin), products / weight * inverses[:, None]])
    return Subspace.affine(bound, read, origin + total / weight + steps, deviations)


def _regression(batch: Batch, function: Expansion, read: Any, origin: Floats) -> tuple[Any, ...]:
    offsets = as_dense(batch.table.select(read).values) - origin
    weighted_scores = function(batch.table).T * batch.weights
    return batch.weights.sum(), batch.weights @ offsets, weighted_scores @ offsets
