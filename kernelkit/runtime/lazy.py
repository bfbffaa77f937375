"""Attributes that are computed on first use."""

import functools
from typing import TYPE_CHECKING, TypeVar

T = TypeVar("T")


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
