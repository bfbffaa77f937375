"""The exceptions that kernelkit defines."""

from typing import Any


class NotMercerError(ValueError):
    """A learner was given a kernel that is refuted on its training rows.

    Attributes
    ----------
    report : the `MercerReport`, with the witness
    """

    def __init__(self, message: str, report: Any) -> None:
        super().__init__(message, report)  # both in `args`, so that it crosses processes
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


class NotAKernelError(TypeError, ValueError):
    """An operation on kernels, such as a difference, that need not give a Mercer kernel."""


class NonFiniteKernelError(ValueError):
    """A part of a kernel gave NaN or infinity on finite input."""


class TooLargeError(MemoryError, ValueError):
    """A job was refused before it started, because it is past a limit on size."""
