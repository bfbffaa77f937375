"""Spectra that are flat, short or nearly empty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA

import kernelkit as kk
from tests.hard_inputs.oracles import blobs, each, each_container

pytestmark = pytest.mark.usefixtures("path")


@each(kk.KernelPCA)
@pytest.mark.parametrize("weights", [None, np.arange(200) % 3, 0.5 + np.arange(200) % 3])
@pytest.mark.parametrize(
    ("kernel", "indefinite"),
    [
        (kk.RBF(), "raise"),
        (kk.RBF(gamma=1e6), "raise"),
        (kk.Linear(), "raise"),
        (kk.Sigmoid(coef0=-1), "clip"),
        (kk.Sigmoid(coef0=-1), "allow"),
    ],
    ids=repr,
)
def test_fit_transform_equals_fit_then_transform(make, weights, kernel, indefinite):
    X, _ = blobs()
    X[150:] = X[:50]
    model = make(kernel, n_components=7, indefinite=indefinite)
    scores = model.fit_transform(X, sample_weight=weights)
    assert np.abs(scores).max() > 0.1
    assert_allclose(scores, model.fit(X, sample_weight=weights).transform(X), atol=1e-9)


@each(kk.KernelPCA)
@each_container
@pytest.mark.parametrize("mirrored", [False, True])
def test_signs_depend_on_neither_solver_nor_order(make, container, mirrored):
    X, _ = blobs()
    if mirrored:  # the largest entries of an eigenvector then tie, with opposite signs
        X[100:] = -X[:100]
    expected = kk.KernelPCA(n_components=5).fit_transform(X)
    shuffled = container(np.random.default_rng(0).permutation(X))
    assert_allclose(make(kk.RBF(), n_components=5).fit(shuffled).transform(X), expected, atol=1e-6)


@each(kk.KernelPCA)
@pytest.mark.parametrize("count", [1, 2, 10, 199])
def test_identity_matrix(make, count):
    model = make(kk.RBF(gamma=1e6), n_components=count)
    scores = model.fit_transform(blobs()[0])
    assert_allclose(model.eigenvalues_, np.ones(count))
    assert_allclose(scores.T @ scores, np.eye(count), atol=1e-9)
    assert_allclose(scores.sum(axis=0), 0, atol=1e-9)


@each(kk.KernelPCA)
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize("count", [30, 300])
@pytest.mark.parametrize(("degree", "rank"), [(1, 5), (2, 20)])
def test_components_beyond_the_rank_are_zero(make, scale, count, degree, rank):
    kernel = scale * kk.Polynomial(degree=degree)
    model = make(kernel, n_components=count).fit(blobs()[0] + 3)
    scores = model.transform(blobs(seed=1)[0])
    assert scores.shape == (200, count)
    assert scores[:, :rank].all()
    assert_array_equal(scores[:, rank:], 0)
    assert_array_equal(model.eigenvalues_[rank:], 0)


@each(kk.KernelPCA)
@each_container
def test_linear_kernel_gives_pca(make, container):
    X = blobs()[0] * [1, 2, 3, 4, 5] + [10, -20, 0, 5, 1000]
    model, pca = make(kk.Linear(), n_components=None), PCA(svd_solver="full")
    scores, expected = model.fit_transform(container(X)), pca.fit_transform(X)
    assert_allclose(scores * np.sign(scores[0] * expected[0]), expected, atol=1e-7)
    assert_allclose(model.explained_variance_ratio_, pca.explained_variance_ratio_)


def test_a_flat_spectrum_takes_few_passes():
    X = np.random.default_rng(0).normal(size=(1500, 10))
    model = kk.KernelPCA(kk.RBF(gamma=6), 60, solver="krylov").fit(X)
    assert model.converged_
    assert model.n_iter_ <= 20  # a space of three blocks takes over 30
