"""Kernel ridge regression."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, checked
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import explain
from kernelkit.model.landmarked import Landmarked, stages
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner, seed_from
from kernelkit.model.training import Training
from kernelkit.runtime.threads import team
from kernelkit.solvers.ridge.leave_one_out import RidgeSpectrum
from kernelkit.solvers.ridge.solve import RidgeSolution, solve_ridge
from kernelkit.solvers.ridge.streamed import StreamedSolution, solve_streamed_ridge


class KernelRidge(MultiOutputMixin, RegressorMixin, KernelLearner):  # type: ignore[misc]
    """Least squares with a penalty on the norm in feature space: min Σ wᵢ(yᵢ − f(xᵢ) − b)² + α‖f‖².

    Parameters
    ----------
    kernel : any kernel
    alpha : the penalty, 0 or more; or one for each target
    fit_intercept : whether to fit b, which is not penalised
    tol : the residual allowed, relative to the target (centred, if there is an intercept)
    solver : "cholesky" needs the whole matrix, "cg" does not, and "auto" takes the faster that fits
    rank : `None` for the exact model, or the number of landmarks that f is built on. `tol` then
        bounds the error of the fitted values, and "cholesky" forms rank × rank normal equations.
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the choice of landmarks, and the iterative solver within `tol`
    backend : "cpu", or "dask" to compute on the current Dask client's workers

    Attributes
    ----------
    dual_coef_ : a coefficient for each training row or landmark; a column a target, if y had them
    landmarks_, landmark_indices_ : with `rank`, the landmarks and their positions in X
    intercept_ : b
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of conjugate-gradient steps
    """

    parameter_roles: ClassVar[dict[str, str]] = {"alpha": "penalty"}
    path_parameters = ("alpha",)

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        alpha: Any = 1.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        solver: str = "auto",
        rank: int | None = None,
        *,
        indefinite: str = "raise",
        progress: bool | str = "auto",
        random_state: Any = 0,
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.solver = solver
        self.rank = rank
        self.indefinite = indefinite
        self.progress = progress
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        self.fit_path([self], X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted targets, shaped as y was."""
        return self._for_each_row(X, KernelRidge._predictions, lambda: self.dual_coef_[:0])  # type: ignore[no-any-return]

    def _predictions(self, table: Table) -> Floats:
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
    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        self._check_settings(solver=("auto", "cholesky", "cg"), fit_intercept=(True, False))
        fit = self._fit_exact if self.rank is None else self._fit_on_landmarks
        fit(learners, X, y, sample_weight)

    def leave_one_out_errors(
        self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any
    ) -> list[Floats | None]:
        """For each learner of a path, each row's target less what a fit without that row predicts.

        They come from one eigendecomposition. A learner gets `None` where that would not equal the
        fits: if the kernel learns from the rows, say, or if α is too small beside rounding.
        """
        self._check_settings(fit_intercept=(True, False))
        table = read_table(X)
        targets = read_targets(y, len(table)).reshape(len(table), -1)
        weights = read_weights(sample_weight, len(table))
        exact = self.rank is None and self.indefinite != "clip"
        if not (exact and self.kernel._is_resolved and weights.all()):
            return [None] * len(learners)
        training = Training.prepare(
            self.kernel, X, table, weights, indefinite=self.indefinite, centred=self.fit_intercept
        )
        groups = training.groups
        means, deviations = groups.split(targets)
        spectrum = RidgeSpectrum(training.gram, groups.weights, self.fit_intercept)
        shares = groups.shares[:, None]

        def errors(alphas: Floats) -> Floats | None:
            if alphas.min() <= spectrum.least_alpha:
                return None
            misfit, slack = (each[groups.group_of] for each in spectrum.fit(means, alphas))
            return np.asarray((deviations + misfit) / (1 - shares + shares * slack))

        return [errors(learner._alphas(targets.shape[1])) for learner in learners]

    def _fit_exact(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        table = read_table(X)
        given, weights = read_targets(y, len(table)), read_weights(sample_weight, len(table))
        targets = given.reshape(len(table), -1)
        alphas = np.array([each._alphas(targets.shape[1]) for each in learners])
        with self._fitting() as (backend, report):
            training = Training.prepare(
                self.kernel, X, table, weights, indefinite=self.indefinite,
                centred=self.fit_intercept, backend=backend,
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

    def _fit_on_landmarks(
        self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any
    ) -> None:
        seed = seed_from(self.random_state)
        with self._fitting() as (backend, report):
            choosing, solving = stages(report)
            found = Landmarked.prepare(
                self.kernel, X, y, sample_weight, rank=self.rank, indefinite=self.indefinite,
                centred=self.fit_intercept, supervised=True, seed=seed, backend=backend,
                report=choosing,
            )  # fmt: skip
            alphas = np.array([each._alphas(math.prod(found.target_shape)) for each in learners])
            solutions = solve_streamed_ridge(
                found.gram, found.guide(), found.basis, alphas, intercept=self.fit_intercept,
                tol=self.tol, method=self.solver, seed=seed, report=solving,
                rounding=found.rounding(),
            )  # fmt: skip
        for learner, solution in zip(learners, solutions, strict=True):
            learner._keep_on_landmarks(found, solution)

    def _keep_on_landmarks(self, found: Landmarked, solution: StreamedSolution) -> None:
        coefficients, offsets, error, steps = solution
        if not error <= self.tol:
            self._warn_unconverged(
                found.candidates, "a relative error", error, "raise alpha or tol"
            )
        intercept = offsets + found.bound.lost_offset(coefficients, None)
        expansion = Expansion(found.bound, coefficients, offsets)
        self._keep(
            found.rows,
            found.candidates,
            dual_coef_=coefficients.reshape(-1, *found.target_shape).copy(),
            intercept_=intercept if found.target_shape else float(intercept[0]),
            converged_=bool(error <= self.tol),
            n_iter_=steps,
            _expansion=expansion,
            _baseline=found.candidates.baseline().means(expansion),
            **found.fitted(),
        )

    def _alphas(self, target_count: int) -> Floats:
        given = list(self.alpha) if np.ndim(self.alpha) else [self.alpha]
        if len(given) not in (1, target_count):
            raise ValueError(f"alpha has {len(given)} values, but y has {target_count} targets")
        return np.full(target_count, [checked(each, "alpha", NOT_NEGATIVE) for each in given])
