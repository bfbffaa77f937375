"""Invalid kernels that look valid, and valid ones that rounding makes look invalid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kernelkit as kk
from tests.hard_inputs import oracles
from tests.hard_inputs.oracles import blobs, each, each_container, outputs, rbf, squared_distances

pytestmark = pytest.mark.usefixtures("path")

SIGMOID = kk.Sigmoid(gamma=1, coef0=-1)


def sigmoid(X, Y):
    return np.tanh(X @ Y.T - 1)


def distance(X, Y):
    return np.sqrt(squared_distances(X, Y))


def negative_squared_distance(X, Y):
    return -squared_distances(X, Y)


def assert_refutes(report, formula):
    assert report.verdict == "refuted"
    points, c = report.witness.points, report.witness.coefficients
    assert c @ formula(points, points) @ c < -1e-6 * (c @ c)


@pytest.mark.parametrize(
    ("kernel", "formula"),
    [
        (SIGMOID, sigmoid),
        (kk.Polynomial(degree=2, coef0=-1), lambda X, Y: (X @ Y.T - 1) ** 2),
        (kk.Function(distance), distance),
        (kk.Function(negative_squared_distance), negative_squared_distance),
    ],
)
def test_invalid_kernels_are_refuted_with_a_witness(kernel, formula):
    assert kk.check_mercer(kernel).verdict != "proved"
    assert_refutes(kk.check_mercer(kernel, blobs()[0]), formula)


@each()
def test_learners_refuse_a_refuted_kernel(make):
    with pytest.raises(kk.NotMercerError, match=r'"clip".*"allow"') as caught:
        make(SIGMOID).fit(*blobs())
    assert_refutes(caught.value.report, sigmoid)


@each()
@each_container
def test_clipping_fits_the_positive_part(make, container):
    (X, y), new = blobs(), blobs(30, seed=1)[0]
    values, vectors = np.linalg.eigh(sigmoid(X, X))
    to_features = vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10])
    features, new_features = sigmoid(X, X) @ to_features, sigmoid(new, X) @ to_features
    expected = oracles.reference_outputs(make, features @ features.T, y, new_features @ features.T)
    model = make(SIGMOID, indefinite="clip").fit(container(X), y)
    assert_allclose(outputs(model, container(new)), expected, atol=1e-5)


@each()
def test_allowing_reaches_a_stationary_point(make):
    X, y = blobs()
    model, K = make(SIGMOID, indefinite="allow", tol=1e-6).fit(X, y), sigmoid(X, X)
    if isinstance(model, kk.SVC):
        assert oracles.kkt_gap(model, K, y) <= model.tol
    elif isinstance(model, kk.SVR):
        oracles.assert_tube_is_optimal(model, K, y)
    elif isinstance(model, kk.OneClassSVM):
        oracles.assert_region_is_optimal(model, K)
    elif isinstance(model, kk.KernelRidge):
        assert oracles.ridge_residual(model, K, y) <= model.tol
    else:
        assert_allclose(model.eigenvalues_, np.linalg.eigvalsh(oracles.centred(K))[:-3:-1])


@each(*oracles.WITHOUT_ORIGIN)
def test_a_kernel_that_is_positive_once_centred_is_accepted(make):
    X, _ = blobs()
    y = np.sign(X[:, 0] + X[:, 1] * X[:, 2])
    model = make(kk.Function(negative_squared_distance)).fit(X, y)
    assert_allclose(outputs(model, X), outputs(make(2 * kk.Linear()).fit(X, y), X), atol=1e-6)


@each(kk.KernelRidge)
def test_ridge_without_an_intercept_needs_more_than_that(make):
    with pytest.raises(kk.NotMercerError):
        make(kk.Function(negative_squared_distance), fit_intercept=False).fit(*blobs())


@pytest.mark.parametrize("scale", [1, 1e12, 1e-12])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("formula", [rbf, np.inner, lambda X, Y: rbf(X, Y, 1e-4)])
def test_rounding_never_refutes_a_valid_kernel(scale, dtype, formula):
    X, y = blobs()
    kernel = kk.Function(lambda X, Y: (scale * formula(X, Y)).astype(dtype))
    assert kk.check_mercer(kernel, X).verdict == "unrefuted"
    assert kk.check_mercer(kk.Precomputed(), kernel(X)).verdict == "unrefuted"
    for model in kk.SVC(kernel, C=1 / scale), kk.KernelRidge(kernel, scale), kk.KernelPCA(kernel):
        assert model.fit(X, y).converged_


@pytest.mark.parametrize("scale", [1e12, 1e-12])
def test_scaling_does_not_hide_an_invalid_kernel(scale):
    assert_refutes(kk.check_mercer(scale * SIGMOID, blobs()[0]), sigmoid)


def test_the_unproved_part_is_named():
    report = kk.check_mercer(kk.RBF() + kk.Function(rbf))
    assert report.verdict == "unrefuted"
    assert "Function(rbf)" in report.reason
    assert "RBF" not in report.reason


@pytest.mark.parametrize(
    ("rounded", "words"),
    [
        (lambda K: K.round(4), "4 decimals"),
        (lambda K: K.round(4).astype(np.float32), "4 decimals"),
        (np.vectorize(lambda entry: float(f"{entry * 1e-9:.3g}")), "3 significant digits"),
    ],
)
def test_a_rounded_matrix_is_refused_with_the_cause(rounded, words):
    X = np.random.default_rng(0).standard_normal((150, 2))
    K, y = rounded(kk.RBF()(X)), X[:, 0] > 0
    with pytest.raises(kk.NotMercerError, match=f"only {words}, and rounding .* would explain"):
        kk.SVC(kk.Precomputed()).fit(K, y)
    assert kk.SVC(kk.Precomputed(), C=1 / K.max(), indefinite="clip").fit(K, y).score(K, y) > 0.95


def test_rounding_is_not_blamed_for_a_large_fault():
    K = kk.Sigmoid()(np.random.default_rng(0).standard_normal((150, 2))).round(4)
    report = kk.check_mercer(kk.Precomputed(), K)
    assert report.verdict == "refuted"
    assert "rounding" not in report.reason
