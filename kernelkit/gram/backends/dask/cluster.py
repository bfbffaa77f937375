"""One fit's use of a Dask cluster: what it has put there, and running tasks on that."""

from __future__ import annotations

import contextvars
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial, reduce
from typing import Any, TypeAlias

import attrs
import dask
import distributed
from dask.delayed import Delayed, delayed
from distributed.client import FutureCancelledError, FuturesCancelledError

from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import checkpoint, spans
from kernelkit.tuning import DASK_MERGE_FAN_IN, DASK_STEP_TRIES

#: The arguments of one call. Any of them may be `Scattered` or `Delayed`.
Task: TypeAlias = tuple[Any, ...]


@attrs.define(eq=False)
class Scattered:
    """What `make()` returns, to be sent when a task first needs it, and again only if it is lost.

    It goes to one worker or `to_all`, and stays until the fit ends unless it is needed just `once`.

    Attributes
    ----------
    turn : which worker's thread it goes to, counting round them all
    future : the value on the cluster, once it is sent
    worker : the address that it went to, if it went to one
    placeholders : the tasks that keep its copies on the workers
    """

    make: Callable[[], Any]
    to_all: bool = False
    once: bool = False
    turn: int = 0
    future: Any = None
    worker: str | None = None
    placeholders: list[Any] = attrs.Factory(list)


class Cluster:
    """The current client, until `close` takes back all that was put on its workers."""

    def __init__(self) -> None:
        with ExitStack() as cleanup:
            # A fit in a task gives up its place on the worker, or its own tasks might find none.
            with suppress(ValueError):  # not inside a task
                cleanup.enter_context(distributed.worker_client())
            self._client = _current_client()
            self._cleanup = cleanup.pop_all()
        self._context = contextvars.copy_context()  # other threads don't know the current client
        self._futures: dict[int, Any] = {}  # all that `close` must release, by id
        self._scatter_lock = threading.Lock()  # a solver's threads share what is scattered
        self._uninterrupted = ThreadPoolExecutor(1, thread_name_prefix="kernelkit-dask")

    def close(self) -> None:
        """Release all data, and with it the tasks that have yet to run."""
        with self._cleanup:
            self._uninterrupted.shutdown(cancel_futures=True)
            self._release([*self._futures.values()])

    @cached_property
    def threads(self) -> int:
        """The number of threads of all workers together."""
        return sum(worker["nthreads"] for worker in self._workers().values())

    @cached_property
    def memory(self) -> int:
        """The bytes that all workers together may use, or 0 if they have no limit."""
        return sum(worker["memory_limit"] or 0 for worker in self._workers().values())

    def persist(self, array: Any) -> Any:
        """A Dask array whose blocks stay on the workers."""
        return self._track(partial(self._client.persist, array))

    def fold(
        self, function: Callable[..., Any], tasks: Sequence[Task], merge: Callable[[Any, Any], Any]
    ) -> Any:
        """Merge `function(*task)` over the tasks in their order, whichever workers run them.

        Dask reruns the tasks of a lost worker, but scattered data must be sent again from here.
        """
        data = [*dict.fromkeys(a for task in tasks for a in task if isinstance(a, Scattered))]
        for tries in itertools.count(1):
            try:
                slots = self._slots()
                with self._scatter_lock:
                    self._scatter_missing(data, slots)
                    turns = zip(tasks, itertools.cycle(slots))
                    jobs = [_job(function, task, worker) for task, worker in turns]
                results = self._compute(_merge_tree(jobs, merge))
                break
            except (FutureCancelledError, FuturesCancelledError, OSError):
                if tries == DASK_STEP_TRIES:
                    raise
                with self._scatter_lock:
                    self._forget_lost(data)
        self._release([each.future for each in data if each.once])
        return reduce(merge, results)

    def _workers(self) -> dict[str, Any]:
        """The workers that take work now, by address. If there is none, it waits for one."""
        while True:
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            if running := {a: w for a, w in sorted(workers.items()) if w["status"] == "running"}:
                return running
            self._compute([delayed(int)()])  # an adaptive cluster starts workers only for tasks

    def _slots(self) -> list[str]:
        """The address of each worker once for each of its threads, with the workers in turn."""
        threads = {address: worker["nthreads"] for address, worker in self._workers().items()}
        turns = range(max(threads.values()))
        return [address for turn in turns for address in threads if turn < threads[address]]

    def _scatter_missing(self, data: list[Scattered], slots: list[str]) -> None:
        for each in data:
            if each.future is None:
                if not each.to_all:
                    each.worker = slots[each.turn % len(slots)]
                each.future = self._track(partial(self._scatter, each))
            if each.to_all and not each.once:
                self._keep_copies(each, len(set(slots)))

    def _scatter(self, data: Scattered) -> Any:
        values = [data.make()]
        try:
            return self._client.scatter(values, data.worker, broadcast=data.to_all, hash=False)[0]
        except KeyError as error:  # the scheduler no longer knows the address
            raise ConnectionError("a Dask worker left just as data was sent to it") from error

    def _keep_copies(self, data: Scattered, count: int) -> None:
        """Dask's active memory manager keeps only as many copies as there are tasks waiting.

        So `count` tasks wait for the data, and for a resource that no worker has.
        """
        if (missing := count - len(data.placeholders)) > 0:
            options = {"key": "kernelkit_keep", "pure": False, "resources": {"kernelkit-keep": 1}}
            submit = partial(self._client.map, id, [data.future] * missing, **options)
            data.placeholders += self._track(submit)

    def _forget_lost(self, data: list[Scattered]) -> None:
        holders = self._client.who_has()
        for each in data:
            if each.future and (each.future.cancelled() or not holders.get(each.future.key)):
                self._release([each.future, *each.placeholders])
                each.future = None
                each.placeholders = []

    def _compute(self, jobs: list[Any]) -> list[Any]:
        futures = self._track(partial(self._client.compute, jobs, optimize_graph=False))
        try:
            while not all(future.done() for future in futures):
                checkpoint()
                with suppress(TimeoutError):
                    self._context.copy().run(distributed.wait, futures, timeout=0.25)
            return list(self._client.gather(futures))
        finally:
            self._release(futures)

    def _track(self, make_futures: Callable[[], Any]) -> Any:
        """Make a call to the client, and note its futures for `close`."""

        def call() -> Any:
            result = make_futures()
            self._futures |= {id(future): future for future in distributed.futures_of(result)}
            return result

        # Ctrl-C reaches only the main thread, where it could come between those two lines.
        if threading.current_thread() is threading.main_thread():
            return self._uninterrupted.submit(call).result()
        # In a task's own context, Dask would scatter everything to that task's worker.
        return contextvars.Context().run(call)

    def _release(self, futures: list[Any]) -> None:
        for future in futures:
            future.release()
            self._futures.pop(id(future), None)


