"""The weights of a sum of kernels that make the targets most probable.

The targets are taken as a Gaussian process with the covariance V = Σ θₘKₘ + σ²W⁻¹ and a free mean.
Its restricted likelihood is maximised by Newton steps with the average information matrix (Gilmour,
Thompson and Cullis, 1995), each kept to θ ≥ 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from kernelkit.arrays import Floats
from kernelkit.gram.operator import Gram
from kernelkit.runtime.progress import Report
from kernelkit.runtime.threads import checkpoint, run_all

#: The price of a unit of θ, in log-likelihood for each sample and target. Without one, a term that
#: looks like noise could take any share of σ².
PRICE = 10.0

#: A term is dropped unless it adds this much log-likelihood, which chance seldom does.
FEE = 3.0

_LEAST_NOISE = 1e-4
_MOST_STEPS = 40
_ENOUGH = 0.05  # a gain in log-likelihood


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
    price = np.append(np.full(count, 2 * PRICE * len(samples) * outputs / repeats), 0.0)
    floor, units = np.append(np.zeros(count), _LEAST_NOISE), np.append(1 / scales, 1.0)
    serial = not all(term.thread_safe for term in samples[0].terms)

    def evaluate(theta: Floats) -> _Fit:
        def one(sample: TermMatrices) -> _Fit:
            return _likelihood(sample, theta, units)

        parts = [*map(one, samples)] if serial else run_all(one, samples)
        value, gradient, curvature = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
        return _Fit(value + price @ theta, gradient + price, curvature)

    theta = np.append(np.full(count, 0.3 / count), 0.3)
    while not np.isfinite((now := evaluate(theta)).value):  # a term is indefinite
        theta[:-1] /= 4
    for step in range(_MOST_STEPS):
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
        if gain < 2 * _ENOUGH:
            break
    for term in np.argsort(theta[:-1])[:-1]:
        if theta[term]:
            without = theta.copy()
            without[term], without[-1] = 0, theta[-1] + min(theta[term], theta[-1] / 10)
            if (then := evaluate(without)).value < now.value + 2 * FEE / repeats:
                theta, now = without, then
    return theta[:-1]


def _likelihood(sample: TermMatrices, theta: Floats, units: Floats) -> _Fit:
    terms, targets = sample
    size, outputs = targets.shape
    V = np.zeros((size, size))
    for term, weight in zip(terms, theta * units, strict=False):
        checkpoint()
        if weight:
            block = term.block()
            V += np.multiply(block, weight, out=block)
    V.flat[:: size + 1] += theta[-1]
    lower, failed = lapack.dpotrf(V.T, lower=1, overwrite_a=1)
    if failed:
        return _Fit(np.inf, 0 * theta, np.zeros((len(theta), len(theta))))
    # Centring has made the roots an eigenvector of V, with the eigenvalue σ². It is left out.
    value = outputs * (2 * np.log(lower.diagonal()).sum() - np.log(theta[-1]))
    solved = lapack.dpotrs(lower, targets, lower=1)[0]
    root = lapack.dtrtri(lower, lower=1, overwrite_c=1)[0]
    inverse = lapack.dlauum(root, lower=1)[0].T  # one triangle, and zeros
    images, traces = [], []
    for term in terms:
        checkpoint()
        block = term.block()
        traces.append(2 * np.vdot(inverse, block) - inverse.diagonal() @ block.diagonal())
        images.append(block @ solved)
    traces.append(inverse.trace() - 1 / theta[-1])
    stacked = np.stack([*images, solved]) * units[:, None, None]
    gradient = outputs * np.array(traces) * units - np.einsum("mij,ij->m", stacked, solved)
    whitened = (root @ stacked).reshape(len(theta), -1)
    return _Fit(value + np.vdot(targets, solved), gradient, whitened @ whitened.T)
