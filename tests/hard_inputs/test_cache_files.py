"""The compile cache under damage, numba's settings, edited sources and changes in numba."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from kernelkit.runtime.jit import cache
from tests.runtime.processes import run
from tests.runtime.test_compile_cache import contents

#: "ab" and "ac" share "a" alone, which has the weight λ² = 1/4.
SCRIPT = """
import kernelkit as kk
print(kk.Subsequence(length=1, decay=0.5)(["ab"], ["ac"])[0, 0])
"""

NO_COMPILER = """
from numba.core.compiler import CompilerBase
CompilerBase.compile_extra = None
"""

#: Permissions don't stop the superuser.
READ_ONLY = """
import sys

def refuse(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & 3)
    if writes and "read-only" in str(arguments[0]):
        raise PermissionError

sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("read-only")
    assert run(SCRIPT, KERNELKIT_CACHE_DIR=folder) == "0.25"
    return folder


def test_a_warm_cache_is_used_read_only_and_wherever_numba_keeps_its_own(warm, tmp_path):
    settings = {"KERNELKIT_CACHE_DIR": warm, "NUMBA_CACHE_DIR": tmp_path, "NUMBA_NUM_THREADS": 1}
    assert run(NO_COMPILER + READ_ONLY + SCRIPT, **settings) == "0.25"
    assert not contents(tmp_path)


def test_a_zeroed_page_is_compiled_again(warm, tmp_path):
    folder = shutil.copytree(warm, tmp_path / "copy")
    file = max(contents(folder), key=os.path.getsize)
    with file.open("r+b") as stream:
        stream.seek(1024)
        stream.write(bytes(4096))
    damaged = file.read_bytes()
    assert run(SCRIPT, KERNELKIT_CACHE_DIR=folder) == "0.25"
    assert file.read_bytes() != damaged


def test_any_change_to_a_file_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELKIT_CACHE_DIR", str(tmp_path))
    cache.write("key", b"machine\ncode")
    (file,) = tmp_path.iterdir()
    assert cache.read("key") == b"machine\ncode"
    whole = file.read_bytes()
    for k in range(len(whole)):
        for damaged in whole[:k], whole[:k] + b"\0" + whole[k + 1 :]:
            file.write_bytes(damaged)
            assert cache.read("key") is None
    file.with_stem("other").write_bytes(whole)
    assert cache.read("other") is None


def test_code_from_other_settings_of_numba_is_kept_apart(warm, tmp_path):
    late = "import numba, os; os.environ['NUMBA_LOOP_VECTORIZE'] = '0'"
    assert run(late + SCRIPT, KERNELKIT_CACHE_DIR=tmp_path) == "0.25"
    names = [{file.name for file in contents(folder)} for folder in (warm, tmp_path)]
    assert names[1]
    assert not names[0] & names[1]


def test_import_and_a_small_ridge_need_no_compiler_and_the_rest_says_what_to_unset():
    script = """
import numba.core.codegen as codegen
library = codegen.JITCodeLibrary
del codegen.JITCodeLibrary
import kernelkit as kk
assert kk.KernelRidge().fit([[0], [1]], [2, 2]).predict([[3]]).round(6) == 2
codegen.JITCodeLibrary = library
"""
    with pytest.raises(AssertionError, match="unset the environment variable NUMBA_DISABLE_JIT"):
        run(script + SCRIPT, NUMBA_DISABLE_JIT=1)


def test_the_key_follows_constants_and_callees_and_no_other_source(monkeypatch):
    module = "kernelkit.gram.backends.cpu.subsequence"
    callee = sys.modules["kernelkit.gram.backends.cpu.lanes"]
    before = cache.sources_of(module)
    assert not [line for line in before if line.startswith("kernelkit.learners")]
    for name, value in [("LANE_BYTES", 8), ("__file__", str(Path(__file__)))]:
        with monkeypatch.context() as patch:
            patch.setattr(callee, name, value)
            assert cache.sources_of(module) != before
    assert cache.sources_of(module) == before
