"""Low rank beside scikit-learn's `Nystroem`, and the Dask backend beside one process."""

import os
import signal
import sys
import threading
import time
from functools import cache, partial

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import kernelkit as kk
from tests import clusters
from tests.benchmarks.harness import Contest, case, in_new_process, relative_error, resident_peak
from tests.benchmarks.inputs import rows
from tests.datasets import Data

_RIDGE = kk.KernelRidge(kk.RBF(gamma=1 / 8), alpha=0.1, rank=2000)


def _signal(X):
    return X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])


def _generated(count, name="normal"):
    """Rows of 8 columns, and 50,000 more to test on."""
    rng = np.random.default_rng(0)
    if name == "normal":
        X = rng.standard_normal((count + 50_000, 8))
        y = _signal(X) + 0.3 * rng.standard_normal(len(X))
    else:  # the first problem of Friedman (1991)
        U = rng.random((count + 50_000, 8))
        y = 10 * np.sin(np.pi * U[:, 0] * U[:, 1]) + 20 * (U[:, 2] - 0.5) ** 2
        y += 10 * U[:, 3] + 5 * U[:, 4] + rng.standard_normal(len(U))
        X = (U - 0.5) * 12**0.5
    return Data(X[:count], y[:count], X[count:], y[count:])


def _peer(gamma, rank, last):
    return make_pipeline(Nystroem(gamma=gamma, n_components=rank, random_state=0), last)


def ridge(name, count, gamma=1 / 8, alpha=0.1, rank=2000):
    real = name not in ("normal", "friedman")
    X, y, X_test, y_test = rows(name, count, std=True) if real else _generated(count, name)
    ours = kk.KernelRidge(kk.RBF(gamma=gamma), alpha=alpha, rank=rank)
    theirs = _peer(gamma, rank, Ridge(alpha))

    def judge(a, b):
        first, second = (np.mean((model.predict(X_test) - y_test) ** 2) for model in (a, b))
        return f"test MSE {first:.4g} (peer {second:.4g}), {a.n_iter_} steps"

    return Contest(partial(ours.fit, X, y), {"scikit-learn": partial(theirs.fit, X, y)}, judge)


def pca(count, rank):
    X = _generated(count).X * np.linspace(1.3, 0.6, 8)
    ours, theirs = kk.KernelPCA(kk.RBF(gamma=1 / 8), 5, rank), _peer(1 / 8, rank, PCA(5))

    def judge(a, b):
        first, second = a.explained_variance_.sum(), b[-1].explained_variance_.sum()
        return f"variance held {first:.5f} (peer {second:.5f})"

    return Contest(partial(ours.fit, X), {"scikit-learn": partial(theirs.fit, X)}, judge)


def growth(count):
    """In a process of its own, so that the peak is the whole process's."""
    code = f"from {__name__} import _grow; _grow({count})"
    return Contest(partial(in_new_process, code), {}, lambda ours, _: ours)


