"""Principal components in feature space, of any Gram operator."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import EPSILON, Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.operators.factored import FactoredGram
from kernelkit.gram.operators.stored import store_unless_narrow
from kernelkit.gram.operators.streamed import Residuals, StreamedFeatures
from kernelkit.runtime.threads import team
from kernelkit.solvers.eigen.davidson import davidson
from kernelkit.solvers.eigen.deflation import Deflated
from kernelkit.solvers.eigen.dense import dense
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs, above_rounding
from kernelkit.solvers.eigen.solve import eigenpairs_holding, leading_eigenpairs
from kernelkit.solvers.linalg.dense import eigh, extreme_eigenpairs
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import (
    COVARIANCE_MOST_PASSES,
    COVARIANCE_USUAL_PASSES,
    PCA_FEATURE_CUTOFF,
    PCA_USUAL_PASSES,
    PILOT_EIGEN_PASSES,
    PILOT_EIGEN_TOL,
    covariance_block,
)


class Wanted(NamedTuple):
    """A `number` of components or, if that is 0, at least enough to hold a `share` of the trace."""

    number: int
    share: float = 0.0


@attrs.frozen(eq=False, kw_only=True)
class Components(Solution):
    """The functions that give a row's scores. Those that are only rounding are left out.

    Attributes
    ----------
    values : the eigenvalues of the centred and weighted matrix, in descending order
    trace : that matrix's trace, or `None` if finding it would have taken another pass
    column_means : the weighted mean of each column of the matrix, or of the streamed columns
    rounding : about how far rounding in the kernel's values can move an eigenvalue
    scores : those of each row, unless the operator is streamed
    """

    values: Floats
    trace: float | None
    column_means: Floats
    rounding: float
    scores: Floats | None = None


@team()
def principal_components(
    gram: Gram, weights: Any, wanted: Wanted, settings: Settings
) -> Components:
    """The directions along which the weighted rows vary most."""
    if isinstance(gram, FactoredGram):
        features = gram.streamed.carrying(weights, gram.streamed.rows.targets)
        return _of_features(features, wanted.number or features.width, settings)
    if (deflated := Deflated.of(gram, weights, settings.tol)) is None:
        centred = CentredGram(store_unless_narrow(gram, PCA_USUAL_PASSES), weights)
        pairs = _wanted_pairs(centred, wanted, settings)
    else:
        centred = CentredGram(gram, weights)
        pairs = _deflated_pairs(deflated, wanted, settings)
    roots, lengths = centred.roots[:, None], np.sqrt(pairs.values)
    coefficients = centred.project(pairs.vectors) * roots / lengths
    solved_on = centred if deflated is None else deflated
    by_svd = deflated is None and pairs.directions is not None
    return Components(
        coefficients=coefficients,
        intercepts=-solved_on.mean_output(coefficients, pairs.directions),
        feature_weights=pairs.directions,
        error=pairs.residual,
        iterations=pairs.iterations,
        values=pairs.values,
        trace=float(centred.diagonal().sum()),
        column_means=centred.means,
        rounding=0.0 if by_svd else float(np.hypot.reduce(solved_on.rounding())),
        scores=pairs.images / roots / lengths,
    )


def _wanted_pairs(gram: Gram, wanted: Wanted, settings: Settings) -> Eigenpairs:
    if wanted.number:
        return leading_eigenpairs(gram, wanted.number, settings)
    return eigenpairs_holding(gram, wanted.share, settings)


def _deflated_pairs(deflated: Deflated, wanted: Wanted, settings: Settings) -> Eigenpairs:
    """The leading pairs that were taken out, and as many others as are then still wanted."""
    leading, rest = deflated.leading.values.sum(), deflated.diagonal().sum()
    missing_share = 1 - (1 - wanted.share) * (leading + rest) / rest
    others = Wanted(max(1, wanted.number - deflated.count))
    if not wanted.number and missing_share > 0:
        others = Wanted(0, missing_share)
    pairs = deflated.with_leading(_wanted_pairs(deflated, others, settings))
    if wanted.share == 1 or others.share:
        return pairs
    holding = 1 + int(pairs.values.cumsum().searchsorted(wanted.share * (leading + rest)))
    return pairs.first(wanted.number or holding)


def _of_features(features: StreamedFeatures, count: int, settings: Settings) -> Components:
    """The components are the eigenvectors of the features' covariance, which is small."""
    trace, rounding = None, 0.0
    if features.is_explicit:  # the SVD keeps the digits that the covariance would lose
        _, mean, triangle = features.scatter()
        features = attrs.evolve(features, centre=mean[: features.width])
        _, roots, directions = significant_svd(triangle[:, : features.width], PCA_FEATURE_CUTOFF)
        pairs = Eigenpairs(roots**2, directions.T, directions.T * roots**2, EPSILON, 1).first(count)
        trace = float(roots @ roots)
    else:
        features = features.centred()[0]
        pairs = _covariance_eigenpairs(features, min(count, features.width), settings)
        rounding = float(np.hypot.reduce(_Covariance(features).rounding()))
    return Components(
        coefficients=None,
        intercepts=features.on_columns(pairs.vectors)[1],
        feature_weights=pairs.vectors,
        error=pairs.residual,
        iterations=pairs.iterations,
        values=pairs.values,
        trace=trace,
        column_means=features.centre,
        rounding=rounding,
    )


