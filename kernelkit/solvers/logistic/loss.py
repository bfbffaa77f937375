"""The weighted log-loss of the training rows, with its first and second derivatives.

A function has one output less than there are classes, since the softmax ignores what the classes'
scores have in common. `class_contrasts` turns outputs into scores.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from kernelkit.arrays import EPSILON, Floats, Indices
from kernelkit.runtime import memory
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import run_all, spans
from kernelkit.solvers.linalg.dense import inner
from kernelkit.tuning import (
    FLOP_COST,
    NEWTON_HESSIAN_ENTRY_COST,
    NEWTON_HESSIAN_TASK_ENTRIES,
    READ_COST,
)


def class_contrasts(count: int) -> Floats:
    """A row for each output, with its part in each class's score.

    With two classes the output is the log-odds. With more the rows are orthonormal, so the outputs
    have the same norm as the scores, which sum to 0.
    """
    return np.array([[-0.5, 0.5]]) if count == 2 else np.asarray(helmert(count))


def largest_order() -> int:
    """That of a Hessian which, with its copies, fits in the working memory."""
    return math.isqrt(memory.working_bytes() // 32)


class LogLoss(NamedTuple):
    """Σ wᵢ · −log pᵢ(labelᵢ), where `weights` w include C."""

    labels: Indices
    weights: Floats
    contrasts: Floats

    def at(self, outputs: Floats) -> LossAt:
        """The loss where the rows have these outputs."""
        return LossAt(self, outputs)


class LossAt:
    """The loss at one point. Nothing is taken from 1, so tiny probabilities keep their digits.

    Attributes
    ----------
    log_odds, probabilities : of each class in each row; the former against its `top` class
    """

    def __init__(self, loss: LogLoss, outputs: Floats) -> None:
        self.loss, self._rows = loss, np.arange(len(outputs))
        scores = outputs @ loss.contrasts
        self.top = scores.argmax(axis=1)
        self.log_odds = _against(scores, self.top)
        odds = np.exp(self.log_odds)
        odds[self._rows, self.top] = 0
        others = odds.sum(axis=1)
        odds[self._rows, self.top] = 1
        self.probabilities = odds / (1 + others[:, None])
        losses = np.log1p(others) - self.log_odds[self._rows, loss.labels]
        self.value = float(loss.weights @ losses)

    @cached_property
    def residuals(self) -> Floats:
        """w(y − p) for each output, which is minus the gradient."""
        errors = -self.probabilities
        errors[self._rows, self.loss.labels] = 0
        errors[self._rows, self.loss.labels] = -errors.sum(axis=1)
        return self.loss.weights[:, None] * errors @ self.loss.contrasts.T  # type: ignore[no-any-return]

    def curvature(self, least: Floats | float = 0.0) -> Curvature:
        """The second derivative, as if no probability were under `least`."""
        shares = np.maximum(self.probabilities, least)
        shares /= shares.sum(axis=1, keepdims=True)
        return Curvature(self.loss.weights, shares, self.top, self.loss.contrasts)

    def log_odds_change(self, change: Floats) -> float:
        """The largest change in log-odds from one in the outputs; relative, where they exceed 1."""
        moved = _against(change @ self.loss.contrasts, self.top)
        relative = np.abs(moved) / np.maximum(-self.log_odds, 1)
        return float(relative[self.loss.weights > 0].max())


class Curvature:
    """Each row's Hessian H = w(diag p − ppᵀ) in its outputs, and its root S, with SSᵀ = H."""

    def __init__(self, weights: Floats, shares: Floats, top: Indices, contrasts: Floats) -> None:
        self.weights, self.shares, self.top, self.contrasts = weights, shares, top, contrasts
        self.roots = np.sqrt(weights[:, None] * shares)

    def sample(self, rows: Indices, factors: Floats) -> Curvature:
        """That of some rows, whose weights are multiplied by `factors`."""
        weights = self.weights[rows] * factors
        return Curvature(weights, self.shares[rows], self.top[rows], self.contrasts)

    def root(self, Z: Floats) -> Floats:
        """SZ, for a column of Z for each class."""
        scaled = self.roots * Z
        return (scaled - self.shares * scaled.sum(axis=1, keepdims=True)) @ self.contrasts.T  # type: ignore[no-any-return]

    def transposed_root(self, outputs: Floats) -> Floats:
        """Sᵀ times the outputs."""
        scores = _against(outputs @ self.contrasts, self.top)
        scores -= np.einsum("ij,ij->i", self.shares, scores)[:, None]
        return self.roots * scores  # type: ignore[no-any-return]

    @cached_property
    def traces(self) -> Floats:
        """The trace of each row's Hessian."""
        before = np.cumsum(self.shares[:, :-1], axis=1)
        pairs = np.einsum("ij,ij->i", before, self.shares[:, 1:])
        distance = np.square(self.contrasts[:, 0] - self.contrasts[:, 1]).sum()
        return distance * self.weights * pairs  # type: ignore[no-any-return]

    def hessian(self, features: Floats) -> Floats:
        """The Hessian in the weights of some features, a row of `features` each.

        Its order is that of a raveled matrix with a row of weights for each feature. It is summed
        from a positive part for each pair of classes, and raised by the rounding of that sum.
        """
        width, (outputs, count) = len(features), self.contrasts.shape
        if count == 2:
            scaled = features * np.sqrt(self.traces)
            return inner(scaled, scaled)
        blocks = _pair_sums(features, self.shares.T * np.sqrt(self.weights))
        totals = blocks.sum(axis=1)
        blocks[np.diag_indices(count)] = -totals
        blocks = -self.contrasts @ blocks.reshape(count, -1)
        blocks = self.contrasts @ blocks.reshape(outputs, count, -1)
        blocks = blocks.reshape(outputs, outputs, width, width).transpose(2, 0, 3, 1)
        hessian = blocks.reshape(width * outputs, -1)
        rounding = EPSILON * totals.diagonal(axis1=1, axis2=2).max(axis=0)
        hessian[np.diag_indices(len(hessian))] += np.repeat(rounding, outputs)
        return hessian

    def hessian_cost(self, width: int) -> float:
        """Rough nanoseconds to form and factor the Hessian for so many features."""
        count, classes = self.shares.shape
        order = width * (classes - 1)
        forming = count * order * (4 * READ_COST + classes * width * FLOP_COST / 2)
        return float(forming + order**2 * (NEWTON_HESSIAN_ENTRY_COST + order * FLOP_COST / 6))


def _pair_sums(features: Floats, factors: Floats) -> Floats:
    """For each two rows a ≠ b of `factors`, Σᵢ aᵢbᵢφᵢφᵢᵀ over the columns φᵢ of `features`."""
    count, width = len(factors), len(features)
    blocks = np.zeros((count, count, width, width))

    def add(scaled: Floats, first: int) -> None:
        later = scaled[first + 1 :].reshape(-1, scaled.shape[2])
        blocks[first + 1 :, first] += (later @ scaled[first].T).reshape(-1, width, width)

    for span in spans(features.shape[1], max(256, NEWTON_HESSIAN_TASK_ENTRIES // (count * width))):
        scaled = np.multiply(factors[:, None, span], features[:, span], order="C")
        run_all(partial(add, scaled), range(count - 1))
    return blocks + blocks.transpose(1, 0, 2, 3)


def _against(scores: Floats, top: Indices) -> Floats:
    return scores - scores[np.arange(len(top)), top, None]
