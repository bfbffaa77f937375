import pytest
from scipy import sparse

from tests import datasets


@pytest.mark.parametrize("name", ["ijcnn1", "usps", "sector"])
def test_converted_files_load_with_their_values(name, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELKIT_DATA", str(tmp_path))
    (train := tmp_path / "train").write_text("1 1:0.5 3:2\n-1 2:4\n")
    (test := tmp_path / "test").write_text("-1 1:7\n")
    datasets.convert(name, str(train), str(test))
    loaded = [a.toarray() if sparse.issparse(a) else a for a in datasets.load(name)]
    assert [a.tolist() for a in loaded] == [[[0.5, 0, 2], [0, 4, 0]], [1, -1], [[7, 0, 0]], [-1]]
