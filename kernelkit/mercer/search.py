"""Looking for a counterexample in a Gram matrix."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.precision import precision_of_values
from kernelkit.kernels.base import Kernel
from kernelkit.solvers.linalg import cholesky
from kernelkit.solvers.linalg.dense import extreme_eigenpairs
from kernelkit.tuning import MERCER_OUR_PRECISION, MERCER_USERS_PRECISION, PRECISION_SAMPLE


class Direction(NamedTuple):
    """Coefficients c of length 1 on some rows, and the value of cᵀKc."""

    rows: Indices
    coefficients: Floats
    value: float


def precision_of(kernel: Kernel) -> float:
    """The share of its norm by which a Mercer kernel's computed matrix may seem indefinite."""
    return MERCER_USERS_PRECISION if kernel._has_user_values else MERCER_OUR_PRECISION


def is_positive(matrix: Floats, precision: float, centred: bool) -> bool:
    """Whether no eigenvalue is negative beyond rounding. Cholesky tells faster than eigenvalues."""
    tested, scale = _prepared(matrix, centred)
    tested.flat[:: len(tested) + 1] += _allowance(matrix, precision, centred) / scale + 1e-300
    return cholesky.factor(np.asfortranarray(tested.T)) is not None


def lowest_direction(matrix: Floats, rows: Indices, centred: bool) -> Direction:
    """The smallest eigenpair of the matrix among `rows`."""
    tested, scale = _prepared(_among(matrix, rows), centred)
    values, vectors = extreme_eigenpairs(lambda: -tested.T, len(rows), 1)
    return Direction(rows, vectors[:, 0], float(-values[0] * scale))


def is_negative(matrix: Floats, direction: Direction, precision: float, centred: bool) -> bool:
    """Whether a direction's value is below 0 beyond rounding."""
    return direction.value < -_allowance(_among(matrix, direction.rows), precision, centred)


def shortened(
    matrix: Floats, direction: Direction, centred: bool, accept: Callable[[Direction], bool]
) -> Direction:
    """Drop the rows with the least say in a negative direction, while `accept` allows it."""
    share = 0.25
    while len(direction.rows) > 1:
        count = min(len(direction.rows) - 1, max(1, round(share * len(direction.rows))))
        kept = np.sort(np.argsort(-np.abs(direction.coefficients), kind="stable")[:count])
        candidate = lowest_direction(matrix, direction.rows[kept], centred)
        if accept(candidate):
            direction = candidate
        elif share < 0.8:
            share += 0.3
        else:
            break
    return direction


def _among(matrix: Floats, rows: Indices) -> Floats:
    """The block of some rows, given in ascending order."""
    return matrix if len(rows) == len(matrix) else matrix.take(rows, axis=0).take(rows, axis=1)


def _allowance(matrix: Floats, precision: float, centred: bool) -> float:
    """How far below 0 rounding can move an eigenvalue."""
    norm = float(scipy.linalg.norm(matrix.ravel(), check_finite=False))
    if precision == MERCER_USERS_PRECISION:  # they may even be float16
        precision = max(
            precision, precision_of_values(matrix[:PRECISION_SAMPLE, :PRECISION_SAMPLE])
        )
    with np.errstate(over="ignore"):
        if not centred or np.array_equal(matrix.astype(np.float32), matrix):
            return precision * norm
    # A constant added in float64 changes nothing once centred, and must not hide a fault.
    varying = float(scipy.linalg.norm(matrix.ravel() - matrix.mean(), check_finite=False))
    return precision * varying + MERCER_OUR_PRECISION * norm


def _prepared(matrix: Floats, centred: bool) -> tuple[Floats, float]:
    """A symmetric copy with entries of about 1, centred if asked, and the factor taken out."""
    scale = float(max(matrix.max(), -matrix.min())) or 1.0
    tested = matrix + matrix.T
    tested /= 2 * scale
    if centred:
        tested -= tested.mean(axis=0)
        tested -= tested.mean(axis=1, keepdims=True)
    return tested, scale
