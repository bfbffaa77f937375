"""Between objects and plain JSON values, by way of records and the registered classes."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelkit.data.transforms import function_name
from kernelkit.fields import Fields, FormatError, Group, Unstorable
from kernelkit.kernels.base import Kernel
from kernelkit.mercer.report import abbreviated
from kernelkit.registry import CLASSES, TAGS, full_name
from kernelkit.storage import classes
from kernelkit.storage.container import MAX_NESTING, describe, is_plain, raw_bytes

#: References to one array. Without a limit, a small file could stand for a vast model.
MAX_USES = 16

#: "type" holds the tag, so a field with a name like these is stored with one more underscore.
_LIKE_TYPE = re.compile("type_*")


class Record(NamedTuple):
    """How one kind of value is stored: as a JSON object, whose "type" is the `tag`.

    Attributes
    ----------
    kinds : the exact classes that it is for; those of pandas by name, so as not to import it
    fields : from a value to its fields, which are encoded in turn
    build : from the decoded fields to the value
    when : which values of those classes it is for
    """

    tag: str
    kinds: tuple[type | str, ...]
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[[Fields], Any]
    when: Callable[[Any], Any] = lambda value: True


class NotStorableError(TypeError, ValueError):
    """A part of a model is code, or something else that the format has no record for."""


class Encoder:
    """Turns objects into JSON values, and gathers their distinct `arrays`."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.arrays: list[Any] = []
        self._known: dict[tuple[str, bytes], tuple[int, int]] = {}  # the index, and its uses
        self._records: dict[type | str, list[Record]] = {}
        for record in records:
            for kind in record.kinds:
                self._records.setdefault(kind, []).append(record)

    def encode(self, value: Any, where: str, depth: int = 2) -> Any:
        """The JSON for a value. `where` says which part of the model it is."""
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and math.isfinite(value)):
            return value
        if depth > MAX_NESTING:
            value = Unstorable(f"it is nested more than {MAX_NESTING} deep, or holds itself")
        elif kind is list:
            return [self.encode(item, where, depth + 1) for item in value]
        elif kind is np.ndarray and is_plain(value.dtype.str.replace(">", "<")):
            return {"type": "array", "index": self._index(value)}
        tag, fields = (None, value) if type(value) is Group else self._record(value, where)
        node = {} if tag is None else {"type": tag}
        for name, field in fields.items():
            key = f"{name}_" if _LIKE_TYPE.fullmatch(name) else name
            node[key] = self.encode(field, f"{where}.{name}", depth + 1)
        return node

    def _record(self, value: Any, where: str) -> tuple[str, dict[str, Any]]:
        kind = type(value)
        if kind in TAGS:
            return TAGS[kind], classes.fields_of(value)
        key = f"pandas.{kind.__name__}" if kind.__module__.split(".")[0] == "pandas" else kind
        for record in self._records.get(key, ()):
            if record.when(value):
                return record.tag, record.fields(value)
        raise NotStorableError(
            f"{where:.200} can't be saved: {_fault(value)}. You can also take it out, or use "
            "pickle, which stores anything but runs code when it loads"
        )

    def _index(self, array: Any) -> int:
        by_columns = array.ndim == 2 and array.strides[0] < array.strides[1]
        array = np.asarray(array, array.dtype.newbyteorder("<"), "F" if by_columns else "C")
        key = str(describe(array)), hashlib.sha256(raw_bytes(array)).digest()
        index, uses = self._known.get(key, (0, MAX_USES))
        if uses == MAX_USES:
            index, uses = len(self.arrays), 0
            self.arrays.append(array)
        self._known[key] = index, uses + 1
        return index


def _fault(value: Any) -> str:
    name = full_name(type(value))
    if isinstance(value, Unstorable):
        return value.what
    if isinstance(value, Kernel) and value._runs_user_code:
        return f"{abbreviated(value)} holds your own code, and a file holds only data"
    if callable(value) and not isinstance(value, Kernel):
        return f"{function_name(value):.200} is code, and a file holds only data"
    if isinstance(value, np.ndarray):
        return f"the format has no place for this {name} of {value.dtype}"
    return (
        f"the class {name} is not registered. If it is yours, put kernelkit.extend's "
        f'@register("mypackage.{type(value).__name__}") above it and its other decorators'
    )


class Decoder:
    """Turns JSON values into objects. Only the records' and the registered classes' code runs.

    `upgrade` is given each record's tag and fields before that is built, if the file is old.
    """

    def __init__(
        self,
        records: Sequence[Record],
        arrays: Sequence[Any],
        upgrade: Callable[[str, Fields], None] | None,
    ) -> None:
        self._builders: dict[str, Callable[[Fields], Any]] = {"array": self._array}
        self._builders |= {record.tag: record.build for record in records}
        self._builders |= {tag: partial(classes.build, kind) for tag, kind in CLASSES.items()}
        self._arrays = arrays
        self._upgrade = upgrade
        self._uses = Counter[int]()
        self._opened: list[Fields] = []

    def decode_all(self, content: Any) -> Any:
        """The value of a file's whole content, in which no field may be left over."""
        with np.errstate(all="ignore"):
            value = self._decode(content, "content")
        for fields in self._opened:
            for name in fields.take_rest():
                fields.refuse(f"{name:.60}", "is not a field of the format")
        return value

    def _decode(self, node: Any, where: str) -> Any:
        if type(node) is list:
            return [self._decode(item, where) for item in node]
        if type(node) is not dict:
            return node
        tag = node.pop("type", None)
        if tag is None and not node:
            raise FormatError(f"{where} is an object with no fields")
        if tag is not None and not (isinstance(tag, str) and tag in self._builders):
            raise FormatError(
                f"{where} has the unknown type {tag!r:.200}; if that is a class's tag, first "
                "import the module that registers it"
            )
        fields = Fields({}, where)
        for key, value in node.items():
            name = key[:-1] if _LIKE_TYPE.fullmatch(key) else key
            fields.values[name] = self._decode(value, f"{where}.{name:.60}")
        self._opened.append(fields)
        return fields if tag is None else self._build(tag, fields)

    def _build(self, tag: str, fields: Fields) -> Any:
        try:
            if self._upgrade is not None:
                self._upgrade(tag, fields)
            return self._builders[tag](fields)
        except (FormatError, MemoryError):
            raise
        except Exception as error:  # constructors check too, each in its own way
            raise FormatError(f"{fields.where} is not a valid {tag}: {error!s:.400}") from None

    def _array(self, fields: Fields) -> Any:
        index = int(fields.whole("index", 0, len(self._arrays) - 1))
        self._uses[index] += 1
        fields.require(self._uses[index] <= MAX_USES, "index", f"recur at most {MAX_USES} times")
        # Arrays that were merely equal must not come back as one, which the user might write to.
        return self._arrays[index] if self._uses[index] == 1 else self._arrays[index].copy("K")
