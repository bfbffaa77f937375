"""What the support vector machines have in common."""

from typing import Any, ClassVar

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.distinct import Groups
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import store_if_faster
from kernelkit.model.column_weights import column_weights
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import KernelLearner
from kernelkit.model.pairs import libsvm_layout
from kernelkit.model.training import Training
from kernelkit.solvers.qp.solve import QPSolution


class SupportVectorMachine(KernelLearner):
    """A learner whose fit is one or more box-constrained quadratic programs."""

    solver: str
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {"solver": ("auto", "smo", "cvxopt")}
    error_name, cure = "a KKT gap", "lower C or raise tol"

    @property
    def coef_(self) -> Any:
        """For a linear kernel, the normal of each hyperplane, in the units of X's columns."""
        return column_weights(self)

    @staticmethod
    def _gram_for(training: Training, fits: int) -> Gram:
        """The operator for so many fits, each of which reads about a quarter of it."""
        return store_if_faster(training.gram, passes=fits / 4) if fits > 1 else training.gram

    @staticmethod
    def _carried(coefficients: Floats, weights: Floats, C: float, next_C: float) -> Floats:
        """A start for the next C: scaled with it, if most support vectors are at their bound."""
        bounded = np.count_nonzero(np.abs(coefficients) >= 0.999 * C * weights[:, None])
        return coefficients * (next_C / C if 2 * bounded > np.count_nonzero(coefficients) else 1)

    def _last_coefficients(self, groups: Groups, count: int) -> Floats | None:
        """For a warm start on `count` rows, `dual_coef_` with a row for each distinct one."""
        if not (self.warm_start and self.__sklearn_is_fitted__() and self.shape_fit_[0] == count):
            return None
        by_row = np.zeros((count, len(self.dual_coef_)))
        by_row[self.support_] = self.dual_coef_.T
        summed = np.zeros((len(groups.leaders), len(self.dual_coef_)))
        np.add.at(summed, groups.group_of, by_row[groups.members])
        return summed

    def _keep_solutions(self, training: ExactTraining, found: QPSolution, **more: Any) -> None:
        """Store a fit in scikit-learn's layout."""
        groups, table = training.groups, training.examples.source
        classifies = training.classes is not None
        solution = found if classifies else attrs.evolve(found, iterations=int(found.iterations[0]))
        classes = training.targets if classifies else np.zeros(len(groups.leaders), np.intp)
        packed = libsvm_layout(found.coefficients, classes)
        chosen = np.flatnonzero(np.count_nonzero(packed, axis=0)[groups.group_of])
        chosen = chosen[np.argsort(classes[groups.group_of[chosen]], kind="stable")]
        support, own = groups.members[chosen], groups.group_of[chosen]
        attributes = {
            "support_": support.astype(np.int32),
            "support_vectors_": training.users_rows(table, support),
            "n_support_": np.bincount(classes[own], minlength=classes.max() + 1).astype(np.int32),
            "dual_coef_": packed[:, own] * groups.shares[chosen],
            "intercept_": training.intercepts(solution),
            "objective_": found.objectives,
            "shape_fit_": table.values.shape,
        }
        self.keep(training, solution, **attributes | more)
