"""Properties that hold for every expression."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import kernelkit as kk
from tests.expressions import NAMESPACE, assert_close, random_kernel


def draw(seed, depth, proved=None):
    rng = np.random.default_rng(seed)
    width, nonnegative = int(rng.choice([1, 3, 9, 30])), seed % 3 == 0
    proved = seed % 2 == 0 if proved is None else proved
    kernel, oracle = random_kernel(rng, width, depth, proved, nonnegative=nonnegative)
    X, Y = (rng.standard_normal((n, width)) * (rng.random((n, width)) < 0.8) for n in (37, 21))
    return (kernel, oracle, abs(X), abs(Y)) if nonnegative else (kernel, oracle, X, Y)


def compare_with_oracle(kernel, oracle, X, Y):
    square, across, resolved = oracle(X, X, X), oracle(Y, X, X), kernel.resolve(X)
    V = np.random.default_rng(0).random((len(X), 2))
    K = kernel(X)
    assert np.array_equal(K, K.T)
    assert_close(K, square)
    assert_close(kernel(sparse.csr_array(X)), square)
    assert_close(kernel.diag(X), square.diagonal())
    assert_close(resolved(Y, X), across)
    assert_close(resolved.matmul(Y, X, V), across @ V)
    assert_close(resolved.matmul(X, X, V[:, 0]), square @ V[:, 0])


@pytest.mark.parametrize("seed", range(20))
def test_both_paths_agree_with_the_oracle(seed, path):
    compare_with_oracle(*draw(seed, depth=3 + seed % 3))


@pytest.mark.parametrize("depth", range(1, 7))
def test_many_small_expressions_agree_with_the_oracle(depth):
    for seed in range(100 * depth, 100 * depth + 25):
        compare_with_oracle(*draw(seed, depth))


def test_proved_kernels_have_no_negative_eigenvalue():
    for seed in range(150):
        kernel, _, X, _ = draw(seed, depth=seed % 5, proved=True)
        assert kk.check_mercer(kernel).verdict == "proved"
        values = np.linalg.eigvalsh(kernel(X))
        assert values[0] >= -1e-13 * values[-1], kernel


def test_printed_expression_builds_an_equal_kernel():
    for seed in range(600):
        kernel, _, X, _ = draw(seed, depth=4)
        assert eval(repr(kernel), NAMESPACE) == kernel
        assert eval(repr(resolved := kernel.resolve(X)), NAMESPACE) == resolved


def test_expressions_are_values():
    for seed in range(100):
        kernel = draw(seed, depth=4)[0]
        for copy in (pickle.loads(pickle.dumps(kernel)), kernel.with_params(**kernel.get_params())):
            assert copy == kernel
            assert hash(copy) == hash(kernel)


def test_each_parameter_changes_alone():
    changed = 0
    for seed in range(60):
        kernel = draw(seed, depth=4)[0]
        before = kernel.get_params()
        for name, value in before.items():
            if isinstance(value, float) and not name.endswith("nu"):
                assert kernel.with_params(**{name: 7.0}).get_params() == before | {name: 7.0}
                changed += 1
    assert changed > 200


def test_generator_reaches_every_kernel_and_operation():
    text = " ".join(repr(draw(seed, depth=3 + seed % 3)[0]) for seed in range(20))
    words = "Linear Polynomial RBF Sigmoid Laplacian Matern RationalQuadratic Periodic Cosine Chi2 "
    words += (
        "Intersection Tanimoto Constant + * ** .exp .normalized .on .standardized .after .named"
    )
    assert [word for word in words.split() if word not in text] == []
