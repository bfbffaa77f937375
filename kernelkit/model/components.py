"""From eigenpairs to the fitted attributes of kernel PCA."""

from functools import partial
from typing import Any

import attrs
import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.operators.streamed import StreamedGram
from kernelkit.kernels.binding import BoundRows
from kernelkit.model.expansion import Expansion
from kernelkit.model.landmarked import Landmarked
from kernelkit.model.subspace import Subspace
from kernelkit.model.training import Training
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs
from kernelkit.solvers.eigen.solve import FEATURE_CUTOFF
from kernelkit.solvers.eigen.streamed import principal_directions
from kernelkit.solvers.linalg.svd import significant_svd

_NEAR_TIE = 1e-5


def exact_components(
    training: Training, gram: CentredGram, pairs: Eigenpairs, count: int, row_count: int
) -> tuple[dict[str, Any], Floats]:
    """The fitted attributes and the distinct rows' scores, with zeros beyond the rank."""
    groups, count = training.groups, count or max(1, len(pairs.values))
    padded = partial(_padded, count=count)
    roots, vectors = gram.roots[:, None], gram.project(pairs.vectors)
    signs = _signs(vectors / roots)
    coefficients = padded(vectors * roots * (signs / np.sqrt(pairs.values)))
    scores = padded(pairs.images / roots * (signs / np.sqrt(pairs.values)))
    normal = None if pairs.directions is None else padded(pairs.directions * signs)
    values, eigenvectors = padded(pairs.values), np.zeros((row_count, count))
    eigenvectors[groups.members] = padded(vectors / roots * signs)[groups.group_of]
    total, subspace = groups.weights.sum(), None
    if isinstance(training.bound, BoundRows) and training.clipped is None:
        shares = groups.weights / total
        subspace = Subspace(training.bound, shares, coefficients, scores, gram.means)
    offset = -gram.mean_output(coefficients, normal)
    return _variances(values, gram.diagonal().sum(), total, len(groups.members)) | {
        "eigenvectors_": eigenvectors,
        "n_iter_": pairs.iterations,
        "_expansion": training.expansion(coefficients, offset, normal),
        "_subspace": subspace,
    }, scores


def landmark_components(
    found: Landmarked, count: int, share: float, **options: Any
) -> tuple[dict[str, Any], float]:
    """The attributes for `count` components, or enough to hold a `share`; and their residual."""
    basis, gram = found.basis, found.gram
    total, centre = gram.means(len(found.rows))
    values, vectors, residual, passes = principal_directions(
        gram, found.guide(), basis, centre, count, **options
    )
    among = found.bound.against(found.rows).block()
    # The projection of the mean onto what the landmarks span, as a combination of them.
    shares = basis.matrix @ (
        (centre - (0 if basis.origin is None else basis.origin)) @ basis.matrix
    )
    shares[0] += basis.origin is not None
    means = among @ shares
    row_count, trace = gram.trace()
    trace -= total * shares @ (2 * centre - means)
    if not found.definite:  # then k(x, x) is not that of the kernel that was fitted
        trace = float(gram.covariance(basis.matrix, centre).diagonal() @ basis.signs)
    rounding = found.candidates.groups.weights * found.candidates.gram.rounding()
    kept = int(np.count_nonzero(values > 8 * rounding.sum()))
    kept = _enough(values[:kept], share, trace)
    if kept:
        residual = max(residual, float(np.hypot.reduce(rounding)) / values[0])
    count = count or max(1, kept)
    values, coefficients = _padded(values[:kept], count), basis.matrix @ vectors[:, :kept]
    if kept:
        coefficients *= _streamed_signs(found, gram, coefficients, -centre @ coefficients)
    coefficients = _padded(coefficients, count)
    scores, subspace = (among - centre) @ coefficients, None
    if isinstance(found.bound, BoundRows) and found.definite:
        subspace = Subspace(found.bound, shares, coefficients, scores, means)
    return _variances(values, trace, total, row_count) | found.fitted() | {
        "eigenvectors_": scores / np.sqrt(np.where(values > 0, values, 1.0)),
        "n_iter_": passes,
        "_expansion": Expansion(found.bound, coefficients, -centre @ coefficients),
        "_subspace": subspace,
    }, residual  # fmt: skip


