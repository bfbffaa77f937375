"""What the support vector machines have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats, Indices
from kernelkit.fields import Fields
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import store_if_faster
from kernelkit.kernels.binding import BoundRows
from kernelkit.model.column_weights import column_weights
from kernelkit.model.exact import ExactTraining
from kernelkit.model.learner import KernelLearner
from kernelkit.model.pairs import libsvm_layout
from kernelkit.runtime.threads import team
from kernelkit.solvers.qp.solve import QPSolution
from kernelkit.tuning import PATH_AT_BOUND_FROM, PATH_SHARE_READ


class SupportVectorMachine(KernelLearner):
    """A learner whose fit is one or more box-constrained quadratic programs."""

    solver: str
    parameter_choices: ClassVar[dict[str, tuple[Any, ...]]] = {"solver": ("auto", "smo", "cvxopt")}
    error_name, cure = "a KKT gap", "lower C or raise tol"
    _keeps_origin: ClassVar[bool] = False  # as in `Request`

    @property
    def coef_(self) -> Any:
        """For a linear kernel, the normal of each hyperplane, in the units of X's columns."""
        return column_weights(self)

    @team()
    def fit_path(self, learners: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        with self.prepare(X, y, sample_weight, keeps_origin=self._keeps_origin) as training:
            assert isinstance(training, ExactTraining)  # none of them has `rank`
            gram = training.gram
            if len(learners) > 1:
                gram = store_if_faster(gram, passes=PATH_SHARE_READ * len(learners))
            self._solve_path(learners, training, gram)

    def save_fit(self, fit: dict[str, Any]) -> None:
        """As a rule the support vectors are the function's centres, and are not stored again."""
        super().save_fit(fit)
        vectors = fit.pop("support_vectors_")
        if isinstance(bound := self._expansion.bound, BoundRows):
            vectors = vectors[~np.isin(self.support_, bound.points.table.origins)]
        fit["_other_support_vectors"] = vectors

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        classes = fit.lengths.get("classes", 1)
        pairs = max(1, classes * (classes - 1) // 2)
        fit.require(fit.lengths["outputs"] == pairs, "_expansion", f"have {pairs} outputs")
        rows, width = fit.take("shape_fit_", tuple)
        valid = type(rows) is int and rows > 0 and width == self.n_features_in_
        fit.require(valid, "shape_fit_", "be the shape of the training rows")
        support = fit.indices("support_", "support", rows)
        total = sum(fit.indices("n_support_", classes).tolist())
        fit.require(total == len(support), "n_support_", f"add up to {len(support)}")
        fit.floats("dual_coef_", max(1, classes - 1), "support")
        fit.floats("intercept_", pairs)
        fit.array("objective_", "float64", pairs)
        if classes == 1:
            fit.whole("n_iter_")
        else:
            fit.indices("n_iter_", pairs)
        self.support_vectors_ = self._load_support_vectors(fit, support)
        delattr(self, "_other_support_vectors")

    def _load_support_vectors(self, fit: Fields, support: Indices) -> Any:
        if not isinstance(bound := self._expansion.bound, BoundRows):
            return self._load_rows(fit, "_other_support_vectors", 0)
        is_other = ~np.isin(support, bound.points.table.origins)
        others = self._load_rows(fit, "_other_support_vectors", int(is_other.sum()))
        parts = [bound.points.table.from_origins(support).as_array(), others]
        stacked = sparse.vstack(parts, "csr") if sparse.issparse(others) else np.vstack(parts)
        return stacked[is_other.argsort(kind="stable").argsort()]

    def _solve_path(self, learners: Sequence[Self], training: ExactTraining, gram: Gram) -> None:
        """Solve each learner's programs on `gram`, and hand the result to its `_keep_solutions`."""
        raise NotImplementedError

    @staticmethod
    def _start_for_next_cost(
        coefficients: Floats, weights: Floats, C: float, next_C: float
    ) -> Floats:
        """A start for the next C: scaled with it, if most support vectors are at their bound."""
        at_bound = np.abs(coefficients) >= PATH_AT_BOUND_FROM * C * weights[:, None]
        most_are = 2 * np.count_nonzero(at_bound) > np.count_nonzero(coefficients)
        return coefficients * (next_C / C) if most_are else coefficients

    def _warm_start(self, training: ExactTraining) -> Floats | None:
        """The last fit's `dual_coef_`, with a row for each distinct row; if that is to be used."""
        groups, count = training.groups, len(training.examples.source)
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
        classes = training.targets if classifies else np.zeros(len(groups.leaders), np.intp)
        packed = libsvm_layout(found.coefficients, classes)
        chosen = np.flatnonzero(np.take(packed.any(axis=0), groups.group_of))
        chosen = chosen[classes[groups.group_of[chosen]].argsort(kind="stable")]
        support, own = groups.members[chosen], groups.group_of[chosen]
        attributes = {
            "support_": support.astype(np.int32),
            "support_vectors_": training.users_rows(table, support),
            "n_support_": np.bincount(classes[own], minlength=classes.max() + 1).astype(np.int32),
            "dual_coef_": packed[:, own] * groups.shares[chosen],
            "intercept_": training.intercepts(found),
            "objective_": found.objectives,
            "n_iter_": found.iterations if classifies else int(found.iterations[0]),
            "shape_fit_": table.values.shape,
        }
        self.keep(training, found, **attributes | more)
