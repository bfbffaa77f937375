"""What people who come from scikit-learn expect to work, and slips that must not pass."""

import numpy as np
import pytest
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.gaussian_process.kernels import Matern

import kernelkit as kk
from tests.hard_inputs.oracles import blobs

X, y = blobs()


@pytest.mark.parametrize("kernel", [kk.Linear(), kk.RBF()])
def test_ridge_takes_an_alpha_for_each_target(kernel):
    targets, alphas = np.sin(X[:, :3]), [5.0, 0.1, 1.0]
    model = kk.KernelRidge(kernel, alpha=alphas).fit(X, targets)
    for column, alpha in enumerate(alphas):
        alone = kk.KernelRidge(kernel, alpha=alpha).fit(X, targets[:, column])
        assert_allclose(model.predict(X)[:, column], alone.predict(X), atol=1e-10)
        assert_allclose(model.dual_coef_[:, column], alone.dual_coef_, atol=1e-10)
    with pytest.raises(ValueError, match="alpha has 3 values, but y has 1 target"):
        model.fit(X, y)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("width", [5, 500])
def test_a_linear_svc_has_the_normals_of_scikit_learn(classes, width):
    rows = np.random.default_rng(0).standard_normal((100, width))
    labels = np.arange(100) % classes
    theirs = sklearn.svm.SVC(kernel="linear", tol=1e-8).fit(rows, labels)
    assert_allclose(kk.SVC(kk.Linear(), tol=1e-8).fit(rows, labels).coef_, theirs.coef_, atol=1e-4)
    assert not hasattr(kk.SVC().fit(rows, labels), "coef_")


def test_matern_takes_a_length_for_each_column():
    lengths = [1.0, 2.0, 3.0, 0.5, 9.0]
    assert_allclose(kk.Matern(length_scale=lengths)(X), Matern(lengths)(X), atol=1e-12)


@pytest.mark.parametrize("state", [1, None, np.random.RandomState(3)])
def test_random_state_changes_results_only_within_tol(state):
    models = (kk.KernelPCA(solver="krylov", random_state=s) for s in (0, state))
    assert_allclose(*(model.fit_transform(X) for model in models), atol=1e-6)


@pytest.mark.parametrize("kernel", [kk.Linear(), kk.RBF()])
def test_many_small_classes_give_one_model_in_any_memory(kernel):
    rng = np.random.default_rng(0)
    labels = np.arange(2400) % 40
    rows = 3 * rng.standard_normal((40, 4))[labels] + rng.standard_normal((2400, 4))
    roomy = kk.SVC(kernel, tol=1e-6).fit(rows, labels)
    with sklearn.config_context(working_memory=1):
        tight = kk.SVC(kernel, tol=1e-6).fit(rows, labels)
    assert_allclose(tight.objective_, roomy.objective_, rtol=1e-5)
    pair = kk.SVC(roomy.kernel_, tol=1e-6).fit(rows[labels % 39 == 0], labels[labels % 39 == 0])
    assert_allclose(tight.objective_[38], pair.objective_, rtol=1e-5)


def test_missing_and_masked_targets_are_refused():
    with pytest.raises(ValueError, match="nan in row 2"):
        kk.SVC().fit(X, ["a", "b", np.nan, "a"] * 50)
    for learner in (kk.SVC(), kk.KernelRidge()):
        with pytest.raises(ValueError, match=r"masked.*row 7"):
            learner.fit(X, np.ma.array(y, mask=np.arange(200) == 7))


def test_a_malformed_sparse_matrix_is_refused():
    rows = sparse.csr_array(X)
    rows.indices[-1] = 10**9
    with pytest.raises(ValueError, match="malformed"):
        kk.RBF(gamma=1)(rows)


def test_wide_sparse_rows_stay_sparse_for_a_function():
    rows = sparse.random_array((40, 50_000), density=1e-3, format="csr", rng=0)
    model = kk.KernelRidge(kk.Linear().after(lambda x: x.multiply(x))).fit(rows, y[:40])
    assert_allclose(model.predict(rows[:1]), model.predict(rows)[:1])


def test_a_function_that_fails_on_generated_points_is_unrefuted():
    report = kk.check_mercer(kk.Function(lambda a, b: [[len(set(s)) for s in a[:, 0]]]))
    assert report.verdict == "unrefuted"
    assert "pass X" in report.reason
