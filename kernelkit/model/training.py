"""What every fit starts with: distinct rows, a resolved and checked kernel, and its operator."""

from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices, evenly_spaced
from kernelkit.data.distinct import Groups, group_rows
from kernelkit.data.table import Table
from kernelkit.errors import NotMercerError
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.linear import LinearGram
from kernelkit.kernels.arguments import check_square
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundKernel, bind_kernel
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.parameters import named_terms
from kernelkit.mercer import clip
from kernelkit.mercer.check import refute_on_training_rows
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.report import abbreviated
from kernelkit.mercer.search import precision_of
from kernelkit.model.backend import LOCAL, Backend
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import Baseline


@attrs.frozen(eq=False)
class Training:
    """A kernel bound to the distinct training rows."""

    groups: Groups
    rows: Table
    kernel: Kernel
    bound: BoundKernel
    gram: Gram
    clipped: clip.Clipped | None

    @classmethod
    def prepare(
        cls, kernel: Kernel, X: Any, table: Table, weights: Floats, *, indefinite: str,
        centred: bool, labels: Indices | None = None, keep_origin: bool = False,
        backend: Backend = LOCAL,
    ) -> "Training":  # fmt: skip
        """Bind `kernel` to `table`, read from X.

        `centred` says that the coefficients will have a fixed sum, which is 0 unless `keep_origin`.
        """
        check_square(kernel, table)
        if isinstance(kernel, Precomputed):
            groups = group_rows(None, weights)
            rows = table if weights.all() else table.take(groups.leaders)
        else:
            used = kernel._columns_used(table)
            groups = group_rows(
                table if used is None else table.select(sorted(used)), weights, labels
            )
            rows = table.take(groups.leaders)
            if used is not None and len(used) < table.width:  # a model keeps only what it reads
                rows = rows.reduced_to(used, groups.weights)
        resolved = kernel._resolve(rows, groups.weights)
        require_mercer(kernel, resolved, rows, X, centred, indefinite)
        bound = bind_kernel(resolved, rows)
        if indefinite == "clip" and doubts(kernel):
            clipped = clip.clip(bound.gram(), groups.weights, precision_of(kernel), centred)
            if clipped is not None:
                return cls(groups, rows, resolved, bound, clipped.gram, clipped)
        if centred and not keep_origin:
            bound = bound.recentred(groups.weights)
        return cls(groups, rows, resolved, bound, backend.gram(bound), None)

    def expansion(
        self,
        coefficients: Any,
        intercept: Floats,
        normal: Floats | None = None,
        labels: Indices | None = None,
    ) -> Expansion:
        """The function with a row of `coefficients`, dense or sparse, for each distinct row.

        `normal` is Φᵀc, from a solver that has worked with explicit features Φ. Sparse
        coefficients need the rows' `labels`.
        """
        if self.clipped is not None:
            coefficients = self.clipped.in_original_kernel(coefficients)
        if normal is None and (features := self.gram.features()) is not None:
            normal = (coefficients.T @ features).T
        if normal is not None:
            return Expansion(self.bound.take(np.arange(1)), normal, intercept, primal=True)
        needed = np.flatnonzero(abs(coefficients).sum(axis=1))
        needed = needed if len(needed) else np.arange(1)
        own = None if labels is None else labels[needed]
        return Expansion(self.bound.take(needed), coefficients[needed], intercept, labels=own)

    def baseline(self) -> Baseline:
        """What `explain` measures from."""
        weights = self.groups.weights
        if isinstance(self.kernel, Precomputed):  # outputs are linear in its rows, so one will do
            return Baseline(Table((weights / weights.sum() @ self.rows.values)[None]), np.ones(1))
        return Baseline.of(self.rows, weights)

    def public_intercept(
        self, coefficients: Any, intercept: Floats, normal: Floats | None = None
    ) -> Floats:
        """The intercept that goes with the kernel as the user wrote it."""
        return intercept + self.bound.lost_offset(coefficients, normal)  # type: ignore[no-any-return]

    def least_variance(self) -> float:
        """Roughly, the least variance in feature space of any term, or column of a linear one."""
        rows = self.rows.take(evenly_spaced(len(self.rows), 64))
        sizes = []
        for term in named_terms(self.kernel).values():
            gram = bind_kernel(term, rows).gram()
            block = gram.block()
            sizes.append(np.abs(block - block[0] - (block[:, :1] - block[0, 0])).max())
            if isinstance(gram, LinearGram):
                sizes.extend(gram.feature_variances())
        return float(min((size for size in sizes if size), default=np.inf))

    def scale_advice(self) -> str:
        """Name the kernel's term with the largest values, if they are large enough to blame."""
        terms = list(named_terms(self.kernel).values())
        sizes = [np.abs(bind_kernel(term, self.rows).gram().diagonal()).max() for term in terms]
        if max(sizes) < 1e3:
            return ""
        return (
            f"the scale of the data makes {abbreviated(terms[np.argmax(sizes)])} as large as "
            f"{max(sizes):.1e}, so rounding hides its detail: use .standardized() on it, or"
        )


def require_mercer(
    kernel: Kernel, resolved: Kernel, rows: Table, X: Any, centred: bool, indefinite: str
) -> None:
    """Refuse a kernel that is refuted on `rows`, read from X, unless `indefinite` can mend that."""
    report = refute_on_training_rows(
        kernel, resolved, rows, X, centred=centred, symmetry_only=indefinite != "raise"
    )
    if report is not None:
        repairable = report.witness is not None and report.witness.coefficients is not None
        advice = ' Use a Mercer kernel, or set indefinite="clip" or "allow".' * repairable
        message = f"{abbreviated(kernel)} is not a Mercer kernel on these rows. {report.reason}"
        raise NotMercerError(message + advice, report)
