"""What solvers see of a Gram matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from kernelkit.arrays import EPSILON, Floats, Indices
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.runtime.jit.spin_pool import Task
from kernelkit.runtime.lazy import cached_property


class Gram(ABC):
    """A Gram matrix that is computed on demand. Results are float64, and the caller's to change.

    Attributes
    ----------
    shape : the numbers of rows and columns
    symmetric : whether the rows and the columns are the same points
    cost : a rough time in nanoseconds for one entry, for choosing between methods
    thread_safe : whether several threads may use it at once
    is_compiled : whether it is symmetric and has `compiled_task`
    """

    shape: tuple[int, int]
    symmetric: bool
    cost: float
    thread_safe = True
    is_compiled = False

    def __len__(self) -> int:
        return self.shape[0]

    def block(self, rows: Indices | None = None, columns: Indices | None = None) -> Floats:
        """`K[rows][:, columns]`, where `None` means all.

        If K is symmetric and `rows is columns`, the result is exactly symmetric.
        """
        return self.compute_block(*self._indices(rows, columns))

    def matmul(
        self, V: Floats, rows: Indices | None = None, columns: Indices | None = None
    ) -> Floats:
        """`K[rows][:, columns] @ V`, without holding that block. V is a vector or a matrix.

        No column may be listed twice.
        """
        rows, columns, mirrored = self._indices(rows, columns)
        shape = (len(rows), *V.shape[1:])
        if not (V.size and len(rows)):
            return np.zeros(shape)
        return self.compute_product(V.reshape(len(V), -1), rows, columns, mirrored).reshape(shape)

    @abstractmethod
    def diagonal(self) -> Floats:
        """The diagonal of a symmetric matrix."""

    def rounding(self) -> Floats:
        """A vector ρ such that rounding moves the entry (i, j) by about √(ρᵢρⱼ)."""
        return EPSILON * np.abs(self.diagonal())

    def precision(self) -> float:
        """The epsilon of the type that a symmetric matrix's values came in, as a user's may differ.

        Unlike `rounding`, it does not limit how exactly a problem on those values can be solved.
        """
        return EPSILON

    def mirrors(self, count: int) -> bool:
        """Whether a symmetric product with `count` columns gains from using each entry twice."""
        return True

    def features(self) -> Floats | None:
        """A narrow matrix Φ with a row for each row, such that K = ΦΦᵀ, if the kernel has one.

        Working with Φ keeps the digits that forming K would lose to columns of unequal scale.
        """
        return None

    def linear_terms(self) -> LinearTerms | None:
        """The kernel's dot products on the rows, if this operator knows its kernel's formula."""
        return None

    def subset(self, indices: Indices) -> Gram:
        """The matrix of some of the points of a symmetric one. They may be repeated."""
        return _Subset(self, indices)

    def in_float32(self) -> Gram | None:
        """The same matrix, computed faster in float32, if it can be. It may overflow in silence."""
        return None

    def by_entries(self) -> Gram:
        """The same matrix without any shortcut for products, if then it is compiled."""
        return self

    def compiled_task(self, threads: int) -> Task:
        """This operator as a compiled task, with room for so many threads to run it at once."""
        raise NotImplementedError

    @abstractmethod
    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        """As `block`. `mirrored` says that the block is symmetric, so one triangle will do."""

    @abstractmethod
    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        """As `matmul`, for a matrix V that is not empty."""

    def _indices(
        self, rows: Indices | None, columns: Indices | None
    ) -> tuple[Indices, Indices, bool]:
        return (
            self._all[0] if rows is None else rows,
            self._all[1] if columns is None else columns,
            self.symmetric and rows is columns,
        )

    @cached_property
    def _all(self) -> tuple[Indices, Indices]:
        """All rows and all columns. An operator handed these very arrays need not gather."""
        return np.arange(self.shape[0]), np.arange(self.shape[1])


class _Subset(Gram):
    def __init__(self, whole: Gram, indices: Indices) -> None:
        self.whole, self.indices, self.thread_safe = whole, indices, whole.thread_safe
        self.shape, self.symmetric, self.cost = (len(indices), len(indices)), True, whole.cost

    def diagonal(self) -> Floats:
        return self.whole.diagonal()[self.indices]

    def features(self) -> Floats | None:
        features = self.whole.features()
        return None if features is None else features[self.indices]

    def in_float32(self) -> Gram | None:
        whole = self.whole.in_float32()
        return None if whole is None else whole.subset(self.indices)

    def compute_block(self, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        return self.whole.compute_block(self.indices[rows], self.indices[columns], mirrored)

    def compute_product(self, V: Floats, rows: Indices, columns: Indices, mirrored: bool) -> Floats:
        if not self._repeats:
            return self.whole.compute_product(
                V, self.indices[rows], self.indices[columns], mirrored
            )
        rows, places = np.unique(self.indices[rows], return_inverse=True)
        columns, slots = np.unique(self.indices[columns], return_inverse=True)
        summed = np.zeros((len(columns), V.shape[1]))
        np.add.at(summed, slots, V)
        return self.whole.compute_product(summed, rows, columns, mirrored)[places]

    @cached_property
    def _repeats(self) -> bool:
        return bool(np.bincount(self.indices).max() > 1)
