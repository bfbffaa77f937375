import pytest

import kernelkit as kk


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.kk"


@pytest.fixture
def reloaded(file):
    def through_file(model):
        kk.save(model, file)
        return kk.load(file)

    return through_file
