"""Gaussian process regression."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundRows
from kernelkit.kernels.parameters import continuous_parameters
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, WHOLE, checked, is_number
from kernelkit.learning.learn import learn_kernel
from kernelkit.learning.options import Options, read_fixed
from kernelkit.learning.posterior import Posterior
from kernelkit.model import advice
from kernelkit.model.exact import ExactTraining
from kernelkit.model.examples import Examples
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner, seed_from
from kernelkit.registry import register
from kernelkit.runtime.progress import progress_bar
from kernelkit.runtime.threads import team
from kernelkit.solvers.linalg.dense import eigh
from kernelkit.solvers.posterior.choose import METHODS
from kernelkit.solvers.posterior.system import Covariance
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.ridge.solve import ridge_path


class _Chosen(NamedTuple):
    """The kernel and the noise of a fit, and how the learning of them went."""

    kernel: Kernel
    noise: float
    converged: bool = True
    steps: int = 0


@register("gaussian_process_regressor")
class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, KernelLearner):  # type: ignore[misc]
    """Regression with error bars: y = f(x) + b + noise, where the kernel is the covariance of f.

    Several targets share the kernel and the noise. A row's noise is `noise_` over its weight.

    Parameters
    ----------
    kernel : any kernel. With `learn`, its values are where learning starts.
    noise : the variance of the noise, 0 or more, or "learn"
    learn : whether to learn the kernel's continuous parameters and a factor on it, as those under
        which the targets are most probable
    fit_intercept : whether b is unknown, or 0. Its uncertainty is part of each variance.
    fixed : names of the kernel's parameters or parts that keep their values
    tol : the residual allowed in the mean, relative to the target, as in `KernelRidge`
    std_tol : the share by which a standard deviation may be too large, if it is found by
        iteration. "auto" is `tol` up to 10,000 distinct rows, 0.005 up to 25,000, and then 0.05.
    solver : "cholesky" stores the matrix, "cg" does not, and "auto" does if it fits
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the batches that are learned from, and the iterative solver
    backend : "cpu", or "dask" to compute the mean's products on the current Dask client's workers

    Attributes
    ----------
    kernel_, noise_ : the kernel and the noise's variance, learned or as given
    intercept_ : the mean of b
    converged_ : whether the learning ended at an optimum, and the mean met `tol`
    n_iter_ : the number of steps of the learning, or without any, of the solver
    """

    parameter_roles: ClassVar[dict[str, str]] = {"noise": "penalty"}
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {
        "solver": METHODS,
        "learn": (True, False),
        "fit_intercept": (True, False),
    }
    error_name, cure = "a relative residual", "raise noise or tol"

    #: A precomputed matrix is too large to keep, so it leaves only the log-likelihood.
    _posterior: Posterior | float

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        noise: float | str = "learn",
        learn: bool = True,
        fit_intercept: bool = True,
        *,
        fixed: Any = (),
        tol: float = 1e-6,
        std_tol: float | str = "auto",
        solver: str = "auto",
        progress: bool | str = "auto",
        random_state: Any = 0,
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.learn = learn
        self.fit_intercept = fit_intercept
        self.fixed = fixed
        self.tol = tol
        self.std_tol = std_tol
        self.solver = solver
        self.progress = progress
        self.random_state = random_state
        self.backend = backend

    @property
    def learned_roles(self) -> tuple[str, ...]:
        """What it learns by itself, and a search with no grid therefore leaves alone."""
        of_kernel = ("width", "weight") if self.learn else ()
        return (*of_kernel, "penalty") if isinstance(self.noise, str) else of_kernel

    @property
    def log_marginal_likelihood_(self) -> float:
        """The log-density of the training targets, with f and any intercept integrated out.

        It is computed on first use. Where the matrix is too large to store, it is an estimate.
        """
        check_is_fitted(self)
        known = self._posterior
        return known.log_likelihood if isinstance(known, Posterior) else known

    @team()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        std_tol = _number_or_none(self.std_tol, "std_tol", "auto", POSITIVE)
        learned = self._learned(X, y, sample_weight)
        intercept = bool(self.fit_intercept)
        with self.prepare(
            X, y, sample_weight, kernel=learned.kernel, centred=intercept, averages_targets=True
        ) as training:
            assert isinstance(training, ExactTraining)
            posterior = Posterior.of(training, learned.noise, intercept, std_tol)
            alphas = np.full((1, training.targets.shape[1]), posterior.system.noise)
            stage = posterior.system.stage()
            problem = RidgeProblem(
                training.gram, training.targets, training.weights, alphas, intercept, stage
            )
            (solution,) = ridge_path(problem, training.settings)
            intercepts = training.intercepts(solution)
            return self.keep(
                training,
                solution,
                noise_=learned.noise,
                intercept_=intercepts if training.examples.target_shape else float(intercepts[0]),
                converged_=bool(learned.converged and solution.error <= self.tol),
                n_iter_=learned.steps or solution.iterations,
                _posterior=posterior.log_likelihood if self.kernel._is_pairwise else posterior,
            )

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean of f + b at each row, shaped as y was; and if asked, how uncertain that is.

        Neither the standard deviations nor the covariance matrix include the noise. With several
        targets, each has a last axis for them.
        """
        if return_std and return_cov:
            raise ValueError("ask for return_std or for return_cov, not for both")
        if return_std:
            both = self._for_each_row(X, type(self)._mean_and_deviation, self._no_pairs)
            return both[..., 0], both[..., 1]
        if not return_cov:
            return self.evaluate(X)
        table = self._new_rows(X)
        mean, matrix = self._outputs(table), self._covariance(table)
        return mean, matrix if mean.ndim == 1 else np.repeat(matrix[..., None], mean.shape[1], 2)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """For each row, the two bounds within which a new observation falls with this chance."""
        if not (is_number(coverage) and 0 < coverage < 1):
            raise ValueError(f"coverage must be a number between 0 and 1, not {coverage!r}")
        mean, deviation = self.predict(X, return_std=True)
        reach = -ndtri((1 - coverage) / 2) * np.sqrt(deviation**2 + self.noise_)
        return np.stack([mean - reach, mean + reach], axis=-1)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Draws of f + b at the rows, without noise. The last axis counts the draws."""
        n_samples = checked(n_samples, "n_samples", WHOLE)
        table = self._new_rows(X)
        mean, (values, vectors) = self._function(table), eigh(self._covariance(table))
        root = vectors * np.sqrt(values.clip(min=0)) @ vectors.T  # the one with no choice of signs
        rng = np.random.default_rng(seed_from(random_state))
        draws = np.tensordot(root, rng.standard_normal((*mean.shape, n_samples)), 1)
        return self._shaped(mean[..., None] + draws)

    def learning_settings(self, fixed: list[str]) -> dict[str, Any]:
        """For `LearnedKernel`: the settings under which it learns all but `fixed` by itself."""
        of_kernel = [name for name in fixed if name != "noise"]
        return {
            "learn": True,
            "noise": self.noise if "noise" in fixed else "learn",
            "fixed": (*read_fixed(self.fixed), *of_kernel),
        }

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        fit.whole("n_iter_")
        fit.require(0 <= fit.take("noise_", float) < np.inf, "noise_", "be finite, not negative")
        self._load_intercept(fit)
        known = fit.take("_posterior", float if self.kernel_._is_pairwise else Posterior)
        if isinstance(known, Posterior):
            suits = isinstance(known.bound, BoundRows) and known.bound.is_like(
                self._expansion.bound
            )
            fit.require(suits, "_posterior", "go with the fitted function")

    def _load_intercept(self, fit: Fields) -> None:
        if isinstance(intercept := fit.take("intercept_"), float):  # y was a vector
            fit.require(np.isfinite(intercept), "intercept_", "be finite")
            fit.require(fit.lengths["outputs"] == 1, "_expansion", "have one output")
        else:
            fit.floats("intercept_", "outputs")

    def _learned(self, X: Any, y: Any, sample_weight: Any) -> _Chosen:
        """The kernel and the noise to fit with."""
        self._check_settings()
        noise = _number_or_none(self.noise, "noise", "learn", NOT_NEGATIVE)
        if not self.learn and noise is not None:
            return _Chosen(self.kernel, noise)
        table = read_table(X)
        examples = self._with_targets(Examples.read(X, table, sample_weight), y)
        kernel, fixed = self.kernel, read_fixed(self.fixed)
        if not self.learn:
            check_square(kernel, table)
            kernel = kernel._resolve(table, examples.weights)
            fixed = list(continuous_parameters(kernel))
        options = Options(
            fixed=fixed,
            noise=noise,
            free_mean=bool(self.fit_intercept),
            seed=seed_from(self.random_state),
        )
        with progress_bar(self.progress, "Learning the kernel") as report:
            targets, weights = examples.targets, examples.weights
            learned = learn_kernel(kernel, table, targets, weights, options, report)
        if not learned.converged:
            advice.warn(
                f"{type(self).__name__} stopped learning after {learned.steps} steps, short of an "
                "optimum. Start the kernel from better values, or name some of them in fixed.",
                ConvergenceWarning,
            )
        return _Chosen(learned.kernel, float(learned.noise), learned.converged, learned.steps)

    def _no_pairs(self) -> Floats:
        return np.empty((0, *np.shape(self.intercept_), 2))

    def _mean_and_deviation(self, table: Table) -> Floats:
        with progress_bar(self.progress, "Standard deviations") as report:
            variances = self._checked(self._whole_posterior().variances(table, report))
        mean = self._function(table)
        both = np.empty((*mean.shape, 2))
        both[..., 0], both[..., 1] = mean, np.sqrt(variances)[:, None]
        return self._shaped(both)

    def _covariance(self, table: Table) -> Floats:
        return self._checked(self._whole_posterior().covariance(table))

    def _whole_posterior(self) -> Posterior:
        if not isinstance(self._posterior, Posterior):
            raise ValueError(
                "a precomputed matrix does not hold k(x, x) for new rows, so their uncertainty is "
                "unknown; give the kernel as kk.Function(f), which can look its values up"
            )
        return self._posterior

    def _checked(self, found: Covariance) -> Floats:
        if not found.converged:
            advice.warn(
                f"Some standard deviations may be too large by more than std_tol="
                f"{self._whole_posterior().std_tol:g}, since the problem is ill-conditioned; raise "
                'noise or std_tol, or use solver="cholesky".',
                ConvergenceWarning,
            )
        return found.values

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs if np.ndim(self.intercept_) else outputs[:, 0]


def _number_or_none(value: Any, name: str, word: str, condition: Any) -> float | None:
    """A parameter that is either a number or one `word`, which becomes `None`."""
    if not isinstance(value, str):
        return float(checked(value, name, condition))
    if value != word:
        raise ValueError(f'{name} must be a number or "{word}", not {value!r}')
    return None
