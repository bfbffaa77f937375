"""Ridge for a weight on each streamed feature, after Falkon (Rudi, Carratino and Rosasco, 2017).

With m features Φ, the normal equations are (ΦᵀWΦ + αI)z = ΦᵀWy. Forming them takes nm² operations,
and a product with them only nm. So they are formed on a sample, drawn by estimated leverage, and
its Cholesky factor preconditions conjugate gradients on all rows. In the preconditioned system the
residual is about the error of the fitted values, relative to the target, and `tol` bounds that.
"""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any

import attrs
import numpy as np
import scipy.linalg

from kernelkit.arrays import EPSILON, Floats
from kernelkit.gram.operators.streamed import Residuals, ScaledTargets, StreamedFeatures
from kernelkit.runtime import memory
from kernelkit.runtime.threads import spans
from kernelkit.solvers.linalg.cholesky import factor_shifted
from kernelkit.solvers.linalg.dense import column_dots
from kernelkit.solvers.ridge.conjugate_gradients import ConjugateGradients, Stage
from kernelkit.solvers.ridge.explicit import solve_by_svd
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.solution import Settings, Solution
from kernelkit.tuning import (
    FALKON_EVEN_SHARE,
    FALKON_FLOAT32_ERROR,
    FALKON_MOST_STEPS,
    FALKON_PROBES,
    FALKON_SAMPLE_FACTORS,
    FALKON_USUAL_MARGIN,
)


