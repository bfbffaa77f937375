"""Random kernel expressions, each with an oracle that shares no code with kernelkit.

An oracle is a function `oracle(X, Y, train)` of dense arrays. It gives `k.resolve(train)(X, Y)`,
straight from the definitions, with every distance taken from differences.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import kernelkit as kk


class Case(NamedTuple):
    kernel: kk.Kernel
    oracle: Callable


class _Training(np.ndarray):
    """Training rows that were standardised. A difference times `unit` is in its column's own."""

    unit = 1.0


def _with_unit(train, unit):
    marked = train.view(_Training)
    marked.unit = unit
    return marked


def _unit_of(train):
    return np.broadcast_to(getattr(train, "unit", 1.0), train.shape[1])


def total_variance(train):
    """The sum of the columns' variances, or 1 if all are constant."""
    return float((train - train[0]).var(axis=0).sum()) or 1.0


def differences(X, Y):
    return X[:, None, :] - Y[None, :, :]


def squared_distances(X, Y):
    return np.square(differences(X, Y)).sum(axis=2)


def ratio(top, bottom):
    """top/bottom, and 0 where the bottom is 0."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)


def _rate(gamma, train):
    return 1 / total_variance(train) if gamma == "scale" else gamma


def linear():
    return Case(kk.Linear(), lambda X, Y, train: X @ Y.T)


def polynomial(degree, gamma, coef0):
    kernel = kk.Polynomial(degree=degree, gamma=gamma, coef0=coef0)
    return Case(kernel, lambda X, Y, train: (_rate(gamma, train) * (X @ Y.T) + coef0) ** degree)


def rbf(gamma):
    def oracle(X, Y, train):
        return np.exp(-(np.square(differences(X, Y)) * _rate(gamma, train)).sum(axis=2))

    return Case(kk.RBF(gamma=gamma), oracle)


def sigmoid(gamma, coef0):
    kernel = kk.Sigmoid(gamma=gamma, coef0=coef0)
    return Case(kernel, lambda X, Y, train: np.tanh(_rate(gamma, train) * (X @ Y.T) + coef0))


def laplacian(gamma):
    def oracle(X, Y, train):
        rate = gamma
        if gamma == "scale":
            moved = np.asarray(train - train[0])
            rate = 1 / (np.abs(moved - moved.mean(axis=0)).mean(axis=0).sum() or 1)
        return np.exp(-rate * np.abs(differences(X, Y)).sum(axis=2))

    return Case(kk.Laplacian(gamma=gamma), oracle)


def _length(length_scale, train):
    return math.sqrt(total_variance(train) / 2) if length_scale == "scale" else length_scale


def matern(nu, length_scale):
    def oracle(X, Y, train):
        r = np.sqrt(2 * nu * squared_distances(X, Y)) / _length(length_scale, train)
        return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r**2 / 3}[nu] * np.exp(-r)

    return Case(kk.Matern(nu=nu, length_scale=length_scale), oracle)


def rational_quadratic(alpha, length_scale):
    def oracle(X, Y, train):
        return (
            1 + squared_distances(X, Y) / (2 * alpha * _length(length_scale, train) ** 2)
        ) ** -alpha

    return Case(kk.RationalQuadratic(alpha=alpha, length_scale=length_scale), oracle)


def periodic(period, length_scale):
    def oracle(X, Y, train):
        sines = np.sin(np.pi * differences(X, Y) * _unit_of(train) / period)
        return np.exp(-2 * np.square(sines).sum(axis=2) / length_scale**2)

    return Case(kk.Periodic(period=period, length_scale=length_scale), oracle)


def cosine():
    def oracle(X, Y, train):
        return ratio(X @ Y.T, np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1)))

    return Case(kk.Cosine(), oracle)


def chi2(gamma):
    def oracle(X, Y, train):
        rate = 1 / (2 * total_variance(np.sqrt(train))) if gamma == "scale" else gamma
        return np.exp(-rate * ratio(np.square(differences(X, Y)), X[:, None] + Y).sum(axis=2))

    return Case(kk.Chi2(gamma=gamma), oracle)


def intersection():
    return Case(kk.Intersection(), lambda X, Y, train: np.minimum(X[:, None], Y).sum(axis=2))


def tanimoto():
    def oracle(X, Y, train):
        return ratio(X @ Y.T, (X * X).sum(axis=1)[:, None] + (Y * Y).sum(axis=1) - X @ Y.T)

    return Case(kk.Tanimoto(), oracle)


def constant(value):
    return Case(kk.Constant(value=value), lambda X, Y, train: np.full((len(X), len(Y)), value))


def _mapped(kernel, oracle, f):
    return Case(kernel, lambda X, Y, train: oracle(f(X), f(Y), f(np.asarray(train))))


def _on(case, columns):
    def oracle(X, Y, train):
        seen = _with_unit(train[:, columns], _unit_of(train)[columns])
        return case.oracle(X[:, columns], Y[:, columns], seen)

    return Case(case.kernel.on(columns), oracle)


def _pointwise(kernel, oracle, f):
    return Case(kernel, lambda X, Y, train: f(oracle(X, Y, train)))


def _standardized(case):
    def oracle(X, Y, train):
        unit, train = _unit_of(train), np.asarray(train)
        mean, deviation = train.mean(axis=0), train.std(axis=0)
        deviation[np.ptp(train, axis=0) == 0] = 1
        X, Y, train = ((rows - mean) / deviation for rows in (X, Y, train))
        return case.oracle(X, Y, _with_unit(train, unit * deviation))

    return Case(case.kernel.standardized(), oracle)


def _normalized(case):
    def diagonal(X, train):
        chunks = np.array_split(X, 1 + len(X) // 64)
        return np.concatenate([case.oracle(rows, rows, train).diagonal() for rows in chunks])

    def oracle(X, Y, train):
        lengths = np.outer(np.sqrt(diagonal(X, train)), np.sqrt(diagonal(Y, train)))
        return ratio(case.oracle(X, Y, train), lengths)

    return Case(case.kernel.normalized(), oracle)


#: The names that `eval` needs to read a printed expression.
NAMESPACE = {name: getattr(kk, name) for name in kk.__all__} | {
    "absolute": np.absolute,
    "tanh": np.tanh,
}


def random_kernel(rng, width, depth=3, proved=True, stationary=False, nonnegative=False):
    """A random expression, `depth` operations deep, for rows of `width` columns of size about 1.

    proved : use only parts with a proof; otherwise `Sigmoid` and a negative `coef0` may appear
    stationary : use only parts that do not change when a column is shifted
    nonnegative : the rows will have no negative value, so `Chi2` and `Intersection` may see them
        as they are; otherwise those two come with `.after(np.absolute)`
    """
    return _Builder(rng, stationary).build(width, depth, proved, nonnegative)[0]


def random_unit_free_kernel(rng, width, depth=3, stationary=False):
    """A random expression in which every width is "scale", so that no part has a unit.

    Unless it is `stationary`, it needs rows with no negative value.
    """
    return _UnitFreeBuilder(rng, stationary).build(width, depth, True, True)[0]


class _Builder:
    """Each method returns a case and a bound on its values, which keeps `exp` from overflowing."""

    def __init__(self, rng, stationary):
        self.rng, self.stationary = rng, stationary
        self.names = (f"part{number}" for number in itertools.count())

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def amount(self):
        return round(float(self.rng.uniform(0.3, 1.7)), 2)

    def with_functions(self):
        return [] if self.stationary else ["after"]

    def base(self, width, proved, nonnegative):
        a, b, root = self.amount(), self.amount(), math.sqrt(width)
        options = [
            (rbf(a / width), 1),
            (rbf("scale"), 1),
            (rbf(tuple(self.amount() / width for _ in range(width))), 1),
            (laplacian(a / width), 1),
            (matern(self.pick(0.5, 1.5, 2.5), a * root), 1),
            (rational_quadratic(self.pick(1.0, b), a * root), 1),
            (periodic(3 * b, a * root), 1),
            (constant(a), a),
        ]
        if self.stationary:
            return self.pick(*options)
        histograms = [(chi2(a / width), 1), (intersection(), math.inf)]
        if not nonnegative:
            histograms = [
                (_mapped(kernel.after(np.absolute), oracle, np.absolute), bound)
                for (kernel, oracle), bound in histograms
            ]
        options += [
            (linear(), math.inf),
            (polynomial(self.pick(1, 2, 3), a / width, self.pick(0.0, b)), math.inf),
            (cosine(), 1),
            (tanimoto(), 1),
            *histograms,
        ]
        if not proved:
            options += 3 * [
                (sigmoid(a / width, b - 1), 1),
                (polynomial(2, a / width, -b), math.inf),
            ]
        return self.pick(*options)

    def build(self, width, depth, proved, nonnegative):
        if depth == 0:
            return self.base(width, proved, nonnegative)
        operations = 4 * ["sum"] + 3 * ["product"] + 2 * ["on"]
        operations += ["scale", "divide", "offset", "power", "exp", "normalized", "standardized"]
        operation = self.pick(*operations, "named", *self.with_functions())
        columns = self.rng.permutation(width)[: self.rng.integers(1, width + 1)].tolist()
        case, bound = self.build(
            len(columns) if operation == "on" else width,
            depth - 1,
            proved or operation in ("normalized", "exp"),  # both may need k(x, x) ≥ 0
            nonnegative and operation != "standardized",
        )
        (kernel, oracle), c = case, self.amount()
        match operation:
            case "sum" | "product":
                (other, second), size = self.build(
                    width, int(self.rng.integers(depth)), proved, nonnegative
                )
                if operation == "sum":
                    both = Case(kernel + other, lambda *rows: oracle(*rows) + second(*rows))
                    return both, bound + size
                both = Case(kernel * other, lambda *rows: oracle(*rows) * second(*rows))
                return both, bound * size
            case "scale":
                scaled = self.pick(c * kernel, kernel * c, np.float64(c) * kernel)
                return _pointwise(scaled, oracle, lambda K: c * K), c * bound
            case "divide":
                return _pointwise(kernel / c, oracle, lambda K: K / c), bound / c
            case "offset":
                return _pointwise(kernel + c, oracle, lambda K: K + c), bound + c
            case "power":
                n = self.pick(2, 3) if bound < 3 else 2
                return _pointwise(kernel**n, oracle, lambda K: K**n), bound**n
            case "exp":
                (kernel, oracle), bound = (case, bound) if bound < 3 else (_normalized(case), 1)
                return _pointwise(kernel.exp(), oracle, np.exp), math.exp(bound)
            case "normalized":
                return _normalized(case), 1
            case "standardized":
                return _standardized(case), bound
            case "on":
                return _on(case, columns), bound
            case "after":
                return _mapped(kernel.after(np.tanh), oracle, np.tanh), bound
        return Case(kernel.named(next(self.names)), oracle), bound


class _UnitFreeBuilder(_Builder):
    def with_functions(self):
        return []

    def base(self, width, proved, nonnegative):
        options = [
            (rbf("scale"), 1),
            (laplacian("scale"), 1),
            (matern(self.pick(0.5, 1.5, 2.5), "scale"), 1),
            (rational_quadratic(self.amount(), "scale"), 1),
        ]
        if not self.stationary:
            options.append((polynomial(2, "scale", self.amount()), math.inf))
        if not self.stationary and nonnegative:
            options.append((chi2("scale"), 1))
        return self.pick(*options)


def assert_close(actual, expected, tolerance=1e-12):
    """Equal in shape, and in value to `tolerance` times the largest expected entry."""
    assert np.shape(actual) == np.shape(expected)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
