"""Kernel ridge regression."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from kernelkit.arrays import Floats
from kernelkit.fields import Fields
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, checked
from kernelkit.model.column_weights import column_weights
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner
from kernelkit.model.training import Training
from kernelkit.registry import register
from kernelkit.runtime.threads import team
from kernelkit.solvers.ridge.leave_one_out import RidgeSpectrum
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.ridge.solve import ridge_path
from kernelkit.solvers.solution import Solution


@register("kernel_ridge")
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
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {
        "solver": ("auto", "cholesky", "cg"),
        "fit_intercept": (True, False),
    }
    path_parameters = ("alpha",)
    error_name, cure = "a relative residual", "raise alpha or tol"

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

    @property
    def coef_(self) -> Floats:
        """For a linear kernel, the weight of each column of X; a row a target, if y had them."""
        return self._shaped(column_weights(self).T).T

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        self.fit_path([self], X, y, sample_weight)
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted targets, shaped as y was."""
        return self.evaluate(X)

    @team()
    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        with self._prepare(X, y, sample_weight) as training:
            alphas = np.array([learner._alphas(training) for learner in learners])
            problem = RidgeProblem(
                training.gram, training.targets, training.weights, alphas, self.fit_intercept
            )
            solutions = ridge_path(problem, training.settings)
            for learner, own, solution in zip(learners, alphas, solutions, strict=True):
                learner._keep_solution(training, solution, own)

    def leave_one_out_errors(
        self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any
    ) -> list[Floats | None]:
        """For each learner of a path, each row's target less what a fit without that row predicts.

        They come from one eigendecomposition. A learner gets `None` where that would not equal the
        fits: if the kernel learns from the rows, say, or if α is too small beside rounding.
        """
        self._check_settings()
        unknown: list[Floats | None] = [None] * len(learners)
        if self.rank is not None or self.indefinite == "clip" or not self.kernel._is_resolved:
            return unknown
        with self._prepare(X, y, sample_weight) as training:
            assert isinstance(training, ExactTraining)
            if not training.examples.weights.all():
                return unknown
            spectrum = RidgeSpectrum(training.gram, training.weights, self.fit_intercept)
        groups, deviations = training.groups, training.deviations()
        shares = groups.shares[:, None]

        def errors(alphas: Floats) -> Floats | None:
            if alphas.min() <= spectrum.least_alpha:
                return None
            misfit, slack = (
                each[groups.group_of] for each in spectrum.fit(training.targets, alphas)
            )
            return np.asarray((deviations + misfit) / (1 - shares + shares * slack))

        return [errors(learner._alphas(training)) for learner in learners]

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        fit.whole("n_iter_")
        rows = fit.lengths.get("landmarks")
        if isinstance(intercept := fit.take("intercept_"), float):  # y was a vector
            fit.require(np.isfinite(intercept), "intercept_", "be finite")
            fit.require(fit.lengths["outputs"] == 1, "_expansion", "have one output")
            fit.floats("dual_coef_", rows)
        else:
            fit.floats("intercept_", "outputs")
            fit.floats("dual_coef_", rows, "outputs")

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[Training]:
        return self.prepare(X, y, sample_weight, centred=self.fit_intercept, averages_targets=True)

    def _keep_solution(self, training: Training, solution: Solution, alphas: Floats) -> None:
        dual, shape = training.dual_coefficients(solution), training.examples.target_shape
        if isinstance(training, ExactTraining) and len(training.weights) < len(dual):
            # A row's own coefficient is w(y − f(x))/α, and equal rows may differ in y.
            weighted = training.deviations() * training.examples.weights[:, None]
            dual += weighted / np.where(alphas, alphas, np.inf)
        intercepts = training.intercepts(solution)
        self.keep(
            training,
            solution,
            dual_coef_=dual.reshape(-1, *shape),
            intercept_=intercepts if shape else float(intercepts[0]),
        )

    def _alphas(self, training: Training) -> Floats:
        count = training.targets.shape[1]
        given = list(self.alpha) if np.ndim(self.alpha) else [self.alpha]
        if len(given) not in (1, count):
            raise ValueError(f"alpha has {len(given)} values, but y has {count} targets")
        return np.full(count, [checked(each, "alpha", NOT_NEGATIVE) for each in given])

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs if self.dual_coef_.ndim == 2 else outputs[:, 0]
