"""The relevance of columns, and a prediction in its band."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit import plot

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "noise": 1e4 * rng.normal(size=150),
        "small": 1e-3 * rng.normal(size=150),
        "kind": rng.choice(["a", "b"], 150),
    }
)
TARGET = np.sin(2e3 * FRAME["small"]) + 0.5 * (FRAME["kind"] == "a") + 0.05 * rng.normal(size=150)
X = rng.normal(size=(60, 2))


def bars(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in ax.patches], strict=True))


@pytest.mark.parametrize(
    "model",
    [
        kk.GaussianProcessRegressor(kk.RBF().per_column()),
        kk.LearnedKernel(kk.SVR(kk.RBF().per_column())),
    ],
)
def test_relevance_ranks_the_columns_whatever_their_units(model, ax):
    shares = bars(plot.relevance(model.fit(FRAME, TARGET), ax=ax))
    assert list(shares) == ["small", "kind", "noise"]
    assert shares["noise"] < 0.01 < shares["kind"]
    assert_allclose(sum(shares.values()), 1)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_linear_models_shares_are_its_squared_weights(container, ax):
    rows = np.random.default_rng(1).normal(size=(500, 2))
    model = kk.KernelRidge(kk.Linear()).fit(container(rows), rows @ [1, 2])
    with pytest.raises(ValueError, match="pass some as X"):
        plot.relevance(model, ax=ax)
    shares = bars(plot.relevance(model, container(rows), ax=ax))
    assert_allclose([shares["column 0"], shares["column 1"]], [0.2, 0.8], atol=0.04)


def test_the_band_is_the_models_interval(ax):
    rows, targets = X[:, :1], np.column_stack([X[:, 1], np.sin(X[:, 0])])
    process = kk.GaussianProcessRegressor(noise=0.1, learn=False)
    model = make_pipeline(StandardScaler(), process).fit(rows, targets)
    plot.prediction(model, rows, targets, coverage=0.5, output=1, ax=ax)
    x, curve = ax.lines[0].get_data()
    assert_allclose(curve, model.predict(x[:, None])[:, 1])
    band, points = ax.collections
    assert_allclose(points.get_offsets(), np.column_stack([rows, targets[:, 1]]))
    x, edge = band.get_paths()[0].vertices.T
    bounds = process.predict_interval(model[0].transform(x[:, None]), coverage=0.5)[:, 1]
    assert_allclose(np.abs(bounds - edge[:, None]).min(axis=1), 0, atol=1e-9)
    assert np.ptp(edge - process.predict(model[0].transform(x[:, None]))[:, 1]) > 0.4


def test_one_of_several_columns_must_be_chosen(ax):
    model = kk.GaussianProcessRegressor(kk.RBF().per_column(), 0.1, False).fit(FRAME, TARGET)
    with pytest.raises(ValueError, match="column='noise'"):
        plot.prediction(model, FRAME, TARGET, ax=ax)
    assert plot.prediction(model, FRAME, column="small", ax=ax).get_xlabel() == "small"
    with pytest.raises(TypeError, match="predict_interval"):
        plot.prediction(kk.SVR().fit(X, X[:, 0]), X, column=0, ax=ax)
