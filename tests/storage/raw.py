"""Taking a file apart and putting it together again, from the manual's description alone."""

import json
import math
import struct
import zlib

import numpy as np

MAGIC = b"\x89kernelkit\r\n\x1a\n"


def sealed(body):
    """Some bytes, with their checksum after them."""
    return body + struct.pack("<I", zlib.crc32(body))


def framed(text, payload=b"", version=2):
    """A file with this JSON text and these bytes of arrays."""
    return sealed(MAGIC + struct.pack("<HQQ", version, len(text), len(payload)) + text + payload)


def parts(blob):
    """A file's document, and the bytes of its arrays."""
    (size,) = struct.unpack_from("<Q", blob, 16)
    return json.loads(blob[32 : 32 + size].decode(errors="surrogatepass")), blob[32 + size : -4]


def opened(blob):
    """A file's content, with each array in the place of its reference."""
    (document, payload), arrays, start = parts(blob), [], 0
    for entry in document["arrays"]:
        array = np.frombuffer(payload, entry["dtype"], math.prod(entry["shape"]), start)
        arrays.append(array.reshape(entry["shape"], order=entry["order"]))
        start += array.nbytes

    def fill(node):
        return arrays[node["index"]].copy() if node.get("type") == "array" else node

    return json.loads(json.dumps(document["content"], ensure_ascii=False), object_hook=fill)


def version_of(blob):
    """A file's format version."""
    return struct.unpack_from("<H", blob, 14)[0]


def closed(content, version=2):
    """The inverse of `opened`."""
    entries, payload = [], []

    def refer(array):
        entries.append({"dtype": array.dtype.str, "shape": array.shape, "order": "C"})
        payload.append(array.tobytes())
        return {"type": "array", "index": len(entries) - 1}

    text = json.dumps({"content": content, "arrays": entries}, default=refer, ensure_ascii=False)
    return framed(text.encode(errors="surrogatepass"), b"".join(payload), version)


def slots(node):
    """Each container in some content, with each of its keys."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])
