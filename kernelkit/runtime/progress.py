"""Progress bars."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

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
    appears = time.monotonic() + (_AUTO_DELAY if mode == "auto" else 0.0)
    bar: Any = None

    def report(share: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= appears:
            bar = _open_bar(title)
        if bar is not None:
            bar.update(max(0.0, min(share, 1.0) - bar.n))

    try:
        report(0.0)
        yield report
        if bar is not None:
            report(1.0)
    finally:
        if bar is not None:
            bar.close()


def _open_bar(title: str) -> Any:
    from tqdm import tqdm  # most fits end before a bar is due

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # tqdm's monitor thread would outlive the call

    return Bar(total=1.0, desc=title, miniters=0, bar_format="{l_bar}{bar}| {elapsed}")
