"""Explicit features by the Nyström method (Williams and Seeger, 2001)."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import WHOLE, checked
from kernelkit.model.expansion import Expansion
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner
from kernelkit.model.low_rank.preparation import LowRankTraining
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.threads import team
from kernelkit.solvers.solution import Solution


@register("nystroem")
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
        rank = checked(self.rank, "rank", WHOLE)
        with self.prepare(X, None, sample_weight, centred=False, needs_positive=True) as training:
            assert isinstance(training, LowRankTraining)
            error = training.landmarks.relative_error(training.gram.streamed.sampler)
        basis = training.landmarks.basis.matrix
        memory.require(8 * len(basis) * rank, f"rank={rank:,}", "lower it")
        coefficients = np.pad(basis, ((0, 0), (0, rank - basis.shape[1])))
        function = Expansion(training.bound, coefficients, np.zeros(rank))
        used = int(basis.any(axis=0).sum())
        explicit = training.explicit
        if explicit is not None and explicit.span_more_than(used, training.sample.table):
            used += explicit.width - basis.shape[1]
            choice = np.eye(explicit.width, rank)
            each = Solution(coefficients=None, intercepts=np.zeros(rank), feature_weights=choice)
            function = training.expansion(each)
        self._store(training, function, {"rank_": used, "relative_error_": error})
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's features."""
        return self.evaluate(X)

    def load_fit(self, fit: Fields) -> None:
        self._load_function(fit)
        fit.take("landmarks_")
        fit.whole("rank_", 0, fit.lengths["outputs"])
        fit.take("relative_error_", float)

    def _function(self, table: Table) -> Floats:
        self._require_room(len(table), self._n_features_out)
        return super()._function(table)

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs

    @property
    def _n_features_out(self) -> int:
        return len(self._expansion.intercept)
