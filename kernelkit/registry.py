"""The tags by which classes are known outside Python: in saved files, and as `backend=` names."""

from collections.abc import Callable
from typing import TypeVar

C = TypeVar("C", bound=type)

#: By tag, the class that has been registered under it.
CLASSES: dict[str, type] = {}


def register(tag: str) -> Callable[[C], C]:
    """A class decorator that lets `save` and `load` handle a kernel or a learner.

    A backend that is registered can be asked for by its tag. Start the tag with the name of your
    package, and never change it: files hold it. A subclass needs a tag of its own.
    """
    if not isinstance(tag, str) or not tag:
        raise TypeError(f'register takes a tag, as in @register("mypackage.MyKernel"), not {tag!r}')

    def decorate(kind: C) -> C:
        known = CLASSES.get(tag, kind)
        if _full_name(known) != _full_name(kind):  # a notebook may define one class many times
            raise ValueError(
                f"the tag {tag!r} is registered for two classes: {_full_name(known)} and "
                f"{_full_name(kind)}"
            )
        CLASSES[tag] = kind
        return kind

    return decorate


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