def _covariance_eigenpairs(
    features: StreamedFeatures, count: int, settings: Settings
) -> Eigenpairs:
    """By Davidson's method if its passes take less time than forming the covariance does."""
    covariance = _Covariance(features)
    if features.signs.min() < 0:
        return _indefinite_eigenpairs(covariance, features.signs, count)
    block, reading = covariance_block(count), features.reading_cost()
    affordable = (features.covariance_cost() + reading) / (features.product_cost(block) + reading)
    pays = affordable > COVARIANCE_USUAL_PASSES and len(features) > 2 * len(features.pilot.table)
    iterates = pays if settings.method == "auto" else settings.method == "krylov"
    if iterates and 2 * block < features.width:
        start = np.random.default_rng(settings.seed).standard_normal((features.width, block))
        loose = Settings(PILOT_EIGEN_TOL, seed=settings.seed)
        pilot = _Covariance(features.on(features.pilot))
        start = davidson(pilot, block, loose, start, PILOT_EIGEN_PASSES).vectors
        most = int(2 * affordable) if settings.method == "auto" else COVARIANCE_MOST_PASSES
        pairs = davidson(covariance, count, settings, start, min(most, COVARIANCE_MOST_PASSES))
        if pairs.residual <= settings.tol:
            return pairs
    return dense(covariance, count)


def _indefinite_eigenpairs(covariance: Gram, signs: Floats, count: int) -> Eigenpairs:
    """With the covariance SSᵀ and the signs J, the kernel ΦJΦᵀ has the eigenvalues of SᵀJS."""
    values, vectors = eigh(covariance.block())
    root = vectors * np.sqrt(values.clip(min=0))
    signed = root * signs[:, None]
    values, vectors = extreme_eigenpairs(lambda: root.T @ signed, len(signs), count)
    vectors = signed @ vectors / np.sqrt(values.clip(min=1e-300))
    return above_rounding(covariance, Eigenpairs(values, vectors, vectors * values, 0.0, 1))


class _Covariance(Gram):
    """ΦᵀWΦ: the Gram matrix of the features, not of the rows. Each use is a pass over the rows."""

    def __init__(self, features: StreamedFeatures) -> None:
        self.streamed, self.symmetric = features, True
        self.shape = (features.width, features.width)
        self.cost = features.cost * len(features) / features.width

    def diagonal(self) -> Floats:
        return self.block().diagonal()

    def rounding(self) -> Floats:
        return np.full(len(self), self.streamed.rounding.total / len(self))

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.streamed.covariance()[np.ix_(rows, columns)]

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        Z = np.zeros((len(self), V.shape[1]))
        Z[columns] = -V
        return self.streamed.residual_sums(Residuals(Z, np.zeros(V.shape[1]))).products[rows]
