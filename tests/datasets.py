"""The public data sets that tests and benchmarks read from the folder `KERNELKIT_DATA`.

`python -m tests.datasets NAME TRAIN [TEST]` puts a set there, from files in LIBSVM's format.
"""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple
from unittest import SkipTest

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_files


class Data(NamedTuple):
    X: Any
    y: Any
    X_test: Any = None
    y_test: Any = None


def locate(file_name):
    """The path of a data file. Skips the test or the benchmark case if it is not there."""
    folder = os.environ.get("KERNELKIT_DATA")
    if not folder or not Path(folder, file_name).exists():
        raise SkipTest(f"set KERNELKIT_DATA to a folder that holds {file_name}")
    return Path(folder, file_name)


def load(name):
    """A data set in float64, in the units in which it was published."""
    if name == "sector":
        labels = np.load(locate("sector_y.npz"))
        X, X_test = (sparse.load_npz(locate(f"sector_{part}.npz")) for part in ("X", "X_test"))
        return Data(X.astype(float), labels["y"], X_test.astype(float), labels["y_test"])
    if name == "ijcnn1" and not Path(os.environ.get("KERNELKIT_DATA", ""), "ijcnn1.npz").exists():
        X, y, *_ = load("ijcnn1_12col")  # a copy without the ten one-hot columns, which cycle
        return Data(np.hstack([np.eye(10)[(np.arange(len(X)) + 5) % 10], X]), y)
    with np.load(locate(f"{name}.npz")) as arrays:
        unit = 1000 if name == "usps" and arrays["X"].dtype.kind == "i" else 1  # in thousandths
        return Data(
            **{key: arrays[key].astype(float) / (unit if key[0] == "X" else 1) for key in arrays}
        )


def standardized(data):
    """Columns at mean 0 and variance 1 on the training rows."""
    mean, deviation = data.X.mean(axis=0), data.X.std(axis=0)
    deviation[deviation == 0] = 1
    X_test = None if data.X_test is None else (data.X_test - mean) / deviation
    return data._replace(X=(data.X - mean) / deviation, X_test=X_test)


def convert(name, *files):
    """Store a training file, and perhaps a test file, in the form that `load` reads."""
    folder = Path(os.environ["KERNELKIT_DATA"])
    arrays = dict(zip(Data._fields, load_svmlight_files(files), strict=False))
    if name == "sector":  # too wide to hold dense
        for part in ("X", "X_test"):
            sparse.save_npz(folder / f"sector_{part}.npz", arrays.pop(part))
        np.savez(folder / "sector_y.npz", **arrays)
    else:
        dense = {key: a.toarray() if sparse.issparse(a) else a for key, a in arrays.items()}
        np.savez_compressed(folder / f"{name}.npz", **dense)


if __name__ == "__main__":
    convert(*sys.argv[1:])
