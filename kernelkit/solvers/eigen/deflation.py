"""Eigenpairs beside linear columns that dwarf the rest of the kernel.

Write the centred matrix as U S² Uᵀ + A, where S holds the columns' huge singular values. U then
holds eigenvectors, to within ‖AU‖/S². The other eigenpairs are those of A on the complement of U,
and that matrix has no large entries.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.operators.stored import store_if_faster
from kernelkit.solvers.eigen.eigenpairs import Eigenpairs
from kernelkit.solvers.large_columns import LargeColumns, dwarfed_size
from kernelkit.solvers.linalg.svd import significant_svd
from kernelkit.tuning import LARGE_DWARFS_FROM, PCA_FEATURE_CUTOFF, PCA_USUAL_PASSES


class Deflated(Gram):
    """PAP with P = I − UUᵀ, where U holds the directions that are eigenvectors to within `tol`.

    Attributes
    ----------
    rest : A, with the smaller directions of the large columns in it
    leading : the eigenpairs that U gives
    """

    def __init__(self, large: LargeColumns, weights: Floats, tol: float) -> None:
        self.large, self.mean = large, np.average(large.features, axis=0, weights=weights)
        roots = np.sqrt(weights)[:, None]
        svd = significant_svd((large.features - self.mean) * roots, PCA_FEATURE_CUTOFF)
        self.left, self.singular, self.right = svd
        others = CentredGram(large.gram_with(large.features[:, :0]), weights)
        coupling, squares = others.matmul(self.left), self.singular**2
        errors = np.linalg.norm(coupling, axis=0) / squares
        separate = (errors <= tol / 2) & (squares > others.diagonal().sum())
        self.count = count = int(np.cumprod(separate).sum())

        smaller = self.left[:, count:] * self.singular[count:] / roots
        self.rest = CentredGram(
            store_if_faster(large.gram_with(smaller), PCA_USUAL_PASSES), weights
        )
        self.shape, self.symmetric = self.rest.shape, True
        self.cost, self.thread_safe = self.rest.cost, self.rest.thread_safe
        self.U, self.AU = self.left[:, :count], coupling[:, :count]
        self.half = self.AU - self.U @ (self.U.T @ self.AU) / 2  # PAP = A − U halfᵀ − half Uᵀ
        values = squares[:count] + (self.U * self.AU).sum(axis=0)
        images = self.U * squares[:count] + self.AU
        self.leading = Eigenpairs(values, self.U, images, errors[:count].max(initial=0), 1)

    @classmethod
    def of(cls, gram: Gram, weights: Floats, tol: float) -> Deflated | None:
        """The centred form of `gram`, if it has directions to take out."""
        terms = gram.linear_terms() if gram.features() is None else None
        if terms is None or (size := dwarfed_size(terms, weights)) is None:
            return None
        large = LargeColumns.find(terms, weights, size, LARGE_DWARFS_FROM * size)
        deflated = large and cls(large, weights, tol)
        return deflated if deflated and deflated.count else None

    def with_leading(self, pairs: Eigenpairs) -> Eigenpairs:
        """The whole matrix's eigenpairs, from those of this one. They have `directions`."""
        leading, count = self.leading, self.count
        values = np.concatenate([leading.values, pairs.values])
        vectors = np.hstack([self.U, pairs.vectors - self.U @ (self.U.T @ pairs.vectors)])
        # The whole matrix's vector has the tiny part −U S⁻² UᵀA v more, which S magnifies.
        along = self.singular[:, None] * (self.left.T @ vectors)
        along[:count, :count] = np.diag(self.singular[:count])
        along[count:, :count] = 0
        along[:count, count:] = -(self.AU.T @ vectors[:, count:]) / self.singular[:count, None]
        weights = self.large.terms.transposed_times(vectors * self.rest.roots[:, None])
        weights[self.large.columns] = self.large.directions @ (self.right.T @ along)
        images = np.hstack([leading.images, pairs.images])
        residual = max(leading.residual, pairs.residual)
        return Eigenpairs(
            values, vectors, images, residual, pairs.iterations, weights / np.sqrt(values)
        )

    def mean_output(self, coefficients: Floats, weights: Any) -> Floats:
        """The rows' mean of the function with these coefficients and weights on linear terms."""
        large = self.large
        own = (large.centre + large.directions @ self.mean) @ weights[large.columns]
        return self.rest.means @ coefficients + own  # type: ignore[no-any-return]

    def diagonal(self) -> Floats:
        return self.rest.diagonal() - 2 * (self.U * self.half).sum(axis=1)  # type: ignore[no-any-return]

    def rounding(self) -> Floats:
        return self.rest.rounding()

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        block = self.rest.compute_block(rows, columns, mirrored)
        block -= self.U[rows] @ self.half[columns].T
        block -= self.half[rows] @ self.U[columns].T
        return block

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        product = self.rest.compute_product(V, rows, columns, mirrored)
        product -= self.U[rows] @ (self.half[columns].T @ V)
        product -= self.half[rows] @ (self.U[columns].T @ V)
        return product
