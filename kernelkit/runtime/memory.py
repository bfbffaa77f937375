"""How much memory a job may take."""

from pathlib import Path

import psutil
import sklearn

from kernelkit.errors import TooLargeError

_ALWAYS_FITS = 2**26  # asking the system takes longer than a small job
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def working_bytes() -> int:
    """The budget for memory that we take by choice: scikit-learn's `working_memory`."""
    return int(sklearn.get_config()["working_memory"] * 2**20)


def require(size: float, job: str, way_around: str) -> None:
    """Refuse a job that the user asked for if its `size` in bytes is more than there is."""
    if size <= _ALWAYS_FITS:
        return
    available = psutil.virtual_memory().available
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        available = min(available, int(limit))
    if size > available:
        raise TooLargeError(
            f"{job} needs {size / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB "
            f"are available; {way_around}"
        )
