"""Fits beside other threads, forks, interrupts and the limits of a container."""

import itertools
import os
import sys
import threading
import time

import numpy as np
import pytest
import scipy.linalg
from threadpoolctl import threadpool_limits

import kernelkit as kk
from kernelkit.runtime import blas, memory, threads
from tests.hard_inputs.oracles import blobs, rbf
from tests.runtime.processes import WATCHDOG, run
from tests.runtime.test_threads import blas_threads

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from threadpoolctl import threadpool_limits
import kernelkit as kk
from tests.hard_inputs.oracles import blobs, rbf

threadpool_limits(2)

def is_right(rows, **more):
    X, y = blobs(rows)
    model = kk.KernelRidge(kk.RBF(gamma=0.2), fit_intercept=False, solver="cholesky", **more)
    model.fit(X, y)
    return np.allclose(rbf(X, X) @ model.dual_coef_ + model.dual_coef_, y, atol=1e-5)
"""

AFTER_THE_MAIN_THREAD = """
def late():
    threading.main_thread().join()
    print(is_right(1200))

threading.Thread(target=late).start()
"""

FORKS = """
from numba.core.compiler_lock import global_compiler_lock
from kernelkit.runtime.threads import team, threaded_blas

def fork_is_right(rows):
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(not is_right(rows, progress=True))
    return os.waitpid(child, 0)[1] == 0

def beside(work, rows):
    '''Fork when `work` has reached its moment, and see both the child and the work finish.'''
    reached, forked = threading.Event(), threading.Event()
    thread = threading.Thread(target=work, args=(reached, forked), daemon=True)
    thread.start()
    assert reached.wait(60)
    print(fork_is_right(rows))
    forked.set()
    thread.join(60)
    assert not thread.is_alive()

def in_a_cached_property(reached, forked):
    def pause(frame, event, _):
        ours = "kernelkit" in frame.f_code.co_filename
        if event == "call" and ours and frame.f_back.f_code.co_name == "__get__":
            reached.set()
            forked.wait()
    sys.setprofile(pause)
    is_right(50)

def in_the_compiler(reached, forked):
    with global_compiler_lock:
        reached.set()
        time.sleep(0.2)

def in_an_import(reached, forked):
    def pause(frame, event, _):
        if frame.f_globals.get("__name__") == "tqdm" and not reached.is_set():
            reached.set()
            time.sleep(0.2)
    sys.setprofile(pause)
    is_right(50, progress=True)

@team()
def in_threaded_blas(reached, forked):
    matrix = np.ones((700, 700))
    with threaded_blas(10_000):
        reached.set()
        for _ in range(5):
            assert (matrix @ matrix == 700).all()

