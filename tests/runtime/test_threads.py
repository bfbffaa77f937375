"""Threads follow the user's limits, change no digit, and end with the call."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import kernelkit as kk
from kernelkit.runtime.threads import run_all, team, thread_count
from tests.hard_inputs.oracles import SOLVERS, blobs, outputs
from tests.runtime.processes import WATCHDOG, run


def blas_threads():
    threaded = [each for each in threadpool_info() if each.get("threading_layer") != "disabled"]
    return {each["num_threads"] for each in threaded if each["user_api"] == "blas"}


def fitted_outputs(kind):
    X, y = blobs(1200)
    return outputs(kind().fit(X, y), X)


@pytest.fixture(autouse=True)
def two_threads_and_none_left():
    before = set(threading.enumerate())
    with threadpool_limits(2):
        yield
        assert blas_threads() == {2}
    assert set(threading.enumerate()) <= before


def test_tasks_run_side_by_side_each_on_one_blas_thread():
    meeting = threading.Barrier(2, timeout=WATCHDOG)

    def task(number):
        meeting.wait()
        return number, thread_count()

    assert team()(blas_threads)() == {1}
    assert run_all(task, range(4)) == [(number, 1) for number in range(4)]


def test_blas_is_on_one_thread_in_every_thread_that_works():
    meeting = threading.Barrier(2, timeout=WATCHDOG)

    def task(_):
        meeting.wait()
        return blas_threads()

    assert run_all(task, range(2)) == [{1}, {1}]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(team()(blas_threads)).result() == {1}


def test_a_limit_of_one_starts_no_thread():
    with threadpool_limits(1):
        assert set(run_all(lambda _: threading.active_count(), range(9))) == {
            threading.active_count()
        }


def test_a_library_built_without_threads_is_not_a_limit():
    script = "from kernelkit.runtime.threads import thread_count; print(thread_count())"
    assert run(f"import cvxopt.lapack; {script}") == run(script)


def test_the_environment_limits_threads():
    script = "from kernelkit.runtime.threads import thread_count; print(thread_count())"
    assert run(script, OMP_NUM_THREADS=1) == "1"


@pytest.mark.parametrize("in_caller", [True, False])
def test_a_failure_in_any_thread_reaches_the_caller(in_caller):
    meeting, caller = threading.Barrier(2, timeout=WATCHDOG), threading.current_thread()

    def task(_):
        meeting.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_all(task, range(2))


def test_concurrent_calls_share_the_allowed_threads():
    meeting = threading.Barrier(2, timeout=WATCHDOG)

    @team()
    def call(_):
        meeting.wait()
        count = thread_count()
        meeting.wait()
        return count

    assert thread_count() == 2
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, range(2))) == [1, 1]


@pytest.mark.usefixtures("path")
def test_fits_in_threads_give_the_serial_results():
    with threadpool_limits(1):
        expected = [fitted_outputs(kind) for kind in SOLVERS]
    assert_array_equal(fitted_outputs(kk.SVC), expected[0])
    with ThreadPoolExecutor(3) as pool:
        for actual, serial in zip(pool.map(fitted_outputs, SOLVERS), expected, strict=True):
            assert_array_equal(actual, serial)


@pytest.mark.usefixtures("path")
def test_one_model_predicts_in_many_threads():
    X, y = blobs(600)
    labels = np.arange(600) % 3 + 3 * (y > 0)
    expected = kk.SVC().fit(X, labels).decision_function(X)
    with ThreadPoolExecutor(4) as pool:
        for actual in pool.map(kk.SVC().fit(X, labels).decision_function, 8 * [X]):
            assert_array_equal(actual, expected)
