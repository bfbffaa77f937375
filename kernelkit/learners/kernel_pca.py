"""Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import as_dense
from kernelkit.data.targets import read_weights
from kernelkit.gram.centred import CentredGram
from kernelkit.gram.operator import Gram
from kernelkit.gram.stored import store_if_faster
from kernelkit.kernels.anchored import AnchoredRows
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.opaque import Precomputed
from kernelkit.learners.base import DEFAULT_KERNEL, KernelLearner, seed_from
from kernelkit.learners.feature_space import Subspace
from kernelkit.learners.training import Training
from kernelkit.mercer.report import abbreviated
from kernelkit.runtime import memory
from kernelkit.runtime.progress import progress_bar
from kernelkit.runtime.threads import team
from kernelkit.solvers.eigen import eigenpairs_holding, leading_eigenpairs
from kernelkit.solvers.eigenpairs import Eigenpairs


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelLearner):  # type: ignore[misc]
    """The directions of greatest variance in feature space.

    Parameters
    ----------
    kernel : any kernel
    n_components : a count; a share of the variance between 0 and 1; or `None` for all that there
        are. Components beyond the rank are columns of zeros.
    tol : the residual ‖Kv − λv‖/λ allowed for each eigenpair, beyond rounding in K
    solver : "dense" needs the whole matrix, "krylov" does not, and "auto" takes the faster
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the iterative solver, whose result it changes only within `tol`

    Attributes
    ----------
    eigenvalues_ : those of the centred Gram matrix, largest first
    eigenvectors_ : a column for each, with Σ wᵢvᵢ² = 1 and its largest entry positive
    explained_variance_, explained_variance_ratio_ : each component's variance, and its share
    n_components_ : the number of components
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of passes through the matrix
    """

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        n_components: int | float | None = 2,
        *,
        tol: float = 1e-8,
        solver: str = "auto",
        indefinite: str = "raise",
        progress: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.tol = tol
        self.solver = solver
        self.indefinite = indefinite
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components. `y` is ignored."""
        self._fit(X, sample_weight)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """`fit(X).transform(X)`, without another pass through the matrix."""
        scores = self._fit(X, sample_weight)
        return self._expansion(self._new_rows(X)) if scores is None else scores

    def transform(self, X: Any) -> Floats:
        """Each row's coordinates along the components."""
        table = self._new_rows(X)
        return self._expansion(table)  # type: ignore[no-any-return]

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
        subspace, table = self._known_subspace("reconstruction_error"), self._new_rows(X)
        return subspace.squared_distance(table, self._expansion(table))

    def _known_subspace(self, method: str) -> Subspace:
        check_is_fitted(self)
        if isinstance(self._subspace, Subspace):
            return self._subspace
        clipped = f'{abbreviated(self.kernel_)} with indefinite="clip"'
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
        table = read_table(X)
        weights = read_weights(sample_weight, len(table))
        memory.require(8 * len(table) * count, f"holding {count:,} components", "ask for fewer")
        with progress_bar(self.progress, "KernelPCA") as report:
            training = Training.prepare(
                self.kernel, X, table, weights, indefinite=self.indefinite, centred=True
            )
            gram = training.gram
            gram = store_if_faster(gram, passes=5) if gram.features() is None else gram
            centred = CentredGram(gram, training.groups.weights)
            solve: Any = leading_eigenpairs if count else eigenpairs_holding
            pairs = solve(
                centred, count or share, tol=self.tol, method=self.solver,
                seed=seed_from(self.random_state), report=report,
            )  # fmt: skip
        residual = max(pairs.residual, self._hidden_share(training, centred, pairs, count))
        if residual > self.tol:
            self._warn_unconverged(training, "an eigenpair residual", residual, "raise tol")
        fitted, scores = _components(training, centred, pairs, count, len(table))
        self._keep(table, training, converged_=bool(residual <= self.tol), **fitted)
        return scores[training.groups.group_of] if weights.all() else None

    def _hidden_share(self, training: Training, gram: Gram, pairs: Eigenpairs, count: int) -> float:
        """Rounding, as a share of the faintest term's variance, if it touches a wanted component.

        Components sink into rounding on any data. That is a fault only if a whole term does.
        """
        if pairs.directions is not None:
            return 0.0
        noise = float(np.linalg.norm(gram.rounding()))
        if count and len(pairs.values) == count and noise <= self.tol * pairs.values[-1]:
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


def _components(
    training: Training, gram: CentredGram, pairs: Eigenpairs, count: int, row_count: int
) -> tuple[dict[str, Any], Floats]:
    """The fitted attributes and the distinct rows' scores, with zeros beyond the rank."""
    groups, count = training.groups, count or max(1, len(pairs.values))

    def padded(array: Floats) -> Floats:
        result = np.zeros((*array.shape[:-1], count))
        result[..., : array.shape[-1]] = array
        return result

    roots, vectors = gram.roots[:, None], gram.project(pairs.vectors)
    signs = _signs(vectors / roots)
    coefficients = padded(vectors * roots * (signs / np.sqrt(pairs.values)))
    scores = padded(pairs.images / roots * (signs / np.sqrt(pairs.values)))
    normal = None if pairs.directions is None else padded(pairs.directions * signs)
    values, eigenvectors = padded(pairs.values), np.zeros((row_count, count))
    eigenvectors[groups.members] = padded(vectors / roots * signs)[groups.group_of]
    total, subspace = groups.weights.sum(), None
    degrees_of_freedom = total - min(1.0, total / len(groups.members))
    if isinstance(training.anchored, AnchoredRows) and training.clipped is None:
        shares = groups.weights / total
        subspace = Subspace(training.anchored, shares, coefficients, scores, gram.means)
    offset = -gram.mean_output(coefficients, normal)
    return {
        "eigenvalues_": values,
        "eigenvectors_": eigenvectors,
        "explained_variance_": values / (degrees_of_freedom or 1.0),
        "explained_variance_ratio_": values / max(gram.diagonal().sum(), values.sum(), 1e-300),
        "n_components_": count,
        "n_iter_": pairs.iterations,
        "_expansion": training.expansion(coefficients, offset, normal),
        "_subspace": subspace,
    }, scores


def _signs(vectors: Floats) -> Floats:
    """The sign of each column's largest entry. The first of near ties counts."""
    sizes = np.abs(vectors)
    first = (sizes >= (1 - 1e-5) * sizes.max(axis=0)).argmax(axis=0)
    return np.sign(vectors[first, np.arange(len(first))])  # type: ignore[no-any-return]
