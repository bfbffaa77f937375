"""The tags by which classes are known outside Python: in saved files, and as `backend=` names."""

from collections.abc import Callable
from typing import TypeVar

C = TypeVar("C", bound=type)

#: By tag, the class that has been registered under it.
CLASSES: dict[str, type] = {}
#: By class, the tag that it is saved under.
TAGS: dict[type, str] = {}
#: The tags that the file format has for values, such as arrays and dates.
VALUE_TAGS: set[str] = set()


def register(tag: str) -> Callable[[C], C]:
    """A class decorator that lets `save` and `load` handle a kernel, a learner or a part of one.

    Start the tag with the name of your package, and never change it: files hold it. A subclass
    needs a tag of its own. A backend that is registered can be asked for by its tag.

    An attrs class is saved as its fields. Any other class, and any with a `fit`, is saved as its
    constructor's parameters and its other attributes. A class may also define these methods:

    - `load_fit(self, fit)` checks the attributes of a fitted object that has just been loaded,
      which `fit` offers as `Fields`. `save_fit(self, fit)` edits the dict of them that is about to
      be written, to leave out what `load_fit` can work out.
    - `save_fields(self)` returns a dict to be written in place of all that, and the class method
      `load_fields(cls, fields)` builds the object from it.
    """
    if not isinstance(tag, str) or not tag:
        raise TypeError(f'register takes a tag, as in @register("mypackage.MyKernel"), not {tag!r}')
    if tag in VALUE_TAGS:
        raise ValueError(f"the tag {tag!r} belongs to the file format; start yours with a prefix")

    def decorate(kind: C) -> C:
        known = CLASSES.get(tag, kind)
        if full_name(known) != full_name(kind):  # a notebook may define one class many times
            raise ValueError(
                f"the tag {tag!r} is registered for two classes: {full_name(known)} and "
                f"{full_name(kind)}"
            )
        CLASSES[tag] = kind
        TAGS[kind] = tag
        return kind

    return decorate


def full_name(kind: type) -> str:
    """A class's name, after its module's."""
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
