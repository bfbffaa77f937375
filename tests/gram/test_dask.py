"""The Dask backend, on a real cluster of two processes."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import kernelkit as kk
from kernelkit.data.table import Table
from kernelkit.gram.backends.dask import symmetric
from kernelkit.kernels.binding import bind_kernel
from kernelkit.model.backend import DaskBackend
from kernelkit.model.low_rank import landmarks
from tests.clusters import two_workers
from tests.expressions import assert_close, random_kernel, squared_distances
from tests.learners.test_low_rank import data
from tests.learners.test_protocol import output

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
cluster_module = pytest.importorskip("kernelkit.gram.backends.dask.cluster")

PATIENCE = 60  # seconds
LOW_RANK = [
    kk.KernelRidge(rank=40, solver="cg"),
    kk.KernelPCA(rank=40, solver="krylov"),
    kk.Nystroem(rank=40),
]


@pytest.fixture(scope="module")
def shared_client():
    with two_workers(current=False) as client:
        yield client


@pytest.fixture
def client(shared_client, monkeypatch):
    """The current client, which even small jobs go to. A test must leave nothing on the cluster."""
    monkeypatch.setattr("kernelkit.gram.backends.dask.operator.DASK_REMOTE_TIME", 2e5)
    monkeypatch.setattr(landmarks, "LANDMARK_SMALL_POOL", 1)
    shared_client.wait_for_workers(2, PATIENCE)
    with shared_client.as_current():
        yield shared_client
        assert_empty(shared_client)


@pytest.fixture
def steps(monkeypatch):
    """Counts the round trips, and calls `steps.before[k]()` once the tasks of the k-th are out."""

    steps, wait, seen = SimpleNamespace(count=0, before={}), distributed.wait, set()

    def counted(futures, **options):
        if futures[0].key not in seen:
            seen.add(futures[0].key)
            steps.count += 1
            steps.before.pop(steps.count, lambda: None)()
        return wait(futures, **options)

    monkeypatch.setattr(distributed, "wait", counted)
    return steps


def assert_empty(client):
    def held():
        on_workers = client.run(lambda dask_worker: len(dask_worker.data))
        return [*client.cluster.scheduler.tasks], sum(on_workers.values())

    deadline = time.monotonic() + PATIENCE
    while held() != ([], 0) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert held() == ([], 0)


def on_dask(model):
    return clone(model).set_params(backend="dask")


@pytest.mark.parametrize(("size", "count"), [(7, 3), (130, 1), (700, 2), (1111, 7)])
def test_shares_add_up_to_the_symmetric_product(size, count, path, monkeypatch):
    monkeypatch.setattr(symmetric, "DASK_POINTS_ON_A_LINE", 100)
    rng, X = np.random.default_rng(size), data(size + 9)[0]
    gram, points = bind_kernel(kk.RBF(gamma=0.3), Table(X)).gram(), rng.permutation(len(X))[:size]
    V = rng.standard_normal((size, 2))
    expected = np.exp(-0.3 * squared_distances(X[points], X[points])) @ V
    for own, tolerance in [(gram, 1e-12), (gram.in_float32() or gram, 1e-5)]:
        shares = [symmetric.symmetric_share(own, points, V, k, count) for k in range(count)]
        assert_close(sum(shares), expected, tolerance)
        assert count == 1 or not np.allclose(shares[0] * count, expected)


def test_bands_add_up_even_where_one_process_would_not_mirror(monkeypatch):
    monkeypatch.setattr("kernelkit.gram.bind.FUSED_FROM", 0)
    X, V = data(150)[0], data(150, 300)[0]
    gram = bind_kernel(kk.RBF(gamma=0.3), Table(X)).gram()
    assert gram.mirrors(1)
    assert not gram.mirrors(V.shape[1])
    shares = [symmetric.symmetric_share(gram, None, V, k, 5) for k in range(5)]
    assert_close(sum(shares), np.exp(-0.3 * squared_distances(X, X)) @ V)


@pytest.mark.parametrize("seed", range(2))
def test_operator_matches_the_oracle(client, steps, seed, monkeypatch):
    monkeypatch.setattr("kernelkit.gram.backends.dask.operator.DASK_REMOTE_TIME", 0)
    rng, X = np.random.default_rng(seed), data(130, seed=seed)[0]
    kernel, oracle = random_kernel(rng, 4, 2)
    kernel, K = kernel + kk.Laplacian(), oracle(X, X, X) + kk.Laplacian()(X)
    V, rows, columns = rng.standard_normal((130, 3)), rng.permutation(130)[:70], np.arange(5, 99)
    with DaskBackend() as backend:
        gram = backend.gram(bind_kernel(kernel.resolve(X), Table(X)))
        assert_close(gram.matmul(V), K @ V, 1e-11)
        assert_close(gram.matmul(V[:70, 0], rows, rows), K[rows][:, rows] @ V[:70, 0], 1e-11)
        assert_close(gram.matmul(V[columns], rows, columns), K[rows][:, columns] @ V[columns])
        gram.cost = 1e3  # as for a kernel whose entries are worth sending
        assert_close(gram.block(rows, columns), K[rows][:, columns])
        assert_close(whole := gram.block(), K)
        assert np.array_equal(whole, whole.T)
    assert steps.count == 5


@pytest.mark.parametrize(
    "model",
    [
        kk.SVC(tol=1e-6),
        kk.KernelLogisticRegression(C=0.1),
        kk.SVR(tol=1e-6),
        kk.OneClassSVM(tol=1e-6),
        kk.KernelRidge(solver="cg", tol=1e-8),
        kk.KernelPCA(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_exact_learners_give_the_local_answers(client, steps, model, monkeypatch):
    monkeypatch.setattr("kernelkit.gram.backends.dask.operator.DASK_REMOTE_TIME", 1.5e5)
    sent, send = [], cluster_module.Cluster._scatter
    monkeypatch.setattr(cluster_module.Cluster, "_scatter", lambda *a: sent.append(1) or send(*a))
    X, y = data(1500 if is_classifier(model) else 3000)
    y = y > 0 if is_classifier(model) else y
    fitted = on_dask(model).fit(X, y)
    assert fitted.converged_
    assert_close(output(fitted, X[:200]), output(clone(model).fit(X, y), X[:200]), 1e-4)
    assert steps.count > 0
    assert len(sent) == 1
    assert b"distributed" not in pickle.dumps(fitted)


def test_threads_of_one_fit_share_the_client_and_the_rows(client, monkeypatch):
    """As those do that solve an SVC's pairs of classes."""
    sent, send = [], cluster_module.Cluster._scatter
    monkeypatch.setattr(cluster_module.Cluster, "_scatter", lambda *a: sent.append(1) or send(*a))
    monkeypatch.setattr("kernelkit.gram.backends.dask.operator.DASK_REMOTE_TIME", 0)
    X, kernel = data(50)[0], kk.RBF(gamma=0.3)
    with DaskBackend() as backend, ThreadPoolExecutor(4) as pool:
        products = [*pool.map(backend.gram(bind_kernel(kernel, Table(X))).matmul, X.T)]
    assert_close(np.column_stack(products), kernel(X) @ X)
    assert len(sent) == 1


