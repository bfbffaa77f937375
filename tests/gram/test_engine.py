"""Sharing, generated code, and the operator that solvers see."""

import attrs
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import kernelkit as kk
from kernelkit.gram import bind
from kernelkit.gram.backends.cpu import generate
from kernelkit.gram.backends.cpu.fused import FusedGram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.gram.plan import Metric
from tests.expressions import assert_close, squared_distances

X = np.random.default_rng(0).standard_normal((150, 4))
K = np.exp(-0.3 * squared_distances(X, X))


@pytest.fixture
def fused(monkeypatch):
    monkeypatch.setattr(bind, "FUSED_FROM", 1)


def test_path_fixture_switches_the_engine(path):
    assert isinstance(kk.RBF()._gram(X, None), FusedGram) == (path == "fused")


def test_compound_needs_one_matrix_product(fused):
    rows = np.random.default_rng(1).standard_normal((40, 30))
    kernel = kk.RBF(gamma=0.02) + kk.Polynomial(gamma=0.02) * kk.Linear()
    gram = kernel._gram(rows, None)
    measures = [primitive.measure for primitive in gram.plan.primitives]
    assert measures == [Metric.SQUARED_DISTANCE, Metric.PRODUCT]
    assert len(gram.layout.dense) + len(gram.layout.stored) == 1
    assert gram.layout.recipes[0]["source"] == 1
    P = rows @ rows.T
    expected = np.exp(-0.02 * squared_distances(rows, rows)) + (0.02 * P + 1) ** 3 * P
    assert_close(gram.block(), expected)


def test_parts_share_a_map_and_a_function():
    calls = []

    def double(rows):
        calls.append("map")
        return 2 * rows

    def product(A, B):
        calls.append("function")
        return A @ B.T

    function = kk.Function(product)
    kernel = kk.Linear().after(double) + kk.Cosine().after(double) + function * function
    kernel(X[:10])
    assert calls == ["map", "function"]


def test_users_text_and_numbers_stay_out_of_generated_source(fused, monkeypatch):
    @attrs.frozen(kw_only=True)
    class Zebra(kk.DistanceKernel):
        zebra_width: float

        def formula(self, zebra_distance):
            return np.tanh(np.sqrt(zebra_distance + self.zebra_width))

    sources, compile_source = [], generate.compile_source

    def record(source, *arguments):
        sources.append(source)
        return compile_source(source, *arguments)

    monkeypatch.setattr(generate, "compile_source", record)
    for column, width in (('zebra"\n)', 1.2345), ("zebra {0} é", 6.789)):
        frame = pd.DataFrame({column: X[:, 0], "other": X[:, 1]})
        expected = np.tanh(np.sqrt(squared_distances(X[:, :1], X[:, :1]) + width))
        assert_close(Zebra(zebra_width=width).on(column).named(column)(frame), expected)
    assert len(sources) == 1  # other numbers and names reuse the compiled loop
    assert "zebra" not in sources[0].lower()
    assert "2345" not in sources[0]


def test_long_sum_is_cut_into_parts(fused):
    gammas = np.linspace(0.1, 2, 30)
    kernel = sum(kk.RBF(gamma=gamma) for gamma in gammas) + 2
    expected = sum(K ** (gamma / 0.3) for gamma in gammas) + 2
    assert_close(kernel(X), expected)
    assert_close(kernel.matmul(X[:7], X, X), expected[:7] @ X)


@pytest.mark.parametrize("width", [3, 40])
def test_many_tasks_give_the_same_bits_on_any_number_of_threads(width):
    rng = np.random.default_rng(2)
    rows, V = rng.standard_normal((1501, width)), rng.random((1501, 2))
    kernel, norms = kk.RBF(gamma=1 / width), (rows * rows).sum(axis=1)
    expected = np.exp((2 * rows @ rows.T - norms - norms[:, None]) / width)
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            results.append([kernel(rows), kernel.matmul(rows, rows, V), kernel(rows[:999], rows)])
    for one, two, truth in zip(*results, [expected, expected @ V, expected[:999]], strict=True):
        assert np.array_equal(one, two)
        assert_close(one, truth)
    assert np.array_equal(results[0][0], results[0][0].T)


def operator_and_matrix(name):
    gram, rng = kk.RBF(gamma=0.3)._gram(X, None), np.random.default_rng(3)
    weights, some = rng.uniform(0.5, 2, len(X)), rng.permutation(len(X))[:101]
    scaling, centring = (
        np.sqrt(np.outer(weights, weights)),
        np.eye(len(X)) - weights / weights.sum(),
    )
    return {
        "plain": (gram, K),
        "linear": ((2 * kk.Linear() + 3)._gram(X, None), 2 * X @ X.T + 3),
        "stored": (StoredGram(K), K),
        "subset": (gram.subset(some), K[np.ix_(some, some)]),
        "weighted": (WeightedGram(gram, weights), K * scaling),
        "centred": (CentredGram(gram, weights), centring @ K @ centring.T * scaling),
    }[name]


@pytest.mark.parametrize("name", ["plain", "linear", "stored", "subset", "weighted", "centred"])
def test_operator_serves_any_rows_and_columns(name, path):
    gram, matrix = operator_and_matrix(name)
    rng = np.random.default_rng(4)
    assert_close(gram.diagonal(), matrix.diagonal())
    assert_close(gram.block(), matrix)
    for height, width, targets in [(1, 1, 1), (3, 97, 2), (97, 3, 1), (65, 33, 19)]:
        rows, other = rng.permutation(len(gram))[:height], rng.permutation(len(gram))[:width]
        for columns in (other, rows):
            block, V = matrix[np.ix_(rows, columns)], rng.random((len(columns), targets))
            np.testing.assert_allclose(gram.block(rows, columns), block, atol=1e-12, rtol=0)
            np.testing.assert_allclose(gram.matmul(V, rows, columns), block @ V, atol=1e-11, rtol=0)
    assert np.array_equal(gram.matmul(np.ones(0), None, np.arange(0)), np.zeros(len(gram)))


def test_float32_operator_is_close_but_not_exact(fused):
    float32 = kk.RBF(gamma=0.3)._gram(X + 1000, None).in_float32()
    assert 1e-10 < np.abs(float32.block() - K).max() < 1e-6
    assert_close(float32.matmul(1e50 * X), 1e50 * K @ X, 1e-5)
