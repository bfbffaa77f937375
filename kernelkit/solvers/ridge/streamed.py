"""Ridge regression on landmarks, after Falkon (Rudi, Carratino and Rosasco, 2017).

With the features Φ = K @ basis, the normal equations are (ΦᵀWΦ + αI)z = ΦᵀWy. Forming them takes
nm² operations, and a product with them only nm. So they are formed on a sample, drawn by estimated
leverage, and its Cholesky factor preconditions an iteration on all rows. In the preconditioned
system the residual is about the error of the fitted values, which is what `tol` bounds.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import attrs
import numpy as np
import scipy.linalg

from kernelkit.arrays import EPSILON, Floats
from kernelkit.gram.operators.streamed import StreamedGram, Targets
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, share_done
from kernelkit.runtime.threads import spans, team, threaded_blas
from kernelkit.solvers.lowrank.landmarks import Basis

_PROBES = 8  # random directions, along which leverage is estimated
_MOST_STEPS = 300


class StreamedSolution(NamedTuple):
    """The landmarks' coefficients and an intercept, for each target.

    `error` estimates the largest ‖f − f*‖/‖y‖ on the weighted rows, rounding included.
    """

    coefficients: Floats
    intercepts: Floats
    error: float
    steps: int


class _Columns(NamedTuple):
    """For each column: c, b, and ‖f − f*‖ and ‖y − f‖ as shares of the target's norm; that norm."""

    coefficients: Floats
    intercepts: Floats
    errors: Floats
    misfits: Floats
    norms: Floats
    steps: int


