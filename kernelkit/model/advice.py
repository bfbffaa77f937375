"""Telling users why a fit or a parameter went wrong, and what to do about it."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from kernelkit.arrays import evenly_spaced
from kernelkit.data.sparse_columns import take_columns, used_columns
from kernelkit.data.table import Table
from kernelkit.gram.operators.linear import LinearGram
from kernelkit.gram.plan import Metric
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundRows, bind_kernel
from kernelkit.kernels.parameters import named_terms
from kernelkit.mercer.report import abbreviated
from kernelkit.model.training import Training
from kernelkit.tuning import ADVICE_DOMINANT_SHARE, ADVICE_LARGE_VALUE, ADVICE_ROWS

_FOR_STRINGS = {
    "linear": "kk.Linear()",
    "poly": "kk.Polynomial()",
    "polynomial": "kk.Polynomial()",
    "sigmoid": "kk.Sigmoid()",
    "precomputed": "kk.Precomputed()",
    "laplacian": "kk.Laplacian()",
    "cosine": "kk.Cosine()",
    "chi2": "kk.Chi2()",
    "matern": "kk.Matern()",
}
_FOR_PARAMETERS = {
    "gamma": "gamma belongs to the kernel, as in kk.RBF(gamma=1)",
    "degree": "degree belongs to the kernel, as in kk.Polynomial(degree=2)",
    "coef0": "coef0 belongs to the kernel, as in kk.Polynomial(coef0=1)",
    "kernel_params": "give them to the kernel itself, as in kk.RBF(gamma=1)",
    "probability": "for probabilities, wrap it in scikit-learn's CalibratedClassifierCV",
    "max_iter": "a fit stops by itself; raise tol to end it sooner",
    "cache_size": "scikit-learn's working_memory setting bounds the memory",
    "verbose": "progress=True shows a progress bar",
    "n_jobs": "a fit uses all the threads that OMP_NUM_THREADS allows",
    "eigen_solver": 'use solver="auto", "dense" or "krylov"',
    "fit_inverse_transform": "inverse_transform needs no flag",
    "n_components": "rank is the number of features",
}


class ScaleWarning(UserWarning):
    """A fit is poor because a default does not suit the scale of the data."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's call."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals["__name__"].startswith(("kernelkit.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def as_kernel(kernel: Any) -> Kernel:
    """The kernel, or an error that suggests the one that was meant."""
    if isinstance(kernel, Kernel):
        return kernel
    hint = _FOR_STRINGS.get(kernel.lower(), "kk.RBF()") if isinstance(kernel, str) else "kk.RBF()"
    if callable(kernel) and not isinstance(kernel, type):
        hint = "kk.Function(f)"
    raise TypeError(f"kernel must be a kernelkit kernel, such as {hint}, not {kernel!r}")


def parameter_hints(unknown: Iterable[str]) -> str:
    """What to use in place of some of scikit-learn's parameters, to end a message with."""
    return "".join(f"; {_FOR_PARAMETERS[name]}" for name in unknown if name in _FOR_PARAMETERS)


def why_unconverged(training: Training) -> str:
    """The likely cause, to be followed by a cure. It names the largest term, if that is large."""
    terms = list(named_terms(training.kernel).values())
    rows = training.sample.table
    sizes = [np.abs(bind_kernel(term, rows).gram().diagonal()).max() for term in terms]
    if max(sizes) < ADVICE_LARGE_VALUE:
        return "the problem is ill-conditioned for that tol:"
    term = terms[np.argmax(sizes)]
    return (
        f"the scale of the data makes {abbreviated(term)} as large as {max(sizes):.1e}"
        f"{_largest_column(term, rows)}, so rounding hides its detail: "
        "use .standardized() on it, or"
    )


def _largest_column(term: Kernel, rows: Table) -> str:
    """In brackets, the column with the largest numbers that a term reads, if there is one."""
    used = term._columns_used(rows)
    entries = sparse.coo_array((rows if used is None else rows.select(sorted(used))).values)
    if term._is_pairwise or not entries.nnz:
        return ""
    largest = np.nan_to_num(np.abs(entries.data)).argmax()
    position = int(entries.col[largest] if used is None else sorted(used)[entries.col[largest]])
    return f" ({rows.describe(position)} reaches {entries.data[largest]:.1e})"


def least_variance(training: Training) -> float:
    """Roughly, the least variance in feature space of any term, or column of a linear one."""
    rows = training.sample.table
    rows, sizes = rows.take(evenly_spaced(len(rows), ADVICE_ROWS)), []
    for term in named_terms(training.kernel).values():
        gram = bind_kernel(term, rows).gram()
        block = gram.block()
        sizes.append(np.abs(block - block[0] - (block[:, :1] - block[0, 0])).max())
        if isinstance(gram, LinearGram):
            sizes.extend(gram.feature_variances())
    return float(min((size for size in sizes if size), default=np.inf))


def dominant_column(training: Training) -> str | None:
    """A column that makes nearly all of a distance which other columns are meant to share in."""
    bound = training.bound
    if not isinstance(bound, BoundRows):
        return None
    for primitive in bound.plan.primitives:
        if any(hasattr(each, "factors") for each in primitive.view):
            continue  # each column's share was given or learned
        if primitive.measure in (Metric.SQUARED_DISTANCE, Metric.MANHATTAN):
            table = bound.points.view(primitive.view)
            rows = table.values[:: max(1, len(table) // ADVICE_ROWS)]
            steps = abs(rows[1:] - rows[:-1])
            columns: Any = range(table.width)
            if sparse.issparse(steps):
                columns = used_columns(steps)[0]
                steps = take_columns(steps, columns)
            spreads = (steps if primitive.measure is Metric.MANHATTAN else steps**2).sum(axis=0)
            if ADVICE_DOMINANT_SHARE * spreads.sum() < spreads.max(initial=0) < spreads.sum():
                return table.describe(int(columns[spreads.argmax()]))
    return None
