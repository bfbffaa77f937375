"""Changes to a problem that must not change its model, across random kernel expressions.

How far two solutions within `tol` may lie apart depends on the conditioning, but whether each one
solves the problem does not. So both fits are held to the optimality conditions on one matrix, which
an independent oracle computes from the unchanged problem, and their outputs to their coefficients.
The only allowance beyond `tol` is for rounding in that matrix's entries.

`tests.fuzz` runs `run_case` on many more seeds and magnitudes.
"""

import itertools
import warnings
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

import kernelkit as kk
from kernelkit.tuning import ONE_CLASS_MARGIN
from tests.expressions import random_kernel
from tests.hard_inputs import oracles

MET = "met tol"
WITHIN_ROUNDING = "met tol as far as rounding lets the oracle tell"
WARNED = "warned"
REFUSED = "refused what float64 cannot hold"
UNJUDGED = "fitted where the oracle overflows"

EPSILON = np.finfo(float).eps
ROUNDING = 128 * EPSILON  # in an entry, relative to √(k(x, x) k(y, y))
NEW_ROWS = 10
COMPOUND = 14  # the seed of an expression with a sum, a product and several primitives


@attrs.frozen(kw_only=True, eq=False)
class Problem:
    """A fit, and the rows to apply it to. Its matrix is `factor` times the oracle's on `origin`."""

    kind: type
    kernel: kk.Kernel
    settings: dict
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    new: np.ndarray
    origin: np.ndarray
    factor: float = 1.0
    container: Any = np.asarray
    threads: int = 1

    def take(self, rows):
        parts = {name: getattr(self, name)[rows] for name in ("X", "y", "weights", "origin")}
        return attrs.evolve(self, **parts)


class Result(NamedTuple):
    outcome: str
    outputs: Any = None


def magnitude(rng, decades, size=None):
    return 10 ** rng.uniform(-decades, decades, size)


def generate(rng, kind, decades, rows, shape, stationary):
    """A problem and its kernel's oracle. The seed `shape` alone decides the kernel's formula."""
    shapes = np.random.default_rng(shape)
    width = int(shapes.choice([1, 2, 3, 5, 8, 30]))
    kernel, oracle = random_kernel(shapes, width, int(shapes.integers(4)), stationary=stationary)

    def sometimes(size=None):
        return magnitude(rng, decades if rng.random() < 0.5 else 0, size)

    X = rng.standard_normal((rows + NEW_ROWS, width))
    signal = np.sin(X @ rng.standard_normal(width)) + rng.choice([0, 0.3]) * rng.random(len(X))
    X += rng.choice([0, 0, 1]) * sometimes() * rng.standard_normal(width)
    X *= sometimes(width if rng.random() < 0.5 else None)
    X[rng.random(X.shape) < rng.choice([0, 0.1, 0.6])] = 0
    X[rng.random(len(X)) < rng.choice([0, 0.1])] = X[0]
    weights = rng.integers(4, size=rows) if rng.random() < 0.5 else np.ones(rows, dtype=int)
    solver = str(rng.choice(["auto", *oracles.SOLVERS[kind]]))
    settings = {"solver": solver} if decades and rng.random() < 0.7 else {"tol": 1e-9}
    settings["solver"], y = solver, signal[:rows]
    if kind is kk.SVC:
        y = y.argsort().argsort() * rng.choice([2, 2, 3, 5]) // rows
        weights[np.unique(y, return_index=True)[1]] = 1
        settings |= {"C": sometimes() * 3, "decision_function_shape": "ovo"}
    elif kind is kk.KernelRidge:
        y = y * sometimes() + rng.choice([0, 1]) * sometimes()
        settings |= {"alpha": sometimes() / 3, "fit_intercept": bool(rng.random() < 0.7)}
    elif kind is kk.SVR:
        unit = sometimes()
        y = y * unit + rng.choice([0, 1]) * sometimes()
        settings |= {"C": sometimes() * 3 * unit, "epsilon": rng.choice([0, 0.03, 0.3]) * unit}
    elif kind is kk.OneClassSVM:
        settings["nu"] = rng.uniform(0.01, 1) ** 2
    else:
        settings["n_components"] = int(rng.integers(1, 6))
    weights[:2] = 1
    factor = sometimes()
    problem = Problem(
        kind=kind,
        kernel=factor * kernel,
        settings=settings,
        X=X[:rows],
        y=y,
        weights=weights,
        new=X[rows:],
        origin=np.arange(rows),
        factor=factor,
    )
    return problem, oracle


