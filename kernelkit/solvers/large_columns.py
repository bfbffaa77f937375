"""Explicit weights for the columns of linear terms that are too large to go through the matrix.

Beside a column of Unix seconds, the entries of K = ΦΦᵀ + K' keep no digit of K', and the column's
tiny weight w = Φᵀc is a sum of huge terms that cancel. Proximal steps (Rockafellar, 1976) avoid
both. A step from w₀ adds the penalty ½ Σᵢ ρᵢ (φᵢ·(w − w₀))² to the learner's own ½‖w‖². That is the
same learner with shifted targets, and with the features Ψ = ΦR⁻¹ in place of Φ, where
RᵀR = I + Φᵀ diag(ρ) Φ. No singular value of √ρ Ψ exceeds 1, so ρ caps the columns' size. The
penalty vanishes once the weights stop moving, so the limit is the true solution.
"""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from scipy.linalg import solve_triangular

from kernelkit import tuning
from kernelkit.arrays import EPSILON, Floats, Indices
from kernelkit.gram.bind import bind
from kernelkit.gram.linear_terms import LinearTerms
from kernelkit.gram.operator import Gram
from kernelkit.gram.points import Points
from kernelkit.runtime.memory import working_bytes
from kernelkit.solvers.linalg.svd import significant_svd


def largest_cap(tol: float) -> float:
    """The size up to which the rounding of a sum is a small part of `tol`."""
    return tol * tuning.LARGE_ROUNDING_SHARE / EPSILON


def dwarfed_size(terms: LinearTerms, row_weights: Floats) -> float | None:
    """The weighted trace of the kernel's faint part, if some linear column dwarfs it.

    That part is the terms that are not linear or, if they are smaller, the smaller columns.
    """
    sizes = terms.sums_of_squares(row_weights)
    sizes = np.sort(sizes[sizes > 0])
    if not len(sizes):
        return None
    rest = row_weights @ np.abs(terms.rest_diagonal())
    faint = min(rest or np.inf, sizes[int(tuning.LARGE_FAINT_QUANTILE * len(sizes))])
    return float(faint) if sizes[-1] > tuning.LARGE_DWARFS_FROM * faint else None


@attrs.frozen(eq=False)
class LargeColumns:
    """Some `columns` of the linear `terms`, as `centre` + `features` @ `directions`ᵀ.

    The directions are orthonormal, and leave out what only rounding tells apart. Without an
    intercept nothing is `centred`.
    """

    terms: LinearTerms
    columns: Indices
    centred: bool
    centre: Floats
    directions: Floats
    features: Floats

    @classmethod
    def find(
        cls,
        terms: LinearTerms,
        row_weights: Floats,
        harmless: float,
        too_large: float,
        centred: bool = True,
    ) -> LargeColumns | None:
        """The columns that are worth capping, by their weighted sums of squares.

        Those are the ones that are `too_large` for float64, and the largest few that are not
        `harmless`. There are none if little would be gained, or if they don't fit in memory.
        """
        sizes = terms.sums_of_squares(row_weights)
        if len(sizes) > tuning.LARGE_MOST_OPTIONAL:
            harmless = max(harmless, np.sort(sizes)[-tuning.LARGE_MOST_OPTIONAL])
        columns = np.flatnonzero(sizes > min(harmless, too_large))
        most = max(tuning.LARGE_ALWAYS_AFFORDED, working_bytes() // (32 * len(row_weights)))
        if sizes.max() <= min(tuning.LARGE_FROM * harmless, too_large) or len(columns) > most:
            return None
        values = terms.dense_columns(columns)
        # A mean would follow one wild value, and cost the others their digits.
        centre = np.median(values, axis=0) * centred
        values -= centre
        directions = significant_svd(values, tuning.LARGE_COLLINEAR_CUTOFF)[2].T
        return cls(terms, columns, centred, centre, directions, values @ directions)

    def gram_with(self, features: Floats) -> Gram:
        """The kernel's matrix, with other features in place of these columns."""
        return bind(self.terms.plan_with(self.columns, features), Points(self.terms.points.table))

    def rest_trace(self, row_weights: Floats) -> float:
        """The weighted trace of the kernel without these columns."""
        return float(row_weights @ np.abs(self.gram_with(self.features[:, :0]).diagonal()))

    def step(self, row_weights: Floats, weights: Floats, total: float = 0.0) -> ProximalStep:
        """The step from `weights`, with ρ = `row_weights`, for coefficients that sum to `total`."""
        identity = np.eye(len(weights))
        mean = row_weights @ self.features / row_weights.sum() * self.centred
        features = self.features - mean
        stacked = np.vstack([np.sqrt(row_weights)[:, None] * features, identity])
        inverse = solve_triangular(np.linalg.qr(stacked, mode="r"), identity)
        # Centring takes total · centre out of Φᵀc, so the penalty is measured from there.
        prior = total * (self.centre @ self.directions + mean)
        base = inverse.T @ (prior - weights.T).T
        offsets = features @ (weights + inverse @ base)
        return ProximalStep(self, weights, total, mean, inverse, base, features @ inverse, offsets)


@attrs.frozen(eq=False)
class ProximalStep:
    """A step from the weights `start`. The learner fits `features` to its targets less `offsets`.

    Attributes
    ----------
    total : the sum of the coefficients
    mean : what the features were centred on
    inverse : R⁻¹
    base : the `move` if all coefficients are 0
    """

    large: LargeColumns
    start: Floats
    total: float
    mean: Floats
    inverse: Floats
    base: Floats
    features: Floats
    offsets: Floats

    def move(self, coefficients: Floats) -> Floats:
        """R(w − w₀) for the learner's coefficients c. That is also R⁻ᵀ(Φᵀc − w₀)."""
        return self.features.T @ coefficients + self.base  # type: ignore[no-any-return]

    def exact_move(self, weights: Floats, coefficients: Floats) -> Floats:
        """R⁻ᵀ(Φᵀc − w) for the columns' own `weights`, with the sum in extended precision."""
        large = self.large
        summed = coefficients.astype(np.longdouble) @ large.terms.dense_columns(large.columns)
        return (summed - weights).astype(np.float64) @ large.directions @ self.inverse

    def mismatch(self, coefficients: Floats) -> float:
        """How far w₀ is from Φᵀc in the worst direction, beside the terms of that sum."""
        sizes = np.abs(self.features.T) @ np.abs(coefficients) + np.abs(self.base)
        sizes += np.abs(self.inverse.T) @ np.abs(self.start)
        sizes += tuning.LARGE_NEGLIGIBLE_DIRECTION * sizes.sum(axis=0)
        shares = np.abs(self.move(coefficients)) / np.where(sizes > 0, sizes, 1)
        return float(shares.max(initial=0))

    def weights_after(self, coefficients: Floats) -> Floats:
        """The weights of the directions at the end of the step."""
        return self.start + self.inverse @ self.move(coefficients)  # type: ignore[no-any-return]

    def result(self, coefficients: Floats) -> tuple[Floats, Any]:
        """The weights of all columns of the linear terms, and what the intercept must lose."""
        large, own = self.large, self.weights_after(coefficients)
        across = self.total * large.centre  # the part of Φᵀc in which the rows don't differ
        for _ in range(2):  # the large columns would magnify what one projection leaves
            across = across - large.directions @ (across @ large.directions)
        weights = large.terms.transposed_times(coefficients)
        weights[large.columns] = ((large.directions @ own).T + across).T
        return weights, self.mean @ own + large.centre @ weights[large.columns]
