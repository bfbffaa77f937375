"""Kernel ridge regression."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, checked
from kernelkit.learners.base import DEFAULT_KERNEL, KernelLearner, seed_from
from kernelkit.learners.explain import explain
from kernelkit.learners.training import Training
from kernelkit.runtime.progress import progress_bar
from kernelkit.runtime.threads import team
from kernelkit.solvers.ridge import RidgeSolution, solve_ridge


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelLearner):  # type: ignore[misc]
    """Least squares with a penalty on the norm in feature space: min Σ wᵢ(yᵢ − f(xᵢ) − b)² + α‖f‖².

    Parameters
    ----------
    kernel : any kernel
    alpha : the penalty, 0 or more; or one for each target
    fit_intercept : whether to fit b, which is not penalised
    tol : the residual allowed, relative to the target (centred, if there is an intercept)
    solver : "cholesky" needs the whole matrix, "cg" does not, and "auto" takes the faster that fits
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the iterative solver, whose result it changes only within `tol`

    Attributes
    ----------
    dual_coef_ : a coefficient for each training row, with a column for each target if y had them
    intercept_ : b
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of conjugate-gradient steps
    """

    _path_parameters = ("alpha",)

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        alpha: Any = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        solver: str = "auto",
        *,
        indefinite: str = "raise",
        progress: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.solver = solver
        self.indefinite = indefinite
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        self._fit_each([self], X, y, sample_weight)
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

    @team()
    def _fit_each(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        self._check_settings(solver=("auto", "cholesky", "cg"), fit_intercept=(True, False))
        table = read_table(X)
        given, weights = read_targets(y, len(table)), read_weights(sample_weight, len(table))
        targets = given.reshape(len(table), -1)
        alphas = np.array([each._alphas(targets.shape[1]) for each in learners])
        with progress_bar(self.progress, "KernelRidge") as report:
            training = Training.prepare(
                self.kernel, X, table, weights, indefinite=self.indefinite,
                centred=self.fit_intercept,
            )  # fmt: skip
            groups = training.groups
            means, deviations = groups.split(targets)
            solutions = solve_ridge(
                training.gram, means, groups.weights, alphas, intercept=self.fit_intercept,
                tol=self.tol, method=self.solver, seed=seed_from(self.random_state), report=report,
            )  # fmt: skip
        for learner, own, solution in zip(learners, alphas, solutions, strict=True):
            # Each row's own coefficient is wᵢ(yᵢ − f(xᵢ))/α; equal rows share their group's.
            dual = np.zeros_like(targets)
            dual[groups.members] = solution.coefficients[groups.group_of] * groups.shares[:, None]
            dual[groups.members] += (
                deviations * weights[groups.members, None] / np.where(own, own, np.inf)
            )
            learner._keep_solution(table, training, solution, dual.reshape(given.shape))

    def _keep_solution(
        self, table: Table, training: Training, solution: RidgeSolution, dual: Floats
    ) -> None:
        if not solution.converged:
            cure = "raise alpha or tol"
            if self.solver != "cholesky" and solution.iterations > 50:
                cure += ', or use solver="cholesky"'
            self._warn_unconverged(training, "a relative residual", solution.residual, cure)
        fitted = solution.coefficients, solution.intercept, solution.normal
        intercept = training.public_intercept(*fitted)
        self._keep(
            table,
            training,
            dual_coef_=dual,
            intercept_=intercept if dual.ndim == 2 else float(intercept[0]),
            converged_=solution.converged,
            n_iter_=solution.iterations,
            _expansion=training.expansion(*fitted),
            _baseline=training.baseline(),
        )

    def _alphas(self, target_count: int) -> Floats:
        given = list(self.alpha) if np.ndim(self.alpha) else [self.alpha]
        if len(given) not in (1, target_count):
            raise ValueError(f"alpha has {len(given)} values, but y has {target_count} targets")
        return np.resize([checked(each, "alpha", NOT_NEGATIVE) for each in given], target_count)
