"""Replacing a file in one step."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` if the block ends well and is removed if not.

    It gets the mode of the file that it replaces, or else what the umask leaves. A link is kept,
    and its target replaced.
    """
    target = Path(os.path.realpath(path))
    if (exists := target.exists()) and not target.is_file():
        raise ValueError(f"{os.fspath(path)} is a folder or a device; give the path of a file")
    mode = stat.S_IMODE(target.stat().st_mode) if exists else 0o666
    draft = target.with_name(f".kernelkit-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "x+b", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if exists:
            draft.chmod(mode)
        os.replace(draft, target)
    except OSError as error:  # the draft's name would mean nothing to the user
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
