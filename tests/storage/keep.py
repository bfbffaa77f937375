"""Add a file for each case that has none: `python -m tests.storage.keep`.

Users have files like these, so one that is there is never changed or removed. Beside each lie its
input and its results, in plain JSON.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import kernelkit as kk
from kernelkit.storage.container import VERSION
from tests.storage import cases

FOLDER = Path(__file__).parent / "kept"
KEPT = sorted(FOLDER.glob("*/*.kk"))


def read_input(plain):
    """The rows that a record of results was made on."""
    if "frame" in plain:
        spelled = plain["frame"].items()
        return cases.frame({name: [_text(value) for value in column] for name, column in spelled})
    if "csr" in plain:
        return sparse.csr_array(tuple(plain["csr"]), shape=plain["shape"])
    return np.array(plain["array"])


def results(model, X):
    """A model's outputs, and its public numbers, as flat lists by name."""
    fitted = {} if isinstance(model, kk.Kernel) else vars(model)
    found = cases.outputs(model, X) | {n: v for n, v in fitted.items() if n.endswith("_")}
    for name in [name for name, value in found.items() if isinstance(value, dict)]:
        found |= {f"{name}[{key}]": value for key, value in found.pop(name).items()}
    arrays = {n: v.data if sparse.issparse(v) else v for n, v in found.items()}
    numbers = np.ndarray | np.generic | pd.DataFrame | int | float
    arrays = {n: np.ma.compressed(v) for n, v in arrays.items() if isinstance(v, numbers)}
    return {name: array.tolist() for name, array in arrays.items() if array.dtype != object}


def _text(value):
    return "".join(map(chr, value)) if isinstance(value, list) else value


def _plain_input(X):
    if isinstance(X, pd.DataFrame):  # text as code points, since JSON joins lone surrogates
        return {"frame": {n: [[*map(ord, v)] if type(v) is str else v for v in X[n]] for n in X}}
    if sparse.issparse(X):
        return {"csr": [a.tolist() for a in (X.data, X.indices, X.indptr)], "shape": X.shape}
    return {"array": X.tolist()}


def main():
    for name, (_, rows, _) in cases.CASES.items():
        path = FOLDER / f"version{VERSION}" / f"{name}.kk"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            kk.save(cases.model(name), path)
            if rows is not None:
                X = cases.data(rows)[1]
                record = {"input": _plain_input(X), "results": results(cases.model(name), X)}
                path.with_suffix(".json").write_text(json.dumps(record) + "\n")
            print("added", path.name)


if __name__ == "__main__":
    main()
