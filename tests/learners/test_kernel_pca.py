"""Kernel PCA against dense linear algebra and scikit-learn."""

import numpy as np
import pytest
import sklearn
from scipy.spatial.distance import cdist
from sklearn import decomposition

import kernelkit as kk
from tests.expressions import assert_close, random_kernel
from tests.solvers.oracles import centred_spectrum

pytestmark = pytest.mark.parametrize("solver", ["auto", "dense", "krylov"])


def rows(count):
    return np.split(np.random.default_rng(0).normal(1, [1, 2, 0.5], (count + 20, 3)), [count])


@pytest.mark.parametrize(("count", "working_memory"), [(40, 1024), (333, 1024), (901, 2)])
def test_attributes_and_scores_are_scikit_learns(count, working_memory, solver):
    X, new = rows(count)
    reference = decomposition.KernelPCA(5, kernel="rbf", gamma=0.3, eigen_solver="dense")
    model = kk.KernelPCA(kk.RBF(gamma=0.3), 5, solver=solver)
    with sklearn.config_context(working_memory=working_memory):
        assert_close(model.fit_transform(X), reference.fit_transform(X), 1e-6)
    assert model.converged_
    assert_close(model.eigenvalues_, reference.eigenvalues_, 1e-10)
    assert_close(model.eigenvectors_, reference.eigenvectors_, 1e-6)
    assert_close(model.transform(new), reference.transform(new), 1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_random_kernel_has_the_weighted_spectrum(seed, solver):
    rng, (X, _) = np.random.default_rng(seed), rows(110)
    kernel, oracle = random_kernel(rng, 3, depth=2)
    weights = rng.uniform(0.3, 3, len(X))
    spectrum = centred_spectrum(oracle(X, X, X) + X @ X.T, weights)
    model = kk.KernelPCA(kernel.resolve(X) + kk.Linear(), 3, solver=solver)
    scores = model.fit(X, sample_weight=weights).transform(X)
    assert_close(model.eigenvalues_, spectrum[:3], 1e-9)
    assert_close(model.explained_variance_ratio_, spectrum[:3] / spectrum.sum(), 1e-9)
    assert_close(scores.T * weights @ scores, np.diag(spectrum[:3]), 1e-7)
    assert np.abs(weights @ scores).max() < 1e-8 * np.abs(scores).sum()


def test_explained_variance_is_that_of_pca(solver):
    X, _ = rows(60)
    model, reference = kk.KernelPCA(kk.Linear(), solver=solver).fit(X), decomposition.PCA(2).fit(X)
    assert_close(model.explained_variance_, reference.explained_variance_, 1e-10)
    assert_close(model.explained_variance_ratio_, reference.explained_variance_ratio_, 1e-10)


@pytest.mark.parametrize("share", [0.05, 0.6, 0.99])
def test_share_of_variance_takes_the_fewest_components(share, solver):
    X, new = rows(300)
    spectrum = centred_spectrum(np.exp(-0.3 * cdist(X, X, "sqeuclidean")))
    needed = 1 + np.argmax(np.cumsum(spectrum) >= share * spectrum.sum())
    model = kk.KernelPCA(kk.RBF(gamma=0.3), share, solver=solver).fit(X)
    assert_close(model.eigenvalues_, spectrum[:needed], 1e-9)
    assert model.transform(new).shape == (len(new), needed)


@pytest.mark.parametrize(("kernel", "rank"), [(kk.Polynomial(degree=2), 9), (kk.Laplacian(), 69)])
def test_none_takes_every_component(kernel, rank, solver):
    model = kk.KernelPCA(kernel, None, solver=solver).fit(rows(70)[0])
    assert model.n_components_ == len(model.get_feature_names_out()) == rank
    assert model.explained_variance_ratio_.sum() == pytest.approx(1)


def test_many_components_of_a_thousand_rows(solver):
    X = rows(1000)[0]
    reference = decomposition.KernelPCA(40, kernel="rbf", gamma=0.3, eigen_solver="dense").fit(X)
    model = kk.KernelPCA(kk.RBF(gamma=0.3), 40, solver=solver).fit(X)
    assert model.converged_
    np.testing.assert_allclose(model.eigenvalues_, reference.eigenvalues_, rtol=1e-9)