def feature_components(found: Landmarked, width: int, count: int, share: float) -> dict[str, Any]:
    """The attributes of the exact components of a linear kernel with `width` explicit features.

    Its entries would lose the columns of small scale, in the choice of the landmarks too.
    """
    gram = found.gram.of_features(width)
    row_count, total, mean, triangle = gram.scatter()
    _, roots, directions = significant_svd(triangle, FEATURE_CUTOFF)
    values, whitening = roots**2, directions.T / roots
    kept = _enough(values[: count or None], share, values.sum())
    count, normal = count or max(1, kept), directions[:kept].T
    signs = _streamed_signs(found, gram, normal, -mean @ normal) if kept else 1.0
    normal = _padded(normal * signs, count)

    # As landmarks, the corners of a simplex that is wide along every component.
    pool = found.candidates.rows
    if not found.complete:
        pool = gram.sample(len(pool), whitening, -mean @ whitening, 1 / total).table
    centred = gram.landmarks.against(pool).block() - mean
    points = np.vstack([np.full(len(pool), total**-0.5), (centred @ whitening).T])
    slant = np.linspace(1, 0.9, len(pool))  # ties go to the earlier, and not by rounding
    corners = scipy.linalg.qr(points * slant, mode="r", pivoting=True)[1][: len(points)]
    rows, mixes = pool.take(corners), np.linalg.pinv(points[:, corners])
    bound, scores = found.bound.at(rows), centred[corners] @ normal
    assert isinstance(bound, BoundRows)
    shares = mixes[:, 0] * total**-0.5
    coefficients = _padded((mixes[:, 1:] / roots)[:, :kept] * signs, count)
    subspace = Subspace(bound, shares, coefficients, scores, bound.gram().matmul(shares))

    fitted = _variances(_padded(values[:kept], count), values.sum(), total, row_count)
    return fitted | attrs.evolve(found, rows=rows).fitted() | {
        "eigenvectors_": _padded(scores[:, :kept] / roots[:kept], count),
        "n_iter_": 1,
        "_expansion": Expansion(bound, normal, -mean @ normal, primal=True),
        "_subspace": subspace,
    }  # fmt: skip


def _enough(values: Floats, share: float, trace: float) -> int:
    """How many of the values hold that share of the trace; all, for a share of 0 or 1."""
    needed = int(np.searchsorted(values.cumsum(), share * trace)) + 1
    return min(len(values), needed) if 0 < share < 1 else len(values)


def _streamed_signs(
    found: Landmarked, gram: StreamedGram, coefficients: Floats, offsets: Floats
) -> Floats:
    """The sign of each component's largest score over all rows. The candidates settle near ties."""
    signs = _signs(gram.landmarks.against(found.candidates.rows).matmul(coefficients) + offsets)
    if found.complete:
        return signs
    up, down = gram.peaks(coefficients, offsets)
    return np.where(np.abs(up - down) > _NEAR_TIE * up, np.sign(up - down), signs)


def _variances(values: Floats, trace: float, weight: float, row_count: int) -> dict[str, Any]:
    """The attributes that follow from the eigenvalues, for rows of that summed `weight`."""
    degrees_of_freedom = weight - min(1.0, weight / row_count)
    return {
        "eigenvalues_": values,
        "explained_variance_": values / (degrees_of_freedom or 1.0),
        "explained_variance_ratio_": values / max(trace, values.sum(), 1e-300),
        "n_components_": len(values),
    }


def _padded(array: Floats, count: int) -> Floats:
    result = np.zeros((*array.shape[:-1], count))
    result[..., : array.shape[-1]] = array
    return result


def _signs(vectors: Floats) -> Floats:
    """The sign of each column's largest entry. The first of near ties counts."""
    sizes = np.abs(vectors)
    first = (sizes >= (1 - _NEAR_TIE) * sizes.max(axis=0)).argmax(axis=0)
    return np.sign(vectors[first, np.arange(len(first))])  # type: ignore[no-any-return]
