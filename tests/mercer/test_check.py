"""The three verdicts, and witnesses that a user can verify."""

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import kernelkit as kk
from tests import expressions as ex

X = np.random.default_rng(0).standard_normal((80, 3))


@attrs.frozen(kw_only=True)
class Cauchy(kk.DistanceKernel):
    def formula(self, squared_distance):
        return 1 / (1 + squared_distance)


@attrs.frozen(kw_only=True)
class Parabola(kk.DistanceKernel):
    def formula(self, squared_distance):
        return np.maximum(1 - squared_distance / 4, 0)


def product(A, B):
    return A @ B.T


def minkowski(A, B):
    return A[:, 1:] @ B[:, 1:].T - A[:, :1] @ B[:, :1].T


REFUTABLE = [
    ex.sigmoid(0.5, 0.2),
    ex.polynomial(3, 1.0, -0.5),
    (Parabola(), lambda X, Y, train: np.maximum(1 - ex.squared_distances(X, Y) / 4, 0)),
    (kk.Function(minkowski), lambda X, Y, train: minkowski(X, Y)),
]


def assert_refutes(report, matrix):
    c = report.witness.coefficients
    assert report.verdict == "refuted"
    assert report.min_eigenvalue < 0
    assert 1 <= len(c) <= 12
    assert c @ matrix @ c < -1e-10 * (c @ c) * np.abs(matrix).max()


@pytest.mark.parametrize(
    "kernel",
    [
        *(kind() for kind in (kk.Linear, kk.Polynomial, kk.RBF, kk.Laplacian, kk.Matern, kk.Chi2)),
        *(kind() for kind in (kk.RationalQuadratic, kk.Periodic, kk.Cosine, kk.Intersection)),
        kk.Tanimoto(),
        kk.Constant(),
        kk.Polynomial(coef0=0),
        kk.Function(product, mercer=True),
    ],
    ids=repr,
)
def test_proved_kernel_needs_no_rows_and_keeps_its_proof_on_them(kernel):
    report = kk.check_mercer(kernel)
    assert (report.verdict, report.min_eigenvalue, report.witness) == ("proved", None, None)
    assert type(kernel).__name__ in report.reason
    tested = kk.check_mercer(kernel, abs(X))
    assert (tested.verdict, tested.witness, tested.n_rows) == ("proved", None, len(X))
    assert tested.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(kernel(abs(X)))[0], abs=1e-9)


def test_proof_lists_the_rules_used():
    report = kk.check_mercer((2 * kk.RBF() + kk.Linear() * kk.Cosine()).exp())
    assert isinstance(report, kk.MercerReport)
    assert str(report).startswith("proved")
    for word in ("RBF", "Linear", "Cosine", "Scaling", "A sum", "A product", "exponential"):
        assert word in str(report)
    assert "ormalising" not in str(report)


@pytest.mark.parametrize("rows", [X, None], ids=["given", "generated"])
@pytest.mark.parametrize("kernel", [Cauchy(), kk.Function(product)], ids=repr)
def test_passing_on_a_sample_is_no_proof(kernel, rows):
    report = kk.check_mercer((kernel * kk.RBF()).normalized(), rows)
    assert (report.verdict, report.witness) == ("unrefuted", None)
    assert repr(kernel) in report.reason
    assert report.min_eigenvalue > -1e-10


def test_subclass_with_its_own_formula_inherits_no_proof():
    class Upturned(kk.Linear):
        def formula(self, dot_product):
            return -dot_product

    assert kk.check_mercer(Upturned()).verdict == "refuted"


@pytest.mark.parametrize(("kernel", "oracle"), REFUTABLE, ids=range(len(REFUTABLE)))
def test_witness_among_given_rows(kernel, oracle):
    report = kk.check_mercer(kernel, X)
    points = report.witness.points
    assert np.array_equal(points, X[report.witness.rows])
    assert_refutes(report, oracle(points, points, X))
    assert report.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(oracle(X, X, X))[0])


@pytest.mark.parametrize(("kernel", "oracle"), REFUTABLE, ids=range(len(REFUTABLE)))
def test_witness_among_generated_points(kernel, oracle):
    report = kk.check_mercer(kernel)
    points = report.witness.points
    assert_refutes(report, oracle(points, points, points))


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        (kk.Sigmoid(), sparse.csr_array(X)),
        (kk.Sigmoid().on("c", "a"), pd.DataFrame(X, columns=["a", "b", "c"])),
        (kk.Sigmoid().on("c", "a"), None),
        (kk.Sigmoid().on(4, 7), None),
        (kk.Sigmoid().standardized() + 0.1 * kk.RBF(), 3 * X + 5),
        (kk.Precomputed(), minkowski(X, X)),
    ],
    ids=["sparse", "frame", "generated names", "generated positions", "unresolved", "precomputed"],
)
def test_witness_can_be_handed_back_to_the_kernel(kernel, rows):
    report = kk.check_mercer(kernel, rows)
    assert_refutes(report, kernel(report.witness.points))


def test_random_unproved_expressions_get_the_verdict_of_their_spectrum():
    verdicts = []
    for seed in range(60):
        kernel, oracle = ex.random_kernel(np.random.default_rng(seed), 3, 2, proved=False)
        report, values = kk.check_mercer(kernel, X), np.linalg.eigvalsh(oracle(X, X, X))
        verdicts.append(report.verdict)
        if report.verdict == "refuted":
            c, points = report.witness.coefficients, report.witness.points
            assert c @ oracle(points, points, X) @ c < 0
        else:
            assert values[0] > -1e-10 * values[-1]
    assert set(verdicts) == {"proved", "refuted", "unrefuted"}


def test_asymmetry_is_refuted_by_two_rows():
    def lopsided(A, B):
        return A @ B.T + A[:, :1]

    report = kk.check_mercer(kk.Function(lopsided), X)
    assert (report.verdict, report.witness.coefficients) == ("refuted", None)
    assert "not symmetric" in report.reason
    pair = lopsided(report.witness.points, report.witness.points)
    assert pair.shape == (2, 2)
    assert abs(pair[0, 1] - pair[1, 0]) > 1


def test_rows_outweigh_a_users_word():
    assert kk.check_mercer(kk.Function(minkowski, mercer=True), X).verdict == "refuted"


def test_precomputed_is_never_proved():
    assert kk.check_mercer(kk.Precomputed()).verdict == "unrefuted"
    assert kk.check_mercer(kk.Precomputed(), X @ X.T).verdict == "unrefuted"


def test_large_input_is_sampled_and_the_report_says_so():
    rows = np.random.default_rng(1).standard_normal((50_000, 2))
    report = kk.check_mercer(Cauchy(), rows)
    assert report.verdict == "unrefuted"
    assert 100 < report.n_rows < 5_000
    assert f"{report.n_rows:,} of 50,000" in str(report)


def test_bare_function_is_refused_with_a_hint():
    with pytest.raises(TypeError, match=r"kk\.Function"):
        kk.check_mercer(product)
