"""`check_mercer`, and the check that learners run on their training rows."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import as_frame, read_table
from kernelkit.data.table import Table, as_dense
from kernelkit.gram.symmetry import SYMMETRY_TOLERANCE, largest_asymmetry
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.mercer import search
from kernelkit.mercer.generate import generated_tables
from kernelkit.mercer.proof import doubts, proof
from kernelkit.mercer.report import MercerReport, Verdict, Witness
from kernelkit.mercer.rounding import rounding_advice
from kernelkit.tuning import MERCER_SUSPECT_ROWS

MAX_ROWS = 1_500


def check_mercer(kernel: Kernel, X: Any = None) -> MercerReport:
    """Say whether a kernel satisfies Mercer's condition.

    A kernel built from proved parts is "proved". Any other is tested on the rows X, or on generated
    points, and is "refuted" if that finds a counterexample and "unrefuted" if not. Of a large X,
    1,500 rows are tested.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(
            f"check_mercer needs a kernel, not {type(kernel).__name__}; wrap a function in "
            "kk.Function(f), and pass a matrix as check_mercer(kk.Precomputed(), K)"
        )
    if X is not None:
        table = read_table(X)
        check_square(kernel, table)
        return _Trial(kernel, kernel._resolve(table, None), table, X).report()
    if not doubts(kernel):
        return MercerReport(kernel=kernel, verdict="proved", reason=" ".join(proof(kernel)))
    reports = []
    for report in _generated_reports(kernel):
        if report.verdict == "refuted":
            return report
        reports.append(report)
    if reports:
        return reports[0]
    reason = [*doubts(kernel), "It can't be run on generated points; pass X to test it."]
    return MercerReport(kernel=kernel, verdict="unrefuted", reason=" ".join(reason))


def refute_on_training_rows(
    kernel: Kernel, resolved: Kernel, table: Table, X: Any, *, centred: bool, symmetry_only: bool
) -> MercerReport | None:
    """The report, if any, that refutes a kernel on `table`, which holds rows of the user's X."""
    if not doubts(kernel):
        return None
    trial = _Trial(kernel, resolved, table, X, centred)
    if trial.is_symmetric and (
        symmetry_only or search.is_positive(trial.matrix, trial.precision, centred)
    ):
        return None
    report = trial.report()
    return report if report.verdict == "refuted" else None


def _generated_reports(kernel: Kernel) -> Iterator[MercerReport]:
    for table in () if kernel._is_pairwise else generated_tables(kernel):
        try:
            with np.errstate(all="ignore"):
                trial = _Trial(kernel, kernel._resolve(table, None), table, None)
        except Exception:  # a user's function may raise anything on points outside its domain
            continue
        yield trial.report()


