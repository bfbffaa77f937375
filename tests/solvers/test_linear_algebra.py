"""Pivoted Cholesky, conjugate gradients and the Krylov method, on spectra of several kinds."""

import numpy as np
import pytest
import scipy.linalg

from kernelkit.gram.operators.stored import StoredGram
from kernelkit.solvers.eigen.davidson import davidson
from kernelkit.solvers.eigen.solve import leading_eigenpairs
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import eigh
from kernelkit.solvers.lowrank.pivoted_cholesky import growing_factor
from kernelkit.solvers.ridge.multishift import solve_shifted
from kernelkit.solvers.ridge.problem import RidgeProblem
from kernelkit.solvers.ridge.solve import ridge_path, solve_ridge
from kernelkit.solvers.solution import Settings
from tests.expressions import assert_close
from tests.hard_inputs.oracles import rbf
from tests.solvers.oracles import ridge

SIZE = 300
SPECTRA = {
    "fast decay": 0.7 ** np.arange(SIZE),
    "slow decay": 1 / np.sqrt(1 + np.arange(SIZE)),
    "flat": np.linspace(2, 1, SIZE),
    "repeated": np.repeat(0.8 ** np.arange(SIZE // 3), 3),
    "rank 12": np.r_[np.arange(12.0, 0, -1), np.zeros(SIZE - 12)],
}
BASIS = np.linalg.qr(np.random.default_rng(0).standard_normal((SIZE, SIZE)))[0]


def matrix_with(spectrum):
    roots = BASIS * np.sqrt(SPECTRA[spectrum])
    return roots @ roots.T


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_factor_grows_until_it_is_the_matrix(spectrum):
    K = matrix_with(spectrum)
    factors = list(growing_factor(StoredGram(K), SIZE))
    left = [np.trace(K) - np.square(factor.rows).sum() for factor in factors]
    assert (np.diff(left) <= 0).all()
    assert factors[-1].exact
    assert len(factors[-1].rows) <= np.count_nonzero(SPECTRA[spectrum]) + 2
    assert_close(factors[-1].rows.T @ factors[-1].rows, K, 1e-10)


@pytest.mark.parametrize("method", ["cholesky", "cg"])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_ridge_solution(spectrum, method):
    rng, K = np.random.default_rng(1), matrix_with(spectrum)
    targets, weights = rng.standard_normal((SIZE, 2)), rng.uniform(0.5, 2, SIZE)
    found = solve_ridge(StoredGram(K), targets, weights, 1e-3, Settings(1e-9, method))
    coefficients, intercept = ridge(K, targets, 1e-3, weights)
    assert found.error <= 1e-9
    assert_close(found.coefficients, coefficients, 1e-7)
    assert_close(found.intercepts, intercept, 1e-6)


@pytest.mark.parametrize("method", ["auto", "dense", "krylov"])
@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_leading_eigenpairs(spectrum, count, method):
    K = matrix_with(spectrum)
    pairs = leading_eigenpairs(StoredGram(K), count, Settings(1e-9, method))
    assert pairs.residual <= 1e-9
    assert_close(pairs.values, SPECTRA[spectrum][:count], 1e-10)
    assert_close(pairs.vectors.T @ pairs.vectors, np.eye(count), 1e-10)
    assert_close(K @ pairs.vectors, pairs.vectors * pairs.values, 1e-8)


@pytest.mark.parametrize("method", ["auto", "cholesky", "cg"])
@pytest.mark.parametrize("gamma", [0.02, 2])
def test_many_alphas_at_once(gamma, method):
    rng = np.random.default_rng(2)
    X, targets, weights = rng.normal(size=(1300, 4)), rng.normal(size=(1300, 1)), np.ones(1300)
    K, alphas = rbf(X, X, gamma), np.logspace(-3, 2, 12)[:, None]
    problem = RidgeProblem(StoredGram(K), targets, weights, alphas)
    solutions = ridge_path(problem, Settings(1e-7, method))
    for found, alpha in zip(solutions, alphas, strict=True):
        residual = targets - found.intercepts - K @ found.coefficients - alpha * found.coefficients
        assert found.error <= 1e-7
        assert np.linalg.norm(residual) <= 1e-7 * np.linalg.norm(targets)


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_one_factor_solves_for_every_shift(spectrum):
    K, offsets = matrix_with(spectrum) + 0.1 * np.eye(SIZE), np.array([-0.099, 0, 0.5, 9, 0.5])
    right = np.random.default_rng(3).normal(size=(SIZE, 2))[:, [0, 0, 0, 0, 1]]
    found = solve_shifted(np.asfortranarray(np.linalg.cholesky(K)), offsets, right, 1e-9)
    assert np.linalg.norm(K @ found + offsets * found - right, axis=0).max() < 2e-9


@pytest.mark.parametrize("shift", [0.0, 1e-20, 0.5, np.linspace(0, 1, SIZE)])
def test_shifted_factor_of_a_singular_matrix(shift):
    K = matrix_with("rank 12")
    lower = np.tril(cholesky.factor_shifted(K, shift))
    assert np.array_equal(K, matrix_with("rank 12"))
    assert_close(lower @ lower.T, K + shift * np.eye(SIZE), 1e-11)


def test_shifted_factor_refuses_an_indefinite_matrix():
    with pytest.raises(np.linalg.LinAlgError):
        cholesky.factor_shifted(np.array([[1.0, 2.0], [2.0, 1.0]]), 0.1)


@pytest.mark.parametrize(("size", "driver"), [(32_766, "evd"), (32_767, "evr"), (60_000, "evr")])
def test_eigh_keeps_the_workspace_within_32_bits(size, driver, monkeypatch):
    monkeypatch.setattr(scipy.linalg, "eigh", lambda matrix, driver, **_: (driver, None))
    assert eigh(np.broadcast_to(0.0, (size, size)))[0] == driver


@pytest.mark.parametrize("spectrum", SPECTRA)
def test_start_vectors_that_lack_the_leading_one(spectrum, monkeypatch):
    gram = StoredGram(matrix_with(spectrum))
    monkeypatch.setattr(gram, "precision", lambda: np.finfo(float).eps)
    monkeypatch.setattr(gram, "compute_block", None)
    pairs = davidson(gram, 3, Settings(1e-4), start=BASIS[:, 1:9])
    assert pairs.residual <= 1e-4
    assert_close(pairs.values, SPECTRA[spectrum][:3], 1e-6)
