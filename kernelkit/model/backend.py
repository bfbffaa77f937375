"""Where a fit runs. This is the only module that imports the Dask backend, and only on demand."""

import importlib.util
from collections.abc import Callable
from typing import Any, ClassVar, Self

from kernelkit.data.batches import LocalRows, Rows
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.kernels.binding import BoundKernel
from kernelkit.registry import CLASSES, register


@register("cpu")
class Backend:
    """This process's threads. Subclass it to compute the kernel elsewhere.

    Each fit enters one as a context manager, and leaves it however the fit ends.
    """

    #: Whether `rows` takes a Dask array as it is. Otherwise such an array is loaded first.
    reads_dask_arrays: ClassVar[bool] = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Release all that the fit has used."""

    def gram(self, kernel: BoundKernel) -> Gram:
        """For an exact fit: the matrix among the kernel's centres, which are the training rows."""
        return kernel.gram()

    def rows(self, rows: LocalRows) -> Rows:
        """For a fit at low rank: the training rows, wherever the passes over them are to run."""
        return rows

    def against(self, kernel: BoundKernel, table: Table) -> Gram:
        """For prediction: the matrix between new rows and the centres. It is not entered for it."""
        return kernel.against(table)


CPU = Backend()


@register("dask")
class DaskBackend(Backend):
    """The workers of the current Dask client."""

    reads_dask_arrays = True

    def __enter__(self) -> Self:
        if not all(map(importlib.util.find_spec, ("dask", "distributed"))):
            raise ImportError(
                'backend="dask" needs Dask distributed; run pip install ".[dask]" in a clone'
            )
        from kernelkit.gram.backends.dask.cluster import Cluster

        self._cluster = Cluster()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cluster.close()

    def gram(self, kernel: BoundKernel) -> Gram:
        from kernelkit.gram.backends.dask.operator import DaskGram

        local = kernel.gram()
        if kernel.has_cheap_products:  # they take less time than sending the rows would
            return local
        return DaskGram(local, kernel.gram, self._cluster)

    def rows(self, rows: LocalRows) -> Rows:
        from kernelkit.gram.backends.dask.rows import RemoteRows

        return RemoteRows(self._cluster, rows)


def backend_from(choice: Any) -> Backend:
    """The backend that a learner's parameter asks for: by its tag, or the object itself."""
    if isinstance(choice, Backend):
        return choice
    if isinstance(choice, str) and issubclass(CLASSES.get(choice, object), Backend):
        return CLASSES[choice]()  # type: ignore[no-any-return]
    tags = " or ".join(f'"{tag}"' for tag, kind in CLASSES.items() if issubclass(kind, Backend))
    if choice == "cuda":
        raise ValueError(f"this version of kernelkit has no CUDA backend; use backend={tags}")
    raise ValueError(f"backend must be {tags}, not {choice!r}")


def lazily(function: Callable[[Any, int], Any], X: Any, empty: Any) -> Any:
    """`function(block, its first row)` on each block of a Dask array; `empty` is that of none."""
    from kernelkit.gram.backends.dask.lazy import map_rows

    return map_rows(function, X, empty)
