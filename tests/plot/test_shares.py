import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from kernelkit.plot import terms
from tests.plot import reading as read
from tests.plot.reading import BLOBS, FRAME, KINDS, NAMES

KERNEL = 0.1 * kk.Overlap().on("job").named("work") + kk.RBF().on("age", "pay").named("money")


def bars(ax):
    return {n: np.array(c.datavalues) for n, c in zip(read.legend(ax), ax.containers, strict=True)}


def strips(ax):
    x, heights = np.asarray(read.scatters(ax)[0].get_offsets()).T
    return {name: x[heights.round() == place] for place, name in enumerate(read.ticks(ax.yaxis))}


def test_few_rows_get_bars(ax):
    model = read.Reweighted(kk.SVC(KERNEL)).fit(FRAME, KINDS == 0)
    assert terms(model, FRAME[:3], ax=ax) is ax
    np.testing.assert_equal(bars(ax), model.estimator_.explain(FRAME[:3]))
    assert read.ticks(ax.yaxis) == ["100", "101", "102"]


def test_many_rows_get_strips_with_the_largest_term_first(ax):
    model = kk.SVC(KERNEL).fit(FRAME, KINDS == 0)
    terms(model, FRAME, ax=ax)
    shares = model.explain(FRAME)
    assert f"{shares.pop('intercept')[0]:.4g}" in read.note(ax)
    np.testing.assert_equal(strips(ax), shares)
    assert list(strips(ax)) == ["money", "work"]


def test_one_column_gives_curves_in_its_own_units(ax):
    X = 100 * BLOBS[:, :1]
    model = make_pipeline(StandardScaler(), kk.SVR(kk.Linear() + kk.RBF())).fit(X, BLOBS[:, 1])
    terms(model, X, ax=ax)
    shares = model[-1].explain(model[0].transform(X))
    for name, line in zip(read.legend(ax), ax.lines[:2], strict=True):
        np.testing.assert_allclose(line.get_xydata(), np.c_[X, shares[name]][X[:, 0].argsort()])


@pytest.mark.parametrize("pair", [("ant", "cat"), ("cat", "ant"), ("cat", "bee")])
@pytest.mark.parametrize("only_these", [False, True])
def test_positive_shares_favour_the_second_class_given(pair, only_these, ax):
    rows = np.isin(NAMES, pair) | (not only_these)
    model = kk.SVC().fit(BLOBS[rows], NAMES[rows])
    terms(model, [BLOBS[name == NAMES].mean(axis=0) for name in pair], output=pair, ax=ax)
    first, second = sum(bars(ax).values())
    assert first < -0.9 < 0.9 < second
    assert ax.get_xlabel().endswith(f"for {pair[1]} over {pair[0]}")


def test_three_classes_give_the_mean_size_over_pairs(ax):
    model = kk.SVC(KERNEL).fit(FRAME, NAMES)
    terms(model, FRAME, ax=ax)
    expected = np.abs(model.explain(FRAME)["money"]).mean(axis=1)
    np.testing.assert_allclose(strips(ax)["money"], expected)
    for output in ["ant", ("ant", "ant"), ("ant", "dog"), 0]:
        with pytest.raises(ValueError, match="two of the classes"):
            terms(model, FRAME, output=output)


def test_one_of_several_targets_must_be_chosen(ax):
    model = kk.KernelRidge(KERNEL).fit(FRAME, BLOBS)
    with pytest.raises(ValueError, match="predicts 2 targets"):
        terms(model, FRAME)
    terms(model, FRAME[:1], output=1, ax=ax)
    np.testing.assert_allclose(sum(bars(ax).values()), model.predict(FRAME[:1])[:, 1])


def test_of_very_many_terms_the_largest_are_drawn(ax):
    X = np.random.default_rng(0).normal(size=(200, 32))
    kernel = sum(kk.Linear().on(j).named(f"x{j}") for j in range(32))
    terms(kk.KernelRidge(kernel).fit(X, X[:, 2:].sum(axis=1)), X[:5], ax=ax)
    assert set(strips(ax)) == {f"x{j}" for j in range(2, 32)}
    assert "the largest 30 of 32 terms" in read.note(ax)
