"""A real Dask cluster on this machine, for tests and benchmarks."""

from contextlib import contextmanager
from importlib.util import find_spec
from unittest import SkipTest


@contextmanager
def two_workers(memory_limit="4GiB", current=True):
    """A client of two processes with one thread each, on the loopback address alone."""
    if not find_spec("distributed"):
        raise SkipTest("needs the extra dask")
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        # Even with no dashboard the scheduler serves its health, by default on one fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    )
    with cluster, Client(cluster, set_as_default=current) as client:
        yield client
