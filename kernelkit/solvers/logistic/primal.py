"""Newton steps for a weight on each feature: a linear kernel's own, or those on landmarks.

As in `ridge/primal.py`, the Hessian is formed on a sample of the rows, and its Cholesky factor
preconditions conjugate gradients on all. If there are too many weights for that, as with many
classes, the lesser features get only a diagonal.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operators.streamed import Residuals, ScaledTargets, StreamedFeatures
from kernelkit.runtime import memory
from kernelkit.runtime.progress import silent
from kernelkit.solvers.large_columns import LargeColumns
from kernelkit.solvers.linalg.cholesky import factor_shifted
from kernelkit.solvers.logistic.loss import Curvature, LossAt, largest_order
from kernelkit.solvers.logistic.space import Function, NewtonStep, decrement, imbalance
from kernelkit.solvers.ridge.conjugate_gradients import ConjugateGradients, Stage
from kernelkit.solvers.solution import Solution
from kernelkit.tuning import (
    CG_COLUMN_COST,
    CG_STEP_OVERHEAD,
    NEWTON_CG_STEPS,
    NEWTON_FEWEST_SAMPLED,
    NEWTON_FIRST_ORDER,
    NEWTON_LINEAR_WIDTH,
    NEWTON_SAMPLE_FACTOR,
    NEWTON_SHORTFALL,
    READ_COST,
)


class _FeatureSpace(ABC):
    """Functions Φv, on `count` rows. Φ's `width` features are 1, and then the largest first.

    Attributes
    ----------
    cost : rough nanoseconds to get one entry of Φ in a product
    order : the most weights whose Hessian is factored
    """

    def __init__(self, count: int, width: int, cost: float, seed: int) -> None:
        self.count, self.width, self.cost = count, width, cost
        self.order, self.random = NEWTON_FIRST_ORDER, np.random.default_rng(seed)

    @abstractmethod
    def times(self, weights: Floats) -> Floats:
        """Φ @ weights."""

    @abstractmethod
    def transposed_times(self, values: Floats) -> Floats:
        """Φᵀ @ values."""

    @abstractmethod
    def features(self, rows: Indices) -> Floats:
        """Some rows of Φ."""

    def constant(self, intercepts: Floats) -> Function:
        weights = np.zeros((self.width, len(intercepts)))
        weights[0] = intercepts
        return Function.of_features(np.tile(intercepts, (self.count, 1)), weights)

    def size(self, weights: Floats) -> float:
        return 0.0

    def noise(self, function: Function) -> float:
        return 0.0

    def newton_step(self, function: Function, loss: LossAt) -> NewtonStep:
        curvature = loss.curvature()
        slope = self.transposed_times(loss.residuals)
        slope[1:] -= function.weights[1:]
        whitening, is_exact = self._whitening(curvature)
        solution, shortfall = whitening.solve(slope, "N"), 0.0
        if not is_exact and (scale := float(np.linalg.norm(solution))):
            system = _Equations(self, curvature, whitening, solution.reshape(-1, 1) / scale)
            solver = ConjugateGradients(system, system.right, NEWTON_SHORTFALL**0.5 / 2, silent)
            solver.run(np.arange(1), Stage(np.copy, NEWTON_CG_STEPS))
            solution, shortfall = scale * solver.solution, (scale * solver.lengths[0]) ** 2
            self._adapt_order(whitening, solver.steps, slope.shape[1])
        weights = whitening.solve(solution.reshape(slope.shape), "T")
        change = Function.of_features(self.times(weights), weights)
        return NewtonStep(change, decrement(function, change, loss), shortfall)

    def _adapt_order(self, whitening: _Whitening, steps: int, outputs: int) -> None:
        """Factor twice the order next time, if the steps took longer than that would."""
        entries = 2 * self.count * self.width
        each_step = entries * (self.cost + outputs * CG_COLUMN_COST) + CG_STEP_OVERHEAD
        fits = 2 * self.order <= largest_order()
        if fits and len(whitening.roots) and steps * each_step > 4 * whitening.cost:
            self.order *= 2

    def _whitening(self, curvature: Curvature) -> tuple[_Whitening, bool]:
        """That of the Hessian on rows drawn by their curvature; and whether it is exact."""
        outputs, traces = len(curvature.contrasts), curvature.traces
        coupled = min(self.width, max(1, self.order // outputs))
        size = max(NEWTON_FEWEST_SAMPLED, NEWTON_SAMPLE_FACTOR * coupled * outputs)
        size = min(size, max(2 * self.width, memory.working_bytes() // (32 * self.width)))
        chances = (traces > 0) * 1.0
        if is_sampled := chances.sum() > size:
            chances = np.minimum(size * (traces / traces.sum()), 1)
        rows = np.flatnonzero(self.random.random(self.count) < chances)
        rows = rows if len(rows) else curvature.weights.argmax(axis=0, keepdims=True)
        sample = curvature.sample(rows, 1 / chances[rows].clip(min=1e-300))
        features = self.features(rows)
        penalties = np.repeat(np.arange(coupled) > 0, outputs)
        lower = factor_shifted(sample.hessian(features[:, :coupled].T.copy()), penalties)
        roots = np.sqrt(1 + sample.traces @ np.square(features[:, coupled:]) / outputs)
        return _Whitening(
            lower, roots, sample.hessian_cost(coupled)
        ), coupled == self.width and not is_sampled


class LinearSpace(_FeatureSpace):
    """The functions of a linear kernel, on all of its `columns` that are not 0."""

    def __init__(self, columns: LargeColumns, seed: int) -> None:
        self.columns = columns
        self.matrix: Floats = np.column_stack([np.ones(len(columns.features)), columns.features])
        super().__init__(len(self.matrix), self.matrix.shape[1], READ_COST, seed)

    @staticmethod
    def suits(terms: LinearTerms) -> bool:
        """Whether these terms are all of the kernel, and narrow enough to decompose."""
        return not terms.rest.terms and terms.width <= NEWTON_LINEAR_WIDTH

    def times(self, weights: Floats) -> Floats:
        return self.matrix @ weights

    def transposed_times(self, values: Floats) -> Floats:
        return self.matrix.T @ values

    def features(self, rows: Indices) -> Floats:
        return self.matrix[rows]

    def imbalance(self, function: Function, loss: LossAt) -> float:
        return imbalance(self.matrix.T, function, loss)

    def solution(self, function: Function, loss: LossAt) -> Solution:
        columns = self.columns
        weights = np.zeros((columns.terms.width, function.weights.shape[1]))
        weights[columns.columns] = columns.directions @ function.weights[1:]
        intercepts = function.weights[0] - columns.centre @ weights[columns.columns]
        return Solution(coefficients=loss.residuals, intercepts=intercepts, feature_weights=weights)


class LandmarkSpace(_FeatureSpace):
    """The functions of streamed features. They are computed again in each pass over the rows."""

    def __init__(self, streamed: StreamedFeatures, seed: int) -> None:
        pilot = streamed.on(streamed.pilot).centred()[0]
        self.streamed = attrs.evolve(streamed, centre=pilot.centre)
        self.has_weight = (np.asarray(streamed.rows.weights) > 0) * 1.0
        super().__init__(len(streamed), 1 + streamed.width, streamed.cost, seed)

    def times(self, weights: Floats) -> Floats:
        return self.streamed.outputs(weights[1:], weights[0])

    def transposed_times(self, values: Floats) -> Floats:
        zeros = np.zeros(values.shape[1])
        as_given = ScaledTargets(np.arange(len(zeros)), zeros, zeros + 1)
        residuals = Residuals(np.zeros((self.width - 1, len(zeros))), zeros, as_given)
        sums = self.streamed.carrying(self.has_weight, values).residual_sums(residuals)
        return np.vstack([sums.totals, sums.products])

    def features(self, rows: Indices) -> Floats:
        streamed = self.streamed
        columns = streamed.columns.against(streamed.rows.take(rows)).block() - streamed.centre
        return np.column_stack([np.ones(len(rows)), columns @ streamed.basis])

    def imbalance(self, function: Function, loss: LossAt) -> float:
        return 0.0

    def solution(self, function: Function, loss: LossAt) -> Solution:
        weights = function.weights[1:]
        intercepts = self.streamed.on_columns(weights, function.weights[0])[1]
        return Solution(coefficients=None, intercepts=intercepts, feature_weights=weights)


@attrs.frozen(eq=False)
class _Whitening:
    """L, with LLᵀ near the Hessian: `lower` for the first features, and `roots` for the others.

    It took about `cost` nanoseconds to make.
    """

    lower: Floats
    roots: Floats
    cost: float

    def solve(self, weights: Floats, trans: str) -> Floats:
        """L⁻¹ ("N") or L⁻ᵀ ("T") times a row for each feature."""
        first, others = np.split(weights, [len(weights) - len(self.roots)])
        solved = solve_triangular(self.lower, first.ravel(), trans, lower=True, check_finite=False)
        return np.vstack([solved.reshape(first.shape), others / self.roots[:, None]])


@attrs.frozen(eq=False)
class _Equations:
    """A step's equations after whitening, as one column for conjugate gradients."""

    space: _FeatureSpace
    curvature: Curvature
    whitening: _Whitening
    right: Floats

    def take(self, columns: Any) -> _Equations:
        return self

    def product(self, X: Floats) -> Floats:
        weights = self.whitening.solve(X.reshape(self.space.width, -1), "T")
        weighted = self.curvature.root(self.curvature.transposed_root(self.space.times(weights)))
        product = self.space.transposed_times(weighted)
        product[1:] += weights[1:]
        return self.whitening.solve(product, "N").reshape(-1, 1)

    def residual(self, X: Floats) -> Floats:
        return self.right - self.product(X)

    def noise(self, X: Floats) -> Floats:
        return np.zeros(1)

    def project(self, X: Floats) -> Floats:
        return X
