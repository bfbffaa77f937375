"""`per_column`, against matrices from its definition."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import kernelkit as kk
from kernelkit.testing import check_kernel
from tests.expressions import NAMESPACE, assert_close, differences, random_kernel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3))
SCALES = np.array([0.5, 2.0, 0.0])
FRAME = pd.DataFrame(
    {
        "x": 100 * X[:, 0],
        "kind": RNG.choice(np.array(["p", "q", None]), 400),
        "id": RNG.integers(300, size=400),
    }
)
CODES = np.column_stack([pd.factorize(FRAME[name])[0] for name in ("kind", "id")])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(20))
def test_any_kernel_sees_the_scaled_columns(seed, container):
    kernel, rows = random_kernel(np.random.default_rng(seed), 3).kernel, X[:30].clip(min=-0.5) + 0.5
    assert_close(kernel.per_column(SCALES)(container(rows)), kernel(rows * SCALES), 1e-10)


def test_unset_scales_undo_each_columns_spread():
    rows, weights = np.column_stack([X * [1e-8, 1, 1e9], np.full(400, 7)]), RNG.uniform(size=400)
    deviations = np.sqrt(np.cov(rows.T, aweights=weights, bias=True).diagonal()[:3])
    resolved = kk.RBF().per_column().resolve(rows, weights).get_params()
    assert_allclose(resolved["scales"], [*1 / deviations, 1])
    assert resolved["gamma"] == pytest.approx(1 / 3)


def test_distances_far_from_the_origin_keep_their_digits():
    rows, kernel = X[:30].round(3) * 1000, kk.RBF(gamma=1e-6).per_column([0.3, 0.7, 1.1])
    assert_close(kernel(rows.round() + 1e15), kernel(rows.round()))


@pytest.mark.parametrize("count", [30, 400])
@pytest.mark.parametrize(("kind", "power"), [(kk.RBF, 2), (kk.Laplacian, 1)])
def test_categories_that_differ_are_their_scale_apart(kind, power, count):
    gaps = np.dstack([differences(X[:, :1], X[:, :1]), 0.7 * (differences(CODES, CODES) != 0)])
    expected = np.exp(-(np.abs(gaps) ** power).sum(axis=2))[:count, :count]
    kernel = kind(gamma=1).per_column([0.01, 0.7, 0.7], categories=[1, 2])
    assert_close(kernel(FRAME[:count]), expected)
    assert_close(kernel(FRAME[:count], FRAME[3:count]), expected[:, 3:])


def test_learners_find_the_categories_and_take_unseen_ones():
    target = (FRAME["kind"] == "p") + X[:, 0]
    kernel = (kk.Matern().on("x", "kind") + kk.Linear().on("x")).per_column()
    for learner in (kk.KernelRidge(kernel), kk.KernelRidge(kernel, rank=60), kk.SVR(kernel)):
        assert learner.fit(FRAME, target).score(FRAME, target) > 0.97
        assert learner.kernel_.categories == (1,)
        assert np.isfinite(learner.predict(FRAME[:2].assign(kind="new"))).all()


def test_a_linear_model_has_its_weights_in_the_columns_own_units():
    rows = X * [1e-4, 1, 1e5] + [0, 0, 1e8]
    model = kk.KernelRidge(kk.Linear().per_column(), alpha=1e-9).fit(rows, X @ [1, 2, 3])
    assert_allclose(model.coef_, [1e4, 2, 3e-5], rtol=1e-6)


def test_under_overlap_the_scales_weigh_the_columns():
    expected = (differences(CODES, CODES) == 0) @ [0.25, 0.75]
    assert_close(kk.Overlap().per_column([1, 3]).on("kind", "id")(FRAME), expected)
    assert_close(kk.Overlap().on("kind", "id").per_column([9, 1, 3])(FRAME), expected)
    assert_close(kk.Overlap().per_column()(FRAME), kk.Overlap()(FRAME))


def test_it_is_a_value_with_named_parameters():
    kernel = (2 * kk.RBF()).on(0, 1).per_column() + kk.Matern().per_column([1, 2], categories=[1])
    assert kernel.get_params()["rbf__scales"] is None
    changed = kernel.with_params(rbf__scales=np.array([3, 4]))
    assert changed.get_params()["rbf__scales"] == (3.0, 4.0)
    assert eval(repr(changed), NAMESPACE) == changed != kernel
    assert len(repr(kk.RBF().per_column(RNG.uniform(size=2000)))) < 80
    check_kernel(kk.Matern().per_column() + kk.Linear().per_column())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kk.RBF().per_column([1, -1]), "not negative"),
        (lambda: kk.RBF().per_column(2.0), "one scale a column"),
        (lambda: kk.RBF().per_column([1, 1])(X), "2 scales, but it sees 3"),
        (lambda: kk.RBF().per_column().per_column(), "already has"),
        (lambda: kk.RBF().per_column([1], categories=[1]), "no scale"),
        (lambda: kk.Linear().per_column()(FRAME), '"kind" is not numeric'),
        (lambda: kk.RBF().per_column()(FRAME.astype({"id": str})), '"id" is not numeric'),
        (lambda: kk.RBF().per_column()(FRAME.assign(id=pd.Timestamp(0))), "such as days"),
        (lambda: kk.RBF().per_column()(FRAME.assign(x=np.nan)), '"x" has 400 missing'),
    ],
)
def test_faults_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
