"""The preparation of a fit at low rank: features on landmarks, for rows that come in batches."""

import operator
from functools import partial
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import Batch, LocalRows, Rows
from kernelkit.data.read import read_table
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.factored import FactoredGram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.operators.streamed import Columns, Rounding, StreamedFeatures
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.binding import BoundKernel
from kernelkit.model.examples import Examples
from kernelkit.model.expansion import Expansion
from kernelkit.model.landmarks import LandmarkRequest, Landmarks, choose_landmarks
from kernelkit.model.large_columns import MixedFeatures, WithoutColumns
from kernelkit.model.training import Request, Training
from kernelkit.runtime.threads import team
from kernelkit.solvers.solution import Solution
from kernelkit.tuning.pipeline import (
    BATCH_KERNEL_VALUES,
    BATCH_ROWS,
    LANDMARKS_SHARE_OF_TIME,
    PILOT_EXTRA_ROWS,
)


@attrs.frozen(eq=False, kw_only=True)
class LowRankTraining(Training):
    """The operator is ΦΦᵀ, where Φ projects each row onto the span of the `landmarks`."""

    gram: FactoredGram
    landmarks: Landmarks
    centred: bool

    @property
    def rows(self) -> Rows:
        return self.gram.streamed.rows

    def dual_coefficients(self, solution: Solution) -> Floats:
        return self._on_centres(solution).coefficients  # type: ignore[no-any-return]

    def fitted_values(self, solution: Solution) -> Floats:
        values = np.zeros((len(self.gram), len(solution.intercepts)))
        for rows, own in self.rows.fold(_outputs, operator.add, self.expansion(solution)):
            values[rows] = own
        return values

    def attributes(self) -> dict[str, Any]:
        rows = self.landmarks.rows
        shown = self.users_rows(rows, np.arange(len(rows)))
        return {"landmarks_": shown, "landmark_indices_": rows.origins.copy()}

    def _on_centres(self, solution: Solution) -> Solution:
        features, weights = self.gram.streamed, solution.feature_weights
        if weights is None:
            weights = self.gram.feature_weights(solution.coefficients)
        if not features.is_explicit:
            coefficients = features.basis @ weights
            return attrs.evolve(solution, coefficients=coefficients, feature_weights=None)
        if isinstance(features.columns, MixedFeatures):
            coefficients, linear = features.columns.on_landmarks(weights)
            return attrs.evolve(solution, coefficients=coefficients, feature_weights=linear)
        # The function rests on the weights. Coefficients that give them are for users to see.
        equations, values = features.columns.against(self.landmarks.rows).block().T, weights
        if self.centred:
            equations = np.vstack([equations, np.ones(equations.shape[1])])
            values = np.pad(weights, ((0, 1), (0, 0)))
        scales = np.abs(equations).max(axis=1, keepdims=True).clip(min=1e-300)
        coefficients = np.linalg.lstsq(equations / scales, values / scales)[0]
        return attrs.evolve(solution, coefficients=coefficients, feature_weights=weights)


@team()
def prepare_low_rank(examples: Examples, request: Request, rank: int) -> LowRankTraining:
    """Resolve the kernel on all rows; check it on a sample, and choose landmarks there."""
    kernel, settings, share = request.kernel, request.settings, LANDMARKS_SHARE_OF_TIME
    rows = request.backend.rows(_in_batches(examples, request, rank))
    first = rows.take(np.arange(1))
    if kernel._is_pairwise and len(rows) != first.width:
        check_square(kernel, read_table(examples.X))
    used = kernel._columns_used(first)
    sampler = Sampler(rows, used, not kernel._is_pairwise, settings.seed)
    resolved = kernel._resolve_in_batches(rows)

    wanted = LandmarkRequest(
        rank,
        centred=request.centred and not request.keeps_origin,
        supervised=examples.targets.size > 0,
        indefinite="clip" if request.clips else request.indefinite,
        check=partial(request.require_mercer, resolved, X=examples.X),
        report=lambda done: settings.report(share * done),
    )
    landmarks = choose_landmarks(resolved, sampler, wanted)
    bound = landmarks.bound
    if isinstance(bound, WithoutColumns):
        bound = bound.whole()
    if not (request.keeps_column_means or kernel._is_pairwise):
        bound = bound.at(landmarks.rows.reduced_to(used))
    return LowRankTraining(
        gram=FactoredGram(_features(landmarks, sampler, rank)),
        weights=rows.weights,
        targets=examples.targets,
        settings=settings._replace(report=lambda done: settings.report(share + (1 - share) * done)),
        kernel=resolved,
        examples=examples,
        sample=landmarks.sample,
        bound=bound,
        is_unchanged=landmarks.definite,
        landmarks=landmarks,
        centred=wanted.centred,
    )


def _outputs(batch: Batch, function: Expansion) -> list[tuple[Indices, Floats]]:
    return [(batch.table.origins, function(batch.table))]


def _in_batches(examples: Examples, request: Request, rank: int) -> LocalRows:
    most = int(np.clip(BATCH_KERNEL_VALUES // rank, *BATCH_ROWS))
    targets = examples.targets if examples.classes is None else np.empty((len(examples.source), 0))
    side_by_side = not request.kernel._runs_user_code
    return LocalRows(examples.source, examples.weights, targets, most, side_by_side)


def _features(landmarks: Landmarks, sampler: Sampler, rank: int) -> StreamedFeatures:
    """Those on the landmarks; or a linear kernel's own, if there are no more of them.

    Its entries would lose the columns of small scale, which its own features keep.
    """
    sample, bound, basis = landmarks.sample, landmarks.bound, landmarks.basis
    on_sample = bound.at(sample.table).gram()
    columns: Columns = bound
    matrix, signs = basis.matrix, basis.signs
    explicit, terms = on_sample.features(), on_sample.linear_terms()
    if isinstance(bound, WithoutColumns):
        mixed = MixedFeatures(bound, basis.matrix)
        columns, matrix, signs = mixed, np.eye(mixed.width), np.ones(mixed.width)
    elif explicit is not None and terms is not None and explicit.shape[1] == terms.width <= rank:
        columns, matrix, signs = _ExplicitColumns(bound), np.eye(terms.width), np.ones(terms.width)
    at_landmarks = bound.at(landmarks.rows).gram().rounding()
    total = float(sample.weights @ on_sample.rounding())
    return StreamedFeatures(
        sampler=sampler,
        columns=columns,
        centre=np.zeros(len(matrix)),
        basis=matrix,
        signs=signs,
        is_explicit=columns is not bound,
        pilot=_pilot(sample, landmarks.rows),
        rounding=Rounding(total, at_landmarks, basis.exhausted),
        cost=bound.against(sample.table).cost,
    )


def _pilot(sample: Sample, landmarks: Table) -> Sample:
    """The landmarks, and about as many other rows of the sample."""
    step = max(1, len(sample.table) // (len(landmarks) + PILOT_EXTRA_ROWS))
    is_landmark = np.isin(sample.table.origins, landmarks.origins)
    kept = np.flatnonzero(is_landmark | (np.arange(len(sample.table)) % step == 0))
    weights = np.where(is_landmark, sample.weights, sample.weights * step)
    return Sample(sample.table.take(kept), weights[kept], False)


@attrs.frozen(eq=False)
class _ExplicitColumns(Columns):
    """The features of a linear kernel."""

    bound: BoundKernel

    def against(self, table: Table) -> Gram:
        terms = self.bound.at(table).gram().linear_terms()
        assert terms is not None
        return StoredGram(terms.dense_columns(np.arange(terms.width)), symmetric=False)
