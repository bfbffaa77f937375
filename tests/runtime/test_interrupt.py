"""Ctrl-C ends a long call, stops its threads, and leaves the learner as it was."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import kernelkit as kk
from tests.hard_inputs.oracles import blobs, outputs
from tests.runtime.test_threads import blas_threads

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal"),
    pytest.mark.usefixtures("path"),
]

PATIENCE = 30  # seconds; left alone, each of these calls runs for minutes


@pytest.fixture(scope="module")
def large():
    return blobs(400_000)


def interrupt(call):
    """Press Ctrl-C half a second into `call`."""
    before = set(threading.enumerate())
    main = threading.main_thread().ident
    timer = threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with threadpool_limits(2):
        start = time.monotonic()
        timer.start()
        try:
            with pytest.raises(KeyboardInterrupt):
                call()
        finally:
            timer.cancel()
            timer.join()
            signal.signal(signal.SIGINT, handler)
        assert time.monotonic() - start < PATIENCE
        assert blas_threads() == {2}
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    "kind", [kk.SVC, kk.KernelLogisticRegression, kk.KernelRidge, kk.KernelPCA]
)
def test_an_interrupted_fit_changes_nothing(kind, large):
    X, y = blobs(1600)
    fitted = kind().fit(X, y)  # this also compiles, so that the signal meets the solver
    before, attributes = outputs(fitted, X), dict(vars(fitted))
    interrupt(lambda: fitted.fit(*large))
    assert vars(fitted).keys() == attributes.keys()
    assert all(vars(fitted)[name] is value for name, value in attributes.items())
    assert_array_equal(outputs(fitted, X), before)
    assert_array_equal(outputs(kind().fit(X, y), X), before)


def test_interrupted_deviations(large):
    X, y = blobs(1600)
    model = kk.GaussianProcessRegressor(kk.Matern(), 0.01, False, solver="cg").fit(X, y)
    before = model.predict_interval(X[:2])
    interrupt(lambda: model.predict_interval(large[0]))
    assert_array_equal(model.predict_interval(X[:2]), before)


def test_an_interrupted_first_fit_leaves_the_learner_unfitted(large):
    model = kk.SVC()
    interrupt(lambda: model.fit(*large))
    assert vars(model) == vars(kk.SVC())


def test_an_interrupted_product(large):
    kernel, X = kk.RBF(gamma=0.2), large[0]
    before = kernel.matmul(X[:100], None, np.ones(100))
    interrupt(lambda: kernel.matmul(X, None, np.ones(len(X))))
    assert_array_equal(kernel.matmul(X[:100], None, np.ones(100)), before)


def test_interrupted_learning_leaves_the_wrapper_unfitted(large):
    model = kk.LearnedKernel(kk.SVC(kk.RBF().per_column()))
    interrupt(lambda: model.fit(*large))
    assert vars(model).keys() == {"learner", "fixed", "random_state"}
