"""A conformance check for kernels, your own included. It works under any test runner."""

import math
import pickle
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from kernelkit.arrays import Floats
from kernelkit.data.read import read_table
from kernelkit.data.table import Table, as_dense
from kernelkit.gram import bind
from kernelkit.gram.backends.tiled import TiledGram
from kernelkit.gram.plan import Plan
from kernelkit.gram.points import Points
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.opaque import Precomputed
from kernelkit.learners.kernel_pca import KernelPCA
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.learners.svc import SVC
from kernelkit.mercer.check import check_mercer
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.report import abbreviated

__all__ = ["check_kernel"]

_MOST_ROWS = 100
_TOLERANCE = 1e-9  # of the largest entry
_FUNCTION_TOLERANCE = 1e-5  # a user's function may work in float32


def check_kernel(kernel: Kernel, X: Any = None) -> None:
    """Raise an `AssertionError` that names the first property that `kernel` lacks.

    The properties are "value", "finite", "symmetry", "diag", "matmul", "independence", "sparse",
    "compiled", "proof" and "learners". A kernel that claims no proof need not be a Mercer kernel.

    Parameters
    ----------
    kernel : the kernel to check
    X : rows that it can read, of which up to 100 are used. The default is generated: a column of
        strings for a string kernel, and otherwise four columns of numbers from 0 to 1.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"check_kernel needs a kernel, not {kernel!r}; make an instance of a class, and wrap a "
            "function in kk.Function(f)"
        )
    table = read_table(_generated_rows(kernel) if X is None else X)
    if len(table) < 4:
        raise ValueError(f"check_kernel needs at least 4 rows, but X has {len(table)}")
    if len(table) > _MOST_ROWS and not kernel._is_pairwise:
        table = table.take(np.linspace(0, len(table) - 1, _MOST_ROWS).astype(np.intp))
    trial = _Trial(kernel, table)
    checks: dict[str, Callable[[], None]] = {
        "value": trial.value,
        "finite": trial.finite,
        "symmetry": trial.symmetry,
        "diag": trial.diag,
        "matmul": trial.matmul,
        "independence": trial.independence,
        "sparse": trial.sparse_input,
        "compiled": trial.compiled,
        "proof": trial.proof,
        "learners": trial.learners,
    }
    for name, check in checks.items():
        try:
            check()
        except Exception as error:
            detail = error if isinstance(error, AssertionError) else repr(error)
            message = f'{abbreviated(kernel)} fails the "{name}" check: {detail}'
            if X is None and name != "value":
                message += " (on generated rows; pass X if they don't suit it)"
            raise AssertionError(message) from error


def _generated_rows(kernel: Kernel) -> Any:
    rng = np.random.default_rng(0)
    if any(part._reads_text for part in kernel._walk()):
        return ["".join(rng.choice(list("abé🙂"), size=length)) for length in range(24)]
    rows = rng.random((24, 4)) * (rng.random((24, 4)) < 0.7)
    rows[-1] = rows[0]
    return rows @ rows.T if kernel._is_pairwise else rows


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(fault)


@attrs.define
class _Trial:
    """The checks. `finite` fills in the last two attributes, which the later ones use."""

    kernel: Kernel
    table: Table
    resolved: Kernel = attrs.field(init=False)
    matrix: Floats = attrs.field(init=False)

    def value(self) -> None:
        kernel = self.kernel
        own_hash, params = hash(kernel), kernel.get_params()
        rebuilt = kernel.with_params(**params)
        _require(rebuilt == kernel, "with_params(**get_params()) gives another kernel")
        for part in kernel._walk():
            if part._fields and not part._parts:
                copy = attrs.evolve(part)  # type: ignore[misc]
                _require(copy == part, "a kernel built from the same parameters is not equal to it")
        try:
            stored = pickle.dumps(kernel)
        except (pickle.PicklingError, AttributeError, TypeError):  # a lambda, or a local class
            return
        loaded = pickle.loads(stored)
        _require(loaded == kernel, "it is not equal to its pickled copy")
        _require(hash(loaded) == own_hash, "its pickled copy has another hash")

    def finite(self) -> None:
        self.resolved = self.kernel.resolve(self.table)
        self.matrix = self.resolved(self.table, self._copy())  # two tables, so nothing is mirrored
        shape = (len(self.table),) * 2
        _require(self.matrix.shape == shape, f"k(X, X) has shape {self.matrix.shape}, not {shape}")
        _require(self.matrix.dtype == np.float64, f"k(X, X) holds {self.matrix.dtype}")
        _require(np.isfinite(self.matrix).all(), "k(X, X) holds NaN or infinity")

    def symmetry(self) -> None:
        self._agree(self.matrix.T, self.matrix, "k(y, x) differs from k(x, y)")
        self._agree(self.resolved(self.table), self.matrix, "k(X) differs from k(X, X)")

    def diag(self) -> None:
        found = self.resolved.diag(self.table)
        self._agree(found, self.matrix.diagonal(), "diag(X) differs from the matrix's diagonal")

    def matmul(self) -> None:
        V = np.random.default_rng(0).uniform(-1, 1, (len(self.table), 3)) / len(self.table)
        for factor in (V, V[:, 0]):
            found = self.resolved.matmul(self.table, self._copy(), factor)
            self._agree(found, self.matrix @ factor, "matmul(X, X, V) differs from k(X, X) @ V")

    def independence(self) -> None:
        order = np.random.default_rng(0).permutation(len(self.table))
        for rows, columns in [(order[:1], order), (order[::2], order[1::2]), (order, order[-1:])]:
            if self.kernel._is_pairwise:
                columns = np.arange(len(self.table))
            found = self.resolved(self.table.take(rows), self.table.take(columns))
            fault = "an entry changes with the other rows in its block"
            self._agree(found, self.matrix[np.ix_(rows, columns)], fault)

    def sparse_input(self) -> None:
        if self.table.other:
            return
        dense = as_dense(self.table.values)
        for values in (dense, sparse.csr_array(dense)):
            table = self.table.with_values(values)
            for found in (self.kernel(table), self.resolved(table, self.table)):
                self._agree(found, self.matrix, "sparse and dense rows give different values")

    def compiled(self) -> None:
        if self.kernel._is_pairwise:
            return
        plan = Plan(self.resolved._lower(()))
        by_numpy = TiledGram(plan, Points(self.table), Points(self.table)).block()
        # The size of the job picks the path, so the rows are repeated until it is large.
        enough = math.ceil(math.sqrt(min(bind.FUSED_FROM, 1e7) / 16))  # type: ignore[attr-defined]
        rows = np.arange(max(enough, len(self.table))) % len(self.table)
        found = self.resolved(self.table.take(rows), self.table.take(rows))
        self._agree(found, by_numpy[np.ix_(rows, rows)], "a large job differs from NumPy's result")

    def proof(self) -> None:
        if not doubts(self.kernel):  # the matrix goes in alone, so that the claim is not believed
            matrix = (self.matrix + self.matrix.T) / 2
            report = check_mercer(Precomputed(), matrix)
            _require(
                report.verdict != "refuted",
                "it claims to be a Mercer kernel, but its Gram matrix has an eigenvalue of "
                f"{report.min_eigenvalue}",
            )

    def learners(self) -> None:
        table, labels = self.table, np.arange(len(self.table)) % 2
        scale = float(np.abs(self.matrix).max()) or 1.0
        svc = SVC(self.kernel, C=1 / scale, indefinite="clip", progress=False)
        ridge = KernelRidge(self.kernel, alpha=scale, indefinite="clip", progress=False)
        pca = KernelPCA(self.kernel, indefinite="clip", progress=False)
        for learner, method in [(svc, "decision_function"), (ridge, "predict"), (pca, "transform")]:
            outputs = getattr(learner.fit(table, labels), method)(table)
            fault = f"{type(learner).__name__}.{method} gives NaN or infinity"
            _require(np.isfinite(outputs).all(), fault)

    def _copy(self) -> Table:
        return self.table.take(np.arange(len(self.table)))

    def _agree(self, found: Floats, expected: Floats, fault: str) -> None:
        _require(found.shape == expected.shape, f"{fault}: {found.shape} against {expected.shape}")
        _require(found.dtype == np.float64, f"{fault}: it holds {found.dtype}, not float64")
        share = _FUNCTION_TOLERANCE if self.kernel._has_user_values else _TOLERANCE
        allowed = share * np.abs(self.matrix).max()
        worst = np.unravel_index(np.abs(found - expected).argmax(), found.shape)
        close = abs(found[worst] - expected[worst]) <= allowed
        _require(close, f"{fault}: {found[worst]:.12g} against {expected[worst]:.12g}")
