"""The soft-margin support vector classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats, Indices
from kernelkit.data.distinct import Groups
from kernelkit.data.read import read_table
from kernelkit.data.targets import read_labels, read_weights
from kernelkit.kernels.anchored import AnchoredRows
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.dot_product import Linear
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.validation import NOT_NEGATIVE, POSITIVE, checked
from kernelkit.learners.base import DEFAULT_KERNEL, KernelLearner
from kernelkit.learners.expansion import Expansion
from kernelkit.learners.explain import explain
from kernelkit.learners.pairs import by_pair, class_scores, libsvm_layout
from kernelkit.learners.training import Training
from kernelkit.runtime.progress import progress_bar
from kernelkit.runtime.threads import team
from kernelkit.solvers.one_against_one import solve_pairs


class SVC(ClassifierMixin, KernelLearner):  # type: ignore[misc]
    """The soft-margin support vector classifier; one against one for three or more classes.

    Parameters
    ----------
    kernel : any kernel
    C : the cost of a margin violation, multiplied by each row's sample and class weights
    class_weight : a dict from class to weight, or "balanced" to give all classes one total
    tol : the KKT gap allowed, measured in float64
    solver : "auto" or "smo" for block SMO; "cvxopt" for that library's interior-point method
    warm_start : whether to start from the last fit, if it had the same rows and classes
    decision_function_shape : "ovr" for a column a class, "ovo" for a column a pair of classes
    indefinite : "raise", "clip" or "allow" a kernel that is refuted on the training rows
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook

    Attributes
    ----------
    classes_ : the classes that have any weight, sorted
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : as scikit-learn's
    class_weight_ : the weight of each class
    objective_ : ½αᵀQα − Σα for each pair of classes
    kernel_ : the kernel, resolved on the training rows
    converged_, n_iter_ : whether every pair met `tol`, and each pair's number of SMO steps
    """

    _margins: Expansion  # a column for each pair of classes, positive for its first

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

    @team()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows X with the labels y."""
        self._check_settings(
            solver=("auto", "smo", "cvxopt"),
            warm_start=(True, False),
            decision_function_shape=("ovr", "ovo"),
        )
        C = checked(self.C, "C", POSITIVE)
        table = read_table(X)
        classes, labels, weights, class_weights = self._weighted_classes(
            y, sample_weight, len(table)
        )
        with progress_bar(self.progress, "SVC") as report:
            training = Training.prepare(
                self.kernel,
                X,
                table,
                weights,
                indefinite=self.indefinite,
                centred=True,
                labels=labels,
            )
            groups = training.groups
            own_labels = labels[groups.leaders]
            found = solve_pairs(
                training.gram, own_labels, C * class_weights[own_labels] * groups.weights,
                tol=self.tol, use_cvxopt=self.solver == "cvxopt",
                start=self._warm_start(classes, groups, len(table)), report=report,
            )  # fmt: skip
        if not found.converged:
            self._warn_unconverged(
                training, "a KKT gap", found.residuals.max(), "lower C or raise tol"
            )

        coefficients = by_pair(found, len(own_labels))
        packed = libsvm_layout(found, own_labels, len(classes))
        chosen = np.flatnonzero(np.count_nonzero(packed, axis=0)[groups.group_of])
        chosen = chosen[np.argsort(labels[groups.members[chosen]], kind="stable")]
        support = groups.members[chosen]
        sign = -1 if len(classes) == 2 else 1  # scikit-learn turns a lone pair to its second class
        self._keep(
            table,
            training,
            classes_=classes,
            class_weight_=class_weights,
            support_=support.astype(np.int32),
            support_vectors_=np.empty((0, 0))
            if isinstance(self.kernel, Precomputed)
            else table.take(support).as_array(),
            n_support_=np.bincount(labels[support], minlength=len(classes)).astype(np.int32),
            dual_coef_=sign * packed[:, groups.group_of[chosen]] * groups.shares[chosen],
            intercept_=sign * training.public_intercept(coefficients, found.intercepts),
            objective_=found.objectives,
            converged_=found.converged,
            n_iter_=found.iterations,
            shape_fit_=table.values.shape,
            _margins=training.expansion(coefficients, found.intercepts, labels=own_labels),
            _baseline=training.baseline(),
        )
        return self

    @property
    def coef_(self) -> Any:
        """For the kernel `Linear()`, the normal of each pair's hyperplane, as scikit-learn's."""
        check_is_fitted(self)
        if self.kernel_ != Linear():
            raise AttributeError("coef_ exists only for the kernel Linear(); see explain()")
        margins, sign = self._margins, -1 if len(self.classes_) == 2 else 1
        if margins.primal:
            return sign * margins.coefficients.T
        assert isinstance(margins.anchored, AnchoredRows)
        return sign * (margins.coefficients.T @ margins.anchored.points.table.values)

    def decision_function(self, X: Any) -> Floats:
        """For two classes, a value that is positive for the second; for more, a score for each."""
        table = self._new_rows(X)
        if len(self.classes_) == 2:
            return -self._margins(table)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._margins(table)
        return class_scores(self._margins, table, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """The class with the most votes. Decision values settle ties."""
        table = self._new_rows(X)
        if len(self.classes_) == 2:
            return self.classes_[(self._margins(table)[:, 0] < 0).astype(np.intp)]
        return self.classes_[class_scores(self._margins, table, len(self.classes_)).argmax(axis=1)]

    def explain(self, X: Any) -> dict[str, Floats]:
        """Split each decision value among the terms of the kernel's sum and "intercept".

        A term's share is measured from its mean over the training rows. With three or more classes
        the shares have a column for each pair, and add up to the "ovo" decision values.
        """
        table = self._new_rows(X)
        shares = explain(self._margins, self._baseline, table)
        return {n: -s[:, 0] for n, s in shares.items()} if len(self.classes_) == 2 else shares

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

    def _warm_start(self, classes: Any, groups: Groups, count: int) -> Floats | None:
        """The last fit's α for each distinct row, with a column for each other class."""
        if not (self.warm_start and self.__sklearn_is_fitted__() and self.shape_fit_[0] == count):
            return None
        if not np.array_equal(classes, self.classes_):
            return None
        by_row = np.zeros((count, len(classes) - 1))
        by_row[self.support_] = np.abs(self.dual_coef_.T)
        alphas = np.zeros((len(groups.leaders), len(classes) - 1))
        np.add.at(alphas, groups.group_of, by_row[groups.members])
        return alphas
