"""Newton steps for a coefficient on each row, with no stored matrix.

The intercept and the large columns of linear terms are taken out of K, and get weights of their
own. Conjugate gradients solve for a step, preconditioned by the exact step for a pivoted Cholesky
factor in place of K. All classes share that factor, and its Hessian couples them as the true one
does.
"""

from __future__ import annotations

import math

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import WeightedGram
from kernelkit.gram.operators.stored import store_if_faster
from kernelkit.runtime.progress import silent
from kernelkit.solvers.large_columns import LargeColumns
from kernelkit.solvers.linalg.precision import COARSER, fits_float32, float32_operator
from kernelkit.solvers.logistic.dual_equations import Design, Equations, working_responses
from kernelkit.solvers.logistic.loss import Curvature, LossAt, largest_order
from kernelkit.solvers.logistic.space import Function, NewtonStep, decrement, imbalance
from kernelkit.solvers.lowrank.pivoted_cholesky import factor_cost, growing_factor, largest_rank
from kernelkit.solvers.ridge.conjugate_gradients import ConjugateGradients, Stage
from kernelkit.solvers.ridge.preconditioners import step_cost
from kernelkit.solvers.solution import Solution
from kernelkit.tuning import (
    CG_COLUMN_COST,
    CG_STEP_OVERHEAD,
    NEWTON_CG_ROUNDS,
    NEWTON_CG_STEPS,
    NEWTON_PASSES,
    NEWTON_SHORTFALL,
    NEWTON_STEPS_PER_ROOT,
    NEWTON_STORED_FROM_COST,
    READ_COST,
    RIDGE_FLOAT32_FROM,
)


class KernelSpace:
    """Functions Φv + Kc, where Φ has the `large` columns and K is the rest of the kernel.

    Attributes
    ----------
    factor : the preconditioner's, if there is one that still serves
    first_steps : the steps of conjugate gradients that it needed when it was new
    """

    def __init__(self, gram: Gram, large: LargeColumns | None, seed: int) -> None:
        self.large, self.seed = large, seed
        self.features = np.ones((1, len(gram)))
        if large is not None:
            self.features = np.vstack([self.features, large.features.T])
            gram = large.gram_with(large.features[:, :0])
        self.gram, self.in_float32 = _fastest_forms(gram)
        self.rounding = gram.rounding()
        self.factor: Floats | None = None
        self.first_steps = 0

    def constant(self, intercepts: Floats) -> Function:
        weights, multipliers = np.zeros((2, len(self.features), len(intercepts)))
        coefficients, kernel_outputs = np.zeros((2, len(self.gram), len(intercepts)))
        weights[0] = intercepts
        return Function(
            kernel_outputs + intercepts, weights, coefficients, kernel_outputs, multipliers
        )

    def size(self, weights: Floats) -> float:
        return float(weights @ np.abs(self.gram.diagonal()))

    def noise(self, function: Function) -> float:
        terms = function.coefficients * np.sqrt(self.rounding)[:, None]
        return math.sqrt(self.rounding.mean()) * float(np.linalg.norm(terms, axis=0).max()) / 4

    def imbalance(self, function: Function, loss: LossAt) -> float:
        return imbalance(self.features, function, loss)

    def solution(self, function: Function, loss: LossAt) -> Solution:
        coefficients, intercepts = function.coefficients, function.weights[0]
        if (large := self.large) is None:
            return Solution(coefficients=coefficients, intercepts=intercepts)
        weights = large.terms.transposed_times(coefficients)
        weights[large.columns] = large.directions @ function.weights[1:]
        intercepts = intercepts - large.centre @ weights[large.columns]
        return Solution(coefficients=coefficients, intercepts=intercepts, feature_weights=weights)

    def newton_step(self, function: Function, loss: LossAt) -> NewtonStep:
        curvature, responses = working_responses(function, loss)
        factor = self._new_factor(curvature) if self.factor is None else self.factor
        with_factor = Design.of(np.vstack([self.features, factor]), curvature)
        system = Equations.of(
            self.gram, with_factor.leading(len(self.features)), function, responses
        )
        stage = Stage(with_factor.remainder, NEWTON_CG_STEPS)
        if self.in_float32 is not self.gram and 2 * COARSER * self.rounding @ curvature.traces < 1:
            stage = stage._replace(float32=attrs.evolve(system, gram=self.in_float32))

        # How small the residual must be follows from the decrement, which only a solution tells.
        solver = ConjugateGradients(
            system, system.projected_right, NEWTON_SHORTFALL**0.5 / 2, silent
        )
        for _ in range(NEWTON_CG_ROUNDS):
            is_solved = solver.run(np.arange(1), stage).all()
            change = system.function(solver.solution)
            gain = decrement(function, change, loss)
            shortfall = (system.scale * solver.lengths[0]) ** 2
            if shortfall <= NEWTON_SHORTFALL * gain or not is_solved:
                break
            enough = math.sqrt(NEWTON_SHORTFALL * max(gain, 0)) / system.scale
            solver.tol = max(enough / 2, solver.lengths[0] / 1000)

        if self.factor is None:
            self.first_steps = solver.steps
        self.factor = factor if solver.steps <= self.first_steps else None
        if curvature.traces.sum() > 2 * loss.curvature().traces.sum():
            shortfall += abs(gain)  # the raised curvature has shortened the step
        return NewtonStep(change, gain, shortfall)

    def _new_factor(self, curvature: Curvature) -> Floats:
        """Rows U with K ≈ UᵀU where the curvature is: as many as save the time that they take."""
        count, outputs = len(self.gram), len(curvature.contrasts)
        weights = np.maximum(curvature.traces, max(1e-30 * curvature.traces.max(), 1e-200))
        weighted = WeightedGram(self.gram, weights)
        each_step = _step_cost(self.in_float32, outputs)
        most = min(count, largest_rank(2 * count), max(1, largest_order() // outputs))
        for factor in growing_factor(weighted, most, seed=self.seed):
            doubled = 2 * len(factor.rows)
            cost = factor_cost(self.gram, doubled, False) + curvature.hessian_cost(doubled)
            steps = NEWTON_STEPS_PER_ROOT * (math.sqrt(1 + factor.gain / outputs) - 1)
            if cost > steps * each_step:
                break
        return factor.rows / weighted.roots


def _fastest_forms(gram: Gram) -> tuple[Gram, Gram]:
    """The operator, stored if that pays; and the same in float32, if that pays."""
    is_large, in_float32 = len(gram) ** 2 * gram.cost > RIDGE_FLOAT32_FROM, gram
    if is_large and fits_float32(gram):
        in_float32 = float32_operator(gram)[0]
    if is_large and (in_float32.cost < NEWTON_STORED_FROM_COST or _linear_entries(gram)):
        return gram, in_float32
    stored = store_if_faster(gram, NEWTON_PASSES)
    return stored, in_float32 if stored is gram else stored


def _linear_entries(gram: Gram) -> int:
    """If the kernel is linear, the values that a product reads in place of its entries; else 0."""
    terms = gram.linear_terms()
    return sum(term.rows.size for term in terms.terms) if terms and not terms.rest.terms else 0


def _step_cost(gram: Gram, outputs: int) -> float:
    if entries := _linear_entries(gram):
        return 4 * entries * (READ_COST + outputs * CG_COLUMN_COST) + CG_STEP_OVERHEAD
    return step_cost(gram, outputs)
