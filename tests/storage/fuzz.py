"""Load mutations of our own files: `python -m tests.storage.fuzz [COUNT] [FIRST SEED]`.

Each must be refused with a `ValueError` that names the file, or else give a model that works. It
may then refuse its input, but only with an error that somebody wrote for the purpose.
"""

import copy
import dis
import faulthandler
import random
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.base import clone

import kernelkit as kk
from kernelkit.gram import bind
from tests.storage import cases, raw
from tests.storage.keep import KEPT

ODD = [None, True, False, 0, 1, -1, 2, 7, 2**31, 2**63, 10**30, 0.0, -1.0, 0.5, 1e308, 5e-324]
ODD += ["", "scale", "age", "os.system", [], [0], [[]], {}, {"type": "float", "text": "nan"}]
DTYPES = ["?", "u1", "i4", "i8", "u8", "f4", "f8", "U2", "S2", "M8[D]"]


def mutate_bytes(blob, rng):
    at, body = rng.randrange(rng.choice([40, len(blob) - 4])), bytearray(blob[:-4])
    length = rng.choice([1, 1, 1, 8])
    body[at : rng.choice([at + length] * 4 + [at, len(body)])] = rng.randbytes(length)
    return raw.sealed(bytes(body)) if rng.random() < 0.85 else bytes(body) + blob[-4:]


def mutate_json(content, rng):
    slots = list(raw.slots(content))
    (node, key), (other, other_key) = rng.choice(slots), rng.choice(slots)
    old, choice = node[key], rng.random()
    if choice < 0.1:
        del node[key]
    elif choice < 0.2 and isinstance(old, list) and old:
        node[key] = rng.choice([old[1:], old + copy.deepcopy(old[-1:]), old[::-1]])
    elif choice < 0.45 and type(old) in (int, float, bool):
        node[key] = type(old)(rng.choice([old + 1, old - 1, -old, old * 1000, not old]))
    elif choice < 0.6:  # the same field of another model, which is wrong in subtler ways
        donor = raw.slots(raw.opened(rng.choice(KEPT).read_bytes()))
        node[key] = rng.choice([n[k] for n, k in donor if k == key] or [None])
    else:
        node[key] = copy.deepcopy(other[other_key] if choice < 0.7 else rng.choice(ODD))


def mutate_array(content, rng):
    slots = [(n, k) for n, k in raw.slots(content) if isinstance(n[k], np.ndarray) and n[k].ndim]
    if not slots:
        return
    node, key = rng.choice(slots)
    old = node[key]
    if rng.random() < 0.5 and old.size and old.dtype.kind in "iuf":
        values = [0, -1, 1, old.max() + 1, 2**31 - 1, 2**62]
        values += [np.nan, np.inf, 1e308, -1e160, 5e-324] * (old.dtype.kind == "f")
        old.flat[rng.randrange(old.size)] = np.array(rng.choice(values)).astype(old.dtype)
    elif rng.random() < 0.2 and old.dtype.kind in "biuf":
        node[key] = old.astype(np.int64).astype(rng.choice(DTYPES))
    else:
        shapes = [old[1:], old[:0], old[..., 1:], old[::-1], old.T, old[None], old.ravel()]
        node[key] = rng.choice([*shapes, np.concatenate([old, old]), np.zeros_like(old)])


def mutant(path, rng):
    blob, choice = path.read_bytes(), rng.random()
    if choice < 0.2:
        return mutate_bytes(blob, rng)
    content = raw.opened(blob)
    for _ in range(rng.choice([1, 1, 1, 2])):
        (mutate_json if choice < 0.65 else mutate_array)(content, rng)
    return raw.closed(content, raw.version_of(blob))


def uses(model, name, path):
    """What a user might do with a model."""
    _, rows, targets = cases.CASES[name]
    yield from (lambda: repr(model), lambda: clone(model), lambda: kk.save(model, path))
    if rows is not None:
        (X, new), y = cases.data(rows), cases.TARGETS[targets]
        yield from cases.calls(model, new).values()
        if y is not None and hasattr(model, "score"):
            yield lambda: model.score(X, model.predict(X))
        if getattr(model, "warm_start", False):
            yield lambda: model.fit(X, y)


def is_deliberate(error):
    """Whether an error comes from a `raise` of ours or of scikit-learn, and not from a slip."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    raised = last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return raised and last.tb_frame.f_globals["__name__"].startswith(("kernelkit", "sklearn"))


def trial(seed, path):
    """Try one mutation, and say how it went. A fault is raised."""
    rng = random.Random(seed)
    original = rng.choice(KEPT)
    path.write_bytes(cases.quietly(mutant, original, rng))
    try:
        model = kk.load(path)
    except ValueError as error:
        if not str(error).startswith(f"{path} can't be loaded: "):
            raise
        return "refused"
    outcome = "worked"
    for use in uses(model, original.stem, path):
        try:
            cases.quietly(use)
        except (TypeError, ValueError) as error:
            if not is_deliberate(error):
                raise
            outcome = "refused its input"
    return outcome


def main(count=5000, first=0):
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            faulthandler.dump_traceback_later(60, exit=True)
            try:
                # Every fourth takes the compiled loop, which small inputs would never reach.
                with mock.patch.object(bind, "FUSED_FROM", bind.FUSED_FROM if seed % 4 else 1e-9):
                    tally[trial(seed, Path(folder) / "mutant.kk")] += 1
            except Exception:
                tally["FAULT"] += 1
                print(f"seed {seed}:", traceback.format_exc(-2))
    faulthandler.cancel_dump_traceback_later()
    print(dict(tally))
    return bool(tally["FAULT"])


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(main(*map(int, sys.argv[1:])))
