"""Kernel logistic regression."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, log_softmax

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import POSITIVE, checked
from kernelkit.learners.classifier import Classifier
from kernelkit.model.column_weights import column_weights
from kernelkit.model.learner import DEFAULT_KERNEL, KernelLearner
from kernelkit.registry import register
from kernelkit.runtime.threads import team
from kernelkit.solvers.logistic.newton import logistic_path


@register("logistic")
class KernelLogisticRegression(Classifier, KernelLearner):
    """Class probabilities: min ½‖f‖² + C Σ wᵢ·log-loss, with a free intercept.

    For two classes f is the log-odds of the second. For more, there is a function for each class,
    and the probabilities are their softmax.

    Parameters
    ----------
    kernel : any kernel
    C : the cost of the log-loss, multiplied by each row's sample and class weights
    class_weight : a dict from class to weight, or "balanced" to give all classes one total
    tol : the fit ends with a Newton step that changes no training row's log-odds by more than this
    rank : `None` for the exact model, or the number of landmarks that f is built on
    indefinite : "raise" or "clip" a kernel that is refuted on the training rows. "allow" clips too,
        as the objective would have no minimum.
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the choice of landmarks, and the solver within `tol`
    backend : "cpu", or "dask" to compute on the current Dask client's workers

    Attributes
    ----------
    classes_, class_weight_ : the classes that have any weight, sorted; and the weight of each
    dual_coef_ : a row for each function, with a coefficient for each training row or landmark
    intercept_ : one for each function
    landmarks_, landmark_indices_ : with `rank`, the landmarks and their positions in X
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether `tol` was met, and the number of Newton steps
    """

    parameter_roles: ClassVar[dict[str, str]] = {"C": "cost"}
    path_parameters = ("C",)
    error_name, cure = "an error in the log-odds", "lower C or raise tol"

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        C: float = 1.0,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-4,
        rank: int | None = None,
        *,
        indefinite: str = "raise",
        progress: bool | str = "auto",
        random_state: Any = 0,
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.rank = rank
        self.indefinite = indefinite
        self.progress = progress
        self.random_state = random_state
        self.backend = backend

    @property
    def coef_(self) -> Floats:
        """For a linear kernel, each function's weights, in the units of X's columns."""
        return column_weights(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X with the labels y."""
        self.fit_path([self], X, y, sample_weight)
        return self

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log-odds of the second; for more, a score for each."""
        return self.evaluate(X)

    def predict(self, X: Any) -> Any:
        """The most probable class."""
        return self._for_each_row(X, type(self)._most_probable, lambda: self.classes_[:0])

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of the probabilities, which stay finite where those round to 0."""
        return self._for_each_row(X, type(self)._log_probabilities, self._no_probabilities)  # type: ignore[no-any-return]

    @team()
    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        costs = [checked(each.C, "C", POSITIVE) for each in learners]
        with self.prepare(X, y, sample_weight, needs_positive=True) as training:
            labels = training.targets
            weights = training.class_weights[labels] * np.asarray(training.weights)
            solutions = logistic_path(training.gram, labels, weights, costs, training.settings)
            for learner, solution in zip(learners, solutions, strict=True):
                learner.keep(
                    training,
                    solution,
                    dual_coef_=training.dual_coefficients(solution).T,
                    intercept_=training.intercepts(solution),
                    class_weight_=training.class_weights,
                )

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        classes = len(self.classes_)
        is_complete = fit.lengths["outputs"] == (1 if classes == 2 else classes)
        fit.require(is_complete, "_expansion", "have one output for two classes, or one for each")
        fit.whole("n_iter_")
        fit.floats("intercept_", "outputs")
        fit.floats("dual_coef_", "outputs", fit.lengths.get("landmarks"))
        fit.floats("class_weight_", "classes")

    def _no_probabilities(self) -> Floats:
        return np.empty((0, len(self.classes_)))

    def _log_probabilities(self, table: Table) -> Floats:
        scores = self._function(table)
        if len(self.classes_) == 2:
            return log_expit(scores * [-1, 1])  # type: ignore[no-any-return]
        return log_softmax(scores, axis=1)  # type: ignore[no-any-return]

    def _most_probable(self, table: Table) -> Any:
        scores = self._function(table)
        if len(self.classes_) == 2:
            return self.classes_[(scores[:, 0] > 0).astype(np.intp)]
        return self.classes_[scores.argmax(axis=1)]
