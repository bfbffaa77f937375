"""Progress bars."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from kernelkit.runtime.lazy import import_on_use

#: Receives the share of a job that is done, from 0 to 1.
Report: TypeAlias = Callable[[float], None]

_AUTO_DELAY = 2.0  # seconds


def silent(share: float) -> None:
    """The report that shows nothing."""


def share_done(first: float, now: float, goal: float) -> float:
    """How far a residual has come from `first` towards `goal`, on a logarithmic scale."""
    if now <= goal or first <= goal:
        return 1.0
    return max(0.0, math.log(first / now) / math.log(first / goal)) if now < first else 0.0


@contextmanager
def progress_bar(mode: bool | str, title: str) -> Iterator[Report]:
    """Show a bar always (`True`), never (`False`), or for a slow job that is watched ("auto")."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not mode or (mode == "auto" and not watched):
        yield silent
        return
    bars: list[Any] = []

    def report(share: float) -> None:
        for bar in bars:
            bar.update(max(0.0, min(share, 1.0) - bar.n))

    # A timer opens it, since the job may be deep in one LAPACK call when the time comes.
    timer = threading.Timer(_AUTO_DELAY, lambda: bars.append(_open_bar(title)))
    if mode == "auto" and _AUTO_DELAY:
        timer.start()
    else:
        timer.function()
    try:
        yield report
        report(1.0)
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()
        for bar in bars:
            bar.close()


def _open_bar(title: str) -> Any:
    tqdm = import_on_use("tqdm").tqdm  # most fits end before a bar is due

    class Bar(tqdm):  # type: ignore[misc, valid-type]
        monitor_interval = 0  # tqdm's monitor thread would outlive the call

    Bar.set_lock(threading.RLock())  # a forked child could inherit tqdm's own lock while it is held
    return Bar(total=1.0, desc=title, miniters=0, bar_format="{l_bar}{bar}| {elapsed}")
