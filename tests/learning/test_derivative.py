"""Derivatives for kernels' parameters, against central differences of whole matrices."""

import math

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import kernelkit as kk
from kernelkit.data.read import read_table
from kernelkit.gram import parameter_gradient
from kernelkit.kernels.parameters import continuous_parameters
from kernelkit.learning.derivative import Derivative
from tests.expressions import random_kernel

X = np.random.default_rng(0).normal(size=(45, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
    kind=list("pqrpp") * 9, code=np.arange(45) % 4, text=["abcab", "bcca", "cabbac"] * 15
)
SCALES = [0.5, 1.2, 0.8]


@attrs.frozen(kw_only=True)
class Branching(kk.DistanceKernel):
    width: float = 1.0
    power: float = 2.0
    mix: tuple = (0.3, 0.9)

    def formula(self, squared_distance):
        scaled = squared_distance / math.sqrt(self.width) / math.gamma(1 + self.mix[1])
        raised = scaled if self.power == 2 else scaled ** (self.power / 2)
        return np.exp(-raised) + math.tanh(self.mix[0]) * np.cos(scaled)


@attrs.frozen(kw_only=True)
class NotCompiled(kk.DotProductKernel):
    shift: float = -0.2

    def formula(self, dot_product):
        return special.erf(dot_product / 3 + self.shift)


def differences(kernel, rows, triangle, name):
    value, role = continuous_parameters(kernel)[name]
    found = []
    for step in 1e-6 * np.eye(np.size(value)):
        step = step.reshape(np.shape(value))
        moved = [value + s if role == "offset" else value * np.exp(s) for s in (step, -step)]
        plain = [tuple(each.tolist()) if each.ndim else float(each) for each in moved]
        up, down = (kernel.with_params(**{name: each})(rows) for each in plain)
        found.append(np.vdot(triangle, up - down) / 2e-6)
    return found


def check(kernel, rows, differenced=()):
    kernel, count = kernel.resolve(rows), rows.shape[0]
    triangle = np.triu(np.random.default_rng(1).normal(size=(count, count)))
    names = list(continuous_parameters(kernel))
    derivative = Derivative(kernel, names)
    found = derivative.weighted_sum(read_table(rows), triangle)
    size = np.linalg.norm(kernel(rows))
    assert list(found) == names
    for name in names:
        expected = differences(kernel, rows, triangle, name)
        assert_allclose(found[name], expected, rtol=1e-5, atol=2e-6 * size, err_msg=name)
    if differenced is not None:
        slow = [name for term in derivative.terms.values() for name in term.differenced]
        assert slow == list(differenced)


@pytest.fixture(params=["numpy", "compiled"])
def path(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(parameter_gradient, "DERIVATIVE_COMPILED_FROM", 0)
        monkeypatch.setattr("kernelkit.gram.backends.cpu.derivative.DERIVATIVE_TASK_ENTRIES", 0)


@pytest.mark.parametrize("seed", range(40))
def test_random_expressions(seed):
    rng = np.random.default_rng(seed)
    kernel = random_kernel(rng, 3, proved=seed % 3 > 0).kernel
    check(kernel.per_column(rng.uniform(0.5, 1.5, 3)) if seed % 2 else kernel, X, None)


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_in_the_compiled_loop(seed, monkeypatch):
    monkeypatch.setattr(parameter_gradient, "DERIVATIVE_COMPILED_FROM", 0)
    check(random_kernel(np.random.default_rng(seed), 3, depth=2).kernel.per_column(), X, None)


@pytest.mark.parametrize(
    "kernel",
    [
        kk.RBF(gamma=[0.3, 0.0, 1.0]) + kk.RBF().per_column() + kk.RBF(gamma=SCALES).per_column(),
        kk.Matern(length_scale=[1, 1, 1]) * kk.RBF(gamma=[1, 1, 1]),
        kk.Periodic(period=2).on(0) + kk.Periodic(period=2).per_column(SCALES).standardized(),
        (kk.Linear().per_column() + kk.RationalQuadratic(alpha=1)).normalized().exp(),
        kk.Cosine().per_column(SCALES) + kk.Linear().per_column(),
        Branching().per_column() + NotCompiled(),
        kk.Function(lambda a, b: a @ b.T) * kk.RBF().per_column() + 2,
    ],
    ids=range(7),
)
def test_the_chain_rule_covers_every_kind_of_parameter(kernel, path):
    check(kernel, X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_scales_under_every_metric(container, path):
    parts = (kk.Chi2(), kk.Intersection(), kk.Laplacian(), kk.RBF(), kk.Linear(), kk.Cosine())
    check(sum(part.per_column() for part in parts), container(X.clip(min=0)))


def test_categories_and_text(path):
    mixed = kk.RBF().per_column(categories=[2]).on("a", "kind", "code", "b")
    rough = kk.Laplacian().on("kind", "c").per_column()
    overlap = kk.Overlap().per_column([1, 3]).on("kind", "code")
    check(mixed + rough + overlap + kk.Spectrum(length=2).on("text"), FRAME)


def test_what_has_no_chain_rule_is_differenced():
    kernel = kk.Subsequence(length=2).on("text") + kk.RBF().after(np.tanh).per_column().on("a", "b")
    check(kernel, FRAME, differenced=["decay", "scales"])