beside(in_an_import, 50)
beside(in_a_cached_property, 50)
beside(in_the_compiler, 1200)
beside(in_threaded_blas, 50)
"""


def test_a_fit_in_a_thread_that_outlives_the_main_thread():
    assert run(PRELUDE + AFTER_THE_MAIN_THREAD) == "True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_inherits_no_lock_from_another_thread():
    assert run(PRELUDE + FORKS).split() == 4 * ["True"]


def interrupt_at(moment, call):
    """Raise at one of the places where Python looks for signals, in the code that handles threads.

    Returns the traceback, which keeps frames alive as a notebook does, or `None` if `call` ends.
    """
    moments = itertools.count()

    def strike(frame, event, _):
        watched = frame.f_code.co_filename.endswith(("threads.py", "blas.py", "contextlib.py"))
        if watched and event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(strike)
    try:
        call()
    except KeyboardInterrupt as interrupt:
        return interrupt.__traceback__
    finally:
        sys.setprofile(None)
    return None


@threads.team()
def use_every_kind_of_thread():
    threads.run_all(abs, range(3))
    with threads.threaded_blas(10_000):
        pass


@pytest.mark.parametrize("whole_fit", [True, False])
def test_ctrl_c_at_any_moment_leaves_the_limits_as_they_were(whole_fit):
    X, y = blobs(60)
    call = (lambda: kk.KernelRidge().fit(X, y)) if whole_fit else use_every_kind_of_thread
    before = set(threading.enumerate())
    with threadpool_limits(2):
        call()
        for moment in itertools.count():
            traceback = interrupt_at(moment, call)
            assert {library.num_threads for library in blas._libraries()} == {2}
            assert threads.thread_count() == 2
            for helper in set(threading.enumerate()) - before:
                helper.join(WATCHDOG)
                assert not helper.is_alive()
            if traceback is None:
                break
    assert moment > 20


def test_each_task_runs_once_when_threads_race_for_them():
    """This can fail only where Python runs without the GIL."""
    done = []
    with threadpool_limits(2):
        threads.run_all(done.append, range(20_000))
    assert sorted(done) == list(range(20_000))


def test_a_fit_goes_on_alone_if_no_thread_can_be_started(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    X, V = blobs(1200)[0], np.ones(1200)
    with threadpool_limits(2):
        np.testing.assert_allclose(kk.RBF(gamma=0.2).matmul(X, None, V), rbf(X, X) @ V)


@pytest.fixture
def eigh_threads(monkeypatch):
    """The limits on BLAS's threads at each `eigh` of a fit that solves a small dense problem."""
    seen, eigh = [], scipy.linalg.eigh
    monkeypatch.setattr(threads, "THREADED_BLAS_FROM_ORDER", 50)
    monkeypatch.setattr(
        scipy.linalg, "eigh", lambda *a, **k: seen.append(blas_threads()) or eigh(*a, **k)
    )

    def fit():
        seen.clear()
        with threadpool_limits(2):
            kk.KernelPCA(n_components=30, solver="dense").fit(blobs(60)[0])
        return seen

    return fit


def test_blas_gets_threads_only_if_they_have_cores(eigh_threads, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(blas, "BLAS_TRIAL_TIME", WATCHDOG * 1e9)
    assert eigh_threads() == [{2}]
    monkeypatch.setattr(blas, "BLAS_TRIAL_TIME", 1e6)
    monkeypatch.setattr(scipy.linalg.blas, "dsymv", lambda *_: time.sleep(0.002))
    assert eigh_threads() == [{1}]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_blas_stays_on_one_thread_on_one_core(eigh_threads, monkeypatch):
    monkeypatch.setattr(blas, "BLAS_TRIAL_TIME", WATCHDOG * 1e9)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert eigh_threads() == [{1}]
    finally:
        os.sched_setaffinity(0, cores)


MIB = 2**20
V1, V2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"


def version_1(group, limit, usage, cached=0):
    return {
        f"{V1}{group}/memory.limit_in_bytes": limit * MIB,
        f"{V1}{group}/memory.usage_in_bytes": usage * MIB,
        f"{V1}{group}/memory.stat": f"cache 1\ntotal_inactive_file {cached * MIB}",
    }


def version_2(group, limit, usage, cached=0):
    return {
        f"{V2}{group}/memory.max": limit * MIB if limit else "max",
        f"{V2}{group}/memory.current": usage * MIB,
        f"{V2}{group}/memory.stat": f"anon 1\nactive_file {cached * MIB}\ninactive_file 0",
    }


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("5:cpu:/\n4:memory:/a/b\n0::/", version_1("a/b", 110, 10) | version_1("", 2**40, 10)),
        ("4:cpu,memory:/docker/seen/only/outside", version_1("", 500, 450, cached=50)),
        ("0::/a/b", version_2("a/b", None, 10) | version_2("a", 300, 200)),
        ("0::/a/b", version_2("a/b", 100, 0) | version_2("a", 9000, 200)),
        ("0::/", version_2("", 8000, 8000, cached=100)),
        ("0::/", {f"{V2}memory.max": 100 * MIB}),
    ],
)
def test_a_container_with_100_mib_left(groups, files, tmp_path, monkeypatch):
    for name, content in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    memory.require(99 * MIB, "this", "don't")
    with pytest.raises(kk.TooLargeError, match=r"0\.1 GiB are available"):
        kk.RBF()(np.zeros((3700, 1)))  # 104 MiB
