"""How much memory a job may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil
import sklearn

from kernelkit.errors import TooLargeError
from kernelkit.tuning import MEMORY_UNCHECKED_BYTES

_ROOT = Path("/")


class _GroupFiles(NamedTuple):
    """Where one version of Linux's control groups describes memory."""

    mount: str
    limit: str
    usage: str
    cached: tuple[str, str]  # the lines of `memory.stat` for the file cache, which can be freed


_VERSION_1 = _GroupFiles(
    mount="sys/fs/cgroup/memory",
    limit="memory.limit_in_bytes",
    usage="memory.usage_in_bytes",
    cached=("total_active_file", "total_inactive_file"),
)
_VERSION_2 = _GroupFiles(
    mount="sys/fs/cgroup",
    limit="memory.max",
    usage="memory.current",
    cached=("active_file", "inactive_file"),
)


def working_bytes() -> int:
    """The budget for memory that we take by choice: scikit-learn's `working_memory`."""
    return int(sklearn.get_config()["working_memory"] * 2**20)


def require(size: float, job: str, way_around: str) -> None:
    """Refuse a job that the user asked for if its `size` in bytes is more than there is."""
    if size <= MEMORY_UNCHECKED_BYTES:
        return
    available = min([psutil.virtual_memory().available, *_room_in_groups()])
    if size > available:
        raise TooLargeError(
            f"{job} needs {size / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB "
            f"are available; {way_around}"
        )


def _room_in_groups() -> Iterator[int]:
    """The bytes left in this process's control group, and in each group above it."""
    with suppress(OSError):  # not Linux
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                files = _VERSION_1 if controllers else _VERSION_2
                group = PurePosixPath(path.lstrip("/"))
                for each in (group, *group.parents):
                    # A container may not see the group, and the limit may be the word "max".
                    with suppress(OSError, ValueError):
                        yield _room(_ROOT / files.mount / each, files)


def _room(group: Path, files: _GroupFiles) -> int:
    room = int((group / files.limit).read_text())
    with suppress(OSError):  # some sandboxes show only the limit
        room -= int((group / files.usage).read_text())
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        room += sum(int(counts.get(name, 0)) for name in files.cached)
    return max(0, room)
