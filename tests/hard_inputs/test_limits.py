"""Past each stated limit, the refusal names the limit and the way around."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import blobs, rbf

WRAPPERS = {
    "sum and product": lambda kernel: (kernel + kk.RBF(gamma=0.2)) * kk.RBF(gamma=0.01),
    "normalized": lambda kernel: (kernel + 1).normalized(),
    "exp": lambda kernel: (kernel / 4).exp(),
    "after": lambda kernel: kernel.after(np.tanh),
}


def nested(wrapper, depth):
    kernel = kk.RBF()
    for _ in range(depth):
        kernel = wrapper(kernel)
    return kernel


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_deep_nesting_is_refused(wrapper):
    with pytest.raises(ValueError, match=r"at most 100 deep.*Function"):
        nested(WRAPPERS[wrapper], 1000)


@pytest.mark.usefixtures("path")
def test_nesting_at_the_limit_works():
    X, y = blobs(30)
    kernel, rows = nested(WRAPPERS["after"], 100), X
    for _ in range(100):
        rows = np.tanh(rows)
    K = rbf(rows, rows, 1 / rows.var(axis=0).sum())
    assert_allclose(kernel(X), K)
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert repr(kernel).count("after") == 100
    oracles.assert_optimal(clone(kk.SVC(kernel)).fit(X, y), K, y)


def test_too_many_base_kernels_are_refused():
    kernel = kk.RBF()
    for _ in range(13):
        kernel = kernel * kernel
    with pytest.raises(ValueError, match=r"at most 10,000 base kernels.*\*\*"):
        kernel * kernel


@pytest.mark.parametrize("kind", oracles.SOLVERS)
def test_clipping_too_many_rows_is_refused(kind):
    with pytest.raises(kk.TooLargeError, match=r'10,001.*10,000.*"allow"'):
        kind(kk.Sigmoid(), indefinite="clip").fit(*blobs(10_001))


def test_cvxopt_on_too_many_rows_is_refused():
    with pytest.raises(kk.TooLargeError, match=r'5,000.*5,001.*solver="auto"'):
        kk.SVC(solver="cvxopt").fit(*blobs(5_001))


@pytest.mark.parametrize(
    ("job", "way_around"),
    [
        (lambda X, y: kk.RBF()(X), "matmul"),
        (kk.KernelRidge(solver="cholesky").fit, 'solver="auto"'),
        (kk.KernelPCA(solver="dense").fit, 'solver="auto"'),
        (kk.KernelPCA(n_components=500_000).fit, "fewer"),
    ],
)
def test_a_matrix_larger_than_memory_is_refused(job, way_around):
    with pytest.raises(kk.TooLargeError, match=rf"needs [\d,.]+ GiB.*{way_around}"):
        job(*blobs(1_000_000, 2))
