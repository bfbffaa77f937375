"""The leading eigenpairs of the covariance of the features Φ = (K − centre) @ basis."""

from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operators.streamed import StreamedGram
from kernelkit.runtime.progress import Report, share_done, silent
from kernelkit.runtime.threads import team
from kernelkit.solvers.linalg.dense import eigh, extreme_eigenpairs
from kernelkit.solvers.lowrank.landmarks import Basis

_USUAL_PASSES, _MOST_PASSES = 8, 40


class Directions(NamedTuple):
    """Eigenvalues in descending order, and the columns v for which Φv are the scores.

    `residual` is the worst ‖Cv − λv‖/λ of an iteration; a dense solver leaves only rounding.
    """

    values: Floats
    vectors: Floats
    residual: float
    passes: int


@team()
def principal_directions(
    gram: StreamedGram, guide: StreamedGram, basis: Basis, centre: Floats, count: int, *,
    tol: float, method: str, seed: int, report: Report,
) -> Directions:  # fmt: skip
    """The first `count`, or all for 0. `guide` is a small sample of the rows, to start from."""
    width = basis.matrix.shape[1]
    count, passes = min(count or width, width), 0
    block = count + 6 + count // 4
    reading = gram.reading_cost(len(centre))
    affordable = (gram.covariance_cost(width) + reading) / (gram.pull_cost(block) + reading)
    worth_it = method == "auto" and affordable > _USUAL_PASSES and len(gram) > 2 * len(guide)
    if (worth_it or method == "krylov") and 2 * block < width and basis.signs.min() > 0:
        start = np.random.default_rng(seed).standard_normal((width, block))
        start = _krylov(guide, basis, centre, start, count, 1e-3, 6, silent).vectors
        most = _MOST_PASSES if method == "krylov" else min(_MOST_PASSES, int(2 * affordable))
        values, vectors, residual, passes = _krylov(
            gram, basis, centre, start, count, tol, most, report
        )
        if residual <= tol:
            return Directions(values[:count], vectors[:, :count], residual, passes)
    covariance = gram.covariance(basis.matrix, centre)
    if basis.signs.min() > 0:
        return Directions(*extreme_eigenpairs(covariance.copy, width, count), 0.0, passes + 1)
    # With C = SSᵀ and the signs J, the kernel ΦJΦᵀ has the eigenvalues of SᵀJS.
    values, vectors = eigh(covariance)
    root = vectors * np.sqrt(values.clip(min=0))
    signed = root * basis.signs[:, None]
    values, vectors = extreme_eigenpairs(lambda: root.T @ signed, width, count)
    return Directions(values, signed @ vectors / np.sqrt(values.clip(min=1e-300)), 0.0, 1)


def _krylov(
    gram: StreamedGram, basis: Basis, centre: Floats, new: Floats, count: int, tol: float,
    most: int, report: Report,
) -> Directions:  # fmt: skip
    """Block Lanczos with every vector kept, since they are short. It returns a whole block."""
    width, block = new.shape
    space, images = np.empty((2, width, 0))
    passes, worst = 0, np.inf
    while worst > tol and passes < most and space.shape[1] + block <= width:
        for _ in range(2):
            new = np.linalg.qr(new - space @ (space.T @ new))[0]
        C = basis.matrix @ new
        along, total, _ = gram.pull(-C, centre @ C)
        space = np.hstack([space, new])
        images = np.hstack([images, basis.matrix.T @ (along - np.outer(centre, total))])
        values, mixes = np.linalg.eigh(space.T @ images)
        values, mixes = values[::-1][:block], mixes[:, ::-1][:, :block]
        vectors = space @ mixes
        new = images @ mixes - vectors * values
        sizes = np.abs(values).max() or 1.0
        errors = np.linalg.norm(new / sizes, axis=0) / (values / sizes).clip(min=1e-100)
        passes, worst = passes + 1, float(errors[:count].max())
        report(share_done(1.0, worst, tol))
    return Directions(values, vectors, worst, passes)
