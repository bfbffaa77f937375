"""Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)."""

import numbers
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats
from kernelkit.data.batches import is_dask_array
from kernelkit.data.read import read_table
from kernelkit.data.table import Table, as_dense
from kernelkit.fields import Fields
from kernelkit.kernels.base import Kernel
from kernelkit.mercer.report import abbreviated
from kernelkit.model import advice
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner
from kernelkit.model.pca.attributes import finish_components
from kernelkit.model.pca.subspace import Subspace
from kernelkit.model.training import Training
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.threads import team
from kernelkit.solvers.eigen.components import Components, Wanted, principal_components


@register("kernel_pca")
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelLearner):  # type: ignore[misc]
    """The directions of greatest variance in feature space.

    Parameters
    ----------
    kernel : any kernel
    n_components : a count; a share of the variance between 0 and 1; or `None` for all that there
        are. Components beyond the rank are columns of zeros.
    rank : `None` for the exact components, or the number of landmarks that they are built on
    tol : the residual ‖Kv − λv‖/λ allowed for each eigenpair, beyond rounding in K
    solver : "dense" needs the whole matrix, "krylov" does not, and "auto" takes the faster
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the choice of landmarks, and the iterative solver within `tol`
    backend : "cpu", or "dask" to compute on the current Dask client's workers

    Attributes
    ----------
    eigenvalues_ : those of the centred Gram matrix, largest first
    eigenvectors_ : a column for each, with Σ wᵢvᵢ² = 1 and its largest entry positive. With
        `rank`, only the landmarks' rows of it are kept.
    landmarks_, landmark_indices_ : with `rank`, the landmarks and their positions in X
    explained_variance_, explained_variance_ratio_ : each component's variance, and its share
    n_components_ : the number of components
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of passes through the matrix
    """

    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {
        "solver": ("auto", "dense", "krylov")
    }
    path_parameters = ()
    error_name = "an eigenpair residual"

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        n_components: int | float | None = 2,
        rank: int | None = None,
        *,
        tol: float = 1e-8,
        solver: str = "auto",
        indefinite: str = "raise",
        progress: bool | str = "auto",
        random_state: Any = 0,
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.rank = rank
        self.tol = tol
        self.solver = solver
        self.indefinite = indefinite
        self.progress = progress
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """`fit(X).transform(X)`, without another pass through the matrix."""
        training, found = self._fit(X, sample_weight)
        is_exact = isinstance(training, ExactTraining)
        if is_exact and training.examples.weights.all() and not is_dask_array(X):
            return training.for_each_given_row(found.scores)  # type: ignore[attr-defined, no-any-return]
        return self.evaluate(X)

    def transform(self, X: Any) -> Floats:
        """Each row's coordinates along the components."""
        return self.evaluate(X)

    def inverse_transform(self, X: Any) -> Any:
        """For each row of scores, the row whose image in feature space is nearest to that point.

        It is exact for a linear kernel, and otherwise a local optimum found from the nearest
        training row. The kernel must be numeric, with no user's function in it.
        """
        subspace = self._known_subspace("inverse_transform")
        scores = as_dense(read_table(X).numbers())
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but inverse_transform takes the scores on "
                f"{self.n_components_} components"
            )
        return subspace.pre_images(scores)

    def reconstruction_error(self, X: Any) -> Floats:
        """Each row's squared distance from its projection, in feature space."""
        self._known_subspace("reconstruction_error")
        return self._for_each_row(X, KernelPCA._distances, lambda: np.empty(0))  # type: ignore[no-any-return]

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        count = fit.lengths["outputs"]
        fit.whole("n_iter_")
        fit.whole("n_components_", count, count)
        fit.floats("eigenvectors_", fit.lengths.get("landmarks"), count)
        for name in ("eigenvalues_", "explained_variance_", "explained_variance_ratio_"):
            fit.floats(name, count)
        if not fit.is_null("_subspace"):
            subspace = fit.take("_subspace", Subspace)
            suits = subspace.scores.shape[1] == count and subspace.bound.is_like(
                self._expansion.bound
            )
            fit.require(suits, "_subspace", "go with the fitted function")

    @team()
    def _fit(self, X: Any, sample_weight: Any) -> tuple[Training, Components]:
        wanted = self._wanted()
        with self.prepare(X, None, sample_weight, keeps_column_means=True) as training:
            size = 8 * wanted.number * len(training.sample.table)
            memory.require(size, f"holding {wanted.number:,} components", "ask for fewer")
            found = principal_components(training.gram, training.weights, wanted, training.settings)
            found = attrs.evolve(found, error=max(found.error, self._hidden_share(training, found)))
            found, attributes = finish_components(training, found, wanted)
            held = attributes["explained_variance_ratio_"].sum()
            if self.rank is not None and 0 < held < wanted.share < 1:
                advice.warn(
                    f"rank={self.rank} holds only {held:.3g} of the variance, and n_components "
                    f"asks for {wanted.share:g}; all its components are kept. Raise rank for more."
                )
            self.keep(training, found, **attributes)
        return training, found

    def _hidden_share(self, training: Training, found: Components) -> float:
        """Rounding, as a share of the faintest term's variance, if it touches a wanted component.

        Components sink into rounding on any data. That is a fault only if a whole term does, or a
        column of a linear one.
        """
        (count, share), values = self._wanted(), found.values
        if 0 < share < 1:
            values = values[: 1 + values.cumsum().searchsorted(share * values.sum())]
        all_found = share < 1 and len(values) >= max(count, 1)
        if not found.rounding or (all_found and found.rounding <= self.tol * values[-1]):
            return 0.0
        return found.rounding / (advice.least_variance(training) * training.sample.weights.sum())  # type: ignore[no-any-return]

    def _wanted(self) -> Wanted:
        wanted = self.n_components
        if wanted is None:
            return Wanted(0, 1.0)
        if isinstance(wanted, numbers.Integral) and not isinstance(wanted, bool) and wanted >= 1:
            return Wanted(int(wanted))
        if isinstance(wanted, numbers.Real) and 0 < wanted < 1:
            return Wanted(0, float(wanted))
        raise ValueError(
            "n_components must be a whole number of at least 1, a share of the variance between "
            f"0 and 1, or None for all, not {wanted!r}"
        )

    def _distances(self, table: Table) -> Floats:
        return self._subspace.squared_distance(table, self._function(table))  # type: ignore[no-any-return]

    def _known_subspace(self, method: str) -> Subspace:
        check_is_fitted(self)
        if isinstance(self._subspace, Subspace):
            return self._subspace
        kernel = abbreviated(self.kernel_)
        if self._expansion.explicit:
            raise ValueError(
                f"{method} needs distances in feature space, and under {kernel} a large column "
                "leaves them no digit of the other terms; use .standardized()"
            )
        if not self.kernel_._is_pairwise:
            kernel += f' with indefinite="{self.indefinite}"'
        raise ValueError(f"{method} needs k(x, x) at new rows, and {kernel} does not give it")

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs

    @property
    def _n_features_out(self) -> int:
        return int(self.n_components_)