def row_order(problem, rng, decades):
    return problem, problem.take(rng.permutation(len(problem.X)))


def renamed_labels(problem, rng, decades):
    return problem, attrs.evolve(problem, y=rng.permutation(list("vwxyz"))[problem.y])


def shift(problem, rng, decades):
    offset = 10 * magnitude(rng, decades) * rng.standard_normal(problem.X.shape[1])
    X, new = problem.X + offset, problem.new + offset
    unshifted = attrs.evolve(problem, X=X - offset, new=new - offset)  # with the same digits lost
    return unshifted, attrs.evolve(problem, X=X, new=new)


def repeated_rows(problem, rng, decades):
    weights = problem.weights + (rng.random(len(problem.X)) < 0.3)
    repeated = problem.take(np.repeat(problem.origin, weights))
    ones = np.ones_like(repeated.weights)
    return attrs.evolve(problem, weights=weights), attrs.evolve(repeated, weights=ones)


def sparse_rows(problem, rng, decades):
    return problem, attrs.evolve(problem, container=sparse.csr_array)


def two_threads(problem, rng, decades):
    return problem, attrs.evolve(problem, threads=2)


def scaled_kernel(problem, rng, decades):
    c, settings = 7 * magnitude(rng, decades), dict(problem.settings)
    if "C" in settings:
        settings["C"] /= c
    if "alpha" in settings:
        settings["alpha"] *= c
    changes = {"kernel": c * problem.kernel, "factor": c * problem.factor, "settings": settings}
    return problem, attrs.evolve(problem, **changes)


CHANGES = [row_order, renamed_labels, shift, repeated_rows, sparse_rows, two_threads, scaled_kernel]
KINDS = (kk.SVC, kk.KernelRidge, kk.KernelPCA, kk.SVR, kk.OneClassSVM)
COMBINATIONS = [  # their order decides which case a seed stands for
    (change, kind)
    for kinds in (KINDS[:3], KINDS[3:])
    for change, kind in itertools.product(CHANGES, kinds)
    if change is not renamed_labels or kind is kk.SVC
]


def oracle_matrix(oracle, problem, changed, rng):
    """The training rows and then the new rows, against the training rows; and each entry's error.

    The error is rounding in the entry, plus the effect of rounding in the rows themselves.
    """
    rows, count = np.vstack([problem.X, problem.new]), len(problem.X)
    train = np.repeat(problem.X, problem.weights, axis=0)
    last_digit = EPSILON * np.maximum(np.abs(rows), np.abs(changed.new).max(axis=0) * (rows != 0))
    with np.errstate(all="ignore"):
        K = oracle(rows, rows, train)
        error = ROUNDING * np.outer(*2 * [np.sqrt(np.abs(K.diagonal()))])
        for _ in range(2):
            nudged = rows + last_digit * rng.uniform(-8, 8, rows.shape)
            moved = np.abs(oracle(nudged, rows, train) - K)
            error += 2 * (moved + moved.T)
    return K[:, :count], error[:, :count]


def assert_within(excess, allowance, what):
    excess, allowance = np.broadcast_arrays(np.abs(excess), allowance)
    wrong = ~(excess <= allowance)
    assert not wrong.any(), f"{what}: {excess[wrong][0]:.3g}, above {allowance[wrong][0]:.3g}"


def check_svc(model, problem, K, error, outputs):
    """Each `check_` function returns the allowance made for rounding, in the units of `tol`."""
    count, rounding = len(problem.X), 0.0
    assert problem.weights[model.support_].all()
    margins = outputs.reshape(NEW_ROWS, -1).T
    pairs = oracles.pairs(model, problem.y, problem.weights)
    for (rows, signs, beta, bounds, b), actual in zip(pairs, margins, strict=True):
        values, slack = K[:, rows] @ beta + b, error[:, rows] @ np.abs(beta) + ROUNDING * abs(b)
        rounding = max(rounding, 2 * slack[rows].max() + ROUNDING)
        shortfall = 1 - signs * values[rows]
        positive, below_bound = oracles.off_the_bounds(beta, bounds)
        violation = below_bound * shortfall.clip(min=0) + positive * shortfall.clip(max=0)
        assert_within(violation, model.tol + rounding, "a margin that the intercept violates")
        assert_within(actual - values[count:], slack[count:] + rounding, "a decision value's error")
    gap = oracles.kkt_gap(model, K[:count], problem.y, problem.weights)
    assert_within(max(gap, 0), model.tol + rounding, "the KKT gap")
    return rounding


