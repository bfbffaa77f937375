"""Kernel ridge regression."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, checked
from kernelkit.learners.base import DEFAULT_KERNEL, KernelLearner
from kernelkit.learners.explain import explain
from kernelkit.learners.training import Training
from kernelkit.runtime.progress import progress_bar
from kernelkit.runtime.threads import team
from kernelkit.solvers.ridge import solve_ridge


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelLearner):  # type: ignore[misc]
    """Least squares with a penalty on the norm in feature space: min Σ wᵢ(yᵢ − f(xᵢ) − b)² + α‖f‖².

    Parameters
    ----------
    kernel : any kernel
    alpha : the penalty, 0 or more
    fit_intercept : whether to fit b, which is not penalised
    tol : the residual allowed, relative to the target (centred, if there is an intercept)
    solver : "cholesky" stores the matrix, "cg" does not, and "auto" takes the faster that fits
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook

    Attributes
    ----------
    dual_coef_ : a coefficient for each training row, with a column for each target if y had them
    intercept_ : b
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of conjugate-gradient steps
    """

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        solver: str = "auto",
        *,
        indefinite: str = "raise",
        progress: bool | str = "auto",
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.solver = solver
        self.indefinite = indefinite
        self.progress = progress

    @team()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        self._check_settings(solver=("auto", "cholesky", "cg"), fit_intercept=(True, False))
        alpha = checked(self.alpha, "alpha", NOT_NEGATIVE)
        table = read_table(X)
        given, weights = read_targets(y, len(table)), read_weights(sample_weight, len(table))
        targets = given.reshape(len(table), -1)
        with progress_bar(self.progress, "KernelRidge") as report:
            training = Training.prepare(
                self.kernel,
                X,
                table,
                weights,
                indefinite=self.indefinite,
                centred=self.fit_intercept,
            )
            groups = training.groups
            means, deviations = groups.split(targets)
            solution = solve_ridge(
                training.gram, means, groups.weights, alpha,
                intercept=self.fit_intercept, tol=self.tol, method=self.solver, report=report,
            )  # fmt: skip
        if not solution.converged:
            self._warn_unconverged(
                training,
                "a relative residual",
                solution.residual,
                'raise alpha, or give solver="cholesky" the memory that it needs',
            )
        # Each row's own coefficient is wᵢ(yᵢ − f(xᵢ))/α; equal rows share their group's.
        dual = np.zeros_like(targets)
        dual[groups.members] = solution.coefficients[groups.group_of] * groups.shares[:, None]
        if alpha:
            dual[groups.members] += deviations * weights[groups.members, None] / alpha
        fitted = solution.coefficients, solution.intercept, solution.normal
        intercept = training.public_intercept(*fitted)
        self._keep(
            table,
            training,
            dual_coef_=dual.reshape(given.shape),
            intercept_=intercept if given.ndim == 2 else float(intercept[0]),
            converged_=solution.converged,
            n_iter_=solution.iterations,
            _expansion=training.expansion(*fitted),
            _baseline=training.baseline(),
        )
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted targets, shaped as y was."""
        table = self._new_rows(X)
        predictions: Floats = self._expansion(table)
        return predictions if self.dual_coef_.ndim == 2 else predictions[:, 0]

    def explain(self, X: Any) -> dict[str, Floats]:
        """Split each prediction among the terms of the kernel's sum and "intercept".

        A term's share is measured from its mean over the training rows.
        """
        table = self._new_rows(X)
        shares = explain(self._expansion, self._baseline, table)
        return shares if self.dual_coef_.ndim == 2 else {n: s[:, 0] for n, s in shares.items()}
