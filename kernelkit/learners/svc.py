"""The soft-margin support vector classifier."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.data.targets import read_labels, read_weights
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, checked
from kernelkit.learners.svm import SupportVectorMachine
from kernelkit.model.learner import DEFAULT_KERNEL
from kernelkit.model.pairs import class_scores, libsvm_layout
from kernelkit.model.training import Training
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.one_against_one import solve_pairs


class SVC(ClassifierMixin, SupportVectorMachine):  # type: ignore[misc]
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

    def _no_decisions(self) -> Floats:
        each = self.intercept_ if self.decision_function_shape == "ovo" else self.classes_
        return np.empty(0 if len(self.classes_) == 2 else (0, len(each)))

    def _decisions(self, table: Table) -> Floats:
        if len(self.classes_) == 2:
            return self._expansion(table)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._expansion(table)
        return class_scores(self._expansion, table, len(self.classes_))

    def _winners(self, table: Table) -> Any:
        count = len(self.classes_)
        if count == 2:
            return self.classes_[(self._expansion(table)[:, 0] > 0).astype(np.intp)]
        return self.classes_[class_scores(self._expansion, table, count).argmax(axis=1)]

    @team()
    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        self._check_settings(warm_start=(True, False), decision_function_shape=("ovr", "ovo"))
        costs = [checked(each.C, "C", POSITIVE) for each in learners]
        table = read_table(X)
        classes, labels, weights, factors = self._weighted_classes(y, sample_weight, len(table))
        with self._fitting() as (backend, report):
            training = Training.prepare(
                self.kernel, X, table, weights, indefinite=self.indefinite, centred=True,
                labels=labels, backend=backend,
            )  # fmt: skip
            groups, start = training.groups, None
            labels = labels[groups.leaders]
            if np.array_equal(classes, getattr(self, "classes_", ())):
                start = self._last_coefficients(groups, len(table))
            gram, weights = (
                self._gram_for(training, len(learners)),
                factors[labels] * groups.weights,
            )
            for learner, C, next_C in zip_longest(learners, costs, costs[1:]):
                alphas = None if start is None else np.abs(start)
                found = solve_pairs(gram, labels, C * weights, self._options(report), alphas)
                learner._keep_solutions(
                    table, training, found, labels, classes_=classes, class_weight_=factors
                )
                if next_C:
                    start = self._carried(
                        libsvm_layout(found.coefficients, labels).T, weights, C, next_C
                    )

    def _weighted_classes(
        self, y: Any, sample_weight: Any, count: int
    ) -> tuple[Any, Indices, Floats, Floats]:
        """The classes that have weight; each row's class and sample weight; each class's weight."""
        classes, labels = read_labels(y, count)
        weights = read_weights(sample_weight, count)
        totals = np.bincount(labels, weights, minlength=len(classes))
        class_weights = self._class_weights(classes, totals)
        present = totals * class_weights > 0
        if present.sum() < 2:
            raise ValueError(
                f"SVC needs at least two classes, but y has {present.sum()} class "
                f"{'' if present.all() else 'with any weight '}({classes[present].tolist()})"
            )
        renumbered = np.cumsum(present) - 1
        return (
            classes[present],
            renumbered[labels],
            weights * present[labels],
            class_weights[present],
        )

    def _class_weights(self, classes: Any, totals: Floats) -> Floats:
        given = {} if self.class_weight is None else self.class_weight
        if isinstance(given, str) and given == "balanced":
            return float(totals[totals > 0].mean()) / np.where(totals > 0, totals, np.inf)
        if not isinstance(given, Mapping):
            raise ValueError(f'class_weight must be a dict, "balanced" or None, not {given!r}')
        labels = classes.tolist()
        # A fold may lack a class; but a stray key beside a class with no weight is a slip.
        if (stray := set(given) - set(labels)) and set(labels) - set(given):
            raise ValueError(f"class_weight names {list(stray)}, but the classes in y are {labels}")
        return np.array([checked(given.get(c, 1), "a class_weight", NOT_NEGATIVE) for c in labels])
