"""Projecting an indefinite kernel onto its positive part.

With W^½KW^½ = UΛUᵀ, the clipped kernel has the features φ(x) = k(x, X) W^½ U₊ Λ₊^−½, for new rows
as for the training rows X.
"""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.errors import TooLargeError
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.mercer.search import is_positive
from kernelkit.runtime import memory
from kernelkit.runtime.threads import threaded_blas
from kernelkit.solvers.linalg.dense import eigh

MAX_ROWS = 10_000


@attrs.frozen(eq=False)
class Clipped:
    """The clipped kernel's matrix on the training rows, and the way back to the original kernel."""

    gram: Gram
    vectors: Floats
    roots: Floats

    def in_original_kernel(self, coefficients: Any) -> Floats:
        """The columns c' for which Σ c'ᵢ k(x, xᵢ) = Σ cᵢ k₊(x, xᵢ) at every x."""
        outputs = coefficients.shape[1]
        job = f'indefinite="clip" with {outputs:,} outputs (pairs of classes, for SVC)'
        memory.require(24 * len(self.roots) * outputs, job, 'use indefinite="allow"')
        left, right = self.vectors * self.roots[:, None], self.vectors / self.roots[:, None]
        return left @ (coefficients.T @ right).T  # type: ignore[no-any-return]


def clip(gram: Gram, weights: Floats, precision: float, centred: bool) -> Clipped | None:
    """Clip a kernel's matrix, unless it is positive already (once centred, if that is enough)."""
    count, way_around = len(gram), 'use indefinite="allow", a Mercer kernel, or fewer rows'
    job = f'indefinite="clip" on {count:,} distinct rows'
    if count > MAX_ROWS:
        raise TooLargeError(f"{job} is past the limit of {MAX_ROWS:,}: it is O(n³); {way_around}")
    memory.require(32 * count**2, job, way_around)
    matrix, roots = gram.block(), np.sqrt(weights)
    with threaded_blas(count):
        if is_positive(matrix, precision, centred):
            return None
    matrix *= np.outer(roots, roots)
    values, vectors = eigh(matrix.T)
    kept = values > count * np.spacing(np.abs(values).max())
    features = vectors[:, kept] * np.sqrt(values[kept]) / roots[:, None]
    with threaded_blas(count):
        return Clipped(StoredGram(features @ features.T), vectors[:, kept], roots)
