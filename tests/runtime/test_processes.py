"""Fits in joblib's workers and after `fork`. Each test has its own interpreter to make them in."""

import os

import pytest

from tests.runtime.processes import run

PRELUDE = """
import numpy as np
from kernelkit.runtime.threads import run_all, team, thread_count
from tests.hard_inputs.oracles import SOLVERS, blobs, outputs

def work(rows):
    X, y = blobs(rows)
    return np.concatenate([outputs(kind().fit(X, y), X).ravel() for kind in SOLVERS])

sizes = [100, 1200]  # one for each path
serial = [work(rows) for rows in sizes]
"""

JOBLIB = """
import joblib

def job(rows):
    return work(rows), thread_count()

results = joblib.Parallel(2)(joblib.delayed(job)(rows) for rows in sizes)
for (result, threads), expected in zip(results, serial):
    print(np.array_equal(result, expected), threads <= max(1, joblib.cpu_count() // 2))
"""

FORK = """
import os, signal, threading, time
from threadpoolctl import threadpool_limits

def fork():
    if not (child := os.fork()):
        signal.alarm(120)
        same = all(np.array_equal(work(rows), s) for rows, s in zip(sizes, serial))
        print(same, thread_count(), flush=True)
        os._exit(0)
    os.waitpid(child, 0)

@team()
def hold():
    meeting.wait()
    meeting.wait()

threadpool_limits(2)
work(1200)
fork()

meeting = threading.Barrier(2)
threading.Thread(target=hold, daemon=True).start()
meeting.wait()
fork()
meeting.wait()

@team()
def search():  # as when it fits an estimator that starts processes
    run_all(time.sleep, [0.01, 0.01])
    fork()

search()
"""


def test_fits_in_joblib_workers(monkeypatch):
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)  # joblib would pass these on in place of its own
    assert run(PRELUDE + JOBLIB).splitlines() == 2 * ["True True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fits_after_a_fork_between_calls_beside_one_and_inside_one():
    assert run(PRELUDE + FORK).splitlines() == 3 * ["True 2"]