def check_program(model, problem, K, error, outputs, *, lower, upper, total, aims, unit):
    """One program of `solvers/qp/problem.py`. β rises and falls towards the two `aims`."""
    count, beta, b = len(problem.X), oracles.coefficients(model, len(problem.X)), model.intercept_
    assert_within(beta - beta.clip(lower, upper), 1e-12 * upper, "a coefficient outside its box")
    assert_within(beta.sum() - total, 1e-10 * np.abs(beta).sum(), "the sum of the coefficients")
    values, slack = K @ beta + b, error @ np.abs(beta) + ROUNDING * (abs(b) + np.abs(aims).max())
    rounding, unit = 2 * slack[:count][upper > 0].max(), unit if 0 < unit < 1 else 1
    margin = 1e-12 * upper
    rise = np.max(aims[0] - values[:count], where=beta < upper - margin, initial=0)
    fall = np.max(values[:count] - aims[1], where=beta > lower + margin, initial=0)
    assert_within(rise + fall, model.tol * unit + rounding, "the KKT gap around the intercept")
    assert_within(outputs - values[count:], slack[count:] + rounding, "an output's error")
    return rounding / unit


def check_svr(model, problem, *rest):
    t, bounds = problem.y, model.C * problem.weights
    beta = oracles.coefficients(model, len(t))
    aims = t - model.epsilon * np.where([beta >= 0, beta > 0], 1, -1)
    program = {"lower": -bounds, "upper": bounds, "total": 0, "aims": aims}
    return check_program(model, problem, *rest, **program, unit=np.ptp(t[bounds > 0]))


def check_one_class(model, problem, K, error, outputs):
    error = error + ONE_CLASS_MARGIN * np.abs(K)  # by which the edge is moved outwards
    weights, total = problem.weights, model.nu * problem.weights.sum()
    program = {"lower": 0, "upper": weights, "total": total, "aims": np.zeros(2)}
    unit = total * K.diagonal()[weights > 0].max()
    return check_program(model, problem, K, error, outputs, **program, unit=unit)


def check_ridge(model, problem, K, error, outputs):
    count, kept, c = len(problem.X), np.flatnonzero(problem.weights), model.dual_coef_
    t, weights = problem.y[kept], problem.weights[kept]
    assert not np.delete(c, kept).any()
    slack = error @ np.abs(c) + ROUNDING * (np.abs(t).max() + abs(model.intercept_))
    if model.fit_intercept:
        assert_within(c.sum(), 1e-10 * np.abs(c).sum(), "the sum of the coefficients")
    residual = t - model.intercept_ - K[kept] @ c - model.alpha * c[kept] / weights
    size = np.sqrt(weights @ (t - np.average(t, weights=weights) * model.fit_intercept) ** 2)
    rounding = np.sqrt(weights @ slack[kept] ** 2)
    assert_within(np.sqrt(weights @ residual**2), model.tol * size + rounding, "the residual")
    expected = K[count:] @ c + model.intercept_
    assert_within(outputs - expected, slack[count:] + slack[kept].max(), "a prediction's error")
    return rounding / size if size else 0.0


def check_pca(model, problem, K, error, outputs):
    count, weights = len(problem.X), problem.weights
    values, V = model.eigenvalues_, model.eigenvectors_
    roots = np.sqrt(np.outer(weights, weights))
    rounding = np.linalg.norm(error[:count] * roots)
    allowance = model.tol * values + rounding
    assert_within(oracles.eigen_residuals(model, K[:count], weights), allowance, "a residual")
    spectrum = np.linalg.eigvalsh(oracles.centred(K[:count], weights) * roots)[::-1]
    assert_within(values - spectrum[: len(values)], allowance, "an eigenvalue's error")
    found, clear = values > 0, V[:, values > 1e4 * rounding]
    assert_allclose(clear.T * weights @ clear, np.eye(clear.shape[1]), atol=1e-7)
    assert (V.max(axis=0) >= -0.9999 * V.min(axis=0)).all(), "the largest entry is negative"
    assert not outputs[:, ~found].any()
    c = weights[:, None] * V[:, found] / np.sqrt(values[found])
    expected = (K[count:] - np.average(K[:count], axis=0, weights=weights)) @ c
    slack = (error[count:] + np.average(error[:count], axis=0, weights=weights)) @ np.abs(c)
    assert_within(outputs[:, found] - expected, slack, "a score's error")
    return rounding / values[0] if values[0] else 0.0


CHECKS = {
    kk.SVC: check_svc,
    kk.SVR: check_svr,
    kk.OneClassSVM: check_one_class,
    kk.KernelRidge: check_ridge,
    kk.KernelPCA: check_pca,
}


