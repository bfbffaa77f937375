"""The preparation of a fit at low rank: features on landmarks, for rows that come in batches."""

from functools import partial
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.batches import LocalRows, Rows
from kernelkit.data.read import read_table
from kernelkit.data.sampling import Sample, Sampler
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.factored import FactoredGram
from kernelkit.gram.operators.streamed import Rounding, StreamedFeatures
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.binding import BoundRows
from kernelkit.model.examples import Examples
from kernelkit.model.low_rank.explicit import LinearFeatures, MixedFeatures, WithoutColumns
from kernelkit.model.low_rank.landmarks import LandmarkRequest, Landmarks, choose_landmarks
from kernelkit.model.training import Request, Training
from kernelkit.runtime.threads import team
from kernelkit.solvers.solution import Solution
from kernelkit.tuning import (
    BATCH_KERNEL_VALUES,
    BATCH_ROWS,
    LANDMARKS_SHARE_OF_TIME,
    PILOT_EXTRA_ROWS,
)


@attrs.frozen(eq=False, kw_only=True)
class LowRankTraining(Training):
    """The operator is ΦΦᵀ, where Φ projects each row onto the span of the `landmarks`.

    If the features are `explicit`, Φ is those instead.
    """

    gram: FactoredGram
    landmarks: Landmarks
    explicit: LinearFeatures | MixedFeatures | None

    @property
    def rows(self) -> Rows:
        return self.gram.streamed.rows

    def dual_coefficients(self, solution: Solution) -> Floats:
        return self._on_centres(solution).coefficients  # type: ignore[no-any-return]

    def fitted_values(self, solution: Solution) -> Floats:
        return self.gram.streamed.outputs(self._feature_weights(solution), solution.intercepts)

    def sample_targets(self, indices: Indices) -> Any:
        return np.asarray(self.targets[self.sample.table.origins[indices]])

    def attributes(self) -> dict[str, Any]:
        rows = self.landmarks.rows
        shown = self.users_rows(rows, np.arange(len(rows)))
        return {"landmarks_": shown, "landmark_indices_": rows.origins.copy()}

    def _feature_weights(self, solution: Solution) -> Floats:
        if solution.feature_weights is None:
            return self.gram.feature_weights(solution.coefficients)
        return solution.feature_weights

    def _on_centres(self, solution: Solution) -> Solution:
        weights = self._feature_weights(solution)
        if self.explicit is None:
            coefficients, linear = self.gram.streamed.basis @ weights, None
        else:
            coefficients, linear = self.explicit.on_landmarks(weights)
        return attrs.evolve(solution, coefficients=coefficients, feature_weights=linear)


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
    on_sample = landmarks.bound.at(landmarks.sample.table).gram()
    explicit = _explicit_features(landmarks, on_sample, wanted)
    bound = landmarks.bound
    if isinstance(bound, WithoutColumns):
        bound = bound.whole()
    if not (request.keeps_column_means or kernel._is_pairwise):
        bound = bound.at(landmarks.rows.reduced_to(used))
    return LowRankTraining(
        gram=FactoredGram(_features(landmarks, explicit, on_sample, sampler)),
        weights=rows.weights,
        targets=examples.targets,
        settings=settings._replace(report=lambda done: settings.report(share + (1 - share) * done)),
        kernel=resolved,
        examples=examples,
        sample=landmarks.sample,
        bound=bound,
        is_unchanged=landmarks.definite,
        landmarks=landmarks,
        explicit=explicit,
    )


def _in_batches(examples: Examples, request: Request, rank: int) -> LocalRows:
    most = int(np.clip(BATCH_KERNEL_VALUES // rank, *BATCH_ROWS))
    targets = examples.targets if examples.classes is None else np.empty((len(examples.source), 0))
    side_by_side = not request.kernel._runs_user_code
    return LocalRows(examples.source, examples.weights, targets, most, side_by_side)


def _explicit_features(
    landmarks: Landmarks, on_sample: Gram, wanted: LandmarkRequest
) -> LinearFeatures | MixedFeatures | None:
    """Those with large columns; or a linear kernel's own, if they are no more than the rank."""
    bound = landmarks.bound
    if isinstance(bound, WithoutColumns):
        return MixedFeatures(bound, landmarks.basis.matrix)
    own, terms = on_sample.features(), on_sample.linear_terms()
    if own is None or terms is None or not own.shape[1] == terms.width <= wanted.rank:
        return None
    assert isinstance(bound, BoundRows)  # as it must be, to have linear terms
    return LinearFeatures(bound, terms.width, wanted.centred)


def _features(
    landmarks: Landmarks,
    explicit: LinearFeatures | MixedFeatures | None,
    on_sample: Gram,
    sampler: Sampler,
) -> StreamedFeatures:
    """The `explicit` ones if there are any, and otherwise those on the landmarks."""
    sample, bound, basis = landmarks.sample, landmarks.bound, landmarks.basis
    matrix, signs = basis.matrix, basis.signs
    if explicit is not None:
        matrix, signs = np.eye(explicit.width), np.ones(explicit.width)
    at_landmarks = bound.at(landmarks.rows).gram().rounding()
    total = float(sample.weights @ on_sample.rounding())
    return StreamedFeatures(
        sampler=sampler,
        columns=bound if explicit is None else explicit,
        centre=np.zeros(len(matrix)),
        basis=matrix,
        signs=signs,
        is_explicit=explicit is not None,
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
