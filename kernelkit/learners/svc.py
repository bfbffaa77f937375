"""The soft-margin support vector classifier."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.gram.operator import Gram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import POSITIVE, checked
from kernelkit.learners.classifier import Classifier
from kernelkit.learners.svm import SupportVectorMachine
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import DEFAULT_KERNEL
from kernelkit.model.pairs import class_scores, libsvm_layout
from kernelkit.registry import register
from kernelkit.solvers.qp.one_against_one import solve_pairs


@register("svc")
class SVC(Classifier, SupportVectorMachine):
    """The soft-margin support vector classifier; one against one for three or more classes.

    Parameters
    ----------
    kernel : any kernel
    C : the cost of a margin violation, multiplied by each row's sample and class weights
    class_weight : a dict from class to weight, or "balanced" to give all classes one total
    tol : the KKT gap allowed, measured in float64
    solver : "auto" or "smo" for block SMO; "cvxopt" for that library's interior-point method
    warm_start : whether to start from the last fit, if it had as many rows and the same classes
    decision_function_shape : "ovr" for a column a class, "ovo" for a column a pair of classes
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    backend : "cpu", or "dask" to compute on the current Dask client's workers

    Attributes
    ----------
    classes_ : the classes that have any weight, sorted
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : as scikit-learn's
    class_weight_ : the weight of each class
    objective_ : ½αᵀQα − Σα for each pair of classes
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether every pair met `tol`, and each pair's number of SMO steps
    """

    parameter_roles: ClassVar[dict[str, str]] = {"C": "cost"}
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {
        **SupportVectorMachine.parameter_choices,
        "warm_start": (True, False),
        "decision_function_shape": ("ovr", "ovo"),
    }
    path_parameters = ("C",)

    def __init__(
        self,
        kernel: Kernel = DEFAULT_KERNEL,
        C: float = 1.0,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-3,
        solver: str = "auto",
        warm_start: bool = False,
        *,
        decision_function_shape: str = "ovr",
        indefinite: str = "raise",
        progress: bool | str = "auto",
        backend: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.class_weight = class_weight
        self.tol = tol
        self.solver = solver
        self.warm_start = warm_start
        self.decision_function_shape = decision_function_shape
        self.indefinite = indefinite
        self.progress = progress
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X with the labels y."""
        self.fit_path([self], X, y, sample_weight)
        return self

    def decision_function(self, X: Any) -> Floats:
        """For two classes, a value that is positive for the second; for more, a score for each."""
        return self._for_each_row(X, SVC._decisions, self._no_decisions)  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Any:
        """The class with the most votes. Decision values settle ties."""
        return self._for_each_row(X, SVC._winners, lambda: self.classes_[:0])

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        fit.take("decision_function_shape", str)
        fit.floats("class_weight_", "classes")

    def _no_decisions(self) -> Floats:
        each = self.intercept_ if self.decision_function_shape == "ovo" else self.classes_
        return np.empty(0 if len(self.classes_) == 2 else (0, len(each)))

    def _decisions(self, table: Table) -> Floats:
        if len(self.classes_) == 2:
            return self._function(table)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._function(table)
        return class_scores(self._function, table, len(self.classes_))

    def _winners(self, table: Table) -> Any:
        count = len(self.classes_)
        if count == 2:
            return self.classes_[(self._function(table)[:, 0] > 0).astype(np.intp)]
        return self.classes_[class_scores(self._function, table, count).argmax(axis=1)]

    def _solve_path(self, learners: Sequence[Self], training: ExactTraining, gram: Gram) -> None:
        costs = [checked(each.C, "C", POSITIVE) for each in learners]
        labels = training.targets
        weights = training.class_weights[labels] * training.weights
        same_classes = np.array_equal(training.classes, getattr(self, "classes_", ()))
        start = self._warm_start(training) if same_classes else None
        for learner, C, next_C in zip_longest(learners, costs, costs[1:]):
            alphas = None if start is None else np.abs(start)
            found = solve_pairs(gram, labels, C * weights, training.settings, alphas)
            learner._keep_solutions(training, found, class_weight_=training.class_weights)
            if next_C is not None:
                dual_coef = libsvm_layout(found.coefficients, labels)
                start = self._start_for_next_cost(dual_coef.T, weights, C, next_C)
