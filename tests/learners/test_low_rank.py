"""`Nystroem` and `rank=`, against dense algebra on the oracles' matrices."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import kernel_approximation
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import kernelkit as kk
from kernelkit.data import batches, sampling
from kernelkit.model import fitted
from kernelkit.model.low_rank import landmarks
from tests.expressions import assert_close, laplacian, random_kernel, rbf, squared_distances

LEARNERS = [kk.Nystroem, kk.KernelRidge, kk.KernelPCA]
each_learner = pytest.mark.parametrize("learner", LEARNERS)


def data(count, width=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, width))
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 0.3 * rng.standard_normal(count)


def output(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def features_of(oracle, X, rows, train):
    """Nyström features of X for the landmarks `rows`, from an eigendecomposition."""
    values, vectors = np.linalg.eigh(oracle(rows, rows, train))
    kept = values > 1e-14 * values.max()
    return oracle(X, rows, train) @ vectors[:, kept] / np.sqrt(values[kept])


def least_squares(features, y, weights, alpha, intercept=True):
    """The fitted values of weighted ridge on explicit features."""
    design = np.column_stack([features, np.full(len(y), float(intercept))])
    roots, penalty = np.sqrt(weights), alpha**0.5 * np.eye(features.shape[1], design.shape[1])
    right = np.r_[y * roots, np.zeros(len(penalty))]
    return design @ np.linalg.lstsq(np.vstack([design * roots[:, None], penalty]), right)[0]


@pytest.fixture
def streaming(monkeypatch):
    """Make a few thousand rows take the paths of millions: many batches, and only a sample held."""
    monkeypatch.setattr(batches, "_VALUES_IN_A_BATCH", 1)
    monkeypatch.setattr(landmarks, "LANDMARK_SMALL_POOL", 1)
    monkeypatch.setattr(fitted, "CONVERTED_WHOLE", 1)


@pytest.mark.parametrize("seed", range(8))
def test_full_rank_gives_the_exact_models(seed):
    rng = np.random.default_rng(seed)
    kernel, oracle = random_kernel(rng, 4)
    (X, y), new = data(60, seed=seed), data(9, seed=99)[0]
    X[:10], weights = X[10:20], rng.integers(3, size=60)
    Y, intercept = np.column_stack([y, 5 + X[:, 0]]), bool(seed % 2)

    ours, exact = (
        kk.KernelRidge(kernel, [0.1, 2.0], intercept, rank=rank).fit(X, Y, weights)
        for rank in (50, None)
    )
    assert ours.converged_
    assert_close(ours.predict(X[weights > 0]), exact.predict(X[weights > 0]), 1e-6)
    assert_close(ours.predict(new), exact.predict(new), 1e-5)
    by_hand = ours.kernel_(new, ours.landmarks_) @ ours.dual_coef_ + ours.intercept_
    assert_close(by_hand, ours.predict(new), 1e-6)
    shares, expected = ours.explain(new), exact.explain(new)
    assert_close(sum(shares.values()), ours.predict(new), 1e-7)
    assert_close(np.array([*shares.values()]), np.array([*expected.values()]), 1e-4)

    ours, exact = (kk.KernelPCA(kernel, 3, rank).fit(X, None, weights) for rank in (50, None))
    for name in ("eigenvalues_", "explained_variance_", "explained_variance_ratio_"):
        assert_close(getattr(ours, name), getattr(exact, name), 1e-7)
    assert_close(ours.transform(new), exact.transform(new), 1e-5)
    assert_close(ours.eigenvectors_, exact.eigenvectors_[ours.landmark_indices_], 1e-5)
    errors = ours.reconstruction_error(X) - exact.reconstruction_error(X)
    assert np.abs(errors).max() < 1e-6 * np.abs(ours.kernel_.diag(X)).max()

    lifted = kk.Nystroem(kernel, 50).fit(X, None, weights)
    features, kept = lifted.transform(X[weights > 0]), X[weights > 0]
    assert_close(features @ features.T, oracle(kept, kept, X.repeat(weights, 0)), 1e-9)
    assert lifted.relative_error_ < 1e-10


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
@pytest.mark.parametrize("seed", range(4))
def test_ridge_is_least_squares_on_the_landmarks_features(seed, solver):
    rng = np.random.default_rng(seed)
    (extra, second), (kernel, first) = random_kernel(rng, 4, 2), laplacian(0.3)
    (X, y), weights, intercept = (
        data(12_000, seed=seed),
        rng.integers(3, size=12_000),
        bool(seed % 2),
    )
    alpha, tol = 10.0 ** rng.integers(-3, 2), 10.0 ** rng.integers(-9, -3)
    model = kk.KernelRidge(kernel * extra + kernel, alpha, intercept, tol, solver, 40)
    model.fit(X, y, weights)
    assert np.array_equal(model.landmarks_, X[model.landmark_indices_])
    assert weights[model.landmark_indices_].all()

    def oracle(*rows):
        return first(*rows) * (second(*rows) + 1)

    features = features_of(oracle, X, model.landmarks_, X.repeat(weights, 0))
    error = model.predict(X) - least_squares(features, y, weights, alpha, intercept)
    centred = y - intercept * np.average(y, weights=weights)
    assert model.converged_
    assert weights @ error**2 <= tol**2 * (weights @ centred**2)
    assert (model.n_iter_ > 3) == (solver == "cg")


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("solver", ["dense", "krylov"])
def test_components_are_those_of_the_landmarks_features(solver):
    (kernel, oracle), X = rbf("scale"), data(2400)[0] * [1, 0.8, 0.6, 0.4]
    weights = np.arange(2400) % 3
    model = kk.KernelPCA(kernel, 4, 120, solver=solver)
    scores = model.fit_transform(X, sample_weight=weights)
    features = features_of(oracle, X, model.landmarks_, X.repeat(weights, 0))
    features -= np.average(features, axis=0, weights=weights)
    _, roots, directions = np.linalg.svd(features * np.sqrt(weights)[:, None], full_matrices=False)
    expected = features @ directions[:4].T
    expected *= np.sign([c[np.abs(c).argmax()] for c in expected[weights > 0].T])
    assert model.converged_
    assert (model.n_iter_ > 1) == (solver == "krylov")
    assert_close(model.eigenvalues_, roots[:4] ** 2, 1e-9)
    assert_close(scores, expected, 1e-6)
    exact = kk.KernelPCA(kernel, 4).fit(X, sample_weight=weights)
    assert_close(model.explained_variance_ratio_, exact.explained_variance_ratio_, 1e-2)
    assert_close(model.reconstruction_error(X[:50]), exact.reconstruction_error(X[:50]), 1e-2)


def test_pre_images_are_near_those_of_the_exact_model():
    X = data(300)[0] * [1, 0.8, 0.6, 0.4]
    models = (kk.KernelPCA(n_components=4, rank=rank).fit(X) for rank in (100, None))
    assert_close(*(m.inverse_transform(m.transform(X[:3])) for m in models), 5e-2)


def test_a_share_of_the_variance():
    X = data(300)[0]
    ours, exact = (kk.KernelPCA(n_components=0.7, rank=rank).fit(X) for rank in (150, None))
    assert ours.n_components_ == exact.n_components_
    with pytest.warns(UserWarning, match="rank=5 holds only"):
        assert kk.KernelPCA(n_components=0.99, rank=5).fit(X).n_components_ == 5


@pytest.mark.parametrize("kernel", [kk.Linear(), kk.Linear().standardized()], ids=repr)
@pytest.mark.parametrize("offset", [0, 1e5])
def test_linear_kernel_needs_a_rank_of_only_its_columns(kernel, offset):
    X, y = data(500)
    model = kk.KernelPCA(kernel, 6, rank=4).fit(X + offset)
    scores = model.transform(X + offset)
    assert_close(scores, kk.KernelPCA(kernel, 6).fit_transform(X), 1e-8)
    assert not scores[:, 4:].any()
    assert_close(model.inverse_transform(scores) - offset, X, 1e-8)
    ridge = kk.KernelRidge(kernel, rank=4).fit(X + offset, y + 1e6)
    assert_close(ridge.predict(X + offset) - 1e6, kk.KernelRidge(kernel).fit(X, y).predict(X), 1e-6)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize(("count", "scale"), [(30, 1e5), (3000, 1e5), (3000, 1e9)])
def test_linear_components_keep_columns_of_any_scale(count, scale):
    X = np.column_stack([data(count)[0] @ data(4, seed=1)[0], np.arange(count) == 7, [3] * count])
    X, weights = X * [scale, 1, scale**0.5, 1, 1, 1], np.arange(count) % 3
    ours, exact = (kk.KernelPCA(kk.Linear(), 6, rank).fit(X, None, weights) for rank in (6, None))
    scores, sizes = exact.transform(X), np.abs(X).max(axis=0)
    assert ours.converged_
    for name in ("eigenvalues_", "explained_variance_", "explained_variance_ratio_"):
        assert np.allclose(getattr(ours, name), getattr(exact, name), rtol=1e-10, atol=0)
    assert (np.abs(ours.transform(X) - scores) <= 1e-9 * np.abs(scores).max(axis=0)).all()
    assert_close(ours.eigenvectors_, exact.eigenvectors_[ours.landmark_indices_], 1e-9)
    assert_close(ours.inverse_transform(scores) / sizes, X / sizes, 1e-9)
    assert np.array_equal(ours.landmarks_, X[ours.landmark_indices_])


@pytest.mark.parametrize("rank", [None, 10])
def test_a_huge_linear_column_hides_no_other(rank):
    """The padded rows are too wide to be decomposed as they are."""
    narrow = data(100)[0] * [1e7, 1, 1, 1]
    expected = np.linalg.svd(narrow - narrow.mean(axis=0), compute_uv=False)[:3] ** 2
    model = kk.KernelPCA(kk.Linear(), 3, rank).fit(np.pad(narrow, ((0, 0), (0, 500))))
    assert model.eigenvalues_ == pytest.approx(expected, rel=1e-6)


@each_learner
def test_an_array_that_only_may_wrap_a_dask_array_is_read_as_it_is(learner):
    class Labelled:  # as xarray's
        chunks = __dask_graph__ = None

        def __array__(self, dtype=None, copy=None):
            return X

    X, y = data(30)
    expected = output(learner(rank=5).fit(X, y), X)
    assert np.array_equal(output(learner(rank=5).fit(Labelled(), y), Labelled()), expected)


@each_learner
@pytest.mark.usefixtures("streaming")
def test_weights_repeats_order_and_threads(learner):
    X, y = data(3000)
    weights = np.arange(3000) % 4
    model = learner(kk.RBF().standardized() + kk.RBF().on(0, 1), rank=30)
    order = np.random.default_rng(0).permutation(weights.sum())
    repeated = clone(model).fit(X.repeat(weights, 0)[order], y.repeat(weights)[order])
    spoiled = np.where(weights[:, None], X, np.nan)
    with threadpool_limits(2):
        expected = output(model.fit(spoiled, y, sample_weight=weights), X)
    assert np.array_equal(model.landmarks_, repeated.landmarks_)
    assert_close(output(repeated, X), expected, 1e-6)
    with threadpool_limits(1):
        assert np.array_equal(output(model.fit(spoiled, y, sample_weight=weights), X), expected)
    other = model.set_params(random_state=1).fit(spoiled, y, sample_weight=weights)
    assert not np.array_equal(other.landmarks_, repeated.landmarks_)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("seed", range(4))
def test_kernel_resolves_on_all_rows(seed, container):
    rng = np.random.default_rng(seed)
    kernel = (random_kernel(rng, 4).kernel + kk.RBF().on(1, 2)).standardized()
    X, weights = data(3500, seed=seed)[0], rng.integers(3, size=3500)
    X[:2000, 1], X[:, 3] = 0, 7.0 * (seed % 2)
    rows = container(X) if container is not pd.DataFrame else container(X, columns=list("abcd"))
    resolved = kk.Nystroem(kernel, 5).fit(rows, sample_weight=weights).kernel_
    assert_close(resolved(rows[:30]), kernel.resolve(rows, weights)(rows[:30]), 1e-10)


def test_sample_of_very_many_rows_is_the_same_and_never_holds_them_all(monkeypatch):
    X, merged, sizes = data(20_000)[0], sampling._Offers.merged, []
    rows = batches.LocalRows(X, 1 + X[:, 0] ** 2, np.empty((len(X), 0)), 1024, True)
    sampler, even = sampling.Sampler(rows, None, True, 0), lambda table: np.ones(len(table))
    expected = sampler.draw(100, 0, even)
    monkeypatch.setattr(sampling, "ALL_MERGED_UP_TO", 1)
    monkeypatch.setattr(sampling, "KEPT_OFFERS", 1)
    monkeypatch.setattr(
        sampling._Offers,
        "merged",
        lambda parts: sizes.append(len(merged(parts).keys)) or merged(parts),
    )
    sample = sampler.draw(100, 0, even)
    assert np.array_equal(sample.table.origins, expected.table.origins)
    assert np.array_equal(sample.weights, expected.weights)
    assert max(sizes) <= 2048


def test_sample_is_unbiased_and_holds_the_heavy_rows():
    X, weights = np.arange(5000.0)[:, None], np.r_[np.ones(4990), np.full(10, 1e3)]
    rows = batches.LocalRows(X, weights, np.empty((5000, 0)), 1000, True)
    sums = []
    for seed in range(60):
        sampler = sampling.Sampler(rows, None, True, seed)
        table, own, complete = sampler.draw(200, 0, lambda table: 1 + table.values[:, 0] / 5000)
        assert (len(table), complete) == (200, False)
        assert set(range(4990, 5000)) <= set(table.origins)
        sums.append(own[table.origins < 2000].sum())
    assert np.mean(sums) == pytest.approx(2000, rel=0.05)


@pytest.mark.usefixtures("streaming")
def test_rare_kinds_of_row_become_landmarks():
    X = np.zeros((20_000, 9))
    X[:, :4], X[[5, 700, 9000, 15_000, 19_999], np.arange(4, 9)] = data(20_000)[0], 1
    model = kk.Nystroem(kk.Linear(), 12).fit(X)
    assert model.rank_ == 9
    assert_close(np.square(model.transform(X)).sum(axis=1), np.square(X).sum(axis=1), 1e-9)


@pytest.mark.parametrize("count", [1500, 30_000])
def test_error_estimate_is_true_and_beats_uniform_landmarks(count):
    X = data(count)[0]
    model = kk.Nystroem(kk.RBF(gamma=0.25), 120).fit(X)
    uniform = kernel_approximation.Nystroem(gamma=0.25, n_components=120, random_state=0).fit(X)
    ours, theirs = (1 - np.square(m.transform(X)).sum(axis=1).mean() for m in (model, uniform))
    assert model.relative_error_ == pytest.approx(ours, rel=1e-9 if count < 2000 else 0.1)
    assert ours < 0.9 * theirs


def test_error_does_not_depend_on_scale_or_repeats():
    X, kernel = data(400)[0], kk.RBF(gamma=0.3)
    expected = kk.Nystroem(kernel, 40).fit(X).relative_error_
    for model, rows in [(1e-14 * kernel, X), (1e14 * kernel, X), (kernel, X.repeat(3, 0))]:
        assert kk.Nystroem(model, 40).fit(rows).relative_error_ == pytest.approx(expected)


@pytest.mark.parametrize("single", [False, True])
def test_features_beyond_the_rank_are_zeros(single):
    def product(A, B):
        return (A @ B.T).astype(np.float32 if single else np.float64)

    X, new = data(300)[0], data(50, seed=1)[0]
    model = kk.Nystroem(kk.Function(product), 60).fit(X)
    features = model.transform(new)
    assert (model.rank_, features.shape) == (4, (50, 60))
    assert not features[:, 4:].any()
    assert_close(features @ features.T, new @ new.T, 1e-5)


@each_learner
@pytest.mark.parametrize("kernel", [kk.RBF(gamma=1e6), 0 * kk.RBF(), kk.Constant()], ids=repr)
def test_degenerate_matrices(learner, kernel):
    X, y = data(80)
    assert np.isfinite(output(learner(kernel, rank=20).fit(X, y), X)).all()
    assert np.ptp(output(learner(kernel, rank=20).fit(0 * X, y), 0 * X), axis=0).max() == 0


@each_learner
@pytest.mark.usefixtures("streaming")
def test_containers_give_one_model(learner):
    X, y = data(2500, 30)
    X[np.abs(X) < 1.3] = 0
    names = [f"c{column}" for column in range(30)]
    model = learner(kk.RBF() + 0.1 * kk.Linear(), rank=25)
    expected = output(model.fit(X, y), X)
    frames = pd.DataFrame(X, columns=names), pl.DataFrame(X, schema=names)
    for rows in (sparse.csc_array(X), np.asfortranarray(X), X.tolist(), *frames):
        assert_close(output(clone(model).fit(rows, y), rows), expected, 1e-6)
    gram = clone(model).set_params(kernel=kk.Precomputed(), rank=300)
    K = model.kernel_(X[:300])
    ours = output(gram.fit(K, y[:300]), K)
    theirs = output(clone(gram).set_params(kernel=model.kernel_).fit(X[:300], y[:300]), X[:300])
    assert_close(ours @ ours.T, theirs @ theirs.T, 1e-6)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_mixed_frames_and_strings(solver):
    rng, (X, y) = np.random.default_rng(0), data(2200)
    words = ["".join(rng.choice(list("abc"), 6)) for _ in y]
    frame = pd.DataFrame({"x": X[:, 0], "kind": rng.choice(list("uvw"), len(y)), "word": words})
    frame["unused"] = np.nan
    text = (kk.Spectrum(length=2) + kk.Subsequence(length=2)).normalized().on("word")
    kernel = kk.RBF().on("x").standardized() * kk.Overlap().on("kind") + text
    model = kk.KernelRidge(kernel, solver=solver, rank=30).fit(frame, y)
    rows = frame.iloc[model.landmark_indices_]
    features = features_of(lambda A, B, _: model.kernel_(A, B), frame, rows, None)
    expected = least_squares(features, y, np.ones(len(y)), 1.0)
    assert_close(model.predict(frame[["word", "kind", "x"]]), expected, 1e-5)
    features = kk.Nystroem(kk.Spectrum(length=2), 20).fit_transform(words)
    assert_close(features[:50] @ features[:50].T, kk.Spectrum(length=2)(words[:50]), 1e-9)


@pytest.mark.parametrize(("learner", "order"), [*zip(LEARNERS, "CFC", strict=True)])
def test_memory_map_is_never_held_whole(learner, order, tmp_path):
    X, y = data(12_000, 100)
    mapped = np.lib.format.open_memmap(
        tmp_path / "X.npy", "w+", np.float32, (120_000, 100), fortran_order=order == "F"
    )
    for start in range(10):
        mapped[start::10] = X + start / 10
    mapped, y = np.load(tmp_path / "X.npy", mmap_mode="r"), y.repeat(10)
    model = learner(kk.RBF().standardized(), rank=10)
    output(model.fit(mapped[:30_000], y[:30_000]), mapped[:30_000])  # compiles
    tracemalloc.start()
    try:
        with threadpool_limits(1):
            values = output(model.fit(mapped, y), mapped)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < mapped.nbytes
    assert_close(values[::97], output(model, np.array(mapped[::97], dtype=float)), 1e-9)
    assert len(pickle.dumps(model)) < 50_000


@each_learner
@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("kernel", [kk.RBF(), kk.Linear()], ids=repr)
def test_errors_name_the_first_bad_row_of_all(learner, kernel):
    X, y = data(6000)
    X = X.astype(np.float32)
    model = learner(kernel, rank=10).fit(X, y)
    X[[3100, 3101, 5900], 2] = X[4500, 0] = np.nan
    for call in (lambda: model.fit(X, y), lambda: output(model, X)):
        with pytest.raises(ValueError, match=r"column 2 has 3 missing values .* row 3100\)") as e:
            call()
        assert e.type is ValueError


@each_learner
@pytest.mark.parametrize("rank", [0, -1, 2.5, "many", True])
def test_bad_rank_is_named(learner, rank):
    with pytest.raises((ValueError, TypeError), match="rank"):
        learner(rank=rank).fit(*data(20))


@pytest.mark.parametrize("learner", [kk.KernelRidge, kk.KernelPCA])
def test_indefinite_kernels(learner):
    (X, y), kernel = data(100), kk.Sigmoid(gamma=1, coef0=-1)
    with pytest.raises(kk.NotMercerError) as caught:
        learner(kernel, rank=20).fit(X, y)
    witness = caught.value.report.witness
    assert witness.coefficients @ kernel(X[witness.rows]) @ witness.coefficients < 0
    for mode in ("clip", "allow"):
        ours, exact = (learner(kernel, rank=r, indefinite=mode).fit(X, y) for r in (100, None))
        assert_close(output(ours, X + 0.1), output(exact, X + 0.1), 1e-5)
        assert np.isfinite(output(ours.set_params(rank=20).fit(X, y), X)).all()
    centred_only = kk.Function(lambda A, B: -np.sqrt(squared_distances(A, B)))
    ours, exact = (learner(centred_only, rank=rank).fit(X, y) for rank in (100, None))
    assert_close(output(ours, X + 0.1), output(exact, X + 0.1), 1e-6)
    near = output(ours.set_params(rank=80).fit(X, y), X)
    assert np.abs(np.abs(near) - np.abs(output(exact, X))).mean() < 0.2 * np.abs(near).mean()


def test_features_of_an_indefinite_kernel_are_its_positive_part():
    X, kernel = data(60)[0], kk.Sigmoid(gamma=1, coef0=-1)
    with pytest.raises(kk.NotMercerError):
        kk.Nystroem(kernel).fit(X)
    features = kk.Nystroem(kernel, indefinite="clip").fit_transform(X)
    values, vectors = np.linalg.eigh(np.tanh(X @ X.T - 1))
    assert_close(features @ features.T, vectors * values.clip(min=0) @ vectors.T, 1e-8)


@pytest.mark.parametrize("alpha", [0, 1e-14])
def test_no_penalty_interpolates(alpha):
    X, y = data(40)
    X, y, kernel = X.repeat(2, 0), y.repeat(2), kk.Laplacian()
    model = kk.KernelRidge(kernel, alpha, rank=40).fit(X, y)
    assert_close(model.predict(X), y, 1e-6)
    assert_close(model.predict(X + 0.2), kk.KernelRidge(kernel, 0).fit(X, y).predict(X + 0.2), 1e-3)


def test_rounding_that_hides_a_term_is_not_called_converged():
    years = np.linspace(1960, 2000, 300)[:, None]
    model = kk.KernelRidge(kk.Polynomial(degree=3) + kk.Periodic(), 0.01, rank=50)
    with pytest.warns(ConvergenceWarning, match=r"Polynomial.*standardized"):
        assert not model.fit(years, np.sin(2 * np.pi * years[:, 0])).converged_


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("gamma", [1e-3, 0.03])
def test_a_rank_beyond_what_float64_can_tell_apart(gamma):
    X, y = data(3000, 3)
    exact = kk.KernelRidge(kk.RBF(gamma=gamma), 1e-3).fit(X, y)
    model = clone(exact).set_params(rank=400, solver="cg").fit(X, y)
    assert len(model.landmarks_) < 400
    assert_close(model.predict(X), exact.predict(X), 1e-4)


@pytest.mark.parametrize("scale", [1e-200, 0, 1e200])
def test_targets_of_any_size(scale):
    X, y = data(200)
    expected = kk.KernelRidge(rank=30).fit(X, y).predict(X)
    assert_close(kk.KernelRidge(rank=30).fit(X, y * scale).predict(X), expected * scale, 1e-6)


@pytest.mark.usefixtures("streaming")
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_a_path_of_alphas_shares_its_passes(solver):
    (X, y), entries = data(3000), []

    def counted(A, B):
        entries.append(len(A) * len(B))
        return np.exp(-squared_distances(A, B) / 4)

    model = kk.KernelRidge(kk.Function(counted, mercer=True), solver=solver, rank=20)
    path = [clone(model).set_params(alpha=alpha) for alpha in (10, [0.1, 1], 1e-3, 0.1)]
    Y = np.column_stack([y, X[:, 0]])
    model.fit_path(path, X, Y, None)
    together, entries[:] = sum(entries), []
    singles = [clone(each).fit(X, Y) for each in path]
    assert together < sum(entries) / 2.5
    for each, single in zip(path, singles, strict=True):
        assert_close(each.predict(X), single.predict(X), 1e-5)


def test_refit_without_rank_forgets_the_landmarks():
    X, y = data(50)
    model = kk.KernelRidge(rank=5).fit(X, y)
    assert model.dual_coef_.shape == (5,)
    assert not hasattr(model.set_params(rank=None).fit(X, y), "landmarks_")
