"""A real Dask cluster on this machine, for tests and benchmarks."""

from contextlib import contextmanager
from importlib.util import find_spec
from unittest import SkipTest


def two_workers(memory_limit="4GiB", current=True):
    """A client of two processes with one thread each."""
    return local_client(current, n_workers=2, memory_limit=memory_limit)


@contextmanager
def local_client(current=True, **options):
    """A client of workers with one thread each, on the loopback address alone."""
    if not find_spec("distributed"):
        raise SkipTest("needs the extra dask")
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even with no dashboard the scheduler serves its health, by default on one fixed port.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
        **options,
    )
    with cluster, Client(cluster, set_as_default=current) as client:
        yield client
