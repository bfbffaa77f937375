"""Machine code is kept in `KERNELKIT_CACHE_DIR`, and nothing depends on that working."""

import pytest

from tests.runtime.processes import output_of, run, started

FUSED_FIT = """
import kernelkit as kk
from tests.hard_inputs.oracles import assert_optimal, blobs, rbf

X, y = blobs(250)
model = kk.SVC(kk.RBF(gamma=0.2)).fit(X, y)
assert_optimal(model, rbf(X, X), y)
print(model.objective_[0].hex())
"""


def contents(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """A cache that two processes have filled at once, and what each printed."""
    folder = tmp_path_factory.mktemp("cache") / "not yet" / "there"
    with (
        started(FUSED_FIT, KERNELKIT_CACHE_DIR=folder) as first,
        started(FUSED_FIT, KERNELKIT_CACHE_DIR=folder) as second,
    ):
        return folder, [output_of(first), output_of(second)]


def test_two_processes_compile_at_once_and_a_third_reuses_their_work(raced):
    folder, printed = raced
    before = contents(folder)
    assert len(list(folder.rglob("*.bin"))) >= 3  # the SMO loop, the engine and the formula
    assert printed == 2 * [run(FUSED_FIT, KERNELKIT_CACHE_DIR=folder)]
    assert contents(folder) == before


def test_a_folder_that_cannot_be_made_is_no_error(raced, tmp_path):
    (tmp_path / "file").touch()  # unlike permissions, this stops the superuser too
    assert run(FUSED_FIT, KERNELKIT_CACHE_DIR=tmp_path / "file" / "cache") == raced[1][0]
