"""Attributes that are computed, and modules that are imported, on first use."""

import functools
import importlib
import os
import threading
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

_importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire,
        after_in_parent=_importing.release,
        after_in_child=_importing.release,
    )


def import_on_use(name: str) -> Any:
    """Import a module during a fit. A fork waits for it, or the child could never import it."""
    with _importing:
        return importlib.import_module(name)


class cached_property(functools.cached_property[T]):  # noqa: TID251
    """`functools.cached_property` without its lock.

    Python 3.11 has one lock for all instances, which a child keeps for ever if it is forked while
    another thread computes a value. Here threads that race may each compute it, and all get the
    first result. Being a subclass, it also works in the slotted classes of attrs.
    """

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
