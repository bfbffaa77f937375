"""Support vector regression."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, checked
from kernelkit.learners.svm import SupportVectorMachine
from kernelkit.model import advice
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import DEFAULT_KERNEL
from kernelkit.registry import register
from kernelkit.solvers.qp.formulations import solve_regression
from kernelkit.tuning import SVR_FAR_TARGET, SVR_POOR_SCORE

DEFAULT_C = 1.0
DEFAULT_EPSILON = 0.1


@register("svr")
class SVR(RegressorMixin, SupportVectorMachine):  # type: ignore[misc]
    """Regression that ignores errors up to ε: min ½‖f‖² + C Σ wᵢ max(0, |yᵢ − f(xᵢ) − b| − ε).

    Parameters
    ----------
    kernel : any kernel
    C : the cost of a unit of error beyond `epsilon`, multiplied by each row's weight
    epsilon : the error that costs nothing, in the units of y
    tol : the KKT gap allowed, in the units of y; in units of y's range, if that is below 1
    solver : "auto" or "smo" for block SMO; "cvxopt" for that library's interior-point method
    warm_start : whether to start from the last fit, if it had as many rows
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    backend : "cpu", or "dask" to compute on the current Dask client's workers

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : as scikit-learn's
    objective_ : ½βᵀKβ − yᵀβ + εΣ|β| for the dual coefficients β, in an array of one
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of SMO steps
    """

    parameter_roles: ClassVar[dict[str, str]] = {
        "C": "cost",
        "epsilon": "target_unit",
        "tol": "target_tolerance",
    }
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {
        **SupportVectorMachine.parameter_choices,
        "warm_start": (True, False),
    }
    path_parameters = ("C", "epsilon")

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        C: float = DEFAULT_C,
        epsilon: float = DEFAULT_EPSILON,
        *,
        tol: float = 1e-3,
        solver: str = "auto",
        warm_start: bool = False,
        indefinite: str = "raise",
        progress: bool | str = "auto",
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.epsilon = epsilon
        self.tol = tol
        self.solver = solver
        self.warm_start = warm_start
        self.indefinite = indefinite
        self.progress = progress
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X with one target y."""
        self.fit_path([self], X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted targets."""
        return self.evaluate(X)

    def _solve_path(self, learners: Sequence[Self], training: ExactTraining, gram: Gram) -> None:
        costs = [checked(each.C, "C", POSITIVE) for each in learners]
        widths = [checked(each.epsilon, "epsilon", NOT_NEGATIVE) for each in learners]
        targets, weights = training.targets[:, 0], training.weights
        start = self._warm_start(training)
        for learner, epsilon, C, next_C in zip_longest(learners, widths, costs, costs[1:]):
            first = None if start is None else start[:, 0]
            found = solve_regression(gram, targets, C * weights, epsilon, training.settings, first)
            learner._keep_solutions(training, found)
            if next_C is not None:
                start = self._start_for_next_cost(found.coefficients, weights, C, next_C)
        if len(learners) == 1:
            learners[0]._warn_of_target_scale(training)

    def _warn_of_target_scale(self, training: ExactTraining) -> None:
        """The defaults suit targets of about 1. Say so if they have made the model a constant."""
        spread = float(training.targets.std())
        reach = SVR_FAR_TARGET * self.C * training.weights.mean()
        if self.epsilon == DEFAULT_EPSILON and 0 < spread < self.epsilon:
            cause = f"smaller than epsilon={self.epsilon:g}"
        elif self.C == DEFAULT_C and spread > reach and _middle_range(training.targets) > reach:
            cause = f"far beyond what C={self.C:g} lets the model reach"
        else:
            return
        if self._training_score(training) < SVR_POOR_SCORE:
            advice.warn(
                f"The target's scale, a standard deviation of {spread:.2g}, is {cause}, so the "
                f"model is nearly a constant. Set C={spread:.1g} and epsilon={spread / 10:.1g}, or "
                "standardize y with scikit-learn's TransformedTargetRegressor.",
                advice.ScaleWarning,
            )


def _middle_range(targets: Floats) -> float:
    """From the first decile to the last. A few wild targets, which SVR ignores, don't widen it."""
    return float(np.ptp(np.quantile(targets, [0.1, 0.9])))
