"""`save` and `load`."""

import os
from typing import Any, BinaryIO

from kernelkit.fields import FormatError
from kernelkit.kernels.base import Kernel
from kernelkit.registry import VALUE_TAGS
from kernelkit.storage import arrays, container, splitters, values, version1
from kernelkit.storage.atomic import replacing
from kernelkit.storage.tree import Decoder, Encoder

RECORDS = [*values.RECORDS, *arrays.RECORDS, *splitters.RECORDS]
VALUE_TAGS.update(["array"], [record.tag for record in RECORDS])


def save(model_or_kernel: Any, path: str | os.PathLike[str]) -> None:
    """Write a kernel or a learner, fitted or not, to a file that every later release can load.

    The file replaces any at `path` in one step, once it has been read back. Your own classes need
    `register`. Code, such as a `Function` or a callable scorer, is refused before any is written.
    """
    encoder = Encoder(RECORDS)
    if isinstance(model_or_kernel, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path")
    content = encoder.encode(model_or_kernel, type(model_or_kernel).__name__)
    if not _is_kernel_or_learner(model_or_kernel):
        raise TypeError(
            f"save takes a kernel or a learner, not a {type(model_or_kernel).__name__}; use pickle"
        )
    with replacing(path) as file:
        container.write(file, content, encoder.arrays)
        try:
            _read(file)
        except FormatError as error:
            raise ValueError(
                f"this {type(model_or_kernel).__name__} can't be saved, since it would not load: "
                f"{error}. If it was changed by hand, undo that or use pickle"
            ) from None


def load(path: str | os.PathLike[str]) -> Any:
    """The kernel or learner that `save` wrote. It imports nothing, so register classes first.

    A file that is damaged, foreign, inconsistent or from a newer format raises `ValueError`.
    """
    with open(name := os.fspath(path), "rb") as file:
        try:
            return _read(file)
        except FormatError as error:
            raise ValueError(f"{name} can't be loaded: {error}") from None


def _read(file: BinaryIO) -> Any:
    version, content, stored = container.read(file)
    upgrade = version1.upgrade if version == 1 else None
    found = Decoder(RECORDS, stored, upgrade).decode_all(content)
    if not _is_kernel_or_learner(found):
        raise FormatError("it holds neither a kernel nor a learner")
    return found


def _is_kernel_or_learner(value: Any) -> bool:
    return isinstance(value, Kernel) or hasattr(type(value), "fit")
