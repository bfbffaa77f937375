"""A bad file gets a `ValueError` that names it and the cause."""

import gzip
import io
import json
import pickle
import re
import sys
from collections import Counter

import numpy as np
import pytest

import kernelkit as kk
from tests.storage import fuzz, raw
from tests.storage.keep import FOLDER


def kept(name, version=2):
    return (FOLDER / f"version{version}" / f"{name}.kk").read_bytes()


@pytest.fixture
def refused(file):
    def check(blob, cause):
        file.write_bytes(blob)
        with pytest.raises(ValueError, match=f"^{re.escape(str(file))} can't be loaded.*({cause})"):
            kk.load(file)

    return check


def npz():
    np.savez_compressed(buffer := io.BytesIO(), zeros=np.zeros(10**5))
    return buffer.getvalue()


def with_array(payload=b"", content=None, **entry):
    arrays = [{"dtype": "<f8", "shape": [1], "order": "C"} | entry]
    return raw.framed(json.dumps({"arrays": arrays, "content": content}).encode(), payload)


BAD_FILES = {
    "empty": b"",
    "a pickle": pickle.dumps(kk.RBF()),
    "a zip archive": npz(),
    "gzip": gzip.compress(raw.closed({"type": "linear"})),
    "not a file that kernelkit.save wrote": b"age,income\n" * 9,
    "version is 3, newer.*upgrade": raw.framed(b"{}", version=3),
    "no format version 0": raw.framed(b"{}", version=0),
    "damaged: it declares a size": raw.closed({"type": "linear"}) + b"\n",
    "declares a size of 36,893": raw.MAGIC + b"\1\0" + b"\xff" * 20,
    "JSON can't be read": raw.framed(b"\xff"),
    "NaN is not JSON": raw.closed({"type": "rbf", "gamma": float("nan")}),
    "must hold a list": raw.framed(b"[]"),
    "nested more than 240": raw.framed(b"[" * 10**6),
    "nested more than": raw.framed(b'["\\\\",' + b'["]\\"]",' * 300),
    "out of bounds": with_array(shape=[2**40]),
    r"shape \[0, 1099": with_array(shape=[0, 2**40]),
    r"shape \[-1\]": with_array(shape=[-1]),
    "declare 80 bytes, but it holds 8": with_array(bytes(8), shape=[10]),
    "dtype '.O'": with_array(bytes(8), dtype="|O"),
    "just a dtype": with_array(bytes(8), compression="zlib"),
    "bool holds bytes": with_array(b"\2", dtype="|b1"),
    "U1 holds bytes": with_array(b"\xff" * 4, dtype="<U1"),
    "at most 16 times": with_array(bytes(8), [{"type": "array", "index": 0}] * 17),
    "index must be from 0 to 0": with_array(bytes(8), {"type": "array", "index": -1}),
    "neither a kernel nor a learner": raw.closed([1]),
    "gamma is missing": raw.closed({"type": "rbf"}),
    "width is not a field": raw.closed({"type": "linear", "width": 1}),
    "gamma must be a finite number above 0": raw.closed({"type": "rbf", "gamma": -1}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(cause, refused):
    refused(BAD_FILES[cause], cause)


def test_truncation_and_flipped_bits(refused):
    blob = kept("svc")
    for at in [*range(1, 40), *range(40, len(blob), 97), len(blob) - 1]:
        refused(blob[:at], "truncated")
        flipped = blob[:at] + bytes([blob[at] ^ 4]) + blob[at + 1 :]
        refused(flipped, "checksum" if at > len(blob) - 500 else "")


def test_nothing_that_the_file_names_is_imported(refused, tmp_path, monkeypatch):
    (tmp_path / "named_in_a_file.py").write_text("class Model: pass")
    monkeypatch.syspath_prepend(tmp_path)
    refused(raw.closed({"type": "named_in_a_file.Model"}), "unknown type 'named_in_a_file")
    assert "named_in_a_file" not in sys.modules


def test_a_kernel_past_the_depth_limit(refused):
    content = {"type": "linear"}
    for _ in range(150):
        content = {"type": "exp", "kernel": content}
    refused(raw.closed(content), "depth limit")


FUNCTION = "fit._expansion"
BOUND = f"{FUNCTION}.bound"
CENTRES = f"{BOUND}.centres"
ANCHORS = "fit.function.anchors"

#: A kept file, the way to a field in it, that field's new value or a change to it, and the cause.
INCONSISTENT = [
    ("svc", f"{FUNCTION}.coefficients", lambda a: a[1:], "coefficients must have the shape"),
    ("svc", f"{FUNCTION}.coefficients", lambda a: a * np.inf, "must be finite"),
    ("svc", f"{FUNCTION}.intercept", lambda a: a.astype("f4"), "must hold float64"),
    ("svc", f"{CENTRES}.numbers", lambda a: a * np.nan, "missing value"),
    ("svc", "fit.n_features_in_", 4, "go with the kernel and the columns"),
    ("svc", "fit.kernel_", {"type": "precomputed"}, "go with the kernel and the columns"),
    ("svc", f"{BOUND}.kernel.gamma", "scale", "must be resolved"),
    ("svc", f"{BOUND}.kernel.gamma", [1, 2], "has 2 values, but it sees 3"),
    ("svc", "fit.support_", lambda a: a + 24, "support_ must hold numbers from 0 to 23"),
    ("svc", "fit.classes_", np.arange(3), "must have 3 outputs"),
    ("svc", "fit.classes_", np.ones(2), "ascending"),
    ("svc", "fit.n_support_", lambda a: a + 1, "must add up"),
    ("svc", "fit.predict", 1, "would hide a method"),
    ("svc", "parameters.kernel", "rbf", "kernel must be Kernel, not str"),
    ("svc", "parameters.backend", np.ones(2), "backend must be str or Backend"),
    ("svc", "parameters.cost", 1, "unexpected keyword"),
    ("svc", "output", "pandas", "must be null"),
    ("svc_six_classes", f"{FUNCTION}.labels", None, "coefficients must be ndarray"),
    ("svc_six_classes", f"{FUNCTION}.coefficients.columns", lambda a: a + 1, "0 to 14"),
    ("svc_wide", f"{CENTRES}.numbers.columns", lambda a: a - 1, "numbers from 0"),
    ("svc_wide", f"{CENTRES}.numbers.columns", lambda a: a[::-1], "ascend"),
    ("svc_wide", f"{CENTRES}.numbers.starts", lambda a: a[::-1], "rise"),
    ("svc_precomputed", f"{BOUND}.columns", lambda a: a + 24, "go with the kernel and the columns"),
    ("svc_linear", f"{FUNCTION}.explicit.0.weights", lambda a: a[1:], r"shape \(3, 3\)"),
    ("svc_linear", "fit._other_support_vectors", lambda a: a[1:], "must have the shape"),
    ("svc_frame", f"{CENTRES}.names.items", list("abcdef"), '"age" is missing'),
    ("svc_frame", "fit._column_names.items", list("abcdef"), "go with the kernel and the columns"),
    ("svc_frame", f"{CENTRES}.objects", [], "needs text"),
    ("svc_frame", f"{CENTRES}.objects.0.values.columns.0.lengths", abs, "add up"),
    ("svr", f"{BOUND}.shifts.0.term", 0, "linear term"),
    ("svr", f"{BOUND}.shifts.0.features", np.array([3]), "from 0 to 2"),
    ("ridge_rank", "fit._baseline.means", lambda a: a[1:], "a mean for each term"),
    ("ridge_rank", "fit.dual_coef_", lambda a: a[1:], r"shape \(6\)"),
    ("pca", "fit._subspace.scores", lambda a: a[1:], "scores must have the shape"),
    ("pca", "fit._subspace.bound.kernel.gamma", 7.0, "go with the fitted function"),
    ("pca", "parameters.random_state.position", 10**6, "from 0 to 624"),
    ("nystroem", "output", "os", "must be one of"),
    ("multiple", "fit.estimator_.fit", None, "must be fitted"),
    ("search", "fit.best_index_", 3, "from 0 to 2"),
    ("search", "fit.n_splits_", 3, "split2_test_score is missing"),
    ("search", "fit.scorer_", "accuracy ", "not a valid"),
    ("search_two_scores", "parameters.refit", "f1", "the one to refit on"),
]
INCONSISTENT_IN_VERSION_1 = [
    ("svc", "fit.function.coefficients", lambda a: a[1:], "coefficients must have the shape"),
    ("svc", "fit.function.primal", True, "needs a linear kernel"),
    ("svc", f"{ANCHORS}.rows.numbers", lambda a: a * np.nan, "missing value"),
    ("svc", "fit.n_features_in", 4, r"numbers must have the shape \(any, 4\)"),
    ("svc", "fit.kernel.gamma", "scale", "must be resolved"),
    ("svc", "fit.support", lambda a: a + 24, "positions of the centres"),
    ("svc_linear", "fit.function.coefficients", lambda a: a[1:], r"shape \(3, 3\)"),
    ("svc_frame", "fit.feature_names", list("abcdef"), '"age" is missing'),
    ("svc_frame", "fit.baseline.rows.objects", [], "needs text"),
    ("pca", "fit.subspace.scores", lambda a: a[1:], "scores must have the shape"),
]


@pytest.mark.parametrize(
    ("version", "name", "path", "change", "cause"),
    [(2, *each) for each in INCONSISTENT] + [(1, *each) for each in INCONSISTENT_IN_VERSION_1],
)
def test_inconsistent_models(version, name, path, change, cause, refused):
    node = content = raw.opened(kept(name, version))
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        node = node[step]
    node[last] = change(node[last]) if callable(change) else change
    refused(raw.closed(content, version), cause)


def test_a_slice_of_the_fuzzer(file):
    outcomes = Counter(fuzz.trial(seed, file) for seed in range(150))
    assert outcomes["refused"] > 70
    assert outcomes["worked"] > 10
