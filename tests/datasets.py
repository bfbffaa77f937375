"""The public data sets that tests and benchmarks read from the folder `KERNELKIT_DATA`."""

import os
from pathlib import Path
from typing import Any, NamedTuple
from unittest import SkipTest

import numpy as np
from scipy import sparse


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
    if name == "ijcnn1":
        X, y, *_ = load("ijcnn1_12col")
        return Data(np.hstack([np.eye(10)[(np.arange(len(X)) + 5) % 10], X]), y)
    with np.load(locate(f"{name}.npz")) as arrays:
        data = Data(**{key: arrays[key].astype(float) for key in arrays})
    return data._replace(X=data.X / 1000, X_test=data.X_test / 1000) if name == "usps" else data


def standardized(data):
    """Columns at mean 0 and variance 1 on the training rows."""
    mean, deviation = data.X.mean(axis=0), data.X.std(axis=0)
    deviation[deviation == 0] = 1
    X_test = None if data.X_test is None else (data.X_test - mean) / deviation
    return data._replace(X=(data.X - mean) / deviation, X_test=X_test)
