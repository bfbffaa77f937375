"""From the values of a fitted function to predicted numbers and to probabilities."""

from typing import Any

import attrs
import numpy as np
from scipy import optimize, special

from kernelkit.arrays import Floats, Indices
from kernelkit.registry import register
from kernelkit.tables.features import finite_array
from kernelkit.tuning import (
    TABLE_BIAS_DEVIATION,
    TABLE_LINK_BEND,
    TABLE_LINK_DEVIATION,
    TABLE_SMEARING_POINTS,
    TABLE_WARP_MARGIN,
    TABLE_WARP_POWERS,
    TABLE_WARP_SHIFT,
)


def quantiles(values: Floats, weights: Floats, levels: Any) -> Floats:
    """The points below which a new value falls with these probabilities."""
    order = np.argsort(values)
    own = weights[order] / weights.mean()
    below = (own.cumsum() - own / 2 + 0.5) / (len(values) + 1)
    return np.interp(levels, below, values[order])  # type: ignore[no-any-return]


@register("warp")
@attrs.frozen
class Warp:
    """Box and Cox's (1964) map of (y − origin)/unit. With the `power` 1 it leaves y as it is."""

    power: float = attrs.field(default=1.0, converter=float)
    origin: float = attrs.field(default=0.0, converter=float)
    unit: float = attrs.field(default=1.0, converter=float)

    @classmethod
    def candidates(cls, targets: Floats) -> list["Warp"]:
        """No warp, and ever stronger ones up to the logarithm."""
        unit = float(np.abs(targets - targets.mean()).mean())
        if len(np.unique(targets)) <= 2:
            return [cls()]
        origin = 0.0 if targets.min() > 0 else float(targets.min()) - TABLE_WARP_SHIFT * unit
        return [cls(), *(cls(power, origin, unit) for power in TABLE_WARP_POWERS)]

    def __call__(self, targets: Floats) -> Floats:
        if self.power == 1:
            return targets
        return special.boxcox((targets - self.origin) / self.unit, self.power)  # type: ignore[no-any-return]

    def inverse(self, values: Floats) -> Floats:
        """The targets that have these warped values."""
        if self.power == 1:
            return values
        values = values.clip(min=-1 / self.power) if self.power else values
        return self.origin + self.unit * special.inv_boxcox(values, self.power)  # type: ignore[no-any-return]

    def log_slopes(self, targets: Floats) -> Floats:
        """The logarithm of the map's derivative."""
        if self.power == 1:
            return np.zeros(len(targets))
        return (self.power - 1) * np.log((targets - self.origin) / self.unit) - np.log(self.unit)  # type: ignore[no-any-return]


@register("mean_link")
@attrs.frozen(eq=False)
class MeanLink:
    """The mean target, given the mean of the warped one: Duan's (1983) smearing estimate.

    Attributes
    ----------
    errors : evenly spaced quantiles of the errors on rows that were left out
    most : the highest warped value that is trusted, since undoing a warp magnifies an overshoot
    """

    warp: Warp = attrs.field(validator=attrs.validators.instance_of(Warp))
    errors: Floats = attrs.field(converter=finite_array)
    most: float = attrs.field(converter=float)

    @classmethod
    def of(cls, warp: Warp, left_out: Floats, warped: Floats, weights: Floats) -> "MeanLink":
        """From all warped targets, and the function on the first rows, which were left out."""
        seen = slice(len(left_out))
        levels = (np.arange(TABLE_SMEARING_POINTS) + 0.5) / TABLE_SMEARING_POINTS
        most = warped.max() + TABLE_WARP_MARGIN * np.ptp(warped)
        return cls(warp, quantiles(warped[seen] - left_out, weights[seen], levels), float(most))

    def __call__(self, values: Floats) -> Floats:
        if self.warp.power == 1:
            return values
        targets = self.warp.inverse((values[..., None] + self.errors).clip(max=self.most))
        return targets.mean(axis=-1)  # type: ignore[no-any-return]


@register("score_link")
@attrs.frozen(eq=False)
class ScoreLink:
    """A rising, piecewise linear map from each output to its class's score, plus a bias.

    The softmax of the scores is the probabilities. One output gives the log-odds of two classes.
    `slopes` has a value for each of the pieces before, between and after the `knots`.
    """

    knots: Floats = attrs.field(converter=finite_array)
    slopes: Floats = attrs.field(converter=finite_array)
    biases: Floats = attrs.field(converter=finite_array)

    def __attrs_post_init__(self) -> None:
        if self.knots.ndim != 1 or self.slopes.shape != (len(self.knots) + 1,):
            raise ValueError("a link must have one more slope than knots")

    @classmethod
    def of(
        cls, knots: Floats, usual: Floats, left_out: Floats, labels: Indices, weights: Floats
    ) -> "ScoreLink":
        """The most probable link, given outputs on rows that were left out and `usual` slopes."""
        pieces = _pieces(left_out, knots)
        outputs, count = left_out.shape[1], max(2, left_out.shape[1])
        # As in Platt's (1999) method, classes that don't overlap still get no certainty.
        doubt = 1 / (len(labels) + 2)
        truth = np.full((len(labels), count), doubt / count)
        truth[np.arange(len(labels)), labels] += 1 - doubt
        bends = np.diff(np.eye(len(usual)), axis=0) / TABLE_LINK_BEND
        precision = np.eye(len(usual) + outputs) / TABLE_BIAS_DEVIATION**2
        precision[:-outputs, :-outputs] = (
            bends.T @ bends + (TABLE_LINK_DEVIATION * len(usual)) ** -2
        )

        def loss_and_gradient(point: Floats) -> tuple[float, Floats]:
            slopes = usual * np.exp(point[:-outputs])
            logarithms = log_probabilities(pieces @ slopes + point[-outputs:])
            misses = (weights[:, None] * (np.exp(logarithms) - truth))[:, -outputs:]
            gradient = np.append(slopes * np.tensordot(misses, pieces), misses.sum(axis=0))
            loss = point @ precision @ point / 2 - weights @ (truth * logarithms).sum(axis=1)
            return loss, gradient + precision @ point

        start = np.zeros(len(precision))
        start[-outputs:] = -usual @ pieces.mean(axis=0).T
        bounds = [(-12, 6)] * len(usual) + [(None, None)] * outputs
        best = optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
        return cls(knots, usual * np.exp(best[:-outputs]), best[-outputs:])

    def __call__(self, values: Floats) -> Floats:
        return _pieces(values, self.knots) @ self.slopes + self.biases  # type: ignore[no-any-return]


def _pieces(values: Floats, knots: Floats) -> Floats:
    """How far into each piece the values reach, from 0."""
    lows, highs = np.append(-np.inf, knots), np.append(knots, np.inf)
    return values[..., None].clip(lows, highs) - np.clip(0, lows, highs)  # type: ignore[no-any-return]


def log_probabilities(scores: Floats) -> Floats:
    """A column for each class, from a score for each or from the log-odds of two."""
    if scores.shape[1] == 1:
        return special.log_expit(scores * [-1.0, 1.0])  # type: ignore[no-any-return]
    return special.log_softmax(scores, axis=1)  # type: ignore[no-any-return]
