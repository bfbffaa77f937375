"""The largest eigenpairs of a Gram matrix, by whichever method is fastest."""

import numpy as np

from kernelkit.arrays import EPSILON
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.threads import team
from kernelkit.solvers.eigen.davidson import davidson
from kernelkit.solvers.eigen.dense import dense, lanczos
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.solvers.solution import Settings
from kernelkit.tuning import (
    DAVIDSON_SPARE_PASSES,
    DENSE_EIGEN_SHARE,
    EIGENPAIRS_FIRST_COUNT,
    EIGH_SUBSET_SHARE,
    FLOP_COST,
    LANCZOS_ALWAYS,
    LANCZOS_FROM,
    LANCZOS_ROWS_A_PAIR,
    LANCZOS_UP_TO,
    PCA_FEATURE_CUTOFF,
)


@team()
def leading_eigenpairs(gram: Gram, count: int, settings: Settings) -> Eigenpairs:
    """The `count` largest eigenpairs of a symmetric matrix."""
    size, method = len(gram), settings.method
    count = min(count, size)
    if pairs := _of_features(gram):
        return pairs.first(count)
    if method == "auto" and _suits_lanczos(size, count):
        return lanczos(gram, count, settings) or dense(gram, count)
    if _suits_dense(size, count, method):
        return dense(gram, count)
    if method != "auto" or 24 * size**2 > memory.working_bytes():
        return davidson(gram, count, settings)
    # Iterate for about as long as the dense solver would take, and then turn to that.
    passes = DAVIDSON_SPARE_PASSES + int(size / 2 / (count + gram.cost / FLOP_COST))
    pairs = davidson(gram, count, settings, most_passes=passes)
    return pairs if pairs.residual <= settings.tol else dense(gram, count)


@team()
def eigenpairs_holding(gram: Gram, share: float, settings: Settings) -> Eigenpairs:
    """The fewest leading eigenpairs that hold a `share` of the trace; all of them, for 1."""
    size, goal = len(gram), share * gram.diagonal().sum()
    count = min(EIGENPAIRS_FIRST_COUNT, size)
    every = _of_features(gram)
    while True:
        # One who asks for all will probably need many more than this round finds.
        expected = count / EIGH_SUBSET_SHARE if share == 1 else count
        if every or _suits_dense(size, expected, settings.method):
            count = size
        pairs = every or leading_eigenpairs(gram, count, settings)
        held = np.cumsum(pairs.values)
        if share < 1 and len(held) and held[-1] >= goal:
            return pairs.first(int(np.searchsorted(held, goal)) + 1)
        if len(held) < count or count == size:
            return pairs
        # No later eigenvalue is larger than the last, so at least this many more are needed.
        missing = (goal - held[-1]) / pairs.values[-1]
        count = int(min(size, max(3 * count, count + 2 * missing)))


def _of_features(gram: Gram) -> Eigenpairs | None:
    """All eigenpairs, if the matrix has explicit features."""
    if (features := gram.features()) is None:
        return None
    vectors, roots, directions = significant_svd(features, PCA_FEATURE_CUTOFF)
    values = roots**2
    return Eigenpairs(values, vectors, vectors * values, EPSILON, 1, directions.T)


def _suits_lanczos(size: int, count: int) -> bool:
    """Its certificate costs size³, and Davidson's steps grow with the count."""
    if size <= LANCZOS_ALWAYS:
        return size >= LANCZOS_FROM and count < EIGH_SUBSET_SHARE * size
    most = min(LANCZOS_ALWAYS + LANCZOS_ROWS_A_PAIR * count, LANCZOS_UP_TO)
    fits = 16 * size**2 <= memory.working_bytes()
    return size <= most and fits and not _suits_dense(size, count, "auto")


def _suits_dense(size: int, count: float, method: str) -> bool:
    crowded = size < LANCZOS_FROM or count > DENSE_EIGEN_SHARE * size
    return method == "dense" or (method == "auto" and crowded)
