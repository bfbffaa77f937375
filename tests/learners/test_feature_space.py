"""Kernel PCA's pre-images and reconstruction errors, against dense algebra."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

import kernelkit as kk
from tests.expressions import assert_close
from tests.tables import MIXED, people

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(0, 2, (50, 3)), RNG.uniform(0, 2, (6, 3))
WEIGHTS = RNG.integers(0, 4, 50)
SMOOTH = [
    kk.RBF(),
    kk.Polynomial(degree=2),
    (kk.RBF().on(0, 1) + 0.3 * kk.Linear()).standardized(),
    kk.Matern(nu=2.5) * kk.Periodic(period=5) + kk.Cosine(),
    (kk.Polynomial() + kk.RationalQuadratic()).normalized(),
    kk.Chi2(),
]


def projections(kernel, train, new, count):
    """The weights w with which each projection is Σ wᵢφ(xᵢ), and wᵀKw."""
    K, centring = kernel(train), np.eye(len(train)) - 1 / len(train)
    values, vectors = np.linalg.eigh(centring @ K @ centring)
    axes = vectors[:, -count:] / np.sqrt(values[-count:])
    weights = 1 / len(train) + (kernel(new, train) - K.mean(axis=0)) @ axes @ axes.T
    return weights, ((weights @ K) * weights).sum(axis=1)


def distances(kernel, rows, train, weights, lengths):
    return kernel.diag(rows) - 2 * (kernel(rows, train) * weights).sum(axis=1) + lengths


@pytest.mark.parametrize("kernel", [*SMOOTH, kk.Linear() + 2, kk.Laplacian()], ids=repr)
def test_reconstruction_error(kernel, path):
    model = kk.KernelPCA(kernel, n_components=2).fit(X + 5, sample_weight=WEIGHTS)
    train, k = X.repeat(WEIGHTS, axis=0) + 5, model.kernel_
    expected = distances(k, NEW + 5, train, *projections(k, train, NEW + 5, 2))
    assert_close(model.reconstruction_error(NEW + 5), expected, 1e-6)


def test_reconstruction_error_on_a_mixed_table(path):
    train, new = people(40)[0], people(9, seed=1)[0]
    model = kk.KernelPCA(MIXED, n_components=4).fit(train)
    expected = distances(model.kernel_, new, train, *projections(model.kernel_, train, new, 4))
    assert_close(model.reconstruction_error(new), expected, 1e-6)


@pytest.mark.parametrize("kernel", SMOOTH, ids=repr)
def test_pre_images_are_local_optima(kernel):
    model = pickle.loads(pickle.dumps(kk.KernelPCA(kernel, n_components=4).fit(X)))
    k, found = model.kernel_, model.inverse_transform(model.transform(NEW))
    target = projections(k, X, NEW, 4)
    best = distances(k, found, X, *target)
    for step in 1e-3 * np.vstack([np.eye(3), -np.eye(3)]):
        moved = (found + step).clip(min=0 if kernel == kk.Chi2() else -np.inf)
        assert (distances(k, moved, X, *target) >= best - 1e-10).all()
    at_rows = [distances(k, np.tile(row, (len(NEW), 1)), X, *target) for row in X]
    assert (best < np.min(at_rows, axis=0)).all()


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("kernel", [kk.Linear(), 2 * kk.Linear().standardized() + 1], ids=repr)
def test_linear_with_all_components_returns_the_rows(kernel, container, path):
    model = kk.KernelPCA(kernel, n_components=None).fit(container(X + 1e3))
    assert_close(model.inverse_transform(model.transform(NEW + 1e3)) - 1e3, NEW, 1e-8)
    assert model.reconstruction_error(NEW + 1e3).max() < 1e-9


def test_linear_is_pca():
    ours, theirs = kk.KernelPCA(kk.Linear()).fit(X + 1e5), PCA(2, svd_solver="full").fit(X)
    expected = theirs.inverse_transform(theirs.transform(NEW))
    assert_close(ours.inverse_transform(ours.transform(NEW + 1e5)) - 1e5, expected, 1e-8)
    errors = np.square(NEW - expected).sum(axis=1)
    assert_close(ours.reconstruction_error(NEW + 1e5), errors, 1e-8)


@pytest.mark.parametrize(
    "change", [lambda A: A + 1.7e9, lambda A: A * 1e-8, lambda A: A * 1e8, sparse.csr_array]
)
def test_pre_images_follow_the_units_and_not_the_container(change):
    plain, changed = (kk.KernelPCA(n_components=5).fit(rows) for rows in (X, change(X)))
    expected = plain.inverse_transform(plain.transform(NEW))
    found = changed.inverse_transform(changed.transform(change(NEW)))
    expected = expected if change is sparse.csr_array else change(expected)
    assert np.abs(found - expected).max() < 1e-4 * np.ptp(expected)


def test_unread_text_columns_come_back_as_nan():
    frame = people(30)[0]
    model = kk.KernelPCA(kk.RBF().on("income", "age").standardized(), n_components=None).fit(frame)
    found = model.inverse_transform(model.transform(frame))
    assert_close(found[:, :2].astype(float), frame[["age", "income"]].to_numpy(), 1e-5)
    assert np.isnan(found[:, 2:]).all()


def test_unread_numbers_come_back_as_their_mean():
    X = np.random.default_rng(0).standard_normal((30, 3))
    model = kk.KernelPCA(kk.Linear().on(0, 2), n_components=None).fit(X)
    found = model.inverse_transform(model.transform(X))
    assert_close(found, np.where([True, False, True], X, X.mean(axis=0)))


@pytest.mark.parametrize("learner", [kk.KernelPCA, kk.KernelRidge])
def test_a_model_does_not_keep_what_it_does_not_read(learner):
    frame = people(30)[0].assign(secret="classified", code=np.arange(30) + 0.123456)
    stored = pickle.dumps(learner(kk.RBF(gamma=1).on("income", "age")).fit(frame, np.arange(30)))
    assert b"classified" not in stored
    assert frame["code"].to_numpy()[7].tobytes() not in stored
    assert frame["income"].to_numpy(float)[7].tobytes() in stored


@pytest.mark.parametrize(
    ("part", "name"),
    [
        (kk.Overlap(), "Overlap"),
        (kk.Linear().after(np.tanh), "after"),
        (kk.Function(lambda A, B: A @ B.T), "Function"),
    ],
)
def test_a_part_without_a_gradient_is_named(part, name):
    with pytest.raises(ValueError, match=f"gradient, and .*{name}"):
        kk.KernelPCA(kk.RBF() + part).fit(X).inverse_transform([[0.0, 0.0]])


def test_other_refusals():
    with pytest.raises(ValueError, match="2 components"):
        kk.KernelPCA().fit(X).inverse_transform(NEW)
    with pytest.raises(ValueError, match="Precomputed"):
        kk.KernelPCA(kk.Precomputed()).fit(X @ X.T).reconstruction_error(NEW @ X.T)
    with pytest.raises(ValueError, match="clip"):
        kk.KernelPCA(kk.Sigmoid(), indefinite="clip").fit(X).inverse_transform([[0.0, 0.0]])
