"""The largest eigenpairs of a Gram matrix, by whichever method is fastest."""

import numpy as np

from kernelkit.arrays import EPSILON
from kernelkit.gram.operator import Gram
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import team
from kernelkit.solvers.eigen.davidson import davidson
from kernelkit.solvers.eigen.dense import dense, lanczos
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.tuning.costs import FLOP_COST

#: A feature adds no component if less than this share of its length is new in it.
FEATURE_CUTOFF = 1e-10

_MOST_PASSES = 500

_LANCZOS_FROM, _LANCZOS_ALWAYS, _LANCZOS_UP_TO = 120, 600, 3000  # points


@team()
def leading_eigenpairs(
    gram: Gram,
    count: int,
    *,
    tol: float,
    method: str = "auto",
    seed: int = 0,
    report: Report = silent,
) -> Eigenpairs:
    """The `count` largest eigenpairs of a symmetric matrix."""
    count = min(count, len(gram))
    if pairs := _of_features(gram, tol):
        return pairs.first(count)
    if method == "auto" and _suits_lanczos(len(gram), count):
        return lanczos(gram, count, tol, seed) or dense(gram, count, tol)
    if _goes_dense(len(gram), count, method):
        return dense(gram, count, tol)
    fallback = method == "auto" and 24 * len(gram) ** 2 <= memory.working_bytes()
    passes = 20 + len(gram) / 2 / (count + gram.cost / FLOP_COST) if fallback else _MOST_PASSES
    pairs = davidson(gram, count, tol, int(passes), seed, report)
    return dense(gram, count, tol) if fallback and not pairs.converged else pairs


@team()
def eigenpairs_holding(
    gram: Gram,
    share: float,
    *,
    tol: float,
    method: str = "auto",
    seed: int = 0,
    report: Report = silent,
) -> Eigenpairs:
    """The fewest leading eigenpairs that hold a `share` of the trace; all of them, for 1."""
    goal, count = share * gram.diagonal().sum(), min(16, len(gram))
    every = _of_features(gram, tol)
    while True:
        if every or _goes_dense(len(gram), 8 * count if share == 1 else count, method):
            count = len(gram)
        pairs = every or leading_eigenpairs(
            gram, count, tol=tol, method=method, seed=seed, report=report
        )
        held = np.cumsum(pairs.values)
        if share < 1 and len(held) and held[-1] >= goal:
            return pairs.first(int(np.searchsorted(held, goal)) + 1)
        if len(held) < count or count == len(gram):
            return pairs
        # No later eigenvalue is larger than the last, so at least this many more are needed.
        missing = (goal - held[-1]) / pairs.values[-1]
        count = int(min(len(gram), max(3 * count, count + 2 * missing)))


def _of_features(gram: Gram, tol: float) -> Eigenpairs | None:
    """All eigenpairs, if the matrix has explicit features."""
    if (features := gram.features()) is None:
        return None
    vectors, roots, directions = significant_svd(features, FEATURE_CUTOFF)
    values = roots**2
    return Eigenpairs(values, vectors, vectors * values, EPSILON, 1, tol >= EPSILON, directions.T)


def _suits_lanczos(size: int, count: int) -> bool:
    """Its certificate costs size³, and Davidson's steps grow with the count."""
    if size <= _LANCZOS_ALWAYS:
        return size >= _LANCZOS_FROM and 8 * count < size
    most = min(_LANCZOS_ALWAYS + 25 * count, _LANCZOS_UP_TO)
    fits = 16 * size**2 <= memory.working_bytes()
    return size <= most and fits and not _goes_dense(size, count, "auto")


def _goes_dense(size: int, count: int, method: str) -> bool:
    crowded = size < _LANCZOS_FROM or 12 * count > size
    return method == "dense" or (method == "auto" and crowded)