def _current_client() -> Any:
    try:
        return distributed.Client.current()
    except ValueError:
        raise ValueError(
            'backend="dask" needs a Dask client, and there is none; start one first, with '
            '`from distributed import Client; client = Client()`, or use backend="cpu"'
        ) from None


def _job(function: Callable[..., Any], task: Task, next_worker: str) -> Any:
    """A delayed call that prefers the worker with its rows, or else `next_worker`.

    Left to itself, the scheduler often puts the few equal tasks of a step on one worker. It does
    place those that need a `Delayed`.
    """
    # Plain values are bound here, or Dask would search them for keys and collections.
    plain = {i: a for i, a in enumerate(task) if not isinstance(a, Scattered | Delayed)}
    remote = [a for i, a in enumerate(task) if i not in plain]
    placement = {}
    if not any(isinstance(a, Delayed) for a in remote):
        worker = next((a.worker for a in remote if a.worker), next_worker)
        placement = {"workers": [worker], "allow_other_workers": True}
    with dask.annotate(**placement):
        arguments = [a.future if isinstance(a, Scattered) else a for a in remote]
        return delayed(_Call(function, plain))(*arguments)


def _merge_tree(jobs: list[Any], merge: Callable[[Any, Any], Any]) -> list[Any]:
    """A few jobs that merge the results of many."""
    merge_all = _Call(_merge_all, {0: merge})
    while len(jobs) > DASK_MERGE_FAN_IN:
        jobs = [delayed(merge_all)(*jobs[span]) for span in spans(len(jobs), DASK_MERGE_FAN_IN)]
    return jobs


def _merge_all(merge: Callable[[Any, Any], Any], *parts: Any) -> Any:
    return reduce(merge, parts)


class _Call:
    """A function with the arguments at some positions already given."""

    def __init__(self, function: Callable[..., Any], given: dict[int, Any]) -> None:
        self.function, self.given = function, given
        self.__name__ = "kernelkit_merge" if function is _merge_all else "kernelkit"

    def __call__(self, *others: Any) -> Any:
        arguments = list(others)
        for position, value in self.given.items():
            arguments.insert(position, value)
        return self.function(*arguments)
