"""The bytes of a file: a header, a JSON document, the arrays end to end, and a checksum.

Nothing is compressed, so reading allocates no more for arrays than the file's own size.
"""

import json
import math
import os
import re
import struct
import sys
import zlib
from collections.abc import Sequence
from typing import Any, BinaryIO, NoReturn

import numpy as np

from kernelkit.fields import FormatError
from kernelkit.runtime import memory

MAGIC = b"\x89kernelkit\r\n\x1a\n"
VERSION = 2
HEADER = struct.Struct("<14sHQQ")  # the magic, the version, and the bytes of JSON and of arrays
CHECKSUM = struct.Struct("<I")

#: Levels of JSON. The deepest kernel takes 200 of them.
MAX_NESTING = 240
#: The product of an empty array's other lengths. Even such an array can be summed or iterated over.
MAX_EMPTY_SIZE = 2**24

_DTYPE = (
    r"\|(b1|[iu]1|S[1-9]\d{0,7})|<([iuf][248]|U[1-9]\d{0,7}"
    r"|[Mm]8\[([1-9]\d{0,3})?([YMWDhms]|[munpfa]s)\])"
)
_FOREIGN = {
    b"\x80": "a pickle, which could run code",
    b"PK": "a zip archive, such as an .npz",
    b"\x93NUMPY": "an .npy array",
    b"\x1f\x8b": "compressed with gzip",
}


def is_plain(dtype: Any) -> bool:
    """Whether this is the spelling of a type of array that a file may hold."""
    return isinstance(dtype, str) and re.fullmatch(_DTYPE, dtype, re.ASCII) is not None


def describe(array: Any) -> dict[str, Any]:
    """A contiguous array's entry in the document. Its order stays, since rounding depends on it."""
    order = "C" if array.flags.c_contiguous else "F"
    return {"dtype": array.dtype.str, "shape": list(array.shape), "order": order}


def raw_bytes(array: Any) -> Any:
    """A view of a contiguous array's memory."""
    return array.ravel("K").view(np.uint8)


def write(file: BinaryIO, content: Any, arrays: Sequence[Any]) -> None:
    """Write plain JSON values, and the contiguous little-endian arrays that they refer to."""
    document = {"arrays": [describe(array) for array in arrays], "content": content}
    # Escapes would not do: two lone surrogates in a row would come back as one character.
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    encoded, checksum = text.encode(errors="surrogatepass"), 0
    header = HEADER.pack(MAGIC, VERSION, len(encoded), sum(array.nbytes for array in arrays))
    for piece in (header, encoded, *map(raw_bytes, arrays)):
        file.write(piece)
        checksum = zlib.crc32(piece, checksum)
    file.write(CHECKSUM.pack(checksum))


def read(file: BinaryIO) -> tuple[int, Any, list[Any]]:
    """The format version, the content and the arrays of a whole file."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(HEADER.size)
    version, text_size, array_size = _read_header(header, size)
    memory.require(size, f"loading {file.name}", "free some, or use a larger machine")
    text = file.read(text_size)
    document = _parse(text)
    layouts = [_layout(entry, size) for entry in document["arrays"]]
    declared = sum(math.prod(shape) * dtype.itemsize for shape, dtype, _ in layouts)
    if declared != array_size:
        raise FormatError(f"its arrays declare {declared:,} bytes, but it holds {array_size:,}")
    arrays, checksum = [np.empty(*layout) for layout in layouts], zlib.crc32(header + text)
    for piece in map(raw_bytes, arrays):
        file.readinto(piece)  # type: ignore[attr-defined]
        checksum = zlib.crc32(piece, checksum)
    if file.read() != CHECKSUM.pack(checksum):
        raise FormatError("it is damaged: its checksum does not match")
    return version, document["content"], [*map(_checked, arrays)]


def _read_header(header: bytes, size: int) -> tuple[int, int, int]:
    if not header:
        raise FormatError("it is empty")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        guess = "".join(
            f" (it seems to be {v})" for k, v in _FOREIGN.items() if header.startswith(k)
        )
        raise FormatError(f"it is not a file that kernelkit.save wrote{guess}")
    if len(header) < HEADER.size:
        raise FormatError("it is truncated, within its header")
    _, version, text_size, array_size = HEADER.unpack(header)
    if version > VERSION:
        raise FormatError(
            f"its format version is {version}, newer than the {VERSION} that this release reads; "
            "upgrade kernelkit"
        )
    if not version:
        raise FormatError("it is damaged: there is no format version 0")
    if (declared := HEADER.size + text_size + array_size + CHECKSUM.size) != size:
        fault = "truncated or damaged" if declared > size else "damaged"
        raise FormatError(f"it is {fault}: it declares a size of {declared:,} bytes, not {size:,}")
    return version, text_size, array_size


def _parse(text: bytes) -> dict[str, Any]:
    # The parser recurses, so the depth is measured first, on the brackets outside strings.
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(b"".join(unescaped.split(b'"')[::2]), np.uint8) | 0x20  # [ becomes {
    brackets = marks[(marks == ord("{")) | (marks == ord("}"))]
    if np.where(brackets == ord("{"), 1, -1).cumsum().max(initial=0) > MAX_NESTING:
        raise FormatError(f"its JSON is nested more than {MAX_NESTING} deep")
    try:
        document = json.loads(text.decode(errors="surrogatepass"), parse_constant=_not_json)
    except ValueError as error:
        raise FormatError(f"it is damaged: its JSON can't be read ({error})") from None
    if not (_has_keys(document, "arrays", "content") and isinstance(document["arrays"], list)):
        raise FormatError('it is damaged: its JSON must hold a list of "arrays", and "content"')
    return document  # type: ignore[no-any-return]


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _has_keys(node: Any, *keys: str) -> bool:
    return isinstance(node, dict) and node.keys() == set(keys)


def _layout(entry: Any, file_size: int) -> tuple[list[int], Any, Any]:
    if not (_has_keys(entry, "dtype", "shape", "order") and entry["order"] in ("C", "F")):
        raise FormatError("it is damaged: an array must have just a dtype, a shape and an order")
    dtype, shape = entry["dtype"], entry["shape"]
    if not is_plain(dtype):
        raise FormatError(f"an array has the dtype {dtype!r:.40}, which the format does not allow")
    if not (
        isinstance(shape, list)
        and len(shape) <= 8
        and all(type(length) is int and length >= 0 for length in shape)
        and math.prod(filter(None, shape)) <= max(file_size, MAX_EMPTY_SIZE)
    ):
        raise FormatError(f"an array declares the shape {shape!r:.60}, which is out of bounds")
    return shape, np.dtype(dtype), entry["order"]


def _checked(array: Any) -> Any:
    """The array in this machine's byte order, unless its bytes are not values of its type."""
    unit, highest = {"b": ("u1", 1), "U": ("<u4", sys.maxunicode)}.get(array.dtype.kind, ("", 0))
    if unit and raw_bytes(array).view(unit).max(initial=0) > highest:
        raise FormatError(f"an array of {array.dtype} holds bytes that are no such value")
    return array.astype(array.dtype.newbyteorder("="), copy=False)
