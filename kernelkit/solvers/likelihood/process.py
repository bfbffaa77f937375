"""The marginal likelihood of a Gaussian process on rows whose matrix is stored.

Each column of targets has the covariance s·V, where V = K + diag(noise) and s is a common
`variance`. A free mean is integrated out, which gives the restricted likelihood (Patterson and
Thompson, 1971). The precision P is V⁻¹, less its part along that mean.
"""

from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.solvers.likelihood import panels
from kernelkit.solvers.linalg import cholesky


class Slopes(NamedTuple):
    """The derivatives of minus the log-likelihood.

    Attributes
    ----------
    triangle : for each entry of K on or above the diagonal, with zeros below it
    noise : for each row's noise
    precision : the diagonal of P. A row's leave-one-out error is `solved / precision`, and the
        variance of that error is `1 / precision`.
    """

    triangle: Floats
    noise: Floats
    precision: Floats


class Process:
    """The Cholesky factor of V, which overwrites `matrix`. Raises `LinAlgError` if V has none.

    `floor` adds that share of the kernel's variance among the rows to every noise. It keeps the
    likelihood finite and smooth for targets that have no noise. `price` adds to the value that
    multiple of the kernel's mean diagonal over the mean noise, which V's condition grows with.

    Attributes
    ----------
    solved : P times the targets, which are the coefficients of the posterior mean
    squares : the sum of yᵀPy over the targets' columns
    count : the number of independent values among the targets
    added_noise : what `floor` came to
    """

    def __init__(
        self,
        matrix: Floats,
        targets: Floats,
        noise: Floats,
        free_mean: bool,
        floor: float = 0.0,
        price: float = 0.0,
    ) -> None:
        size, outputs = targets.shape
        self.floor = floor
        self.added_noise = floor * variance_of(matrix, centred=True) if floor else 0.0
        self.signal = float(matrix.diagonal().mean())
        self.mean_noise = float(noise.mean()) + self.added_noise or np.inf  # no noise, no price
        self.signal_price = price / self.mean_noise
        matrix.flat[:: size + 1] += noise + self.added_noise
        lower = panels.factor(matrix.T)
        if lower is None:
            raise np.linalg.LinAlgError("the kernel plus the noise is not positive definite")
        self.lower = lower
        self.log_determinant = 2 * outputs * np.log(lower.diagonal()).sum()
        self.along_mean = np.zeros((size, 1))
        if free_mean:
            targets = targets - targets.mean(axis=0)
            self.along_mean = cholesky.solve(lower, np.ones((size, 1)))
            self.log_determinant += outputs * np.log(self.along_mean.sum() / size)
            self.along_mean /= np.sqrt(self.along_mean.sum())
        self.solved = self.solve(targets)
        self.squares = float(np.vdot(targets, self.solved))
        self.count = outputs * (size - free_mean)

    def solve(self, right: Floats) -> Floats:
        """P times a matrix."""
        return cholesky.solve(self.lower, right) - self.along_mean @ (self.along_mean.T @ right)

    def value(self, variance: float = 1.0) -> float:
        """Minus the log-likelihood."""
        constant = self.count * np.log(2 * np.pi * variance)
        twice = float(self.log_determinant + constant + self.squares / variance)
        return twice / 2 + self.signal_price * self.signal

    def slopes(self, variance: float = 1.0) -> Slopes:
        """The derivatives of `value`."""
        size, outputs = self.solved.shape
        matrix = panels.inverse(self.lower)
        precision = matrix.diagonal() - self.along_mean[:, 0] ** 2
        columns = np.hstack([self.solved / np.sqrt(variance), self.along_mean * np.sqrt(outputs)])
        panels.add_outer(matrix, outputs, -1.0, columns)
        diagonal = matrix.diagonal() / 2 + self.signal_price / size
        noise = diagonal - self.signal_price * (1 + self.signal / self.mean_noise) / size
        share = self.floor * noise.sum() / size
        if share:
            panels.add_outer(matrix, 1.0, -2 * share / size, np.ones((size, 1)))
        np.fill_diagonal(matrix, diagonal + share * (1 - 1 / size))
        return Slopes(matrix.T, noise, precision)


def variance_of(matrix: Floats, centred: bool) -> float:
    """The mean squared distance in feature space from a row to the rows' mean, or to the origin."""
    return max(0.0, float(matrix.diagonal().mean() - (matrix.mean() if centred else 0.0)))