class Primal(NamedTuple):
    """½cᵀKc + Σᵢ loss(f)ᵢ for f = Kc + b, where no loss is steeper than `slopes(f, slack)`."""

    K: np.ndarray
    error: np.ndarray
    loss: Any
    slopes: Any
    has_intercept: bool = True

    def bounds(self, c, b):
        """The least and the greatest objective that rounding in K allows."""
        values, slack = self.K @ c, self.error @ np.abs(c) + ROUNDING * abs(b)
        losses = self.loss(values + b)
        objective = c @ values / 2 + losses.sum()
        allowance = (np.abs(c) + self.slopes(values + b, slack)) @ slack
        allowance += ROUNDING * np.abs(losses).sum()
        return objective - allowance, objective + allowance

    def check(self, c, b, targets, direction):
        """It must gain half as much on a constant as the best step along `direction` does."""

        def best(step):
            intercepts = targets - self.K @ step if self.has_intercept else np.zeros(1)
            return min(self.bounds(step, b)[1] for b in [*intercepts, intercepts.mean()])

        curvature = direction @ self.K @ direction + np.abs(direction) @ self.error @ np.abs(
            direction
        )
        steps = 4.0 ** np.arange(-4, 2) * min(1, abs(direction @ targets) / (curvature or 1))
        constant = best(0 * direction)
        simple = min(constant, *(best(step * direction) for step in steps))
        found = self.bounds(c, b)[0]
        assert found <= (constant + simple) / 2, (
            f"a fit that warned has the objective {found:.6g}; a constant has {constant:.6g}, and "
            f"one gradient step {simple:.6g}"
        )


def check_warned(model, problem, K, error):
    """A fit that stopped short of `tol` is judged by its own objective."""
    weights, t, count = problem.weights, problem.y, len(problem.X)

    def judge(rows, loss, slopes, c, b, targets, costs):
        primal = Primal(K[np.ix_(rows, rows)], error[np.ix_(rows, rows)], loss, slopes)
        primal.check(c, b, targets, costs * (targets - np.average(targets, weights=costs)))

    rows = np.arange(count)
    if problem.kind is kk.SVC:
        for rows, signs, beta, costs, b in oracles.pairs(model, t, weights):
            hinge = partial(hinge_loss, signs, costs)
            judge(rows, hinge, lambda f, slack, costs=costs: costs, beta, b, signs, costs)
    elif problem.kind is kk.SVR:
        costs, beta = model.C * weights, oracles.coefficients(model, count)
        tube = partial(tube_loss, t, model.epsilon, costs)
        judge(rows, tube, lambda f, slack: costs, beta, model.intercept_[0], t, costs)
    elif problem.kind is kk.KernelRidge:
        costs, c = weights / model.alpha, model.dual_coef_
        squares = partial(squared_loss, t, costs)

        def slopes(f, slack):
            return costs * (np.abs(f - t) + slack)

        if model.fit_intercept:
            judge(rows, squares, slopes, c, model.intercept_, t, costs)
        else:
            Primal(K, error, squares, slopes, has_intercept=False).check(c, 0.0, t, costs * t)
    elif problem.kind is kk.OneClassSVM:  # by duality, the primal's least value is −½αᵀKα
        alpha, even = oracles.coefficients(model, count), model.nu * weights
        assert_allclose(alpha.sum(), even.sum(), rtol=1e-9)
        assert alpha @ (K - error) @ alpha <= even @ (K + error) @ even
    else:
        roots = np.sqrt(np.outer(weights, weights))
        centred, first = (
            oracles.centred(K, weights) * roots,
            model.eigenvectors_[:, 0] * weights**0.5,
        )
        rounding = 2 * np.linalg.norm(error * roots)
        assert first @ centred @ first >= np.linalg.eigvalsh(centred)[-1] / 2 - rounding


def hinge_loss(signs, costs, f):
    return costs * np.maximum(0, 1 - signs * f)


def tube_loss(targets, epsilon, costs, f):
    return costs * np.maximum(0, np.abs(targets - f) - epsilon)


def squared_loss(targets, costs, f):
    return costs * np.square(targets - f) / 2


