"""Keeping machine code in the user's cache folder, under a key that covers all it depends on."""

import hashlib
import os
import sys
import time
import uuid
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from types import ModuleType

import numpy as np
import platformdirs

_IMPORTED_AT = time.time()


def read(key: str) -> bytes | None:
    """What was written under `key`, unless its file is missing or damaged."""
    with suppress(OSError):
        checksum, _, content = _path(key).read_bytes().partition(b"\n")
        if checksum == _checksum(key, content):
            return content
    return None


def write(key: str, content: bytes) -> None:
    """Keep `content` if the folder can be written. Other processes see all of it or none."""
    draft = _path(f"{key}.{uuid.uuid4().hex}")
    with suppress(OSError):
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(key, content) + b"\n" + content)
            draft.replace(_path(key))
        finally:
            draft.unlink(missing_ok=True)


def _path(key: str) -> Path:
    folder = os.environ.get("KERNELKIT_CACHE_DIR") or platformdirs.user_cache_dir("kernelkit")
    return Path(folder, f"{key}.bin")


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).hexdigest().encode()


def sources_of(name: str) -> list[str]:
    """A line for each of our modules that compiled code in the module `name` can reach.

    Those are the modules that it imports from, and so on through all that hold compiled code.
    numba builds the value of a global into the code, so their public constants count too, wherever
    these come from.
    """
    lines: dict[str, str] = {}
    waiting = {name}
    while waiting:
        name = waiting.pop()
        namespace = vars(sys.modules[name])
        lines[name] = _file_digest(namespace["__file__"])
        origins = {_origin(value) for value in namespace.values()}
        if any(origin.startswith(("numba", "kernelkit.runtime.jit")) for origin in origins):
            constants = {
                key: value
                for key, value in namespace.items()
                if isinstance(value, Number | str | tuple | np.dtype) and not key.startswith("_")
            }
            lines[name] += repr(constants)
            waiting |= {each for each in origins if each.startswith("kernelkit.")} - lines.keys()
    return [f"{name} {line}" for name, line in sorted(lines.items())]


def _origin(value: object) -> str:
    """The name of the module that defines a function or a class, or of a module itself."""
    return str(getattr(value, "__name__" if isinstance(value, ModuleType) else "__module__", ""))


@cache
def _file_digest(file: str) -> str:
    if _IMPORTED_AT < os.path.getmtime(file) < time.time():
        return uuid.uuid4().hex  # after an upgrade, the file is not the code that is running
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