def solve_primal(problem: RidgeProblem, features: StreamedFeatures, settings: Settings) -> Solution:
    """An output for each α, with its own error."""
    features = features.carrying(problem.weights, problem.targets)
    alphas = problem.alphas.ravel()
    columns = np.resize(np.arange(problem.alphas.shape[1]), len(alphas))
    if features.is_explicit:
        return _solve_explicit(features, columns, alphas, problem.intercept)

    means, spreads = features.target_summary()
    if not problem.intercept:
        means, spreads = np.zeros_like(means), np.abs(means) + spreads
    targets = ScaledTargets(columns, means[columns], np.where(spreads > 0, spreads, 1.0)[columns])

    sample, try_float32 = _rows_to_form_on(features, problem, settings)
    is_exact, intercept_unit = sample is features, 0.0
    if problem.intercept:
        sample, weight = sample.centred()
        features = attrs.evolve(features, centre=sample.centre)
        intercept_unit = weight**-0.5
    covariance = _covariance(sample, alphas.min(), try_float32)[0]

    weights = np.empty((features.width, len(alphas)))
    intercepts, errors = np.empty((2, len(alphas)))
    distinct, steps = np.unique(alphas), 1
    for span in spans(len(distinct), memory.working_bytes() // (2 * covariance.nbytes)):
        own = np.flatnonzero(np.isin(alphas, distinct[span]))
        factors = {alpha: _factor(covariance, alpha) for alpha in distinct[span].tolist()}
        system = _NormalEquations(features, alphas[own], factors, intercept_unit, targets.take(own))
        part = _iterate(system, is_exact, settings)
        weights[:, own], intercepts[own] = part.feature_weights, part.intercepts
        errors[own], steps = part.error, max(steps, part.iterations)
    return Solution(
        coefficients=None,
        intercepts=intercepts,
        feature_weights=weights,
        error=errors,
        iterations=steps,
    )


def _solve_explicit(
    features: StreamedFeatures, columns: Any, alphas: Floats, intercept: bool
) -> Solution:
    """One pass of QR reduces the rows to a few that have the same least-squares problem."""
    weight, mean, rows = features.scatter()
    if not intercept:
        rows, mean = np.vstack([rows, weight**0.5 * mean]), np.zeros_like(mean)
    width = features.width
    weights = solve_by_svd(rows[:, :width], rows[:, width + columns], alphas)[1]
    return Solution(
        coefficients=None,
        intercepts=mean[width + columns] - mean[:width] @ weights,
        feature_weights=weights,
        error=np.full(len(alphas), EPSILON),
    )


def _rows_to_form_on(
    features: StreamedFeatures, problem: RidgeProblem, settings: Settings
) -> tuple[StreamedFeatures, bool]:
    """A sample, or all rows if that is as fast; and whether float32 seems good enough on them."""
    count, width, alpha = len(features), features.width, problem.alphas.min()
    product, reading = features.product_cost(problem.alphas.size), features.reading_cost()

    def time(size: int, dimension: float, float32: bool = False) -> float:
        # A step cuts the error by about √(dimension/size), and costs half as much in float32.
        steps = 2 * math.log(min(settings.tol, 0.1)) / math.log(dimension / size)
        iterating = count * ((steps / 2 + 3) * product + (steps + 5) * reading)
        return iterating + size * features.covariance_cost() / (1 + float32)

    sizes = [factor * (width + 100) for factor in FALKON_SAMPLE_FACTORS]
    on_all = count * (features.covariance_cost() + 2 * product + 4 * reading)
    on_sample = min(time(size + len(features.pilot.table), width) for size in sizes)
    method = "cholesky" if settings.method == "auto" and on_sample > on_all else settings.method
    if method == "cholesky" or features.signs.min() < 0:
        return features, False

    # A row's leverage is its squared length once whitened, and random probes estimate that.
    pilot = features.on(features.pilot)
    pilot = pilot.centred()[0] if problem.intercept else pilot
    covariance, float32 = _covariance(pilot, alpha, try_float32=True)
    probes = np.random.default_rng(settings.seed).standard_normal((width, FALKON_PROBES))
    probes /= math.sqrt(FALKON_PROBES)
    whitened = _substitute(_factor(covariance, alpha), probes, "T")
    dimension = float(np.square(probes).sum() - alpha * np.square(whitened).sum())
    dimension = min(max(dimension, 1.0), width)
    size = min(sizes, key=lambda size: time(size, dimension, float32))
    if method != "auto":
        size = min(size, max(sizes[0], count // 4))
    floor = FALKON_EVEN_SHARE * dimension / features.pilot.weights.sum()
    drawn = attrs.evolve(features, centre=pilot.centre).sample(size, whitened, floor)
    return features.on(drawn), float32


def _covariance(sample: StreamedFeatures, alpha: float, try_float32: bool) -> tuple[Floats, bool]:
    """A sample's ΦᵀWΦ, and whether it came from float32, which a random probe must bear out."""
    if try_float32:
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
            covariance = sample.covariance(np.float32)
            factors = {alpha: _factor(covariance, alpha)}
            system = _NormalEquations(sample, np.array([alpha]), factors)
            probe = system.probe()
            if _relative_error(system.product(probe)[:-1], probe[:-1]) < FALKON_FLOAT32_ERROR:
                return covariance, True
    return sample.covariance(), False


@attrs.frozen(eq=False)
class _NormalEquations:
    """The equations after a change of variables that makes their matrix about the identity.

    Attributes
    ----------
    alphas, factors : each column's α; and by α, the Cholesky factor of the sample's equations
    intercept_unit : the last unknown is the intercept, in this unit; 0 if there is none
    """

    features: StreamedFeatures
    alphas: Floats
    factors: dict[float, Floats]
    intercept_unit: float = 0.0
    targets: ScaledTargets | None = None
    float32: bool = False

    def take(self, columns: Any) -> _NormalEquations:
        targets = self.targets and self.targets.take(columns)
        return attrs.evolve(self, alphas=self.alphas[columns], targets=targets)

    def product(self, X: Floats) -> Floats:
        return -attrs.evolve(self, targets=None).residual(X)

    def residual(self, X: Floats) -> Floats:
        return self.measure(X)[0]

    def noise(self, X: Floats) -> Floats:
        total, at_landmarks, _ = self.features.rounding
        coefficients = self.features.basis @ self.function(X)[0]
        return math.sqrt(total) * np.hypot.reduce(coefficients.T * at_landmarks**0.5, axis=1) / 4  # type: ignore[no-any-return]

    def project(self, X: Floats) -> Floats:
        return X

    def probe(self) -> Floats:
        """A random X, the same each time."""
        return np.random.default_rng(0).standard_normal((self.features.width + 1, len(self.alphas)))

    def function(self, X: Floats) -> tuple[Floats, Floats]:
        """The weights of the features, and the intercepts."""
        return self._whiten(X[:-1], "T"), X[-1] * self.intercept_unit

    def measure(self, X: Floats) -> tuple[Floats, Floats]:
        """The residual of the equations, and each column's weighted squared error on the rows."""
        Z, offsets = self.function(X)
        sums = self.features.residual_sums(Residuals(Z, offsets, self.targets, self.float32))
        slope = sums.products - self.alphas * Z * self.features.signs[:, None]
        return np.vstack(
            [self._whiten(slope, "N"), sums.totals * self.intercept_unit]
        ), sums.squares

    def _whiten(self, V: Floats, trans: str) -> Floats:
        solved = np.empty_like(V)
        for alpha in set(self.alphas.tolist()):
            own = self.alphas == alpha
            solved[:, own] = _substitute(self.factors[alpha], V[:, own], trans)
        return solved


def _iterate(system: _NormalEquations, is_exact: bool, settings: Settings) -> Solution:
    """Solve the equations. If `is_exact`, their factors were formed on all rows."""
    features, columns, targets = system.features, np.arange(len(system.alphas)), system.targets
    assert targets is not None
    right, squares = system.measure(np.zeros((features.width + 1, len(columns))))
    norms = np.sqrt(np.where(squares > 0, squares, 1.0))
    right, targets = right / norms, targets._replace(scales=targets.scales * norms)
    system = attrs.evolve(system, targets=targets)

    stage = Stage(np.copy, FALKON_MOST_STEPS, is_exact and features.signs.min() > 0)
    if not is_exact and (error := _float32_error(system)) < FALKON_FLOAT32_ERROR:
        stage = stage._replace(float32=attrs.evolve(system, float32=True), float32_reach=error)

    # The error can exceed the residual by a margin that follows from the least curvature.
    solver, margin = ConjugateGradients(system, right, settings.tol, settings.report), 0.0
    needed = FALKON_USUAL_MARGIN
    while needed > margin and (needed * solver.lengths + solver.noises).max() > settings.tol:
        solver.tol, margin = settings.tol / needed, needed
        solver.run(columns, stage)
        needed = math.sqrt(2 / min(max(solver.least_curvature, 1e-4), 1.0))
    errors = needed * solver.lengths + solver.noises

    Z, offsets = system.function(solver.solution)
    total, at_landmarks, limits_rank = features.rounding
    if limits_rank:  # then rounding may hide a part of the kernel that α would have let in
        objectives = squares / norms**2 - column_dots(solver.solution, right + solver.residual)
        misfits = np.sqrt((objectives - system.alphas * column_dots(Z, Z)).clip(min=0))
        hidden = math.sqrt(total * at_landmarks.mean()) * misfits / 4
        errors += hidden / np.where(system.alphas, system.alphas, np.inf)
    return Solution(
        coefficients=None,
        intercepts=features.on_columns(Z, offsets)[1] * targets.scales + targets.means,
        feature_weights=Z * targets.scales,
        error=errors,
        iterations=solver.steps,
    )


def _float32_error(system: _NormalEquations) -> float:
    """The share by which a product in float32 is off, as tried on the pilot sample."""
    exact = attrs.evolve(system, features=system.features.on(system.features.pilot))
    with np.errstate(over="ignore", invalid="ignore"):
        found = attrs.evolve(exact, float32=True).product(system.probe())
        return _relative_error(found, exact.product(system.probe()))


def _relative_error(found: Floats, expected: Floats) -> float:
    lengths = [np.linalg.norm(each, axis=0).max() for each in (found - expected, expected)]
    return float(lengths[0] / lengths[1])


def _factor(covariance: Floats, alpha: float) -> Floats:
    """The Cholesky factor. A shift below rounding would let the solution drift where C is 0."""
    return factor_shifted(covariance, max(alpha, 20 * EPSILON * covariance.trace()))


def _substitute(lower: Floats, V: Floats, trans: str) -> Floats:
    solved: Floats = scipy.linalg.solve_triangular(lower, V, trans, lower=True, check_finite=False)
    return solved
