import numpy as np
import pytest
from scipy import sparse

import kernelkit as kk
from kernelkit.plot import gram, spectrum
from tests.plot import reading as read
from tests.plot.reading import BLOBS, FRAME, NAMES

WORDS = ["banana", "bandana", "cabana"]
each_input = pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (kk.RBF(), sparse.coo_array(BLOBS)),
        (kk.Spectrum(length=2), WORDS),
        (kk.RBF().on("age").standardized() + kk.Overlap().on("job"), FRAME),
        (kk.Precomputed(), kk.Laplacian()(BLOBS)),
    ],
)


@each_input
def test_gram_is_the_matrix(kernel, X, ax):
    assert gram(kernel, X, ax=ax) is ax
    np.testing.assert_allclose(ax.images[0].get_array(), kernel(X), atol=1e-12)


def test_few_rows_are_named_and_their_values_written(ax):
    gram(kk.Spectrum(length=2), WORDS, ax=ax)
    assert read.ticks(ax.xaxis) == read.ticks(ax.yaxis) == WORDS
    assert [float(text.get_text()) for text in ax.texts] == [*kk.Spectrum(length=2)(WORDS).flat]


def test_y_sorts_the_rows_into_named_blocks(ax):
    gram(kk.RBF(), BLOBS, NAMES, ax=ax)
    expected = kk.RBF()(BLOBS[np.argsort(NAMES, kind="stable")])
    np.testing.assert_allclose(ax.images[0].get_array(), expected, atol=1e-12)
    assert read.ticks(ax.xaxis) == ["ant", "bee", "cat"]
    assert ax.get_xticks().tolist() == [14.5, 44.5, 74.5]


def test_colours_centre_on_zero_and_ignore_a_large_diagonal(ax):
    matrix = kk.Linear()(BLOBS)
    gram(kk.Precomputed(), matrix + 1000 * np.eye(90), ax=ax)
    largest = np.abs(np.triu(matrix, 1)).max()
    assert ax.images[0].get_clim() == (-largest, largest)
    assert ax.images[0].colorbar.extend == "max"


@pytest.mark.parametrize("precomputed", [False, True])
def test_a_sample_has_the_kernel_resolved_on_all_rows_and_their_own_positions(precomputed, ax):
    X = np.random.default_rng(0).standard_t(2, (600, 2))
    whole = kk.RBF()(X)
    gram(*((kk.Precomputed(), whole) if precomputed else (kk.RBF(), X)), ax=ax)
    rows = [int(ax.xaxis.get_major_formatter()(place)) for place in range(400)]
    np.testing.assert_allclose(ax.images[0].get_array(), whole[np.ix_(rows, rows)], atol=1e-10)
    assert read.note(ax) == "a sample of 400 of 600 rows"


@each_input
def test_spectrum_is_the_eigenvalues(kernel, X, ax):
    assert spectrum(kernel, X, ax=ax) is ax
    ranks, sizes = read.labelled(ax, "positive").T
    expected = np.linalg.eigvalsh(kernel(X))[::-1]
    np.testing.assert_allclose(sizes, expected[ranks.astype(int) - 1], atol=1e-10)
    assert sizes.sum() == pytest.approx(expected.sum(), rel=1e-4)
    assert read.note(ax) == "no negative eigenvalue"


def test_negative_eigenvalues_are_marked(ax):
    spectrum(kk.Precomputed(), np.diag([5.0, -3.0, 0.0, 1.0, -1e-9]), ax=ax)
    assert read.labelled(ax, "negative").tolist() == [[2, 3]]
    assert read.legend(ax) == ["2 positive", "1 negative", "2 zero within rounding"]
    assert read.note(ax).endswith("the lowest eigenvalue is -3")


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (kk.Sigmoid(), BLOBS),
        (kk.Linear(), BLOBS * 1e100),
        (kk.Linear(), 0 * BLOBS),
        (kk.Precomputed(), kk.RBF()(BLOBS).astype(np.float32)),
    ],
)
def test_spectrum_agrees_with_the_mercer_check(kernel, X, ax):
    spectrum(kernel, X, ax=ax)
    refuted = kk.check_mercer(kernel, X).verdict == "refuted"
    assert bool(len(read.labelled(ax, "negative"))) == refuted


def test_asymmetry_shows_in_gram_and_stops_spectrum(ax):
    kernel = kk.Function(lambda X, Y: X[:, :1] - Y[:, 0])
    gram(kernel, BLOBS, ax=ax)
    np.testing.assert_allclose(ax.images[0].get_array(), BLOBS[:, :1] - BLOBS[:, 0])
    with pytest.raises(ValueError, match="needs a symmetric matrix"):
        spectrum(kernel, BLOBS)


@pytest.mark.parametrize("draw", [gram, spectrum])
def test_bad_input_is_refused(draw):
    with pytest.raises(TypeError, match=r"must be a kernel, not SVC.*kernel_"):
        draw(kk.SVC(), BLOBS)
    with pytest.raises(ValueError, match="square"):
        draw(kk.Precomputed(), BLOBS)
    with pytest.raises(ValueError, match='column "job" is not numeric'):
        draw(kk.RBF(), FRAME)
