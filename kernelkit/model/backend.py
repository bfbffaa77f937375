"""Where a fit runs. This is the only module that imports the Dask backend, and only on demand."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kernelkit.data.batches import LocalRows, Rows, is_dask_array, read_source
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.linear import LinearGram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.kernels.binding import BoundKernel
from kernelkit.runtime import memory

if TYPE_CHECKING:
    from kernelkit.gram.backends.dask.cluster import Cluster


class Backend(NamedTuple):
    """This process, and a cluster if there is one."""

    cluster: Cluster | None = None

    def gram(self, bound: BoundKernel) -> Gram:
        """The matrix among the anchors."""
        local = bound.gram()
        # A product with either of these takes less time than sending its rows would.
        if self.cluster is None or isinstance(local, LinearGram | StoredGram):
            return local
        from kernelkit.gram.backends.dask.operator import DaskGram

        return DaskGram(local, bound.gram, self.cluster)

    def rows(
        self, X: Any, y: Any, sample_weight: Any, supervised: bool, layout: tuple[int, bool]
    ) -> tuple[Rows, tuple[int, ...]]:
        """The user's input as rows in batches, and the shape of one row of y."""
        if is_dask_array(X):
            if self.cluster is not None:
                from kernelkit.gram.backends.dask.rows import ArrayRows

                rows = ArrayRows(self.cluster, X, y, sample_weight, supervised, layout)
                return rows, rows.target_shape
            memory.require(X.nbytes, "loading this Dask array", 'set backend="dask"')
            X = X.compute()
        source = read_source(X)
        count = len(source)
        targets = read_targets(y, count) if supervised else np.empty((count, 0))
        weights = read_weights(sample_weight, count)
        local = LocalRows(source, weights, targets.reshape(count, targets[0].size), *layout)
        if self.cluster is None:
            return local, targets.shape[1:]
        from kernelkit.gram.backends.dask.rows import SentRows

        return SentRows(self.cluster, local), targets.shape[1:]


LOCAL = Backend()


@contextmanager
def open_backend(name: Any) -> Iterator[Backend]:
    """The backend of that name. However the block ends, nothing is left on a cluster."""
    if name == "cpu":
        yield LOCAL
        return
    if name == "cuda":
        raise ValueError(
            'this version of kernelkit has no CUDA backend; use backend="cpu" or "dask"'
        )
    if name != "dask":
        raise ValueError(f'backend must be "cpu" or "dask", not {name!r}')
    if not all(map(importlib.util.find_spec, ("dask", "distributed"))):
        raise ImportError(
            'backend="dask" needs Dask distributed; run pip install ".[dask]" in a clone'
        )
    from kernelkit.gram.backends.dask.cluster import Cluster

    with closing(Cluster()) as cluster:
        yield Backend(cluster)


def lazily(function: Callable[[Any, int], Any], X: Any, empty: Any) -> Any:
    """`function(block, its first row)` on each block of a Dask array; `empty` is that of none."""
    from kernelkit.gram.backends.dask.lazy import map_rows

    return map_rows(function, X, empty)