def _grow(count):
    X, y, *_ = _generated(count)
    clone(_RIDGE).set_params(rank=300, solver="cg").fit(X[:20_000], y[:20_000])  # loads the loops
    times = []
    for size in (count // 10, count):
        start = time.perf_counter()
        model = _RIDGE.fit(X[:size], y[:size])
        times.append(time.perf_counter() - start)
    print(
        f"{times[0]:.1f} s, then {times[1]:.1f} s ({times[1] / times[0]:.1f}×) in {model.n_iter_} "
        f"steps; {resident_peak()}, {'' if model.converged_ else 'NOT '}converged"
    )


def features(name, count, rank):
    """The errors are relative, on rows that neither has seen."""
    X, _, X_test, _ = rows(name, count, std=True)
    kernel, X_test = kk.RBF().resolve(X), X_test[:2000]
    K = kernel(X_test)

    def errors(model):
        lifted = model.transform(X_test)
        left = K - lifted @ lifted.T
        return left.trace() / K.trace(), np.linalg.norm(left) / np.linalg.norm(K)

    def judge(a, b):
        (trace, norm), (peer_trace, peer_norm) = errors(a), errors(b)
        return (
            f"trace {trace:.3g} (peer {peer_trace:.3g}; in training {a.relative_error_:.3g}), "
            f"Frobenius {norm:.3g} (peer {peer_norm:.3g})"
        )

    def lift(model):
        model.fit_transform(X)
        return model

    theirs = Nystroem(gamma=kernel.gamma, n_components=rank, random_state=0)
    return Contest(
        partial(lift, kk.Nystroem(kernel, rank)), {"scikit-learn": partial(lift, theirs)}, judge
    )


@cache
def _lasting_cluster():
    """One cluster for all timed cases. Dask closes it when the process ends."""
    context = clusters.two_workers()
    return context, context.__enter__()


_ON_DASK = {
    "SVC": kk.SVC(kk.RBF(gamma=1 / 8), C=10),
    "ridge": kk.KernelRidge(kk.RBF(gamma=1 / 8), alpha=1.0),
    "kernel PCA": kk.KernelPCA(kk.RBF(gamma=1 / 8), 5),
    "ridge at rank 1,000": clone(_RIDGE).set_params(rank=1000),
}


def _outputs(model, X):
    names = ("decision_function", "predict", "transform")
    return next(getattr(model, name) for name in names if hasattr(model, name))(X[:2000])


def _task(learner, name, count):
    X, y, X_test, _ = _generated(count) if name == "normal" else rows(name, count, std=True)
    return X, np.sign(y) if learner == "SVC" else y, X_test


def two_workers(learner, name, count):
    _lasting_cluster()
    X, y, X_test = _task(learner, name, count)

    def local():
        with threadpool_limits(2):
            return clone(_ON_DASK[learner]).fit(X, y)

    return Contest(
        partial(clone(_ON_DASK[learner]).set_params(backend="dask").fit, X, y),
        {"two threads": local},
        lambda a, b: relative_error(_outputs(a, X_test), _outputs(b, X_test)),
        traced=False,
    )


def traffic(learner, count):
    """The bytes are all that crossed the loopback interface, where most pass twice."""

    def measure():
        import psutil

        from kernelkit.gram.backends.dask.cluster import Cluster

        trips, fold = [], Cluster.fold

        def counted(*arguments):
            before, start = (
                psutil.net_io_counters(pernic=True)["lo"].bytes_sent,
                time.perf_counter(),
            )
            result = fold(*arguments)
            sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before
            trips.append((sent, time.perf_counter() - start))
            return result

        Cluster.fold, start = counted, time.perf_counter()
        try:
            model.fit(X, y)
        finally:
            Cluster.fold = fold
        sizes, times = np.array(trips or [(0, 0)]).T
        return (
            f"{len(trips)} round trips, {sizes.sum() / 1e6:.1f} MB in all, median "
            f"{np.median(sizes) / 1e3:.0f} kB; {times.sum():.2f} s on the workers, "
            f"{time.perf_counter() - start - times.sum():.2f} s on the client"
        )

    client = _lasting_cluster()[1]
    X, y, _ = _task(learner, "normal", count)
    model = clone(_ON_DASK[learner]).set_params(backend="dask")
    with client.as_current():
        clone(model).fit(X[:20_000], y[:20_000])  # the workers load the compiled loops
    return Contest(measure, {}, lambda ours, _: ours)


def larger_than_memory():
    def fit():
        with clusters.two_workers("600MiB") as client:
            import dask.array as da

            X = da.random.default_rng(0).standard_normal((2_000_000, 100), chunks=(25_000, 100))
            kernel = kk.RBF(gamma=0.2).on(0, 1, 2)
            model = kk.KernelRidge(kernel, rank=200, backend="dask")
            before = set(client.nthreads())
            model.fit(X, _signal(X))
            new = np.random.default_rng(1).standard_normal((10_000, 100))
            return (
                f"{X.nbytes / 2**20:,.0f} MiB on workers with 1,200 MiB; test R² "
                f"{model.score(new, _signal(new)):.3f}; {len(before - set(client.nthreads()))} "
                "workers restarted"
            )

    return Contest(fit, {}, lambda ours, _: ours)


def mishap(kind, learner, count):
    client = _lasting_cluster()[1]
    X, y, _ = _task(learner, "normal", count)
    model = clone(_ON_DASK[learner]).set_params(backend="dask")
    clone(model).fit(X, y)  # or the workers' start-up would put the mishap after the fit's end
    start = time.perf_counter()
    expected = clone(model).fit(X, y).dual_coef_
    delay = (time.perf_counter() - start) * 0.6

    def kill():
        victim = next(iter(client.cluster.workers.values())).pid
        threading.Timer(delay, os.kill, (victim, signal.SIGKILL)).start()
        same = np.array_equal(model.fit(X, y).dual_coef_, expected)
        client.wait_for_workers(2)
        return "the same bits" if same else "other bits"

    def interrupt():
        main = threading.main_thread().ident
        handler, start = (
            signal.signal(signal.SIGINT, signal.default_int_handler),
            time.perf_counter(),
        )
        threading.Timer(delay, signal.pthread_kill, (main, signal.SIGINT)).start()
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            late = time.perf_counter() - start - delay
            time.sleep(1)
            left = sum(client.run(lambda dask_worker: len(dask_worker.data)).values())
            return f"returns in {late * 1e3:.0f} ms; {left} keys on the workers a second later"
        finally:
            signal.signal(signal.SIGINT, handler)
        return "NOT interrupted"

    return Contest(kill if kind == "kill" else interrupt, {}, lambda ours, _: ours)


_LOW, _RANK = "low rank", "ridge at rank 1,000"
CASES = [
    case(_LOW, "ridge, rank 2,000, 200,000 rows", ridge, "normal", 200_000),
    case(
        _LOW, "ridge, rank 1,000, 50,000 rows of Friedman's*", ridge, "friedman", 50_000, rank=1000
    ),
    case(_LOW, "ridge, rank 1,000, kin40k", ridge, "kin40k", 30_000, alpha=0.01, rank=1000),
    case(_LOW, "ridge, rank 1,000, protein_casp", ridge, "protein_casp", 35_000, 0.3, 0.01, 1000),
    case(_LOW, "ridge, rank 300, abalone*", ridge, "abalone", 3000, 1 / 7, rank=300, quick=True),
    case(_LOW, "kernel PCA, rank 1,000, 100,000 rows*", pca, 100_000, 1000),
    *(
        case("Nystroem", f"{name}{'*' * new}, rank {rank}", features, name, count, rank)
        for name, count, rank, new in [
            ("california", 15_000, 500, False),
            ("kin40k", 15_000, 500, False),
            ("letter", 15_000, 100, False),
            ("usps", 5000, 100, False),
            ("covtype_15k", 12_000, 300, True),
            ("ijcnn1", 15_000, 300, True),
            ("shuttle", 15_000, 100, True),
            ("a9a", 15_000, 100, True),
        ]
    ),
    *(
        case("two Dask workers", f"{learner}, {label}", two_workers, learner, name, count)
        for learner, name, count, label in [
            ("SVC", "normal", 50_000, "50,000 rows"),
            ("ridge", "normal", 50_000, "50,000 rows"),
            ("kernel PCA", "codrna", 50_000, "50,000 rows of codrna"),
            (_RANK, "normal", 50_000, "50,000 rows"),
        ]
    ),
]
if sys.platform == "linux":
    CASES += [
        case(_LOW, "ridge, rank 2,000, 100,000 then 1,000,000 rows", growth, 1_000_000),
        case("Dask traffic", "SVC, 50,000 rows", traffic, "SVC", 50_000),
        case("Dask traffic", "ridge, 50,000 rows", traffic, "ridge", 50_000),
        case("Dask traffic", f"{_RANK}, 500,000 rows", traffic, _RANK, 500_000),
        case("Dask mishaps", "Ctrl-C in ridge", mishap, "interrupt", "ridge", 30_000),
        case("Dask mishaps", "a worker killed at low rank", mishap, "kill", _RANK, 200_000),
        case("Dask mishaps", "2,000,000 rows of 100 columns", larger_than_memory),
    ]
