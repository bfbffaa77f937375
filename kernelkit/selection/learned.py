"""Learning all the continuous parameters of a learner's kernel."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from kernelkit.fields import Fields
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, checked, is_number
from kernelkit.learning.learn import Learned, learn_kernel
from kernelkit.learning.observations import indicators
from kernelkit.learning.options import Effort, Options, read_fixed
from kernelkit.learning.wrong_targets import robustly_standardized
from kernelkit.model import advice
from kernelkit.model.examples import Examples
from kernelkit.model.learner import seed_from
from kernelkit.registry import register
from kernelkit.runtime.progress import Report
from kernelkit.selection.kernel_learning import LearningWrapper, Lesson
from kernelkit.tuning import (
    LEARNED_CLASS_COST,
    LEARNED_LEAST_CLASS_NOISE,
    LEARNED_LEAST_NOISE,
    LEARNED_PRIOR,
    LEARNED_TARGET_UNIT,
    LEARNED_TOLERANCE,
    LEARNED_WHOLE_ROWS,
)

_OWN_ROLES = ("width", "weight", "cost", "penalty", "target_unit")


@register("learned_kernel")
class LearnedKernel(LearningWrapper):
    """Learn the continuous parameters of a learner's kernel, and fit the learner with them.

    They are those under which the targets are most probable as a Gaussian process, with a weak
    prior towards their start. Classes count as indicators. The process's noise then gives the
    learner's `alpha` or `C`, and `epsilon`. A period is refined from the given one.

    Parameters
    ----------
    learner : a classifier or regressor of kernelkit, or any other `KernelLearner` with targets
    fixed : names that keep their values: parameters of the kernel, such as "rbf__gamma", whole
        parts of it, such as "rbf", or parameters of the learner, such as "alpha"
    random_state : seeds the choice of batches

    Attributes
    ----------
    kernel_ : the learned kernel, resolved on the training rows; any learner takes it
    estimator_ : the learner, fitted with that kernel
    outliers_ : the rows that it was fitted without. Their targets are far outside the range of the
        rest, and no other rows bear them out.
    n_iter_ : the number of steps that the learning took
    """

    _converged: bool

    def __init__(self, learner: Any, fixed: Any = (), random_state: Any = 0) -> None:
        self.learner = learner
        self.fixed = fixed
        self.random_state = random_state

    @property
    def learned_roles(self) -> tuple[str, ...]:  # type: ignore[override]
        """A search with no grid is left with the roles of the learner's own fixed parameters."""
        roles = getattr(self.learner, "parameter_roles", {})
        kept = {roles.get(name) for name in read_fixed(self.fixed)}
        return tuple(role for role in _OWN_ROLES if role not in kept)

    @property
    def converged_(self) -> bool:
        """Whether both the learning and the fitted learner converged."""
        return bool(self._fitted().converged_ and self._converged)

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        fit.indices("outliers_", None)
        fit.whole("n_iter_")
        fit.take("_converged", bool)

    def _learn(self, examples: Examples, report: Report) -> Lesson:
        options = self._options(is_regression=examples.classes is None)
        if examples.classes is None:
            targets, units = robustly_standardized(examples.targets, examples.weights)
            unit = float(units.mean())
        else:
            labels = examples.targets.clip(min=0)  # a class with no weight has no position
            targets, unit = indicators(labels, np.random.default_rng(options.seed)), None
        learned = learn_kernel(
            self.learner.kernel, examples.source, targets, examples.weights, options, report
        )
        if not learned.converged:
            advice.warn(
                "LearnedKernel ran out of steps while the likelihood was still rising; start again "
                "from its kernel_, or fix some parameters",
                ConvergenceWarning,
            )
        attributes = {
            "outliers_": learned.outliers,
            "n_iter_": learned.steps,
            "_converged": learned.converged,
        }
        settings = self._settings(learned, examples, unit)
        return Lesson(settings, attributes, left_out=learned.outliers)

    def _settings(self, learned: Learned, examples: Examples, unit: float | None) -> dict[str, Any]:
        """The learner's parameters. One that can learn by itself is only spared wrong targets."""
        learner, fixed = self.learner, read_fixed(self.fixed)
        if hasattr(learner, "learning_settings"):
            return dict(learner.learning_settings(fixed))
        values = _by_role(learned, unit)
        settings: dict[str, Any] = {"kernel": learned.kernel}
        for name, role in learner.parameter_roles.items():
            if name in fixed:
                continue
            if role in values:
                settings[name] = values[role]
            elif role == "target_tolerance" and unit is not None:
                tolerance = checked(getattr(learner, name), name, POSITIVE)
                settings[name] = tolerance * unit / _tolerance_unit(examples, learned)
        return settings

    def _options(self, is_regression: bool) -> Options:
        fixed, own = read_fixed(self.fixed), self.learner.get_params(deep=False)
        noise = None
        for name in fixed:
            if self.learner.parameter_roles.get(name) == "penalty" and is_number(own[name]):
                noise = checked(own[name], name, NOT_NEGATIVE)
        return Options(
            fixed=[name for name in fixed if name == "kernel" or name not in own],
            noise=noise,
            relative=True,
            prior=LEARNED_PRIOR,
            robust=is_regression,
            least_noise=LEARNED_LEAST_NOISE if is_regression else LEARNED_LEAST_CLASS_NOISE,
            effort=Effort(LEARNED_WHOLE_ROWS, tolerance=LEARNED_TOLERANCE, restarts=True),
            seed=seed_from(self.random_state),
        )


def _by_role(learned: Learned, unit: float | None) -> dict[str, float]:
    """The value for each role of a learner's parameters. `unit` is the targets', if they have one.

    A penalty is the noise itself, as in ridge. A cost for numbers is that of a Laplace distribution
    with the noise's variance.
    """
    noise = learned.noise or LEARNED_LEAST_NOISE  # a fixed penalty may be 0
    penalty = noise + learned.outlier_noise
    if unit is None:
        return {"penalty": penalty, "cost": LEARNED_CLASS_COST / noise}
    deviation = learned._replace(noise=noise).deviation
    return {
        "penalty": penalty,
        "cost": unit * 2**0.5 * deviation / noise,
        "target_unit": unit * LEARNED_TARGET_UNIT * deviation,
    }


def _tolerance_unit(examples: Examples, learned: Learned) -> float:
    """A learner takes its tolerance in the targets' own unit, or in their range if that is less."""
    kept = examples.weights > 0
    kept[learned.outliers] = False
    return min(1.0, float(np.ptp(examples.targets[kept]))) or 1.0
