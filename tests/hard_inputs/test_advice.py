"""Slips that users make, and the advice that they get."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_wine

import kernelkit as kk
from tests import datasets


@pytest.mark.parametrize(
    ("learner", "name", "hint"),
    [
        (kk.SVC, "gamma", r"kk.RBF\(gamma=1\)"),
        (kk.SVC, "probability", "CalibratedClassifierCV"),
        (kk.SVR, "degree", r"kk.Polynomial\(degree=2\)"),
        (kk.KernelPCA, "fit_inverse_transform", "needs no flag"),
        (kk.Nystroem, "n_components", "rank"),
    ],
)
def test_a_parameter_of_scikit_learn_gets_a_hint(learner, name, hint):
    with pytest.raises(TypeError, match=f"{name}.*{hint}"):
        learner(**{name: 1})
    with pytest.raises(ValueError, match=f"Invalid parameter '{name}'.*{hint}"):
        learner().set_params(**{name: 1})


@pytest.mark.parametrize(
    ("text", "hint"), [("laplacian", "Laplacian"), ("chi2", "Chi2"), ("cosine", "Cosine")]
)
def test_a_kernel_by_name_gets_the_kernel_that_was_meant(text, hint):
    with pytest.raises(TypeError, match=rf"kk.{hint}\(\)"):
        kk.KernelRidge(text).fit([[0.0], [1.0]], [0, 1])


def hidden_signal():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3)) * [1, 1e4, 1]
    return X, X[:, 0] - X[:, 2]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "model", [kk.KernelRidge(), kk.KernelRidge(kk.Laplacian(), rank=30), kk.SVR(kk.Matern())]
)
def test_a_column_that_hides_the_others_is_named(model, container):
    X, y = hidden_signal()
    with pytest.warns(UserWarning, match=r"column 1 makes nearly all.*standardized"):
        assert model.fit(container(X), y).score(container(X), y) < 0.5


def test_a_classifier_names_it_too():
    with pytest.warns(UserWarning, match='column "proline"'):
        kk.SVC().fit(*load_wine(return_X_y=True, as_frame=True))


def test_raw_california():
    X, y, *_ = datasets.load("california")
    with pytest.warns(UserWarning, match="column 4 makes nearly all"):
        kk.KernelRidge().fit(X[:2000], y[:2000])


def test_a_good_fit_and_a_chosen_width_get_no_warning(recwarn):
    X, y = hidden_signal()
    assert kk.KernelRidge().fit(X, X[:, 1]).score(X, X[:, 1]) > 0.9
    assert kk.KernelRidge(kk.RBF().standardized()).fit(X, y).score(X, y) > 0.9
    assert kk.KernelRidge(kk.RBF(gamma=1e-8)).fit(X, y).score(X, y) < 0.5
    assert not recwarn.list


@pytest.mark.parametrize("rank", [None, 30])
def test_a_search_scores_every_fold_and_warns_once(rank):
    X, y = hidden_signal()
    search = kk.KernelSearchCV(kk.KernelRidge(rank=rank), {"alpha": [0.1, 1]}, error_score="raise")
    with pytest.warns(UserWarning, match="column 1 makes nearly all") as caught:
        search.fit(X, y)
    assert len(caught) == 1
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
