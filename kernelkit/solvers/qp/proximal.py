"""Solving a problem whose linear terms have large columns, by the steps of `large_columns.py`.

The penalty's row weights are ρ = |β| / cap. So the columns are measured on the support vectors,
however close together those lie, and they are hardly capped at all once the classes are separated
and β is tiny. The result is optimal when w = Φᵀβ holds to rounding, and the KKT gap meets `tol`.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from kernelkit import tuning
from kernelkit.arrays import Floats
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.solvers.large_columns import LargeColumns, ProximalStep, largest_cap
from kernelkit.solvers.qp.alternation import Alternation
from kernelkit.solvers.qp.dual import SmoRuns, store_for_smo
from kernelkit.solvers.qp.optimality import Iterate, Measures, fixed_sum
from kernelkit.solvers.qp.problem import Problems
from kernelkit.solvers.solution import Settings


class Proximal:
    """One problem, on the rows that its `large` columns have.

    Attributes
    ----------
    beta, weights : the variables, and the weights of the large columns' directions
    total : Σβ
    sizes : the |β| of each row; or more, if that was larger a few steps ago
    cap : the largest Σ|β|ψ² of any capped direction ψ, in the units of the targets
    tol : the KKT gap allowed
    smo_steps : the steps of SMO so far
    """

    def __init__(self, large: LargeColumns, problem: Problems, beta: Floats, tol: float) -> None:
        self.large, self.problem, self.tol = large, problem, tol
        self.total = fixed_sum(beta)
        self.beta = problem.box.feasible(beta, self.total)
        self.weights = np.zeros(large.features.shape[1])
        self.sizes = np.bincount(problem.points, problem.box.widths)
        # The first cap outweighs both the rest of the kernel and the loss.
        scale = tuning.PROXIMAL_FIRST_CAP * _target_scale(problem, tol)
        self.cap = large.rest_trace(self.sizes) + scale
        self.smo_steps = 0

    @classmethod
    def of(
        cls, terms: LinearTerms, problem: Problems, beta: Floats, tol: float
    ) -> "Proximal | None":
        """Start from `beta`, if the problem has large columns."""
        rows, points = np.unique(problem.points, return_inverse=True)
        costs = np.bincount(points, problem.box.widths)
        harmless = len(rows) * _target_scale(problem, tol)
        too_large = largest_cap(tol) * math.sqrt(len(rows))
        large = LargeColumns.find(terms.take(rows), costs, harmless, too_large)
        return None if large is None else cls(large, problem._replace(points=points), beta, tol)

    def finish(self) -> tuple[Iterate, Floats]:
        """The last point, with the true problem's measures, and the weights of all linear terms."""
        last_mismatch, tol = 1.0, self.tol
        for _ in range(tuning.PROXIMAL_MOST_STEPS):
            self.cap = min(self.cap, largest_cap(tol))
            step = self.large.step(self.sizes / self.cap, self.weights, self.total)
            gram = store_for_smo(self.large.gram_with(step.features))
            shifted = self.problem.targets - step.offsets[self.problem.points]
            problem = self.problem._replace(targets=shifted)
            self._match_weights(step, step.move)
            point = Iterate(gram, problem, self.beta)
            matches = self._mismatch(step) <= tuning.PROXIMAL_MATCH
            if matches and point.meets(tol):
                return self._in_true_problem(point, step, self.tol / tol)
            # Half of `tol` leaves room for the next `_match_weights`.
            self._solve(SmoRuns(gram, problem, self.beta, Settings(tol / 2)))
            mismatch, sizes = self._mismatch(step), self._by_row(np.abs(self.beta))
            is_slow = mismatch > tuning.PROXIMAL_SLOW * last_mismatch
            is_near = matches and point.meets(tuning.PROXIMAL_NEAR * tol)
            # While the sizes are still falling towards |β|, that alone weakens the penalty.
            is_settled = self.sizes.sum() < tuning.PROXIMAL_GROWTH * sizes.sum()
            if is_slow and is_settled and not is_near:
                self.cap *= tuning.PROXIMAL_GROWTH
            last_mismatch = mismatch
            self.weights = step.weights_after(self._by_row(self.beta))
            self.sizes = np.maximum(sizes, self.sizes / tuning.PROXIMAL_GROWTH)
            tol = self._attainable_tol()
        point.move_to(self.beta)
        point.measures = point.measures._replace(gap=max(point.measures.gap, self.cap * mismatch))
        return self._in_true_problem(point, step, 1.0)

    def _solve(self, runs: SmoRuns) -> None:
        runs.run_first()
        self.beta = Alternation(runs, 0).finish().beta if len(runs.unsolved()) else runs.beta
        self.smo_steps += int(runs.outcomes["steps"][0])

    def _match_weights(self, step: ProximalStep, move: Callable[[Floats], Floats]) -> None:
        """Bring `move` to 0, so that w = Φᵀβ, by the least change of the free variables if any."""
        box = self.problem.box
        room = np.minimum(self.beta - box.lower, box.upper - self.beta)
        free = np.flatnonzero(room > 0)
        if not len(free):
            return
        beta, room = self.beta.copy(), room[free]
        beta[free] += room * ((self.total - math.fsum(beta)) / room.sum())
        features = step.features[self.problem.points[free]]
        features -= room @ features / room.sum()  # so that Σβ stays
        roots = np.sqrt(room)
        equations, wanted = features.T * roots, move(self._by_row(beta))
        beta[free] -= roots * np.linalg.lstsq(equations, wanted, tuning.PROXIMAL_RANK_CUTOFF)[0]
        if (np.abs(beta - self.beta)[free] <= room).all():
            self.beta = beta

    def _mismatch(self, step: ProximalStep) -> float:
        return step.mismatch(self._by_row(self.beta))

    def _attainable_tol(self) -> float:
        """If Σβ is not 0, the outputs grow with the columns' squares, and `tol` must follow."""
        if not self.total:
            return self.tol
        support = self.large.features[self.problem.points[self.beta != 0]]
        size = float(np.median(np.abs(support - np.median(support, axis=0)) @ np.abs(self.weights)))
        return self.tol * max(1.0, size / tuning.PROXIMAL_LARGE_OUTPUT)

    def _in_true_problem(
        self, point: Iterate, step: ProximalStep, unit: float
    ) -> tuple[Iterate, Floats]:
        """Take the step's shifts out of its last point, and scale its gap by `unit`."""
        coefficients = self._by_row(point.beta)
        weights, shift = step.result(coefficients)
        own, capped = weights[self.large.columns], coefficients @ step.features
        penalty_change = (own @ own - capped @ capped) / 2 - coefficients @ step.offsets
        old = point.measures
        point.measures = Measures(
            gap=old.gap * unit,
            noise=old.noise * unit,
            intercept=old.intercept - shift,
            edge=old.edge - shift,
            objective=old.objective + penalty_change,
        )
        if not self.total:  # the function rests on the weights, but users may compute it from β
            self._match_weights(step, partial(step.exact_move, own))
            point.beta = self.beta
        point.targets, point.residual = self.problem.targets, point.residual - shift
        return point, weights

    def _by_row(self, values: Floats) -> Floats:
        return np.bincount(self.problem.points, values)


def _target_scale(problem: Problems, tol: float) -> float:
    """The range of the targets. If they are all equal, the size that `tol` suggests."""
    return float(np.ptp(problem.targets)) or tol / tuning.QP_USUAL_TOL
