"""Timing kernelkit beside its peers."""

import gc
import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

_SETTLE = 0.12  # seconds for the last contestant's idle threads to stop spinning
_SHORTEST_TIMING = 0.1  # seconds; quicker calls are repeated to fill it
_LONG = 2.0  # seconds; a call that takes longer is timed once


class Contest(NamedTuple):
    """One job. `judge(ours, theirs)` describes the quality of our result beside a peer's."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    judge: Callable[[Any, Any], str]
    traced: bool = True  # whether its memory is ours to trace
    loss_ratio: Callable[[Any, Any], float] | None = None  # our test loss over the first peer's


class Sampled(NamedTuple):
    """A peer that does only `share` of the job. Its time is scaled up."""

    call: Callable[[], Any]
    share: float

    def __call__(self):
        return self.call()


class Case(NamedTuple):
    """A contest that is set up only if it is run. `quick` ones make up the quick mode."""

    group: str
    name: str
    build: Callable[[], Contest]
    quick: bool = False


def case(group, name, build, *arguments, quick=False, **options):
    """The case that `build(*arguments, **options)` sets up."""
    return Case(group, name, partial(build, *arguments, **options), quick)


class Result(NamedTuple):
    group: str
    name: str
    seconds: float
    peer_seconds: dict[str, float]
    quality: str
    peak_bytes: int
    loss_ratio: float | None

    @property
    def ratio(self):
        """How many times faster than the fastest peer."""
        return min(self.peer_seconds.values(), default=np.nan) / self.seconds


def run(case, rounds):
    """Alternate the contestants, and take each one's median.

    The first round warms up and gives the results to judge. It counts only for a slow peer.
    """
    contest = case.build()
    contestants = {"kernelkit": contest.ours, **contest.peers}
    first = {name: _time(call) for name, call in contestants.items()}
    ours, theirs, *_ = [*(result for _, result in first.values()), None]
    quality = contest.judge(ours, theirs)
    loss_ratio = contest.loss_ratio and contest.loss_ratio(ours, theirs)
    times = {name: [seconds] for name, (seconds, _) in first.items()}
    del first, ours, theirs, _  # so that every contestant finds the same free memory
    for _ in range(rounds if contest.peers else 0):
        for name, call in contestants.items():
            if name == "kernelkit" or times[name][0] < _LONG:
                times[name].append(_time(call)[0])
    medians = {name: statistics.median(each[1:] or each) for name, each in times.items()}
    seconds = medians.pop("kernelkit")
    peak = peak_bytes(contest.ours) if contest.peers and contest.traced else 0
    return Result(case.group, case.name, seconds, medians, quality, peak, loss_ratio)


def _time(call):
    gc.collect()
    time.sleep(_SETTLE)
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < _SHORTEST_TIMING or not calls:
        result = None  # or a quick call, which is repeated, would need twice the memory
        result, calls = call(), calls + 1
    return elapsed / calls / getattr(call, "share", 1), result


def peak_bytes(call):
    """The most memory allocated during a call. Compiled code allocates none of its own."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def in_new_process(code, **environment):
    """What some code prints."""
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def resident_peak():
    """The most memory that this process has held, in words. It works on Linux only."""
    with open("/proc/self/status") as status:  # getrusage would count the parent's peak too
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return f"{peak / 2**20:.2f} GiB resident"


def relative_error(ours, theirs):
    """The largest difference, relative to the largest value."""
    pairs = zip(np.array_split(ours, 20), np.array_split(theirs, 20), strict=True)
    worst = max(np.abs(a - b).max(initial=0) for a, b in pairs)
    return f"error {worst / max(theirs.max(), -theirs.min()):.0e}"
