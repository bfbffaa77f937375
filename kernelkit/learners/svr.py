"""Support vector regression."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, checked
from kernelkit.learners.svm import SupportVectorMachine
from kernelkit.model.learner import DEFAULT_KERNEL
from kernelkit.model.training import Training
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.formulations import solve_regression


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

    parameter_roles: ClassVar[dict[str, str]] = {"C": "cost", "epsilon": "target_unit"}
    path_parameters = ("C", "epsilon")

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        return self._values(X)

    @team()
    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        self._check_settings(warm_start=(True, False))
        costs = [checked(each.C, "C", POSITIVE) for each in learners]
        widths = [checked(each.epsilon, "epsilon", NOT_NEGATIVE) for each in learners]
        table = read_table(X)
        targets = read_targets(y, len(table))
        targets = targets if targets.ndim == 1 else column_or_1d(targets, warn=True)
        weights = read_weights(sample_weight, len(table))
        with self._fitting() as (backend, report):
            training = Training.prepare(
                self.kernel, X, table, weights, indefinite=self.indefinite, centred=True,
                labels=np.unique(targets, return_inverse=True)[1], backend=backend,
            )  # fmt: skip
            groups = training.groups
            start = self._last_coefficients(groups, len(table))
            gram = self._gram_for(training, len(learners))
            for learner, epsilon, C, next_C in zip_longest(learners, widths, costs, costs[1:]):
                found = solve_regression(
                    gram, targets[groups.leaders], C * groups.weights, epsilon,
                    self._options(report), None if start is None else start[:, 0],
                )  # fmt: skip
                learner._keep_solutions(table, training, found)
                if next_C:
                    start = self._carried(found.coefficients, groups.weights, C, next_C)