@team()
def solve_streamed_ridge(
    gram: StreamedGram, guide: StreamedGram, basis: Basis, alphas: Floats, *, intercept: bool,
    tol: float, method: str, seed: int, report: Report, rounding: tuple[float, Floats],
) -> list[StreamedSolution]:  # fmt: skip
    """A solution for each row of `alphas`, which holds an α for each target. They share each pass.

    `guide` is a small sample of the rows, from which to choose a better one. `rounding` is that of
    k(x, x): its weighted sum over the rows, and its value at each landmark.
    """
    means, spreads = gram.target_summary()
    if not intercept:
        means, spreads = np.zeros_like(means), np.abs(means) + spreads
    columns, alphas = np.resize(np.arange(alphas.shape[1]), alphas.size), alphas.ravel()
    scales = np.where(spreads > 0, spreads, 1.0)
    sample, single = _stand_in(gram, guide, basis, alphas, intercept, tol, method, seed)
    count = len(basis.matrix)
    weight, centre = sample.means(count) if intercept else (np.inf, np.zeros(count))
    covariance = _covariance(sample, basis, centre, alphas.min(), single)[0]
    distinct, parts, order = np.unique(alphas), [], []
    for span in spans(len(distinct), memory.working_bytes() // (2 * covariance.nbytes)):
        own = np.flatnonzero(np.isin(alphas, distinct[span]))
        factors = {alpha: _factor(covariance, alpha) for alpha in distinct[span].tolist()}
        targets = Targets(columns[own], means[columns[own]], scales[columns[own]])
        system = _System(basis, centre, weight**-0.5, alphas[own], factors)
        parts.append(_refine(system, gram, None if sample is gram else guide, targets, tol, report))
        order.append(own)
    *fields, steps = zip(*parts, strict=True)
    back = np.concatenate(order).argsort()
    c, b, errors, misfits, norms = (np.concatenate(f, axis=-1)[..., back] for f in fields)
    total, each = rounding
    errors += math.sqrt(total) * np.hypot.reduce((c / norms).T * np.sqrt(each), axis=1) / 4
    if basis.exhausted:  # then rounding may hide a part of the kernel that α would have let in
        errors += math.sqrt(total * each.mean()) * misfits / np.where(alphas, alphas, np.inf) / 4
    return [
        StreamedSolution(c[:, own].copy(), b[own], float(errors[own].max()), max(steps))
        for own in spans(len(alphas), len(means))
    ]


def _stand_in(
    gram: StreamedGram, guide: StreamedGram, basis: Basis, alphas: Floats, intercept: bool,
    tol: float, method: str, seed: int,
) -> tuple[StreamedGram, bool]:  # fmt: skip
    """The rows to form the normal equations on, and whether float32 seems good enough for that.

    They are a sample, or all if that is as fast.
    """
    count, width = basis.matrix.shape
    pull, reading = gram.pull_cost(len(alphas)), gram.reading_cost(count)

    def time(size: int, dimension: float, single: bool = False) -> float:
        # A step cuts the error by about √(dimension/size), and costs half as much in float32.
        steps = 2 * math.log(min(tol, 0.1)) / math.log(dimension / size)
        pulls = len(gram) * ((steps / 2 + 3) * pull + (steps + 5) * reading)
        return pulls + size * gram.covariance_cost(width) / (1 + single)

    sizes = [factor * (width + 100) for factor in (4, 6, 8, 12, 16, 24, 32, 64)]
    whole = len(gram) * (gram.covariance_cost(width) + 2 * pull + 4 * reading)
    slower = min(time(size + len(guide), width) for size in sizes) > whole
    if method == "cholesky" or basis.signs.min() < 0 or (method == "auto" and slower):
        return gram, False
    weight, centre = guide.means(count)
    centre *= intercept
    covariance, single = _covariance(guide, basis, centre, alphas.min(), True)
    factor = _factor(covariance, alphas.min())
    probes = np.random.default_rng(seed).standard_normal((width, _PROBES)) / math.sqrt(_PROBES)
    solved = scipy.linalg.solve_triangular(factor, probes, check_finite=False)
    dimension = float(np.square(probes).sum() - alphas.min() * np.square(solved).sum())
    dimension = min(max(dimension, 1.0), width)
    C, size = basis.matrix @ solved, min(sizes, key=lambda size: time(size, dimension, single))
    size = size if method == "auto" else min(size, max(sizes[0], len(gram) // 4))
    return gram.on(gram.sample(size, C, -centre @ C, 0.2 * dimension / weight)), single


def _covariance(
    sample: StreamedGram, basis: Basis, centre: Floats, alpha: float, single: bool
) -> tuple[Floats, bool]:
    """A sample's ΦᵀWΦ. With `single` it is tried in float32 first; says whether that held."""
    if single:
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            covariance = sample.covariance(basis.matrix.astype(np.float32), centre)
            system = _System(
                basis, centre, 0.0, np.array([alpha]), {alpha: _factor(covariance, alpha)}
            )
            probe = np.random.default_rng(0).standard_normal((len(covariance) + 1, 1))
            miss = system.residual(sample, probe, None)[0] + probe  # 0, if the factor is true
            if _longest(miss[:-1]) < 0.03 * _longest(probe[:-1]):
                return covariance, True
    return sample.covariance(basis.matrix, centre), False


def _factor(covariance: Floats, alpha: float) -> Floats:
    """The upper Cholesky factor. A shift below rounding would leave it singular."""
    shifted = covariance.copy()
    shifted.flat[:: len(shifted) + 1] += max(alpha, 20 * EPSILON * covariance.trace()) or 1.0
    with threaded_blas(len(shifted)):
        upper: Floats = scipy.linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    return upper


@attrs.frozen(eq=False)
class _System:
    """The preconditioned equations for several columns, whose last unknown is the intercept."""

    basis: Basis
    centre: Floats
    intercept_unit: float  # 0 if there is none
    alphas: Floats
    factors: dict[float, Floats]

    def function(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The weights of the features, those of the landmarks, and the intercepts."""
        z = self._solve(x[:-1], "N")
        C = self.basis.matrix @ z
        return z, C, x[-1] * self.intercept_unit - self.centre @ C

    def residual(
        self, gram: StreamedGram, x: Floats, targets: Targets | None, coarse: bool = False
    ) -> tuple[Floats, Floats]:
        """The residual of the equations at x, and each column's weighted squared error."""
        z, C, offsets = self.function(x)
        along, total, squares = gram.pull(C, offsets, targets, coarse)
        with np.errstate(over="ignore", invalid="ignore"):
            slope = self.basis.matrix.T @ (along - np.outer(self.centre, total))
            slope -= self.alphas * z * self.basis.signs[:, None]
            return np.vstack([self._solve(slope, "T"), total * self.intercept_unit]), squares

    def _solve(self, V: Floats, trans: str) -> Floats:
        solved = np.empty_like(V)
        for alpha, factor in self.factors.items():
            own = self.alphas == alpha
            solved[:, own] = scipy.linalg.solve_triangular(
                factor, V[:, own], trans, check_finite=False
            )
        return solved


def _refine(
    system: _System, gram: StreamedGram, guide: StreamedGram | None, targets: Targets, tol: float,
    report: Report,
) -> _Columns:  # fmt: skip
    """Alternate descents with true residuals. Given a `guide` to try it on, descend in float32.

    Without one, the preconditioner was formed on all rows.
    """
    x = np.zeros((len(system.basis.signs) + 1, len(system.alphas)))
    residual, squares = system.residual(gram, x, targets)
    norms = np.sqrt(np.where(squares > 0, squares, 1.0))
    residual, squares = residual / norms, squares / norms**2
    targets = targets._replace(scales=targets.scales * norms)
    blur = 0.0 if guide is None else _blur(system, guide, x.shape)
    search, steps = _Search(), 0

    def product(direction: Floats) -> Floats:
        nonlocal steps
        steps += 1
        return -system.residual(gram, direction, None, coarse=blur > 0)[0]

    if guide is None and system.basis.signs.min() > 0:  # an exact inverse needs no search
        x, (residual, squares), steps = residual, system.residual(gram, residual, targets), 1
    while _longest(residual) > tol / search.margin and steps < _MOST_STEPS:
        before = _longest(residual)
        trial = x + search.descend(
            product, residual, 0.8 * tol, max(blur, 1e-12) * before, _MOST_STEPS - steps,
            lambda error: report(share_done(1.0, error, tol)),
        )  # fmt: skip
        new, new_squares = system.residual(gram, trial, targets)
        if _longest(new) < before:
            x, residual, squares = trial, new, new_squares
        if not _longest(new) < max(before / 2, tol / search.margin):
            if not blur:
                break  # what is left is rounding
            blur, search = 0.0, _Search()
    _, C, offsets = system.function(x)
    return _Columns(
        C * targets.scales, offsets * targets.scales + targets.means,
        search.margin * np.linalg.norm(residual, axis=0), np.sqrt(squares), targets.scales,
        max(1, steps),
    )  # fmt: skip


def _blur(system: _System, guide: StreamedGram, shape: tuple[int, ...]) -> float:
    """The share by which a product in float32 is off, or 0 if that is too much to be of use."""
    probe = np.random.default_rng(0).standard_normal(shape)
    exact, coarse = (system.residual(guide, probe, None, coarse)[0] for coarse in (False, True))
    with np.errstate(over="ignore", invalid="ignore"):
        blur = _longest(coarse - exact) / _longest(exact)
    return blur if blur < 0.03 else 0.0


class _Search:
    """Generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983).

    The vectors are short and a product is a whole pass, so every direction is kept, from one
    descent to the next. All columns have about the same spectrum, and go as one long vector.

    Attributes
    ----------
    margin : about how much larger than the residual the error can be, by the least curvature met
    """

    def __init__(self) -> None:
        self.pairs: list[tuple[Floats, Floats]] = []
        self.margin = math.sqrt(2)

    def descend(
        self, product: Callable[[Floats], Floats], residual: Floats, tol: float, floor: float,
        most: int, on_error: Callable[[float], None],
    ) -> Floats:  # fmt: skip
        """A step that brings the error within `tol`, or the residual down to `floor`."""
        step, residual = np.zeros_like(residual), residual.copy()

        def advance(direction: Floats, image: Floats) -> None:
            length = np.vdot(image, residual)
            step[:] += length * direction
            residual[:] -= length * image

        for pair in self.pairs:
            advance(*pair)
        for _ in range(most):
            if _longest(residual) <= max(tol / self.margin, floor):
                break
            direction = residual / np.linalg.norm(residual)
            image = product(direction)
            curvature = abs(float(np.vdot(direction, image)))
            for old_direction, old_image in self.pairs:
                overlap = np.vdot(old_image, image)
                direction -= overlap * old_direction
                image -= overlap * old_image
            if not 1e-10 < (size := np.linalg.norm(image)) < np.inf:
                break
            self.margin = max(self.margin, math.sqrt(2 / max(curvature, 1e-4)))
            self.pairs.append((direction / size, image / size))
            advance(*self.pairs[-1])
            on_error(_longest(residual))
        return step


def _longest(columns: Floats) -> float:
    return float(np.linalg.norm(columns, axis=0).max())