def fit_and_check(problem, K, error):
    """Fit, and fail unless the fit meets `tol`, warns and is still good, or refuses an overflow."""
    rows = np.concatenate([problem.origin, np.arange(-NEW_ROWS, 0)])
    with np.errstate(all="ignore"):
        K, error = (problem.factor * each[np.ix_(rows, problem.origin)] for each in (K, error))
    overflows = not np.abs(K).max() < 1e140
    model = problem.kind(problem.kernel, **problem.settings)
    try:
        with threadpool_limits(problem.threads), warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=UserWarning)  # advice on scaling the data
            X, new = problem.container(problem.X), problem.container(problem.new)
            warning = oracles.fit_noting_warning(model, X, problem.y, sample_weight=problem.weights)
            outputs = oracles.outputs(model, new)
    except kk.NonFiniteKernelError:
        if not overflows:
            raise
        return Result(REFUSED)
    except ValueError as refusal:
        if "better than a constant" not in str(refusal):
            raise
        return Result(REFUSED)
    assert np.isfinite(outputs).all()
    if overflows:
        return Result(UNJUDGED, outputs)
    if warning:
        check_warned(model, problem, K[: len(problem.X)], error[: len(problem.X)])
        return Result(WARNED, outputs)
    rounding = CHECKS[problem.kind](model, problem, K, error, outputs)
    return Result(MET if rounding <= max(model.tol, 1e-6) else WITHIN_ROUNDING, outputs)


def make_case(change, kind, seed, *, decades=0, rows=40, shape=None):
    """A problem, its changed copy, and the oracle's matrix with the error of its entries."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(2**32) if shape is None else shape
    problem, oracle = generate(rng, kind, decades, rows, shape, stationary=change is shift)
    problem, changed = change(problem, rng, decades)
    return problem, changed, *oracle_matrix(oracle, problem, changed, rng)


def run_case(problem, changed, K, error):
    """Check both fits of a case, and return their results."""
    with threadpool_limits(1):  # on a busy machine, threads would make the oracle crawl
        first, second = fit_and_check(problem, K, error), fit_and_check(changed, K, error)
    if problem.threads != changed.threads:
        assert_array_equal(first.outputs, second.outputs, "the threads changed some digits")
    return first, second


def assert_same_model(change, kind, seed, **options):
    """These cases are well conditioned and have a tight `tol`, so outputs compare directly too."""
    problem, changed, *matrices = make_case(change, kind, seed, **options)
    first, second = run_case(problem, changed, *matrices)
    assert (first.outcome, second.outcome) == (MET, MET)
    actual, expected = second.outputs, first.outputs
    if change is renamed_labels:  # the pairs come in another order, and some are turned round
        actual, expected = (np.sort(np.abs(a).reshape(NEW_ROWS, -1)) for a in (actual, expected))
    if kind is kk.KernelPCA:
        expected = expected * np.sqrt(changed.factor / problem.factor)
    if kind is kk.OneClassSVM:
        expected = expected * changed.factor / problem.factor
    assert_allclose(actual, expected, atol=1e-5 * (1 + np.abs(expected).max()))


each_combination = pytest.mark.parametrize(("change", "kind"), COMBINATIONS)


def seeds(change, kind, count):
    first = 100 * COMBINATIONS.index((change, kind))
    return range(first, first + count)


@each_combination
def test_random_expressions(change, kind):
    for seed in seeds(change, kind, 6):
        assert_same_model(change, kind, seed)


@each_combination
def test_on_each_path(path, change, kind):
    rows = 600 if change is two_threads else 60  # enough for several tasks
    assert_same_model(change, kind, seeds(change, kind, 1)[0], rows=rows, shape=COMPOUND)


@each_combination
def test_extreme_magnitudes(change, kind):
    cases = [make_case(change, kind, seed, decades=8, rows=30) for seed in seeds(change, kind, 5)]
    assert MET in {result.outcome for case in cases for result in run_case(*case)}


@pytest.mark.parametrize("kind", KINDS)
def test_the_checks_notice_a_slightly_different_kernel(kind):
    problem, _, K, error = make_case(row_order, kind, seed=0, shape=COMPOUND)
    with pytest.raises(AssertionError, match="above"):
        fit_and_check(problem, K * (1 + 1e-6), error)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_that_warned_fails_without_its_coefficients(kind):
    problem, _, K, error = make_case(row_order, kind, seed=0, shape=COMPOUND)
    K, error = K[: len(problem.X)], error[: len(problem.X)]
    model = kind(problem.kernel, **problem.settings)
    check_warned(model.fit(problem.X, problem.y, sample_weight=problem.weights), problem, K, error)
    (model.eigenvectors_ if kind is kk.KernelPCA else model.dual_coef_)[:] = 0
    with pytest.raises(AssertionError):
        check_warned(model, problem, K, error)
