"""A model, its pickle and its file hold no value of the training rows that it does not need."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

import kernelkit as kk
from tests.expressions import random_kernel
from tests.storage import cases
from tests.storage.keep import FOLDER

ROWS = np.random.default_rng(0).uniform(0.5, 2, (60, 5))
NUMBERS = np.sin(3 * ROWS[:, 0]) + ROWS[:, 1]
CLASSES = (np.median(NUMBERS) < NUMBERS).astype(int)
FRAME = pd.DataFrame(ROWS, columns=list("xyabc")).assign(
    mail=[f"person{k}@example.org" for k in range(len(ROWS))]
)
INPUTS = {"dense": ROWS, "sparse": sparse.csr_array(ROWS), "frame": FRAME}

LEARNERS = {
    "svc": lambda k: kk.SVC(k),
    "svr": lambda k: kk.SVR(k),
    "one_class": lambda k: kk.OneClassSVM(k),
    "ridge": lambda k: kk.KernelRidge(k),
    "ridge_rank": lambda k: kk.KernelRidge(k, rank=8),
    "pca": lambda k: kk.KernelPCA(k),
    "pca_rank": lambda k: kk.KernelPCA(k, rank=8),
    "nystroem": lambda k: kk.Nystroem(k, rank=8),
    "multiple": lambda k: kk.MultipleKernel(kk.SVC(k)),
    "search": lambda k: kk.KernelSearchCV(kk.SVC(k), {"C": [1, 3]}, cv=2),
    "search_rank": lambda k: kk.KernelSearchCV(kk.KernelRidge(k, rank=8), {"alpha": [1, 3]}, cv=2),
}


class _InMemory(pickle.Pickler):
    """Writes all that an object holds, with the caches that its own pickle would leave out."""

    def reducer_override(self, value):
        if isinstance(value, type) or not type(value).__module__.startswith("kernelkit"):
            return (int, ()) if callable(value) and not isinstance(value, type) else NotImplemented
        return list, (), None, iter([object.__getstate__(value)])


def storable_kernel(rng, width):
    while "after(" in repr(kernel := random_kernel(rng, width, 2, nonnegative=True).kernel):
        pass
    return kernel


def saved(model, tmp_path):
    kk.save(model, tmp_path / "model.kk")
    return (tmp_path / "model.kk").read_bytes()


def everything(model, tmp_path):
    """The bytes of a model in memory, of its pickle and of its file."""
    _InMemory(memory := io.BytesIO()).dump(model)
    return memory.getvalue() + pickle.dumps(model) + saved(model, tmp_path)


def occurrences(blob, values):
    """How often each number is among some bytes."""
    counts = [blob.count(value.tobytes()) for value in values.flat]
    return np.reshape(counts, values.shape)


def test_the_search_for_values_finds_them(tmp_path):
    model = kk.KernelRidge(kk.RBF().on("x") + kk.Overlap().on("mail")).fit(FRAME, NUMBERS)
    blob = everything(model, tmp_path)
    assert (occurrences(blob, ROWS[:, 0]) >= 3).all()
    assert blob.count(b"person7@example.org") >= 3


@pytest.mark.parametrize("form", INPUTS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_nothing_holds_a_column_that_the_kernel_does_not_read(learner, form, tmp_path):
    rng = np.random.default_rng([list(LEARNERS).index(learner), list(INPUTS).index(form)])
    drawn = storable_kernel(rng, 2).on(0, 1)
    for kernel in (drawn, kk.RBF().on(0) + kk.Linear().on(1), kk.Linear().on(0, 1).standardized()):
        model = cases.quietly(LEARNERS[learner](kernel).fit, INPUTS[form], CLASSES)
        blob = everything(model, tmp_path)
        assert not occurrences(blob, ROWS[:, 2:]).any(), kernel
        assert b"example.org" not in blob, kernel


@pytest.mark.parametrize("learner", [kk.KernelRidge(rank=8), kk.KernelPCA(rank=8)], ids=repr)
def test_nor_if_the_landmarks_come_from_a_sample(learner, tmp_path):
    rows = np.random.default_rng(1).uniform(0.5, 2, (40_000, 2))
    model = clone(learner).set_params(kernel=kk.RBF().on(0)).fit(rows, np.sin(rows[:, 0]))
    blob = everything(model, tmp_path)
    assert not occurrences(blob, rows[model.landmark_indices_, 1]).any()
    assert len(blob) < 40_000


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("learner", ["svc", "svr", "one_class", "ridge_rank", "nystroem"])
def test_a_file_holds_its_support_vectors_or_landmarks_alone(learner, seed, tmp_path):
    rng = np.random.default_rng(seed)
    kernel = storable_kernel(rng, 5) if seed else kk.Linear()
    rows = np.vstack([ROWS, ROWS[:10]])
    model = LEARNERS[learner](kernel)
    cases.quietly(model.fit, rows, np.r_[CLASSES, CLASSES[:10]])
    needed = model.support_ if hasattr(model, "support_") else model.landmark_indices_
    counts = occurrences(saved(model, tmp_path), ROWS)
    assert (counts <= np.bincount(needed % len(ROWS), minlength=len(ROWS))[:, None]).all()


def test_a_linear_svc_keeps_its_support_vectors_among_many_rows(tmp_path):
    rows = np.random.default_rng(0).standard_normal((1500, 3))
    rows[:, 0] += np.sign(rows[:, 0]) / 4
    model = kk.SVC(kk.Linear()).fit(rows, rows[:, 0] > 0)
    counts = occurrences(saved(model, tmp_path), rows[:, 1])
    assert np.flatnonzero(counts).tolist() == sorted(model.support_)
    assert counts.sum() == len(model.support_) < 100
    loaded = kk.load(tmp_path / "model.kk")
    share = rows @ model.coef_[0]
    np.testing.assert_allclose(loaded.explain(rows)["linear"], share - share.mean(), atol=1e-9)


def test_a_fit_with_no_support_vector_holds_no_row(tmp_path):
    model = kk.SVR(epsilon=10).fit(ROWS, NUMBERS)
    assert not occurrences(saved(model, tmp_path), ROWS).any()


@pytest.mark.parametrize("shape", [(60, 5), (4, 5), (6, 450)], ids=str)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kernel", [kk.Linear(), kk.Linear().standardized() + 2 * kk.Linear().on(0) + 1], ids=repr
)
@pytest.mark.parametrize("learner", [kk.KernelRidge, kk.KernelPCA])
def test_linear_ridge_and_pca_hold_no_row(learner, kernel, container, shape, tmp_path):
    rows = np.random.default_rng(0).uniform(0.5, 2, shape)
    model = learner(kernel).fit(container(rows), NUMBERS[: len(rows)])
    assert not occurrences(saved(model, tmp_path) + pickle.dumps(model), rows[:, :5]).any()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_wide_linear_models_are_right_without_their_rows(container):
    rows, new = np.split(np.random.default_rng(0).uniform(5, 6, (40, 450)), [30])
    pca, oracle = (
        kk.KernelPCA(kk.Linear(), 3).fit(container(rows)),
        PCA(3, svd_solver="full").fit(rows),
    )
    projected = oracle.inverse_transform(oracle.transform(new))
    np.testing.assert_allclose(pca.inverse_transform(pca.transform(new)), projected, atol=1e-7)
    errors = np.square(new - projected).sum(axis=1)
    np.testing.assert_allclose(pca.reconstruction_error(new), errors, atol=1e-7)
    ridge, oracle = (
        kk.KernelRidge(kk.Linear()).fit(container(rows), NUMBERS[:30]),
        Ridge().fit(rows, NUMBERS[:30]),
    )
    np.testing.assert_allclose(ridge.predict(new), oracle.predict(new), atol=1e-7)
    by_hand = new @ rows.T @ ridge.dual_coef_ + ridge.intercept_
    np.testing.assert_allclose(by_hand, oracle.predict(new), atol=1e-6)


def test_an_old_file_loses_its_unread_columns(tmp_path):
    unread = cases.data("frame")[0]["unused"].dropna().to_numpy()
    path = FOLDER / "version1" / "svc_frame.kk"
    assert occurrences(path.read_bytes(), unread).any()
    read = cases.data("frame")[0]["age"].to_numpy()
    assert not occurrences(everything(kk.load(path), tmp_path), np.setdiff1d(unread, read)).any()


@pytest.mark.parametrize("name", ["ridge_linear", "pca_linear"])
def test_an_old_linear_model_loses_its_rows(name, tmp_path):
    rows, path = cases.data("far")[0], FOLDER / "version1" / f"{name}.kk"
    assert occurrences(path.read_bytes(), rows).all()
    assert not occurrences(saved(kk.load(path), tmp_path), rows).any()
