"""Dask clusters that are busy, empty or changing. Their workers are threads of this process."""

import time

import joblib
import numpy as np
import pytest

import kernelkit as kk
from tests.clusters import local_client
from tests.hard_inputs.oracles import blobs, rbf
from tests.runtime.processes import WATCHDOG, run

distributed = pytest.importorskip("distributed")

X, y = blobs(60)


def in_threads(count):
    return local_client(n_workers=count, processes=False, protocol="tcp://")


def fit():
    """A low-rank fit always goes to the workers, and at full rank it is the exact model."""
    settings = {"rank": len(X), "fit_intercept": False, "tol": 1e-10, "backend": "dask"}
    return kk.KernelRidge(kk.RBF(gamma=0.2), **settings).fit(X, y).predict(X)


def assert_right(predictions):
    K = rbf(X, X)
    np.testing.assert_allclose(predictions, K @ np.linalg.solve(K + np.eye(len(X)), y), atol=1e-5)


@pytest.mark.parametrize("workers", [1, 2])
def test_fits_inside_tasks_that_fill_the_cluster(workers):
    with in_threads(workers) as client:
        for future in [client.submit(fit, pure=False) for _ in range(workers + 1)]:
            assert_right(future.result(WATCHDOG))
        with joblib.parallel_config(backend="dask"):
            for predictions in joblib.Parallel(-1)(joblib.delayed(fit)() for _ in range(2)):
                assert_right(predictions)


def test_an_adaptive_cluster_at_zero_workers():
    with in_threads(0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=20)
        assert_right(fit())


def test_a_worker_that_retires_just_before_data_is_sent_to_it(monkeypatch):
    with in_threads(2) as client:
        scatter, retired = client.scatter, []

        def late(values, worker, **options):
            if worker and not retired:
                retired.extend(client.retire_workers([worker], close_workers=False))
            return scatter(values, worker, **options)

        monkeypatch.setattr(client, "scatter", late)
        assert_right(fit())
        assert retired


def test_rows_stay_on_every_worker_while_the_memory_manager_runs(monkeypatch):
    monkeypatch.setattr("kernelkit.gram.backends.dask.operator.DASK_REMOTE_TIME", 0)
    with in_threads(3) as client:
        compute, copies = client.compute, []

        def after_a_pause(*arguments, **options):
            if len(copies) < 2:
                time.sleep(0.2)
                client.amm.run_once()
                time.sleep(0.2)
                copies.append(max(map(len, client.who_has().values())))
            return compute(*arguments, **options)

        monkeypatch.setattr(client, "compute", after_a_pause)
        kk.KernelRidge(solver="cg", tol=1e-3, backend="dask").fit(*blobs(2000))
        assert copies == [3, 3]


def test_raising_the_limit_undoes_what_a_client_sets_before_the_import():
    """A client that starts processes sets these variables in its own process too."""
    script = """
import kernelkit
from kernelkit.runtime.threads import thread_count
from threadpoolctl import threadpool_limits

print(thread_count())
threadpool_limits(2)
print(thread_count())
"""
    variables = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], 1)
    assert run(script, **variables).split() == ["1", "2"]
