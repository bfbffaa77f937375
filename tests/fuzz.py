"""Run the invariance checks on generated cases, with magnitudes from 1e-8 to 1e8.

    python -m tests.fuzz --cases 20000 --seed 0

Case number i has the seed S + i, so `--cases 1 --seed N` and the same other options repeat the
failure with the seed N, and show its traceback. Each fit must meet `tol` against the oracle, warn,
or refuse a kernel that overflows. The exit status is 1 if any case failed. It needs Linux's limits
and timers.
"""

import argparse
import faulthandler
import math
import resource
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import numpy as np

from kernelkit.gram import bind
from tests.test_invariances import COMBINATIONS, KINDS, make_case, run_case, two_threads

FUSED_SHARE = 0.2
FUSED_SHAPES = 40  # each new formula has to be compiled, so these cases reuse a few
LARGE_SHARE = 0.02


def draw(seed, decades, kinds=KINDS, rows=None):
    """The case with this seed, whether it takes the fused path, and a line that describes it."""
    rng = np.random.default_rng([seed, 1])
    combinations = [(change, kind) for change, kind in COMBINATIONS if kind in kinds]
    change, kind = combinations[rng.integers(len(combinations))]
    large = rng.random() < LARGE_SHARE * (5 if change is two_threads else 1)
    count = rows or int(rng.integers(500, 1200) if large else rng.integers(6, 120))
    fused = rng.random() < (1 if rows else 0.5 if large else FUSED_SHARE)
    shape = int(rng.integers(FUSED_SHAPES)) if fused else None
    case = make_case(change, kind, seed, decades=decades, rows=count, shape=shape)
    problem = case[0]
    description = (
        f"{change.__name__}, {'fused' if fused else 'NumPy'} path, X of {problem.X.shape}, "
        f"{kind.__name__}({problem.kernel!r}, {problem.settings})"
    )
    return case, fused, description


@contextmanager
def time_cap(seconds):
    """Raise `TimeoutError` after `seconds`. If even that is never reached, end the process."""

    def expire(*_):
        raise TimeoutError(f"still running after {seconds} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    faulthandler.dump_traceback_later(4 * seconds, exit=True)
    try:
        yield
    finally:
        signal.alarm(0)
        faulthandler.cancel_dump_traceback_later()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first case")
    parser.add_argument("--decades", type=float, default=8, help="magnitudes reach 10 to ± this")
    parser.add_argument("--seconds", type=int, default=60, help="the cap on a case's time")
    parser.add_argument("--gib", type=float, default=6, help="the cap on the address space")
    parser.add_argument("--rows", type=int, help="one size for all cases, on the fused path")
    names = {kind.__name__: kind for kind in KINDS}
    parser.add_argument("--learners", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    kinds = [names[name] for name in options.learners]
    resource.setrlimit(resource.RLIMIT_AS, 2 * (int(options.gib * 2**30),))
    warnings.simplefilter("error")

    outcomes, failures, times = Counter(), [], {}
    for seed in range(options.seed, options.seed + options.cases):
        case, fused, description = draw(seed, options.decades, kinds, options.rows)
        start = time.perf_counter()
        try:
            with (
                time_cap(options.seconds),
                mock.patch.object(bind, "FUSED_FROM", 1 if fused else math.inf),
            ):
                outcomes.update((case[0].kind.__name__, r.outcome) for r in run_case(*case))
        except Exception as failure:
            failures.append(seed)
            summary = " ".join(str(failure).split())[:200]
            print(f"seed {seed}: {type(failure).__name__}: {summary}\n  {description}", flush=True)
            if options.cases == 1:
                traceback.print_exc()
        times[seed] = time.perf_counter() - start

    for (learner, outcome), count in sorted(outcomes.items()):
        print(f"{count:7,} fits of {learner} {outcome}")
    slowest = sorted(times, key=times.get, reverse=True)[:5]
    print("slowest:", ", ".join(f"seed {seed} ({times[seed]:.1f} s)" for seed in slowest))
    print(f"{len(failures):,} of {options.cases:,} cases failed", *failures)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
