"""Gram matrices, products with them and the Mercer check, beside scikit-learn and NumPy."""

from functools import partial

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import kernels as gp
from sklearn.metrics import pairwise

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, relative_error
from tests.benchmarks.inputs import rows


def _periodic(X):
    angles = 2 * np.pi * X
    return pairwise.rbf_kernel(np.hstack([np.sin(angles), np.cos(angles)]), gamma=1 / 50)


def _intersection(X):
    K, sums = pairwise.manhattan_distances(X), X.sum(axis=1) / 2
    K *= -0.5
    K += sums
    K += sums[:, None]
    return K


def _tanimoto(X):
    K = pairwise.linear_kernel(X)
    union = K.diagonal() - K
    union += K.diagonal()[:, None]
    return np.divide(K, union, out=union)


def _compound(X):
    K = pairwise.polynomial_kernel(X, degree=2, gamma=0.1)
    K *= 0.3
    K += 0.7 * pairwise.rbf_kernel(X, gamma=0.1)
    return K


KERNELS = {
    "Linear": (kk.Linear(), pairwise.linear_kernel),
    "Polynomial": (kk.Polynomial(gamma=0.1), partial(pairwise.polynomial_kernel, gamma=0.1)),
    "RBF": (kk.RBF(gamma=0.1), partial(pairwise.rbf_kernel, gamma=0.1)),
    "Sigmoid": (kk.Sigmoid(gamma=0.03), partial(pairwise.sigmoid_kernel, gamma=0.03, coef0=0)),
    "Laplacian": (kk.Laplacian(gamma=0.1), partial(pairwise.laplacian_kernel, gamma=0.1)),
    "Matern": (kk.Matern(length_scale=3), gp.Matern(3)),
    "RationalQuadratic": (
        kk.RationalQuadratic(alpha=0.7, length_scale=1),
        gp.RationalQuadratic(1, 0.7),
    ),
    "Periodic": (kk.Periodic(length_scale=5), _periodic),
    "Cosine": (kk.Cosine(), pairwise.cosine_similarity),
    "Chi2": (kk.Chi2(gamma=0.1), partial(pairwise.chi2_kernel, gamma=0.1)),
    "Intersection": (kk.Intersection(), _intersection),
    "Tanimoto": (kk.Tanimoto(), _tanimoto),
    "compound": (0.7 * kk.RBF(gamma=0.1) + 0.3 * kk.Polynomial(degree=2, gamma=0.1), _compound),
}


def _uniform(count, width):
    return np.random.default_rng(0).random((count, width))


def matrix(name, count, width):
    """`width` is a number of dense columns, or the name of a sparse data set."""
    kernel, peer = KERNELS[name]
    X = rows(width, count, csr=True).X if isinstance(width, str) else _uniform(count, width)
    return Contest(partial(kernel, X), {"scikit-learn": partial(peer, X)}, relative_error)


def matmul(width, columns):
    X, V = _uniform(20_000, width), _uniform(20_000, columns)
    Y = X[::-1].copy()

    def in_tiles():
        return np.vstack([pairwise.rbf_kernel(A, Y, gamma=0.1) @ V for A in np.split(X, 200)])

    ours = partial(kk.RBF(gamma=0.1).matmul, X, Y, V)
    return Contest(ours, {"scikit-learn": in_tiles}, relative_error)


def beside_product(name, count, width, symmetric):
    """A matrix whose cost is mostly that of the rows' dot products, beside those alone."""
    kernel = kk.RBF(gamma=1 / width) if name == "RBF" else KERNELS[name][0]
    X = np.random.default_rng(0).standard_normal((count, width))
    Y = X if symmetric else X[::-1].copy()
    ours = partial(kernel, X) if symmetric else partial(kernel, X, Y)
    return Contest(ours, {"NumPy": lambda: X @ Y.T}, lambda *_: "")


def mercer(name):
    X = rows("letter", 1500, std=True).X
    kernel, matrix = {
        "refuted": (kk.Sigmoid(gamma=0.1), partial(pairwise.sigmoid_kernel, gamma=0.1, coef0=0)),
        "unrefuted": (
            kk.Function(lambda A, B: np.exp(-cdist(A, B))),
            lambda A: np.exp(-cdist(A, A)),
        ),
    }[name]
    return Contest(
        partial(kk.check_mercer, kernel, X),
        {"SciPy": lambda: scipy.linalg.eigh(matrix(X), subset_by_index=(0, 0))[0][0]},
        lambda report, value: f"{report.verdict}, {report.min_eigenvalue:.4g} (peer {value:.4g})",
    )


CASES = [
    *(
        case("k(X)", f"{name}, {width} columns", matrix, name, 10_000, width)
        for width in (8, 128)
        for name in KERNELS
    ),
    *(
        case("k(X)", f"{name}, a9a, sparse", matrix, name, 10_000, "a9a")
        for name in ("Linear", "RBF", "Laplacian", "Cosine", "compound")
    ),
    case("k(X)", "compound, 3,000 rows", matrix, "compound", 3000, 8, quick=True),
    *(
        case(
            "product alone",
            f"{name}, {'k(X)' if symmetric else 'k(X, Y)'}, {count:,} × {width:,}",
            beside_product,
            name,
            count,
            width,
            symmetric,
        )
        for name, count, width, symmetric in [
            ("Cosine", 10_000, 128, True),
            ("RBF", 10_000, 128, False),
            ("RBF", 5000, 784, True),
            ("RBF", 5000, 784, False),
            ("Linear", 3000, 4096, True),
            ("RBF", 3000, 4096, False),
        ]
    ),
    case("small", "k(X), 100 rows", matrix, "RBF", 100, 8, quick=True),
    case("small", "k(X), 1,000 rows", matrix, "RBF", 1000, 8),
    case("bulk", "matmul, 8 columns", matmul, 8, 1),
    case("bulk", "matmul, 128 columns, 10 vectors", matmul, 128, 10),
    case("check_mercer", "refuted, 1,500 rows", mercer, "refuted"),
    case("check_mercer", "unrefuted, 1,500 rows", mercer, "unrefuted"),
]
