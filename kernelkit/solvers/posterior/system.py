"""What every way to a posterior covariance shares.

With the system (A + αI) of ridge's `dual.py`, where α is the noise, a new row has the variance
p − bᵀ(A + αI)⁻¹b. Here p is its prior variance, and b holds its weighted kernel values with the
training rows. A free intercept centres both, and adds its own variance α/Σw to p.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.runtime.lazy import cached_property
from kernelkit.solvers.linalg.dense import column_dots
from kernelkit.solvers.ridge.conjugate_gradients import Stage


class Covariance(NamedTuple):
    """The variances of some rows, or their whole matrix; and whether all have met their `tol`."""

    values: Floats
    converged: bool = True


class Likelihood(NamedTuple):
    """log det(A + αI), less the direction that centring removes; and the sum of tᵀ(A + αI)⁻¹t."""

    log_determinant: float
    squares: float


class Solved(NamedTuple):
    """Two matrices with a column for each new row. Their inner products are bᵀ(A + αI)⁻¹b."""

    left: Floats
    right: Floats
    converged: bool = True


class CentredPlusConstant(CentredGram):
    """The centred matrix, with an eigenvalue of the usual size in the direction that it lacks.

    That is a constant added to the kernel, which changes nothing beside a free intercept.
    """

    @cached_property
    def eigenvalue(self) -> float:
        """The eigenvalue along the roots of the weights."""
        return float(np.abs(super().diagonal()).mean() or self.rounding().sum() or 1.0)

    def diagonal(self) -> Floats:
        return super().diagonal() + self.eigenvalue / self.weights.sum() * self.weights  # type: ignore[no-any-return]

    def _weigh(self, block: Floats, rows: Indices, columns: Indices) -> Floats:
        block += self._constant
        return super()._weigh(block, rows, columns)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        totals = self.roots[columns] @ V
        if len(columns) == len(self):
            product = super().compute_product(V, rows, columns, mirrored)
        else:  # centring V would make it dense
            product = self.gram.matmul(V * self.roots[columns, None], None, columns)
            product = self.centred(product, totals)[rows]
        product += np.outer(self.roots[rows], self._constant * totals)
        return product

    def centred(self, values: Floats, totals: Floats | float = 1.0) -> Floats:
        """Centre and weigh columns of kernel values, or sums of them with factors of `totals`."""
        values = values - self.means[:, None] * totals
        values -= self.weights @ values / self.weights.sum()
        values *= self.roots[:, None]
        return values

    @cached_property
    def _constant(self) -> float:
        return self.eigenvalue / float(self.weights.sum())


class ProcessSystem(ABC):
    """A + αI, made ready for any number of new rows.

    These come as `cross`, the kernel's matrix between them and the training rows.
    """

    #: Whether its results are exact but for rounding.
    is_exact = True

    def __init__(self, gram: Gram, weights: Floats, noise: float, intercept: bool) -> None:
        self.gram = (CentredPlusConstant if intercept else WeightedGram)(gram, weights)
        self.noise = noise
        self.shares = weights / weights.sum()
        self.intercept_variance = noise / weights.sum() if intercept else 0.0

    @abstractmethod
    def batch_rows(self) -> int:
        """How many new rows are best passed at once."""

    @abstractmethod
    def covariance(self, cross: Gram, prior: Floats, tol: float) -> Covariance:
        """The posterior form of `prior`: the kernel's diagonal on new rows, or its whole matrix.

        `tol` is the share by which a standard deviation may be too large.
        """

    @abstractmethod
    def likelihood(self, right: Floats) -> Likelihood:
        """For the columns t of weighted and centred targets."""

    def stage(self) -> Stage | None:
        """What it has to offer to ridge's conjugate gradients, which find the posterior mean."""
        return None


class DualSystem(ProcessSystem):
    """A system that works with kernel values."""

    def covariance(self, cross: Gram, prior: Floats, tol: float) -> Covariance:
        values = cross.block().T
        if isinstance(self.gram, CentredGram):
            offsets = self.shares @ values - self.gram.grand_mean / 2
            others = offsets if prior.ndim == 1 else offsets[:, None]
            prior = prior - (offsets + others) + self.intercept_variance
        left, right, converged = self._solve(values, _diagonal(prior), tol)
        if prior.ndim == 1:
            return Covariance((prior - column_dots(left, right)).clip(min=0), converged)
        explained = left.T @ right
        matrix = prior - (explained + explained.T) / 2
        np.fill_diagonal(matrix, matrix.diagonal().clip(min=0))
        return Covariance(matrix, converged)

    @abstractmethod
    def _solve(self, values: Floats, variances: Floats, tol: float) -> Solved:
        """For new rows with these columns of kernel values, and these centred prior variances."""

    def _right_sides(self, values: Floats) -> Floats:
        """b, for each column of kernel values."""
        if isinstance(self.gram, CentredPlusConstant):
            return self.gram.centred(values)
        return values * self.gram.roots[:, None]

    def _without_constant(self, log_determinant: float) -> float:
        if isinstance(self.gram, CentredPlusConstant):
            return log_determinant - float(np.log(self.gram.eigenvalue + self.noise))
        return log_determinant


def _diagonal(prior: Floats) -> Floats:
    return prior if prior.ndim == 1 else prior.diagonal()
