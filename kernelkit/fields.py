"""The fields of a saved record. A file may hold anything, so each is checked as it is taken."""

from __future__ import annotations

from itertools import chain, repeat
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

WHOLE = (int, np.integer)
NUMBER = (*WHOLE, float, np.floating)
FLAG = (bool, np.bool_)
NONE = type(None)

#: A length in a shape: a number, a word for one, or `None` for any.
Length = int | str | None

LARGEST = 2**63 - 1


class FormatError(Exception):
    """Why some bytes are not a saved model. The caller knows which file they came from."""


class Group(dict[str, Any]):
    """Fields that mean something only within their record. They become an object with no tag."""


class Unstorable(NamedTuple):
    """Stands in a field for a part that has no place in the format."""

    what: str


class Fields:
    """The decoded fields of one JSON object. A file is refused if one of them is never taken.

    In a shape, `None` stands for any length. A word stands for the same length wherever it
    occurs, which `lengths` holds.
    """

    def __init__(self, values: dict[str, Any], where: str) -> None:
        self.values = values
        self.where = where
        self.taken: set[str] = set()
        self.lengths: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def refuse(self, name: str, fault: str) -> NoReturn:
        """Raise the error for a field."""
        raise FormatError(f"{self.where}.{name} {fault}")

    def require(self, condition: Any, name: str, wanted: str) -> None:
        """Refuse a field, saying what it must do or be, unless the condition holds."""
        if not condition:
            self.refuse(name, f"must {wanted}")

    def take(self, name: str, *kinds: type) -> Any:
        """A field of one of these types, or of any if none is given."""
        if name not in self:
            self.refuse(name, "is missing")
        self.taken.add(name)
        value = self.values[name]
        if kinds and not is_one_of(value, kinds):
            self.refuse(name, f"must be {_either(kinds)}, not {_either([type(value)])}")
        return value

    def take_rest(self) -> dict[str, Any]:
        """All the fields that have not been taken yet."""
        return {name: self.take(name) for name in self.values if name not in self.taken}

    def take_group(self, name: str) -> dict[str, Any]:
        """All the fields of a group, or none if it is null."""
        return {} if self.is_null(name) else self.group(name).take_rest()

    def is_null(self, name: str) -> bool:
        """Whether a field is null."""
        return self.take(name) is None

    def group(self, name: str) -> Fields:
        """A field that is an object with no tag."""
        return self.take(name, Fields)  # type: ignore[no-any-return]

    def items(self, name: str, *kinds: type) -> list[Any]:
        """A list, with items of these types."""
        items: list[Any] = self.take(name, list)
        fits = all(is_one_of(item, kinds) for item in items)
        self.require(fits, name, f"hold only {_either(kinds)}")
        return items

    def whole(self, name: str, lowest: int = 0, highest: int = LARGEST) -> Any:
        """A whole number in a closed range."""
        value = self.take(name, *WHOLE)
        self.require(lowest <= value <= highest, name, f"be from {lowest} to {highest}")
        return value

    def array(self, name: str, dtypes: str, *shape: Length, or_sparse: bool = False) -> Any:
        """An array of this shape. `dtypes` lists the allowed ones, if not all are."""
        kinds = (np.ndarray, sparse.csr_array) if or_sparse else (np.ndarray,)
        array = self.take(name, *kinds)
        self.require(not np.ma.isMaskedArray(array), name, "have no mask")
        if dtypes and array.dtype.name not in dtypes.split():
            self.refuse(name, f"must hold {' or '.join(dtypes.split())}, not {array.dtype}")
        lengths = [
            self.lengths.setdefault(each, own) if isinstance(each, str) else each
            for each, own in zip(shape, chain(array.shape, repeat(0)), strict=False)
        ]
        pairs = zip(lengths, array.shape, strict=False)
        if array.ndim != len(shape) or any(wanted not in (None, own) for wanted, own in pairs):
            wanted = ", ".join("any" if length is None else str(length) for length in lengths)
            self.refuse(name, f"must have the shape ({wanted}), not {array.shape}")
        return array

    def floats(self, name: str, *shape: Length, or_sparse: bool = False) -> Any:
        """An array of finite numbers."""
        array = self.array(name, "float64", *shape, or_sparse=or_sparse)
        stored = array.data if sparse.issparse(array) else array
        self.require(np.isfinite(stored).all(), name, "be finite")
        return array

    def indices(self, name: str, count: Length, below: int = LARGEST, lowest: int = 0) -> Any:
        """A vector of whole numbers in a half-open range."""
        array = self.array(name, "int32 int64", count)
        fits = not len(array) or lowest <= int(array.min()) <= int(array.max()) < below
        self.require(fits, name, f"hold numbers from {lowest} to {below - 1}")
        return array

    def fitted(self, name: str, *kinds: type) -> Any:
        """An estimator of one of these classes, which has been fitted."""
        found = self.take(name, *kinds)
        self.require(any(key.endswith("_") for key in vars(found)), name, "be fitted")
        return found


def is_one_of(value: Any, kinds: tuple[type, ...]) -> bool:
    """As `isinstance`, but a truth value or a duration does not pass for a whole number."""
    if isinstance(value, bool | np.timedelta64):
        return type(value) in kinds
    return isinstance(value, kinds)


def _either(kinds: Any) -> str:
    words = {Fields: "a group of fields", NONE: "null"}
    return " or ".join(dict.fromkeys(words.get(kind, kind.__name__) for kind in kinds))
