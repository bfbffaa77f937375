"""Reading users' containers, and the statistics taken from them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import kernelkit as kk
from kernelkit.data.distinct import group_rows
from kernelkit.data.moments import column_moments
from kernelkit.data.read import read_table
from tests.expressions import assert_close

X = np.random.default_rng(0).integers(0, 3, (40, 3)).astype(float)
NAMES = ["a", "b", "c"]
CONTAINERS = {
    "lists": X.tolist(),
    "objects": X.astype(object),
    "csr_matrix": sparse.csr_matrix(X),
    "lil_array": sparse.lil_array(X),
    "dok_array": sparse.dok_array(X),
    "pandas": pd.DataFrame(X, columns=NAMES, index=range(100, 60, -1)),
    "pandas without names": pd.DataFrame(X),
    "pandas nullable": pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "Float32"}),
    "polars": pl.DataFrame(X, schema=NAMES, orient="row"),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_container_changes_nothing(name):
    kernel = kk.RBF().on(0, 2).standardized() + kk.Polynomial(degree=2)
    rows, target = CONTAINERS[name], X[:, 0] * X[:, 1]
    assert_close(kernel(rows), kernel(X))
    expected = kk.KernelRidge(kernel).fit(X, target).predict(X)
    assert_close(kk.KernelRidge(kernel).fit(rows, target).predict(rows), expected, 1e-9)


@pytest.mark.parametrize("name", ["pandas", "polars"])
def test_frame_gives_its_column_names(name):
    model = kk.KernelPCA(kk.RBF().on("c", "a")).fit(CONTAINERS[name])
    assert model.feature_names_in_.tolist() == NAMES
    assert model.kernel_.get_params()["gamma"] == pytest.approx(1 / X[:, ::2].var(axis=0).sum())
    assert not hasattr(model.set_params(kernel=kk.RBF()).fit(X), "feature_names_in_")


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1, 2], [3]], "same length"), (X[None], "2D"), (X * 1j, "Complex"), (X[:, :0], "no col")],
)
def test_input_that_is_no_table_is_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        kk.Linear()(rows)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_weighted_moments(container):
    weights = np.random.default_rng(1).uniform(0.1, 3, len(X))
    rows = np.column_stack([X, np.full(len(X), 0.1)])
    _, mean, variance = column_moments(container(rows), weights)
    assert_close(mean, np.average(rows, axis=0, weights=weights))
    assert_close(variance, np.average((rows - mean) ** 2, axis=0, weights=weights))
    assert variance[-1] == 0


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_equal_rows_are_merged_in_an_order_of_their_own(container):
    rng = np.random.default_rng(2)
    weights, order = rng.integers(0, 3, len(X)).astype(float), rng.permutation(len(X))
    groups = group_rows(read_table(container(X)), weights)
    assert len(groups.leaders) == len(np.unique(X[weights > 0], axis=0)) < len(groups.members)
    assert np.array_equal(X[groups.leaders][groups.group_of], X[weights > 0])
    totals = [weights[(row == X).all(axis=1)].sum() for row in X[groups.leaders]]
    assert np.array_equal(groups.weights, totals)
    shuffled = group_rows(read_table(X[order]), weights[order])
    assert np.array_equal(X[order][shuffled.leaders], X[groups.leaders])


def test_equal_rows_with_other_labels_stay_apart():
    labels = np.arange(len(X)) % 2
    groups = group_rows(read_table(X), np.ones(len(X)), labels)
    assert len(groups.leaders) == len(np.unique(np.column_stack([X, labels]), axis=0))
    assert np.array_equal(labels[groups.leaders][groups.group_of], labels)
