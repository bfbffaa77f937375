"""The weights of a sum of kernels that make the targets most probable.

The targets are taken as a Gaussian process with the covariance V = Σ θₘKₘ + σ²W⁻¹ and a free mean.
Its restricted likelihood is maximised by Newton steps with the average information matrix (Gilmour,
Thompson and Cullis, 1995), each kept to θ ≥ 0. V is linear in θ, so that matrix costs next to
nothing here, and θ can reach 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.progress import Report
from kernelkit.runtime.threads import checkpoint, run_all
from kernelkit.solvers.likelihood.process import Process
from kernelkit.tuning import (
    WEIGHTS_FEE,
    WEIGHTS_LEAST_NOISE,
    WEIGHTS_MOST_STEPS,
    WEIGHTS_PRICE,
    WEIGHTS_TOLERANCE,
)


class TermMatrices(NamedTuple):
    """Some points: each term's centred matrix on them, and their centred targets.

    Both have been multiplied by the roots of the points' weights.
    """

    terms: Sequence[Gram]
    targets: Floats


class _Fit(NamedTuple):
    """Twice the negative log-likelihood, with its gradient and its curvature."""

    value: float
    gradient: Floats
    curvature: Floats


def most_probable_weights(
    samples: Sequence[TermMatrices], scales: Floats, repeats: float, report: Report
) -> Floats:
    """The θ for terms that are divided by `scales`, and targets of variance about 1.

    The samples count as independent, and the likelihood of each counts `repeats` times.
    """
    count, outputs = len(scales), samples[0].targets.shape[1]
    price = np.append(np.full(count, 2 * WEIGHTS_PRICE * len(samples) * outputs / repeats), 0.0)
    floor, units = np.append(np.zeros(count), WEIGHTS_LEAST_NOISE), np.append(1 / scales, 1.0)
    serial = not all(term.thread_safe for term in samples[0].terms)

    def evaluate(theta: Floats, with_slopes: bool = True) -> _Fit:
        def one(sample: TermMatrices) -> _Fit:
            return _likelihood(sample, theta, units, with_slopes)

        parts = [*map(one, samples)] if serial else run_all(one, samples)
        value, gradient, curvature = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        return _Fit(value + price @ theta, gradient + price, curvature)

    theta = np.append(np.full(count, 0.3 / count), 0.3)
    while not np.isfinite((now := evaluate(theta)).value):  # a term is indefinite
        theta[:-1] /= 4
    for step in range(WEIGHTS_MOST_STEPS):
        report(1 - 0.8**step)
        sizes = np.sqrt(now.curvature.diagonal() + 1e-9)
        root = np.linalg.cholesky(now.curvature / np.outer(sizes, sizes) + 1e-6 * np.eye(count + 1))
        aim = root.T @ ((theta - floor) * sizes) - np.linalg.solve(root, now.gradient / sizes)
        full = floor + nnls(root.T, aim, maxiter=30 * (count + 1))[0] / sizes - theta
        # From above, Newton overshoots a variance; and from 0 it climbs back only slowly.
        small = theta - floor < 1e-3 * theta.sum() / count
        move = np.where(small, full, np.maximum(full, -0.9 * (theta - floor)))
        move = move if now.gradient @ move < 0 else full
        for _ in range(8):
            if (then := evaluate(theta + move)).value < now.value:
                break
            move /= 3
        else:
            break
        theta, gain, now = theta + move, now.value - then.value, then
        if gain < 2 * WEIGHTS_TOLERANCE:
            break
    for term in np.argsort(theta[:-1])[:-1]:
        if theta[term]:
            without = theta.copy()
            without[term], without[-1] = 0, theta[-1] + min(theta[term], theta[-1] / 10)
            if (
                then := evaluate(without, with_slopes=False)
            ).value < now.value + 2 * WEIGHTS_FEE / repeats:
                theta, now = without, then
    return theta[:-1]


def _likelihood(sample: TermMatrices, theta: Floats, units: Floats, with_slopes: bool) -> _Fit:
    terms, targets = sample
    size, outputs = targets.shape
    matrix = np.zeros((size, size))
    for term, weight in zip(terms, theta * units, strict=False):
        checkpoint()
        if weight:
            block = term.block()
            matrix += np.multiply(block, weight, out=block)
    no_slopes = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
    try:
        process = Process(matrix, targets, np.full(size, theta[-1]), free_mean=False)
    except np.linalg.LinAlgError:
        return _Fit(np.inf, *no_slopes)
    # Centring has made the roots an eigenvector of V, with the eigenvalue σ². It is left out.
    value = 2 * process.value() - outputs * np.log(theta[-1])
    if not with_slopes:
        return _Fit(value, *no_slopes)
    slopes = process.slopes()
    gradient, images = [], []
    for term in terms:
        checkpoint()
        block = term.block()
        gradient.append(2 * np.vdot(slopes.triangle, block))
        images.append(block @ process.solved)
    gradient.append(2 * slopes.noise.sum() - outputs / theta[-1])
    stacked = np.stack([*images, process.solved], axis=2) * units
    solved = process.solve(stacked.reshape(size, -1)).reshape(stacked.shape)
    return _Fit(value, units * gradient, np.tensordot(stacked, solved, axes=([0, 1], [0, 1])))
