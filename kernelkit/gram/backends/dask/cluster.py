"""One fit's use of a Dask cluster: what it has put there, and running tasks on that."""

from __future__ import annotations

import contextvars
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import attrs
import dask
import distributed
from dask.delayed import Delayed, delayed
from distributed.client import FutureCancelledError, FuturesCancelledError

from kernelkit.runtime.threads import checkpoint, spans

_FAN_IN = 8  # results that one task merges
_TRIES = 5


@attrs.define(eq=False)
class Parcel:
    """What `make()` returns, to be sent when a task first needs it, and again only if it is lost.

    It goes to one worker or `to_all`, and stays until the fit ends unless it is needed just `once`.
    """

    make: Callable[[], Any]
    to_all: bool = False
    once: bool = False
    future: Any = None
    holder: str | None = None


class Cluster:
    """The current client, until `close` takes back all that was put on its workers.

    Attributes
    ----------
    threads, memory : those of all workers together; the memory in bytes, and 0 if it has no limit
    """

    def __init__(self) -> None:
        try:
            self._client = distributed.Client.current()
        except ValueError:
            raise ValueError(
                'backend="dask" needs a Dask client, and there is none; start one first, with '
                '`from distributed import Client; client = Client()`, or use backend="cpu"'
            ) from None
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        self.threads = max(1, sum(worker["nthreads"] for worker in workers))
        self.memory = sum(worker["memory_limit"] or 0 for worker in workers)
        self._held: dict[int, Any] = {}
        self._turns = itertools.count()
        # A solver's threads share their parcels, and only this one may know the current client.
        self._parcel_lock, self._context = threading.Lock(), contextvars.copy_context()
        # Ctrl-C reaches only the main thread. In another, it can't come between the making of a
        # future and its entry in `_held`.
        self._courier = ThreadPoolExecutor(1, thread_name_prefix="kernelkit-dask")

    def close(self) -> None:
        """Release all data, and with it the tasks that have yet to run."""
        self._courier.shutdown(cancel_futures=True)
        self._release([*self._held.values()])

    def persist(self, array: Any) -> Any:
        """A Dask array whose blocks stay on the workers."""
        return self._hold(self._client.persist, array)

    def fold(
        self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]],
        merge: Callable[[Any, Any], Any],
    ) -> Any:  # fmt: skip
        """Merge `function(*task)` over the tasks in their order, whichever workers run them.

        An argument may be a `Parcel` or a `Delayed`. Dask reruns the tasks of a lost worker, but it
        can't restore parcels.
        """
        parcels = {a: None for task in tasks for a in task if isinstance(a, Parcel)}
        tries = 0
        while True:
            try:
                with self._parcel_lock:
                    for parcel in parcels:
                        if parcel.future is None:
                            parcel.future = self._hold(self._send, parcel)
                    jobs = self._jobs(function, tasks)
                results = self._run(_merge_tree(jobs, merge))
                self._release([parcel.future for parcel in parcels if parcel.once])
                return reduce(merge, results)
            except (FutureCancelledError, FuturesCancelledError, OSError):
                if (tries := tries + 1) == _TRIES:
                    raise
                with self._parcel_lock:
                    self._forget_lost([parcel for parcel in parcels if parcel.future is not None])

    def _seats(self) -> list[str]:
        """The address of each worker that is there now, once for each of its threads."""
        threads = self._client.nthreads()
        turns = range(max(threads.values(), default=0))
        return [worker for turn in turns for worker in sorted(threads) if turn < threads[worker]]

    def _send(self, parcel: Parcel) -> Any:
        seats = [] if parcel.to_all else self._seats()
        parcel.holder = seats[next(self._turns) % len(seats)] if seats else None
        value = [parcel.make()]
        return self._client.scatter(value, parcel.holder, broadcast=parcel.to_all, hash=False)[0]

    def _jobs(self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Each task prefers the worker with its rows, or else the next in turn.

        Left to itself, the scheduler often puts the few equal tasks of a step on one worker. It
        does place those that need a `Delayed`.
        """
        jobs, seats = [], itertools.cycle(self._seats() or [None])
        for task, seat in zip(tasks, seats, strict=False):
            # Plain values are bound here, or Dask would search them for keys and collections.
            plain = {i: a for i, a in enumerate(task) if not isinstance(a, Parcel | Delayed)}
            remote = [a for i, a in enumerate(task) if i not in plain]
            place = {}
            if seat and not any(isinstance(a, Delayed) for a in remote):
                worker = next((a.holder for a in remote if a.holder), seat)
                place = {"workers": [worker], "allow_other_workers": True}
            with dask.annotate(**place):
                arguments = [a.future if isinstance(a, Parcel) else a for a in remote]
                jobs.append(delayed(_Call(function, plain))(*arguments))
        return jobs

    def _forget_lost(self, parcels: list[Parcel]) -> None:
        holders = self._client.who_has()
        for parcel in parcels:
            if parcel.future.cancelled() or not holders.get(parcel.future.key):
                self._release([parcel.future])
                parcel.future = None

    def _run(self, jobs: list[Any]) -> list[Any]:
        futures = self._hold(partial(self._client.compute, optimize_graph=False), jobs)
        try:
            while not all(future.done() for future in futures):
                checkpoint()
                with suppress(TimeoutError):
                    self._context.copy().run(distributed.wait, futures, timeout=0.25)
            return list(self._client.gather(futures))
        finally:
            self._release(futures)

    def _hold(self, call: Callable[[Any], Any], argument: Any) -> Any:
        def deliver() -> Any:
            result = call(argument)
            self._held |= {id(future): future for future in distributed.futures_of(result)}
            return result

        return self._courier.submit(deliver).result()

    def _release(self, futures: list[Any]) -> None:
        for future in futures:
            future.release()
            self._held.pop(id(future), None)


def _merge_tree(jobs: list[Any], merge: Callable[[Any, Any], Any]) -> list[Any]:
    """A few jobs that merge the results of many."""
    while len(jobs) > _FAN_IN:
        jobs = [delayed(_Merge(merge))(*jobs[span]) for span in spans(len(jobs), _FAN_IN)]
    return jobs


class _Call:
    def __init__(self, function: Callable[..., Any], plain: dict[int, Any]) -> None:
        self.function, self.plain = function, plain
        self.__name__ = "kernelkit"

    def __call__(self, *remote: Any) -> Any:
        rest, count = iter(remote), len(self.plain) + len(remote)
        return self.function(
            *(self.plain[i] if i in self.plain else next(rest) for i in range(count))
        )


class _Merge:
    def __init__(self, merge: Callable[[Any, Any], Any]) -> None:
        self.merge = merge
        self.__name__ = "kernelkit_merge"

    def __call__(self, *parts: Any) -> Any:
        return reduce(self.merge, parts)
