"""`save` and `load`."""

import os
from typing import Any, BinaryIO

from sklearn.base import BaseEstimator

from kernelkit.kernels.base import Kernel
from kernelkit.storage import arrays, container, kernels, learners, selection, values
from kernelkit.storage.atomic import replacing
from kernelkit.storage.fields import FormatError
from kernelkit.storage.tree import Decoder, Encoder

RECORDS = [r for module in (values, arrays, kernels, learners, selection) for r in module.RECORDS]


def save(model_or_kernel: Any, path: str | os.PathLike[str]) -> None:
    """Write a kernel or a learner, fitted or not, to a file that every later release can load.

    The file replaces any at `path` in one step, once it has been read back. Your own code, such as
    a `Function`, a subclass or a callable scorer, is refused before anything is written.
    """
    encoder = Encoder(RECORDS)
    if isinstance(model_or_kernel, str | os.PathLike):
        raise TypeError("save takes the model first, and then the path")
    content = encoder.encode(model_or_kernel, type(model_or_kernel).__name__)
    if not isinstance(model_or_kernel, Kernel | BaseEstimator):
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
    """The kernel or learner that `save` wrote. Nothing that the file names is imported or called.

    A file that is damaged, foreign, inconsistent or from a newer format raises `ValueError`.
    """
    with open(name := os.fspath(path), "rb") as file:
        try:
            return _read(file)
        except FormatError as error:
            raise ValueError(f"{name} can't be loaded: {error}") from None


def _read(file: BinaryIO) -> Any:
    content, stored = container.read(file)
    found = Decoder(RECORDS, stored).decode_all(content)
    if not isinstance(found, Kernel | BaseEstimator):
        raise FormatError("it holds neither a kernel nor a learner")
    return found
