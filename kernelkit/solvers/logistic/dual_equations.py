"""The equations of a Newton step for a coefficient on each row.

A step is a ridge regression whose row weights are the Hessians H = SSᵀ. It changes c by Sz, where
(I + SᵀKS)z + SᵀΦδv = t and St = w(y − p) − c. The penalty on a weight in v is one more equation,
whose unknown is that weight's multiplier. Projecting out what δv can explain leaves a symmetric
system for conjugate gradients, as centring does in `ridge/dual.py`.
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import combine, inner
from kernelkit.solvers.logistic.loss import Curvature, LossAt
from kernelkit.solvers.logistic.space import Function
from kernelkit.tuning import (
    NEWTON_LARGEST_RESPONSE,
)


def working_responses(function: Function, loss: LossAt) -> tuple[Curvature, Floats]:
    """S and t. The curvature is raised where t would be huge, which ends as the fit converges."""
    contrasts, weights = loss.loss.contrasts, loss.loss.weights[:, None]
    missing = (loss.residuals - function.coefficients) @ contrasts / np.square(contrasts[0]).sum()
    largest = NEWTON_LARGEST_RESPONSE * (1 - loss.log_odds)
    curvature = loss.curvature(least=np.abs(missing) / weights / largest)
    roots = curvature.roots
    return curvature, np.divide(missing, roots, out=np.zeros_like(missing), where=roots > 0)


@attrs.frozen(eq=False)
class Design:
    """The matrix B that takes v to the equations' left sides: SᵀΦv, and the penalised weights.

    Attributes
    ----------
    features : Φᵀ
    lower : the Cholesky factor of the Hessian in v, which is BᵀB
    """

    features: Floats
    curvature: Curvature
    lower: Floats

    @classmethod
    def of(cls, features: Floats, curvature: Curvature) -> Design:
        """For features whose weights all have a penalty, but the first."""
        penalties = np.repeat(np.arange(len(features)) > 0, len(curvature.contrasts))
        return cls(
            features, curvature, cholesky.factor_shifted(curvature.hessian(features), penalties)
        )

    def leading(self, count: int) -> Design:
        """That of the first features."""
        order = count * len(self.curvature.contrasts)
        lower = np.asfortranarray(self.lower[:order, :order])
        return Design(self.features[:count], self.curvature, lower)

    def split(self, X: Floats) -> tuple[Floats, Floats]:
        """The part of a column that belongs to the rows, and that which belongs to the penalty."""
        shape = self.curvature.shares.shape
        size = math.prod(shape)
        return X[:size].reshape(shape), X[size:].reshape(-1, shape[1] - 1)

    def solve(self, sums: Floats) -> Floats:
        """The Hessian's inverse times a row for each feature."""
        return cholesky.solve(self.lower, sums.ravel()).reshape(sums.shape)

    def times(self, weights: Floats) -> Floats:
        """Bv."""
        on_rows = self.curvature.transposed_root(combine(weights.T, self.features).T)
        return _joined(on_rows, weights[1:])

    def fit(self, X: Floats) -> Floats:
        """The weights of the ridge regression of X on the features."""
        on_rows, on_penalty = self.split(X)
        sums = inner(self.features, self.curvature.root(on_rows).T)
        sums[1 : 1 + len(on_penalty)] += on_penalty
        return self.solve(sums)

    def remainder(self, X: Floats) -> Floats:
        """What that regression leaves of X.

        It projects out the features whose penalties X has rows for. For further features U, it
        multiplies by the inverse of I + SᵀUᵀUS, by Woodbury's identity.
        """
        return X - self.times(self.fit(X))[: len(X)]


def _joined(on_rows: Floats, on_penalty: Floats) -> Floats:
    return np.concatenate([on_rows.ravel(), on_penalty.ravel()])[:, None]


@attrs.define(eq=False)
class Equations:
    """The projected equations, as one column for conjugate gradients.

    Attributes
    ----------
    right, projected_right : their right side in units of `scale`, before and after the projection
    offset : what a step needs besides, to undo the rounding in Φᵀc + multipliers = 0
    """

    gram: Gram
    design: Design
    scale: float
    right: Floats
    projected_right: Floats
    offset: Floats
    _last: tuple[Floats, Floats] | None = attrs.field(default=None, init=False)

    @classmethod
    def of(cls, gram: Gram, design: Design, function: Function, responses: Floats) -> Equations:
        """Those for the step from a function."""
        right = _joined(responses, -(function.multipliers + function.weights)[1:])
        projected = design.remainder(right)
        scale = float(np.linalg.norm(projected)) or 1.0
        drift = design.features @ function.coefficients + function.multipliers
        offset = -design.times(design.solve(drift))
        return cls(gram, design, scale, right / scale, projected / scale, offset / scale)

    def take(self, columns: Any) -> Equations:
        return self

    def product(self, X: Floats) -> Floats:
        return self.project(self._left_sides(X))

    def residual(self, X: Floats) -> Floats:
        return self.project(self.right - self._left_sides(X + self.offset))

    def noise(self, X: Floats) -> Floats:
        return np.zeros(1)

    def project(self, X: Floats) -> Floats:
        return self.design.remainder(X)

    def function(self, solution: Floats) -> Function:
        """The step that a solution stands for."""
        X = solution + self.offset
        on_rows, on_penalty = self.design.split(self.scale * X)
        weights = self.scale * self.design.fit(self.right - self._left_sides(X))
        kernel_outputs = self.scale * self._kernel_outputs(X)
        return Function(
            outputs=kernel_outputs + self.design.features.T @ weights,
            weights=weights,
            coefficients=self.design.curvature.root(on_rows),
            kernel_outputs=kernel_outputs,
            multipliers=np.vstack([np.zeros_like(weights[0]), on_penalty]),
        )

    def _left_sides(self, X: Floats) -> Floats:
        on_rows = self.design.curvature.transposed_root(self._kernel_outputs(X))
        sides = X.copy()
        sides[: on_rows.size, 0] += on_rows.ravel()
        return sides

    def _kernel_outputs(self, X: Floats) -> Floats:
        """KSz. The last is kept, as the step needs the one that its residual was measured with."""
        if self._last is None or not np.array_equal(self._last[0], X):
            coefficients = self.design.curvature.root(self.design.split(X)[0])
            self._last = X.copy(), self.gram.matmul(coefficients)
        return self._last[1]