@pytest.mark.parametrize("model", LOW_RANK, ids=lambda model: type(model).__name__)
def test_low_rank_on_arrays_of_either_kind(client, model):
    X, y = data(4000)
    X, weights = X.astype(np.float32), np.r_[np.zeros(700), np.arange(3300) % 3]
    model = clone(model).set_params(kernel=kk.RBF().standardized())
    expected = clone(model).fit(X, y, sample_weight=weights)
    lazy = da.from_array(X, chunks=((700, 1300, 0, 2000), 3))
    inputs = [(X, y, weights), (lazy, da.from_array(y, chunks=900), weights)]
    for rows, targets, own in inputs[not isinstance(model, kk.KernelRidge) :]:
        fitted = on_dask(model).fit(rows, targets, sample_weight=own)
        assert np.array_equal(fitted.landmark_indices_, expected.landmark_indices_)
        assert_close(output(fitted, X), output(expected, X), 1e-6)
        assert b"distributed" not in pickle.dumps(fitted)


def test_logistic_regression_at_low_rank_on_a_dask_array(client):
    X, y = data(900)
    y, weights = np.digitize(y, [-0.5, 0.5]), np.arange(900) % 3
    model = kk.KernelLogisticRegression(rank=20)
    lazy = [da.from_array(each, chunks=500) for each in (X, y, weights)]
    fitted = on_dask(model).fit(*lazy)
    assert_close(fitted.predict_proba(X), model.fit(X, y, weights).predict_proba(X), 1e-4)


