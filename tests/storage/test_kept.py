"""Files from earlier releases load, whole. If one fails, change the code and never the file."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.extend import Backend
from kernelkit.registry import CLASSES, VALUE_TAGS
from kernelkit.storage.container import VERSION
from tests.storage import cases, raw
from tests.storage.keep import FOLDER, read_input, results


def slots():
    paths = FOLDER.glob(f"version{VERSION}/*.kk")
    return [(n, k) for path in paths for n, k in raw.slots([raw.opened(path.read_bytes())])]


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_results_are_those_on_record(path):
    record = json.loads(path.read_text())
    found = results(kk.load(path.with_suffix(".kk")), read_input(record["input"]))
    for name, expected in record["results"].items():
        if expected and isinstance(expected[0], float):
            tolerance = 1e-4 if name == "inverse_transform" else 1e-8  # that one iterates
            np.testing.assert_allclose(found[name], expected, tolerance, tolerance, err_msg=name)
        else:
            assert found[name] == expected, name


def test_parameters_are_those_on_record():
    grid = kk.load(FOLDER / "version1" / "unfitted.kk").param_grid
    assert cases.state(grid) == cases.state({"x": cases.VALUES, "cv": cases.SPLITTERS})
    assert kk.load(FOLDER / "version1" / "kernel.kk") == cases.NUMERIC
    loaded = kk.load(FOLDER / "version1" / "svc_frame.kk")
    assert loaded.get_params() == kk.SVC(cases.MIXED, class_weight={"ant": 2.0}).get_params()


def test_every_case_and_every_tag_has_a_file():
    assert {path.stem for path in FOLDER.glob(f"version{VERSION}/*.kk")} == set(cases.CASES)
    own = {tag for tag, kind in CLASSES.items() if kind.__module__.startswith("kernelkit.")}
    tags = {tag for tag in own if not issubclass(CLASSES[tag], Backend)} | VALUE_TAGS
    assert {node[key] for node, key in slots() if key == "type"} == tags - {"array"}


def test_the_manual_names_every_tag_and_field():
    page = (Path(__file__).parents[2] / "docs" / "saving.md").read_text(encoding="utf-8")
    names = {node[key] if key == "type" else key for node, key in slots() if isinstance(key, str)}
    assert not names - set(re.findall(r"`(\w+)`", page))
