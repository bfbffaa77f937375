"""What is observed of the function at each row: always a normal value, with some noise."""

import numpy as np
from scipy.special import expit, logit

from kernelkit.arrays import Floats, Indices
from kernelkit.tuning import (
    TABLE_FIRST_NOISE,
    TABLE_LEAST_CURVATURE,
    TABLE_LOGIT_DEVIATION,
    TABLE_SITE_DAMPING,
)


class Normal:
    """Targets of variance 1, a column for each output, whose noise is learned up to a factor."""

    learns_noise = True

    def __init__(self, targets: Floats, weights: Floats) -> None:
        targets = targets / (np.abs(targets).max() or 1.0)  # the squares could overflow
        targets -= np.average(targets, axis=0, weights=weights)
        variance = np.average(np.square(targets), axis=0, weights=weights).mean()
        self.targets: Floats = targets / (np.sqrt(variance) or 1.0)
        self.noise: Floats = TABLE_FIRST_NOISE / weights

    def update(self, rows: Indices, means: Floats, variances: Floats) -> None:
        """Take note of what the other rows predict for these."""


class Logistic(Normal):
    """Two classes, whose log-odds are a multiple of the function.

    Expectation propagation (Minka, 2001) stands a normal observation, or site, in for each label.
    The mean of the logistic function under a normal law is MacKay's (1992) approximation.
    """

    learns_noise = False

    def __init__(self, labels: Indices, weights: Floats) -> None:
        self.labels, self.weights = labels, weights
        share = np.average(labels, weights=weights)
        mean = np.full(len(labels), logit(share) / TABLE_LOGIT_DEVIATION)
        targets, self.noise = self._sites(np.arange(len(labels)), mean, np.zeros(len(labels)))
        self.targets = targets[:, None]

    def update(
        self, rows: Indices, means: Floats, variances: Floats, step: float = TABLE_SITE_DAMPING
    ) -> None:
        targets, noise = self._sites(rows, means[:, 0], variances)
        new, old = step / noise, (1 - step) / self.noise[rows]
        self.targets[rows, 0] = (new * targets + old * self.targets[rows, 0]) / (new + old)
        self.noise[rows] = 1 / (new + old)

    def _sites(self, rows: Indices, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        factor = (TABLE_LOGIT_DEVIATION**-2 + np.pi / 8 * variances) ** -0.5
        probabilities = expit(factor * means)
        misses = self.labels[rows] - probabilities
        curvatures = probabilities * (1 - probabilities)
        curvatures = np.maximum(curvatures, TABLE_LEAST_CURVATURE * (misses**2 + 1e-3))
        noise = (1 / (factor**2 * curvatures) - variances) / self.weights[rows]
        return means + misses / (factor * curvatures), noise
