"""The one-class support vector machine."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from sklearn.base import OutlierMixin

from kernelkit.arrays import Floats, Indices
from kernelkit.fields import Fields
from kernelkit.gram.operator import Gram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundRows
from kernelkit.kernels.validation import SHARE, checked
from kernelkit.learners.svm import SupportVectorMachine
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import DEFAULT_KERNEL
from kernelkit.registry import register
from kernelkit.solvers.qp.formulations import solve_one_class
from kernelkit.solvers.qp.solve import QPSolution
from kernelkit.tuning import ONE_CLASS_MARGIN


@register("one_class_svm")
class OneClassSVM(OutlierMixin, SupportVectorMachine):  # type: ignore[misc]
    """A region that holds all but a share ν of the rows, cut off from the origin of feature space.

    Parameters
    ----------
    kernel : any kernel
    nu : at most this share of the weight is left outside, and at least it is on support vectors.
        Rows on the edge are inside.
    tol : the KKT gap allowed; in units of ν Σw max k(x, x), if that is below 1
    solver : "auto" or "smo" for block SMO; "cvxopt" for that library's interior-point method
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    backend : "cpu", or "dask" to compute on the current Dask client's workers

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, offset_ : as scikit-learn's
    objective_ : ½αᵀKα, in an array of one
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of SMO steps
    """

    path_parameters = ("nu",)
    cure = "raise tol"
    _keeps_origin = True

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        nu: float = 0.5,
        *,
        tol: float = 1e-3,
        solver: str = "auto",
        indefinite: str = "raise",
        progress: bool | str = "auto",
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.nu = nu
        self.tol = tol
        self.solver = solver
        self.indefinite = indefinite
        self.progress = progress
        self.backend = backend

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the region. `y` is ignored."""
        self.fit_path([self], X, y, sample_weight)
        return self

    def decision_function(self, X: Any) -> Floats:
        """A value that is positive inside the region, and negative outside."""
        return self.evaluate(X)

    def score_samples(self, X: Any) -> Floats:
        """Σ αᵢ k(x, xᵢ), which is the decision value plus `offset_`."""
        return self.evaluate(X) + self.offset_  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Indices:
        """+1 where the decision value is 0 or more, and −1 for an outlier."""
        return np.where(self.evaluate(X) >= 0, 1, -1)

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        fit.floats("offset_", 1)

    def _solve_path(self, learners: Sequence[Self], training: ExactTraining, gram: Gram) -> None:
        for learner in learners:
            nu = checked(learner.nu, "nu", SHARE)
            found = solve_one_class(gram, training.weights, nu, training.settings)
            learner._keep_region(training, found)

    def _keep_region(self, training: ExactTraining, found: QPSolution) -> None:
        public = {"intercept_": found.intercepts, "offset_": -found.intercepts}
        if found.feature_weights is not None:
            training, found = _recentred(training, found)
        self._keep_solutions(training, found, **public)


def _recentred(training: ExactTraining, found: QPSolution) -> tuple[ExactTraining, QPSolution]:
    """The same function, with its explicit terms measured from the support vectors' mean.

    Far from the origin, such a term is so large that its rounding would hide the others.
    """
    assert isinstance(training.bound, BoundRows)
    explicit = training.expansion(found).explicit
    alphas = found.coefficients[:, 0]
    support = np.flatnonzero(alphas)
    shifts = training.bound.take(support).recentred(alphas[support]).shifts or {}
    shifts = {place: shift for place, shift in shifts.items() if place in explicit}
    if not shifts:
        return training, found
    training = attrs.evolve(training, bound=attrs.evolve(training.bound, shifts=shifts))
    function = training.expansion(attrs.evolve(found, intercepts=np.zeros(1)))
    values = function(training.sample.table)[:, 0]
    edge = values[alphas < training.weights].min(initial=values.max())
    margin = ONE_CLASS_MARGIN * max(abs(edge), np.median(np.abs(values[support])))
    return training, attrs.evolve(found, intercepts=np.array([margin - edge]))
