"""Fitting the function under a learned kernel, with its values on rows that it has not seen."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.kernels.base import Kernel
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.model.exact import ExactTraining
from kernelkit.runtime.progress import Report
from kernelkit.solvers.likelihood import panels
from kernelkit.solvers.solution import Solution
from kernelkit.tables.descent import Learned, descend, process_on
from kernelkit.tables.kernel import Encoded
from kernelkit.tables.likelihoods import Normal
from kernelkit.tables.rows import Rows
from kernelkit.tuning import (
    TABLE_HELD_OUT_ROWS,
    TABLE_LEFT_OUT_ROWS,
    TABLE_MORE_STEPS,
    TABLE_STORED_ROWS,
    TABLE_TOLERANCE,
)


class StoredFit(NamedTuple):
    """Ridge regression on the first few rows, with a column for each output.

    `left_out` is what a fit without a row predicts for it, and `variances` says how surely. On
    many rows, they cover only the first few thousand.
    """

    coefficients: Floats
    intercepts: Floats
    left_out: Floats
    variances: Floats

    @classmethod
    def of(
        cls, kernel: Kernel, table: Table, targets: Floats, noise: Floats, most: int
    ) -> "StoredFit":
        """From one Cholesky factor and its inverse, on at `most` so many rows."""
        rows = np.arange(min(most, len(table)))[::-1]
        process = process_on(kernel, table.take(rows), targets[rows], noise[rows])
        # The end of the factor alone gives that part of the inverse, so the first rows come last.
        count = min(len(rows), TABLE_LEFT_OUT_ROWS)
        inverse = panels.inverse_diagonal(np.asfortranarray(process.lower[-count:, -count:]))[::-1]
        coefficients, along_mean = process.solved[::-1], process.along_mean[::-1, 0]
        precisions = inverse - along_mean[:count] ** 2
        return cls(
            coefficients,
            intercepts=along_mean @ targets[: len(rows)] / along_mean.sum(),
            left_out=targets[:count] - coefficients[:count] / precisions[:, None],
            variances=(1 / precisions - noise[:count]).clip(min=0),
        )

    def only(self, output: int) -> "StoredFit":
        """The fit of one output."""
        coefficients, intercepts, left_out = (each[..., [output]] for each in self[:3])
        return StoredFit(coefficients, intercepts, left_out, self.variances)

    def on_all(self, kernel: Kernel, table: Table) -> Floats:
        """The function on every row, for a fit on so few that each of them has been left out."""
        own, others = np.split(np.arange(len(table)), [len(self.left_out)])
        if not len(others):
            return self.left_out
        values = kernel.matmul(table.take(others), table.take(own), self.coefficients)
        return np.vstack([self.left_out, values + self.intercepts])


@attrs.frozen(eq=False)
class Task:
    """What a raw-table learner was given.

    Attributes
    ----------
    kernel : the resolved kernel that learning starts from
    raw : the user's rows
    rows : the observations. If `kernel` is `Encoded`, their table holds its features, so that these
        are computed once; every other kernel in a fit is then one on features, as `start` is.
    rank : the number of landmarks that the function is built on, or `None` for all the rows
    """

    kernel: Kernel
    raw: Table
    rows: Rows
    rank: int | None
    rng: Any
    report: Report

    @property
    def start(self) -> Kernel:
        """The kernel on `rows`."""
        return self.kernel.kernel if isinstance(self.kernel, Encoded) else self.kernel

    def learn(self, observed: Normal, steps: int, progress: tuple[float, float]) -> Learned:
        """Learn the kernel from as many of the first rows as are observed."""
        begin, end = progress

        def report(share: float) -> None:
            self.report(begin + share * (end - begin))

        table = self.rows.first(len(observed.targets)).table
        if len(table) > TABLE_STORED_ROWS:
            steps *= TABLE_MORE_STEPS
        return descend(self.start, table, observed, steps, self.rng, report)

    def stored_fit(self, learned: Learned, targets: Floats) -> StoredFit:
        """A fit on all the rows if their matrix may be stored, and otherwise on a sample."""
        most = TABLE_STORED_ROWS if self.rows.size <= TABLE_STORED_ROWS else TABLE_LEFT_OUT_ROWS
        return StoredFit.of(learned.kernel, self.rows.table, targets, learned.noise, most)

    def finish(
        self, learned: Learned, targets: Floats, stored: StoredFit | None = None
    ) -> tuple[KernelRidge, Floats]:
        """The learner for raw rows, and the function on the first rows, from fits without them."""
        if self.rows.size <= TABLE_STORED_ROWS:
            stored = stored or self.stored_fit(learned, targets)
            return self.as_learner(learned, targets, stored), stored.left_out
        held_out, others = np.split(np.arange(self.rows.size), [TABLE_HELD_OUT_ROWS])
        ridge = self._iterate(learned, targets, others)
        left_out = ridge.predict(self._raw_rows(held_out)).reshape(len(held_out), -1)
        if self.rank is None:  # otherwise the rows are so many that these would add little
            ridge = self._iterate(learned, targets, np.arange(self.rows.size))
        return ridge, left_out

    def as_learner(self, learned: Learned, targets: Floats, stored: StoredFit) -> KernelRidge:
        """The learner that a stored fit amounts to, without solving its equations again."""
        rows = np.arange(len(stored.coefficients))
        ridge, X, y, weights = self._problem(learned, targets, rows)
        with ridge.prepare(X, y, weights, averages_targets=True, keeps_origin=True) as training:
            assert isinstance(training, ExactTraining)
            merged = np.zeros(training.targets.shape)
            np.add.at(merged, training.groups.group_of, stored.coefficients)
            return ridge.keep(
                training,
                Solution(coefficients=merged, intercepts=stored.intercepts),
                dual_coef_=stored.coefficients.reshape(y.shape).copy(),
                intercept_=stored.intercepts if y.ndim > 1 else float(stored.intercepts[0]),
            )

    def _iterate(self, learned: Learned, targets: Floats, rows: Any) -> KernelRidge:
        ridge, X, y, weights = self._problem(learned, targets, rows)
        return ridge.set_params(tol=TABLE_TOLERANCE, rank=self.rank).fit(X, y, weights)

    def _problem(
        self, learned: Learned, targets: Floats, rows: Any
    ) -> tuple[KernelRidge, Table, Floats, Floats]:
        """An unfitted learner for some of the rows, and the arguments of its `fit`."""
        kernel = learned.kernel
        if isinstance(self.kernel, Encoded):
            kernel = self.kernel._with_parts([kernel])
        alpha = float(np.median(learned.noise))
        y = targets[rows, 0] if targets.shape[1] == 1 else targets[rows]
        ridge = KernelRidge(kernel, alpha, progress=False)
        return ridge, self._raw_rows(rows), y, alpha / learned.noise[rows]

    def _raw_rows(self, rows: Any) -> Table:
        return attrs.evolve(self.raw.take(self.rows.table.origins[rows]), row_ids=None)
