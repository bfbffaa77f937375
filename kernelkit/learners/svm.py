"""What the support vector machines have in common."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats, Indices
from kernelkit.data.distinct import Groups
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.stored import store_if_faster
from kernelkit.kernels.binding import BoundRows
from kernelkit.kernels.dot_product import Linear
from kernelkit.kernels.opaque import Precomputed
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import explain
from kernelkit.model.learner import KernelLearner
from kernelkit.model.pairs import libsvm_layout
from kernelkit.model.training import Training
from kernelkit.runtime.progress import Report
from kernelkit.solvers.qp.solve import QPSolution
from kernelkit.solvers.solution import Settings


class SupportVectorMachine(KernelLearner):
    """A learner whose fit is one or more box-constrained quadratic programs."""

    solver: str
    _cure: ClassVar[str] = "lower C or raise tol"
    _expansion: Expansion  # a column for each program

    @property
    def coef_(self) -> Any:
        """For the kernel `Linear()`, the normal of each hyperplane, as scikit-learn's."""
        check_is_fitted(self)
        if self.kernel_ != Linear():
            raise AttributeError("coef_ exists only for the kernel Linear(); see explain()")
        fitted = self._expansion
        if fitted.primal:
            return fitted.coefficients.T.copy()
        assert isinstance(fitted.bound, BoundRows)
        return fitted.coefficients.T @ fitted.bound.points.table.values

    def explain(self, X: Any) -> dict[str, Floats]:
        """Split each decision value or prediction among the terms of the sum and "intercept".

        A term's share is measured from its mean over the training rows. With three or more classes
        the shares have a column for each pair, and add up to the "ovo" decision values.
        """
        table = self._new_rows(X)
        shares = explain(self._expansion, self._baseline, table)
        return shares if len(self.intercept_) > 1 else {n: s[:, 0] for n, s in shares.items()}

    def _values(self, X: Any) -> Floats:
        """The fitted function of a machine that has just one."""
        return self._for_each_row(X, SupportVectorMachine._first_output, lambda: np.empty(0))  # type: ignore[no-any-return]

    def _first_output(self, table: Table) -> Floats:
        return self._expansion(table)[:, 0]

    def _check_settings(self, **choices: tuple[Any, ...]) -> None:
        super()._check_settings(solver=("auto", "smo", "cvxopt"), **choices)

    def _options(self, report: Report) -> Settings:
        return Settings(self.tol, self.solver, report=report)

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

    def _keep_solutions(
        self, table: Table, training: Training, found: QPSolution, labels: Indices | None = None,
        **more: Any,
    ) -> None:  # fmt: skip
        """Store a fit in scikit-learn's layout. A classifier gives the distinct rows' `labels`."""
        if not found.error <= self.tol:
            self._warn_unconverged(training, "a KKT gap", found.error, self._cure)
        groups, coefficients = training.groups, found.coefficients
        classes = np.zeros(len(groups.leaders), np.intp) if labels is None else labels
        packed = libsvm_layout(coefficients, classes)
        chosen = np.flatnonzero(np.count_nonzero(packed, axis=0)[groups.group_of])
        chosen = chosen[np.argsort(classes[groups.group_of[chosen]], kind="stable")]
        support, own = groups.members[chosen], groups.group_of[chosen]
        self._keep(
            table,
            training,
            support_=support.astype(np.int32),
            support_vectors_=np.empty((0, 0))
            if isinstance(self.kernel, Precomputed)
            else table.take(support).as_array(),
            n_support_=np.bincount(classes[own], minlength=classes.max() + 1).astype(np.int32),
            dual_coef_=packed[:, own] * groups.shares[chosen],
            intercept_=training.public_intercept(
                coefficients, found.intercepts, found.feature_weights
            ),
            objective_=found.objectives,
            converged_=bool(found.error <= self.tol),
            n_iter_=int(found.iterations[0]) if labels is None else found.iterations,
            shape_fit_=table.values.shape,
            _expansion=training.expansion(
                coefficients, found.intercepts, found.feature_weights, labels
            ),
            _baseline=training.baseline(),
            **more,
        )