@pytest.mark.parametrize("rank", [None, 30])
def test_both_workers_take_part_in_each_step(client, rank, monkeypatch):
    places, gather = [], client.gather

    def watched(futures):
        places.append({workers[0] for workers in client.who_has(futures).values()})
        return gather(futures)

    monkeypatch.setattr(client, "gather", watched)
    on_dask(kk.KernelRidge(solver="cg", tol=1e-2, rank=rank)).fit(*data(2000))
    assert {*map(len, places)} == {2}


def test_frames_strings_and_sparse_blocks(client):
    rng, (X, y) = np.random.default_rng(0), data(600)
    words = np.array(["".join(rng.choice(list("abc"), 6)) for _ in y], dtype=object)
    frame = pd.DataFrame({"x": X[:, 0], "word": words})
    blocks = da.from_array(X * (X > 0), chunks=(250, 4)).map_blocks(sparse.csr_array)
    for kernel, rows, local in [
        (kk.RBF(gamma=1).on("x") + kk.Spectrum().on("word"), frame, frame),
        (kk.Spectrum(), da.from_array(words, chunks=250), words),
        (kk.RBF(gamma=1), blocks, X * (X > 0)),
    ]:
        model = kk.KernelRidge(kernel, rank=200)
        expected = clone(model).fit(local, y).predict(local)
        predictions = on_dask(model).fit(rows, y).predict(rows)
        assert_close(np.asarray(predictions), expected, 1e-6)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (kk.SVC(), "predict"),
        (kk.SVC(), "decision_function"),
        (kk.SVC(decision_function_shape="ovo"), "decision_function"),
        (kk.KernelLogisticRegression(), "predict"),
        (kk.KernelLogisticRegression(), "predict_proba"),
        (kk.SVR(), "predict"),
        (kk.OneClassSVM(), "predict"),
        (kk.OneClassSVM(), "score_samples"),
        (kk.KernelRidge(rank=20), "predict"),
        (kk.KernelPCA(rank=20), "transform"),
        (kk.KernelPCA(), "reconstruction_error"),
        (kk.Nystroem(), "transform"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_outputs_on_a_dask_array_are_lazy(model, method):
    (X, y), read = data(200), []
    y = np.array(list("abcd"))[np.arange(200) % 4] if is_classifier(model) else y
    expected = getattr(model.fit(X, y), method)(X)
    blocks = da.from_array(X, chunks=((90, 0, 110), 3))
    result = getattr(model, method)(
        blocks.map_blocks(lambda block: read.append(1) or block, meta=X[:0])
    )
    assert isinstance(result, da.Array)
    assert (result.shape, result.dtype, read) == (expected.shape, expected.dtype, [])
    model.fit(X[:50], y[:50])
    values = result.compute(scheduler="synchronous")
    assert np.array_equal(values, expected) or np.allclose(values, expected, rtol=0, atol=1e-9)
    with pytest.raises(ValueError, match="3 features"):
        getattr(model, method)(blocks[:, :3])


def test_errors_name_the_row_and_leave_nothing(client):
    X, y = data(900)
    model, bad = on_dask(kk.KernelRidge(rank=10)), X.copy()
    bad[[450, 800], 1] = np.nan
    rows, spoiled = (da.from_array(each, chunks=(300, 4)) for each in (X, bad))
    for arguments, message in [
        ((spoiled, y), r"column 1 has 2 missing values .* row 450\)"),
        ((np.ma.array(X, mask=np.isnan(bad)), y), r"column 1 has 2 missing values .* row 450\)"),
        ((rows, spoiled[:, 1]), r"y contains NaN .* row 450\)"),
        ((rows, y, da.arange(900, chunks=200) % 700 - (da.arange(900) == 700)), "in row 700"),
        ((rows, y, da.zeros(900)), "every sample_weight is zero"),
        ((rows, rows[:5, 0]), "X has 900 rows, and y 5"),
        ((rows[:, 0], y), "Expected a 2D array"),
        ((rows[rows[:, 0] > 0], y), "compute_chunk_sizes"),
    ]:
        with pytest.raises(ValueError, match=message) as caught:
            model.fit(*arguments)
    assert_empty(client)  # although `caught` keeps the frames of a fit alive
    assert caught.traceback
    lazy = kk.KernelRidge().fit(X, y).predict(spoiled[:600])
    with pytest.raises(ValueError, match="row 450"):
        lazy.compute(scheduler="synchronous")


def test_failure_in_a_users_function_on_a_worker(client):
    home = os.getpid()

    def only_at_home(A, B):
        if os.getpid() != home:
            raise ZeroDivisionError("away")
        return np.exp(-squared_distances(A, B))

    with pytest.raises(ZeroDivisionError, match="away") as caught:
        on_dask(kk.KernelPCA(kk.Function(only_at_home, mercer=True))).fit(data(300)[0])
    assert_empty(client)
    assert caught.traceback


@pytest.mark.parametrize("room", [True, False])
def test_blocks_are_read_once_if_there_is_room_to_keep_them(client, room, monkeypatch, tmp_path):
    def read(block):
        with (tmp_path / "reads").open("a") as file:
            file.write("x")
        return block

    monkeypatch.setattr("kernelkit.gram.backends.dask.rows.DASK_KEPT_SHARE", 0.25 if room else 1e-9)
    (X, y), model = data(1000), kk.KernelRidge(kk.RBF(gamma=0.2), rank=200)
    fitted = on_dask(model).fit(da.from_array(X, chunks=(100, 4)).map_blocks(read, meta=X[:0]), y)
    assert_close(fitted.predict(X), model.fit(X, y).predict(X), 1e-6)
    assert ((tmp_path / "reads").read_text() == 10 * "x") == room


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("rank", [None, 40])
def test_ctrl_c_leaves_nothing_on_the_cluster(client, steps, rank):
    X, y = data(3000)
    rows = X if rank is None else da.from_array(X, chunks=(500, 4))
    model = on_dask(kk.KernelRidge(solver="cg", rank=rank))
    steps.before[2] = lambda: signal.raise_signal(signal.SIGINT)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            model.fit(rows, y)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert_empty(client)
    assert caught.traceback
    assert not hasattr(model, "kernel_")
    assert not [each for each in threading.enumerate() if each.name.startswith("kernelkit")]


@pytest.mark.parametrize("rank", [None, 40])
def test_a_killed_worker_changes_nothing(client, steps, rank):
    """With `rank`, that worker held the only copy of some rows."""
    X, y = data(3000)
    model = on_dask(kk.KernelRidge(solver="cg", rank=rank))
    expected = clone(model).fit(X, y)
    nanny = next(iter(client.cluster.workers.values()))
    victim = nanny.pid
    steps.before[steps.count * 3 // 2] = lambda: os.kill(victim, getattr(signal, "SIGKILL", 9))
    assert np.array_equal(model.fit(X, y).dual_coef_, expected.dual_coef_)
    assert not steps.before
    deadline = time.monotonic() + PATIENCE
    while nanny.pid in (victim, None) and time.monotonic() < deadline:
        time.sleep(0.05)
    client.wait_for_workers(2, PATIENCE)


def test_without_a_client_the_error_says_how_to_start_one():
    with pytest.raises(ValueError, match=r"client = Client\(\)"):
        kk.SVC(backend="dask").fit(data(20)[0], np.arange(20) % 2)


def test_without_the_extra_the_error_names_it_and_import_needs_none():
    code = (
        "import sys, kernelkit; assert not {'dask', 'distributed'} & set(sys.modules);"
        "sys.modules['distributed'] = None; kernelkit.Nystroem(backend='dask').fit([[1.0]])"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[dask]"' in finished.stderr.splitlines()[-1]


def test_a_gaussian_process_fits_its_mean_on_the_workers(client, steps):
    rows = np.random.default_rng(0).standard_normal((900, 3))
    local, remote = (
        kk.GaussianProcessRegressor(noise=0.1, learn=False, solver="cg", backend=backend)
        for backend in ("cpu", "dask")
    )
    found, wanted = (
        m.fit(rows, np.sin(rows[:, 0])).predict_interval(rows[:3]) for m in (remote, local)
    )
    assert steps.count
    np.testing.assert_allclose(found, wanted, atol=1e-5)
