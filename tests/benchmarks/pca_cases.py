"""Kernel PCA beside each of scikit-learn's solvers that suits the size."""

from functools import partial

import numpy as np
import sklearn.decomposition

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, relative_error
from tests.benchmarks.inputs import rows


def _peer(gamma, components, solver):
    return sklearn.decomposition.KernelPCA(
        components, kernel="rbf", gamma=gamma, eigen_solver=solver, random_state=0
    )


def fit(name, gamma, components, count, std=True):
    X = rows(name, count, std=std).X
    solvers = ["arpack", "randomized", *["dense"] * (len(X) <= 1000)]
    return Contest(
        partial(kk.KernelPCA(kk.RBF(gamma=gamma), components).fit, X),
        {solver: partial(_peer(gamma, components, solver).fit, X) for solver in solvers},
        lambda a, b: f"eigenvalues within {np.abs(a.eigenvalues_ / b.eigenvalues_ - 1).max():.0e}",
    )


def transform(name, gamma, components, count, test_rows, std=True):
    X, _, X_test, _ = rows(name, count, std=std)
    models = kk.KernelPCA(kk.RBF(gamma=gamma), components), _peer(gamma, components, "arpack")
    ours, theirs = (partial(model.fit(X).transform, X_test[:test_rows]) for model in models)
    return Contest(ours, {"scikit-learn": theirs}, relative_error)


CASES = [
    case("kernel PCA fit", "letter, 2 components", fit, "letter", 1 / 16, 2, 15_000),
    case("kernel PCA fit", "usps, 50 components", fit, "usps", 1 / 256, 50, None, std=False),
    case("kernel PCA fit", "kin40k, 5,000 rows, 10", fit, "kin40k", 1 / 8, 10, 5000, quick=True),
    case("kernel PCA fit", "covtype, 20 components", fit, "covtype_15k", 1 / 54, 20, None),
    case("kernel PCA fit", "protein*, 10,000 rows, 5", fit, "protein_casp", 1 / 9, 5, 10_000),
    case("small", "kernel PCA, 100 rows", fit, "letter", 1 / 16, 2, 100, quick=True),
    case("small", "kernel PCA, 150 rows, 20 components", fit, "usps", 1 / 256, 20, 150),
    case("small", "kernel PCA, 300 rows", fit, "letter", 1 / 16, 2, 300),
    case("small", "kernel PCA, 1,000 rows", fit, "letter", 1 / 16, 5, 1000, quick=True),
    case("small", "kernel PCA, 1,000 rows, 50 components", fit, "protein_casp", 1 / 9, 50, 1000),
    case("kernel PCA, many components", "usps, 100 of 2,000 rows", fit, "usps", 0.004, 100, 2000),
    case("kernel PCA, many components", "kin40k, 200 of 6,000", fit, "kin40k", 1 / 8, 200, 6000),
    case("bulk", "transform, letter", transform, "letter", 1 / 16, 2, 8000, None),
    case("bulk", "transform, usps", transform, "usps", 1 / 256, 50, 4000, None, std=False),
    case("one row", "transform, letter", transform, "letter", 1 / 16, 2, 3000, 1),
]