class _Trial:
    """A kernel's matrix on a sample of a table's rows, computed without mirroring."""

    def __init__(
        self, kernel: Kernel, resolved: Kernel, table: Table, X: Any, centred: bool = False
    ) -> None:
        self.kernel, self.resolved, self.X, self.centred = kernel, resolved, X, centred
        self.precision, self.total = search.precision_of(kernel), len(table)
        self.sample = table if len(table) <= MAX_ROWS else table.take(_sample(resolved, table))
        self.matrix = bind_kernel(resolved, self.sample).against(self.sample).block()
        *self.pair, asymmetry = largest_asymmetry(self.matrix)
        self.is_symmetric = asymmetry <= SYMMETRY_TOLERANCE

    def report(self) -> MercerReport:
        """The verdict on the sample."""
        if not self.is_symmetric:
            return self._asymmetry_report()
        count = len(self.sample)
        lowest = search.lowest_direction(self.matrix, np.arange(count), self.centred)
        rows = f"{count:,} of {self.total:,}" if count < self.total else f"{count:,}"
        finding = (
            f"On {rows} {'generated points' if self.X is None else 'rows'}, the smallest "
            f"eigenvalue of the {'centred ' if self.centred else ''}Gram matrix is "
            f"{lowest.value:.3g}"
        )
        unproved = doubts(self.kernel)
        may_fail = bool(unproved) or self.kernel._has_user_values
        if may_fail and search.is_negative(self.matrix, lowest, self.precision, self.centred):
            short = search.shortened(self.matrix, lowest, self.centred, self._convinces)
            finding += (
                f". The witness is {len(short.rows)} of them, with coefficients c for which "
                f"cᵀKc = {short.value:.3g} < 0."
            )
            report = self._refutation(finding, -lowest.value, short.rows, short.coefficients)
        elif unproved:
            finding += ", which is not negative beyond rounding. A sample is no proof."
            report = self._report("unrefuted", [*unproved, finding])
        else:
            report = self._report("proved", [*proof(self.kernel), f"{finding}."])
        return attrs.evolve(report, min_eigenvalue=lowest.value)

    def _asymmetry_report(self) -> MercerReport:
        i, j = self.pair
        a, b = self.sample.origins[self.pair]
        upper, lower = self.matrix[i, j], self.matrix[j, i]
        finding = f"It is not symmetric: K[{a}, {b}] = {upper:.9g}, but K[{b}, {a}] = {lower:.9g}."
        return self._refutation(finding, abs(upper - lower), np.array(self.pair), None)

    def _refutation(
        self, finding: str, fault: float, rows: Indices, coefficients: Floats | None
    ) -> MercerReport:
        sentences = [*doubts(self.kernel), finding]
        if self.kernel._has_user_values and (advice := rounding_advice(self.matrix, fault)):
            sentences.append(advice)
        witness = self._witness(rows, coefficients)
        return attrs.evolve(self._report("refuted", sentences), witness=witness)

    def _report(self, verdict: Verdict, sentences: list[str]) -> MercerReport:
        reason, count = " ".join(sentences), len(self.sample)
        return MercerReport(kernel=self.resolved, verdict=verdict, reason=reason, n_rows=count)

    def _convinces(self, direction: search.Direction) -> bool:
        """Whether it is clearly negative, even if the kernel resolves on these rows alone."""
        if not search.is_negative(self.matrix, direction, 100 * self.precision, self.centred):
            return False
        if self.kernel._is_resolved:
            return True
        c = direction.coefficients
        return bool(c @ self.kernel(self.sample.take(direction.rows)) @ c < direction.value / 2)

    def _witness(self, rows: Indices, coefficients: Floats | None) -> Witness:
        table = self.sample.take(rows)
        points: Any
        if self.kernel._is_pairwise:
            points = self.matrix[np.ix_(rows, rows)]
        elif not table.is_labelled:
            points = table.as_array()
        elif (frame := as_frame(self.X)) is not None:
            points = frame[table.origins].to_native()
        else:
            points = table
        positions = None if self.X is None else table.origins
        return Witness(points=points, coefficients=coefficients, rows=positions)


def _sample(kernel: Kernel, table: Table) -> Indices:
    """Random rows, and those that a look at all rows makes suspect."""
    if kernel._is_pairwise:
        suspects = _worst_pairs(as_dense(table.numbers()), table.origins)
    else:
        order = np.argsort(bind_kernel(kernel, table).gram().diagonal(), kind="stable")
        suspects = np.concatenate([order[:MERCER_SUSPECT_ROWS], order[-MERCER_SUSPECT_ROWS:]])
    priority = np.random.default_rng(0).random(len(table))
    priority[suspects] = -1
    return np.sort(np.argpartition(priority, MAX_ROWS)[:MAX_ROWS])


def _worst_pairs(matrix: Floats, columns: Indices) -> Indices:
    """The rows of the least symmetric pair, and of the pairs with the least squared distance."""
    if len(columns) < matrix.shape[1]:
        matrix = matrix.take(columns, axis=1)
    diagonal = matrix.diagonal()
    partners = np.array([(diagonal - 2 * row).argmin() for row in matrix])
    distances = diagonal + diagonal[partners] - 2 * matrix[np.arange(len(matrix)), partners]
    rows = np.argsort(distances)[:MERCER_SUSPECT_ROWS]
    return np.concatenate(
        [rows, partners[rows], largest_asymmetry(matrix)[:2], [diagonal.argmin()]]
    )
