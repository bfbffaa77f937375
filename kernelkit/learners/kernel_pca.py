"""Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import EPSILON, Floats
from kernelkit.data.batches import is_dask_array
from kernelkit.data.read import read_table
from kernelkit.data.table import Table, as_dense
from kernelkit.data.targets import read_weights
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.gram.operators.stored import store_unless_narrow
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.opaque import Precomputed
from kernelkit.mercer.report import abbreviated
from kernelkit.model.components import exact_components, feature_components, landmark_components
from kernelkit.model.landmarked import Landmarked, stages
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner, seed_from
from kernelkit.model.subspace import Subspace
from kernelkit.model.training import Training
from kernelkit.runtime import memory
from kernelkit.runtime.threads import team
from kernelkit.solvers.eigen.solve import eigenpairs_holding, leading_eigenpairs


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

    path_parameters = ()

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
        scores = self._fit(X, sample_weight)
        return self._scores(X) if scores is None or is_dask_array(X) else scores

    def transform(self, X: Any) -> Floats:
        """Each row's coordinates along the components."""
        return self._scores(X)

    def _scores(self, X: Any) -> Floats:
        return self._for_each_row(  # type: ignore[no-any-return]
            X, lambda model, table: model._expansion(table), lambda: self.eigenvectors_[:0].copy()
        )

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

    def _distances(self, table: Table) -> Floats:
        return self._subspace.squared_distance(table, self._expansion(table))  # type: ignore[no-any-return]

    def _known_subspace(self, method: str) -> Subspace:
        check_is_fitted(self)
        if isinstance(self._subspace, Subspace):
            return self._subspace
        clipped = f'{abbreviated(self.kernel_)} with indefinite="{self.indefinite}"'
        kernel = "Precomputed()" if isinstance(self.kernel_, Precomputed) else clipped
        raise ValueError(f"{method} needs k(x, x) at new rows, and {kernel} does not give it")

    @property
    def _n_features_out(self) -> int:
        return int(self.n_components_)

    @team()
    def _fit(self, X: Any, sample_weight: Any) -> Floats | None:
        """Fit, and return the rows' scores if all took part."""
        self._check_settings(solver=("auto", "dense", "krylov"))
        count, share = self._wanted()
        if self.rank is not None:
            self._fit_on_landmarks(X, sample_weight, self.rank, count, share)
            return None
        table = read_table(X)
        weights = read_weights(sample_weight, len(table))
        self._require_room_for(count, len(table))
        with self._fitting() as (backend, report):
            training = Training.prepare(
                self.kernel, X, table, weights, indefinite=self.indefinite, centred=True,
                backend=backend,
            )  # fmt: skip
            gram = training.gram
            gram = store_unless_narrow(gram, passes=5)
            centred = CentredGram(gram, training.groups.weights)
            solve: Any = leading_eigenpairs if count else eigenpairs_holding
            pairs = solve(
                centred, count or share, tol=self.tol, method=self.solver,
                seed=seed_from(self.random_state), report=report,
            )  # fmt: skip
            residual = pairs.residual
            if pairs.directions is None:
                residual = max(residual, self._hidden_share(training, centred, pairs.values))
            fitted, scores = exact_components(training, centred, pairs, count, len(table))
        self._keep_components(table, training, residual, fitted)
        return scores[training.groups.group_of] if weights.all() else None

    def _fit_on_landmarks(
        self, X: Any, sample_weight: Any, rank: int, count: int, share: float
    ) -> None:
        seed = seed_from(self.random_state)
        with self._fitting() as (backend, report):
            choosing, solving = stages(report)
            found = Landmarked.prepare(
                self.kernel, X, None, sample_weight, rank=rank, indefinite=self.indefinite,
                centred=True, supervised=False, seed=seed, backend=backend, report=choosing,
            )  # fmt: skip
            self._require_room_for(count, 4 * len(found.rows))
            training, features = found.candidates, found.candidates.gram.features()
            if features is not None and features.shape[1] <= rank:
                fitted = feature_components(found, features.shape[1], count, share)
                residual = EPSILON
            else:
                fitted, residual = landmark_components(
                    found, count, share, tol=self.tol, method=self.solver, seed=seed, report=solving
                )
                values = fitted["eigenvalues_"]
                weighted = WeightedGram(training.gram, training.groups.weights)
                residual = max(residual, self._hidden_share(training, weighted, values[values > 0]))
        held = fitted["explained_variance_ratio_"].sum()
        if 0 < held < share < 1:
            self._warn(
                f"rank={self.rank} holds only {held:.3g} of the variance, and n_components asks "
                f"for {share:g}; all its components are kept. Raise rank for more.",
                UserWarning,
            )
        self._keep_components(found.rows, training, residual, fitted)

    def _keep_components(
        self, table: Table, training: Training, residual: float, fitted: dict[str, Any]
    ) -> None:
        if residual > self.tol:
            self._warn_unconverged(training, "an eigenpair residual", residual, "raise tol")
        self._keep(table, training, converged_=bool(residual <= self.tol), **fitted)

    @staticmethod
    def _require_room_for(count: int, length: int) -> None:
        memory.require(8 * length * count, f"holding {count:,} components", "ask for fewer")

    def _hidden_share(self, training: Training, gram: Gram, values: Floats) -> float:
        """Rounding, as a share of the faintest term's variance, if it touches a wanted component.

        Components sink into rounding on any data. That is a fault only if a whole term does, or a
        column of a linear one.
        """
        noise, (count, share) = float(np.hypot.reduce(gram.rounding())), self._wanted()
        if share < 1 and len(values) >= max(count, 1) and noise <= self.tol * values[-1]:
            return 0.0
        return noise / (training.least_variance() * float(training.groups.weights.sum()))

    def _wanted(self) -> tuple[int, float]:
        """The number of components asked for or, if that is 0, the share of the variance."""
        wanted = self.n_components
        if wanted is None:
            return 0, 1.0
        if isinstance(wanted, numbers.Integral) and not isinstance(wanted, bool) and wanted >= 1:
            return int(wanted), 0.0
        if isinstance(wanted, numbers.Real) and 0 < wanted < 1:
            return 0, float(wanted)
        raise ValueError(
            "n_components must be a whole number of at least 1, a share of the variance between "
            f"0 and 1, or None for all, not {wanted!r}"
        )
