"""Explicit features by the Nyström method (Williams and Seeger, 2001)."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.model.expansion import Expansion
from kernelkit.model.landmarked import Landmarked
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner, seed_from
from kernelkit.runtime import memory
from kernelkit.runtime.threads import team


class Nystroem(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelLearner):  # type: ignore[misc]
    """Features φ with φ(x)·φ(y) ≈ k(x, y), which lift any linear method to the kernel.

    φ(x) is the projection of x's image in feature space onto those of `rank` training rows, the
    landmarks. They are chosen by randomly pivoted Cholesky.

    Parameters
    ----------
    kernel : any kernel
    rank : the number of features. Those beyond the rank of the kernel's matrix are zeros.
    indefinite : "raise" for a kernel that is refuted on the training rows, or "clip" to keep its
        positive part. Features can hold no more than that, so "allow" does the same.
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the choice of the landmarks
    backend : "cpu", or "dask" to pass over the rows on the current Dask client's workers

    Attributes
    ----------
    landmarks_, landmark_indices_ : the landmarks, and their positions among the training rows
    rank_ : the number of features that are not zeros
    relative_error_ : trace(K − ΦΦᵀ)/trace(K) on the training rows; of many, from a fresh sample
    kernel_ : the kernel, resolved on the training rows
    """

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        rank: int = 100,
        *,
        indefinite: str = "raise",
        progress: bool | str = "auto",
        random_state: Any = 0,
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.rank = rank
        self.indefinite = indefinite
        self.progress = progress
        self.random_state = random_state
        self.backend = backend

    @team()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the landmarks. `y` is ignored."""
        self._check_settings()
        with self._fitting() as (backend, report):
            found = Landmarked.prepare(
                self.kernel, X, None, sample_weight, rank=self.rank,
                indefinite="raise" if self.indefinite == "raise" else "clip", centred=False,
                supervised=False, seed=seed_from(self.random_state), backend=backend, report=report,
            )  # fmt: skip
            error = found.relative_error()
        matrix = found.basis.matrix
        memory.require(8 * len(matrix) * self.rank, f"rank={self.rank:,}", "lower it")
        coefficients = np.pad(matrix, ((0, 0), (0, self.rank - matrix.shape[1])))
        self._keep(
            found.rows,
            found.candidates,
            rank_=int(matrix.any(axis=0).sum()),
            relative_error_=error,
            _expansion=Expansion(found.bound, coefficients, np.zeros(self.rank)),
            **found.fitted(),
        )
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's features."""
        return self._for_each_row(  # type: ignore[no-any-return]
            X, Nystroem._features, lambda: np.empty((0, self._n_features_out))
        )

    def _features(self, table: Table) -> Floats:
        self._require_room(len(table), self._n_features_out)
        return self._expansion(table)  # type: ignore[no-any-return]

    @property
    def _n_features_out(self) -> int:
        return len(self._expansion.intercept)
