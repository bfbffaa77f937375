"""How time and memory grow with ten times the size: `python -m tests.benchmarks.growth`."""

import time

import numpy as np
from scipy import sparse

import kernelkit as kk
from tests.benchmarks.__main__ import duration
from tests.benchmarks.harness import peak_bytes


def job(learner, rows=3000, columns=10, classes=2, terms=1, width=None):
    """Noisy clusters, one for each class. `width` spreads the columns over a wide sparse matrix."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    X = rng.standard_normal((classes, 10))[y] + rng.standard_normal((rows, 10))
    X = X @ np.linalg.qr(rng.standard_normal((columns, 10)))[0].T
    if width is not None:
        places = np.sort(rng.choice(width, columns, replace=False))
        arrays = X.ravel(), np.tile(places, rows), columns * np.arange(rows + 1)
        X = sparse.csr_array(arrays, shape=(rows, width))
    kernel = sum(kk.RBF(gamma=gamma) for gamma in np.linspace(0.05, 0.1, terms)) / terms
    return lambda: learner(kernel).fit(X, y)


def measure(call):
    peak, times = peak_bytes(call), []  # the first call may compile
    while len(times) < 5 and sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times), peak / 2**20


def main():
    print("| learner | grows | time | factor | peak MiB |\n|---|---|--:|--:|--:|")
    for label, name, usual, fixed in [
        ("rows", "rows", 5000, {}),
        ("columns", "columns", 100, {}),
        ("sparse columns", "width", 1_000_000, {}),
        ("terms", "terms", 10, {}),
        ("classes", "classes", 10, {"rows": 10_000}),
    ]:
        for learner in (kk.SVC,) if name == "classes" else (kk.SVC, kk.KernelRidge, kk.KernelPCA):
            (t, m), (T, M) = (measure(job(learner, **fixed, **{name: n * usual})) for n in (1, 10))
            print(
                f"| {learner.__name__} | {label}: {usual:,} → {10 * usual:,} | {duration(t)} → "
                f"{duration(T)} | {T / t:.1f} | {m:.0f} → {M:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
