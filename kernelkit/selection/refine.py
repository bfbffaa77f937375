"""A search with no grid: a scan, then a pattern search (Hooke and Jeeves, 1961).

A point has a place on each axis. The trials grow in step with the number of axes, where a grid's
grow exponentially. Here a penalty counts as a cost, since its axis points the other way.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.selection.ranges import Axis
from kernelkit.tuning import (
    SEARCH_COST_LIMITS,
    SEARCH_EXTRA_PENALTIES,
    SEARCH_FIRST_COSTS,
    SEARCH_FIRST_PENALTIES,
    SEARCH_FIRST_WIDTHS,
    SEARCH_LEAST_GAIN,
    SEARCH_MOST_LONG_ROUNDS,
    SEARCH_MOST_ROUNDS,
    SEARCH_REACH,
)

#: From candidates, and the share of the search that is done after them, to each one's fold scores.
Evaluate = Callable[[list[dict[str, Any]], float], Floats]


class _Score(NamedTuple):
    """The mean over the folds, and its standard error."""

    mean: float
    error: float


class PatternSearch:
    """Tries the `given` values and searches the axes. `evaluate` keeps the results."""

    def __init__(self, axes: list[Axis], given: dict[str, Any], evaluate: Evaluate) -> None:
        self.axes, self.given, self.evaluate = axes, given, evaluate
        self.scores: dict[tuple[float, ...], _Score] = {}
        self.rounds = 0
        self.has_penalty = any(axis.role == "penalty" for axis in axes)
        self.lowest, self.highest = np.reshape([_limits(axis) for axis in axes], (-1, 2)).T
        # The directions that move all widths, and all costs, at once.
        self.widths = np.array([axis.role == "width" for axis in axes], bool)
        self.costs = np.array([axis.role in ("cost", "penalty") for axis in axes], bool)
        # And one for each axis that neither of those moves by itself.
        self.singles = [
            direction
            for direction in np.eye(len(axes))
            if not (np.array_equal(direction, self.widths) or np.array_equal(direction, self.costs))
        ]

    def run(self) -> None:
        """Scan, and then move from the best point in long steps and in short ones."""
        self._scan()
        while self.rounds < SEARCH_MOST_LONG_ROUNDS and self._gains(step=2, width_moves=[-2, 2]):
            pass
        if not self.singles:  # both of its neighbours at a long step are known
            self._gains(step=1, width_moves=[self._better_side()])
            return
        while self.rounds < SEARCH_MOST_ROUNDS and self._gains(step=1, width_moves=[-1, 1]):
            pass

    def _scan(self) -> None:
        """Try widths against costs: all widths together, and then each one at its far places."""
        costs = SEARCH_FIRST_PENALTIES if self.has_penalty else SEARCH_FIRST_COSTS
        own_places = [(*SEARCH_FIRST_WIDTHS, *axis.far_places) for axis in self.axes]
        ends = [min(own) for own in own_places], [max(own) for own in own_places]
        places = sorted({*SEARCH_FIRST_WIDTHS}.union(*own_places))
        points = [np.clip(place * self.widths, *ends) for place in places]
        self._try([point + cost * self.costs for point in points for cost in costs])
        for index, axis in enumerate(self.axes):
            others = self._best() * ~self.costs
            is_own = np.arange(len(self.axes)) == index
            points = [np.where(is_own, place, others) for place in axis.far_places]
            self._try([point + cost * self.costs for point in points for cost in costs])

    def _gains(self, step: int, width_moves: list[int]) -> bool:
        """Make one round of moves from the best point, and say if they gained more than noise."""
        self.rounds += 1
        here = self._best()
        before = self._score(here)
        # Width and cost trade off along a ridge, so each width is tried with several costs.
        points = [here + sign * step * single for single in self.singles for sign in (-1, 1)]
        for move in (0, *width_moves):
            points += self._with_costs(here + move * self.widths, step)
        self._try(points)
        # The pattern move: all single moves that helped at once, and then twice as far.
        pattern = sum(self._best_of(here, step * single) for single in self.singles)
        self._try([here + pattern, here + 2 * pattern])
        return self._score(self._best()).mean > before.mean + SEARCH_LEAST_GAIN * before.error

    def _best_of(self, here: Floats, move: Floats) -> Floats:
        """The move, its opposite or none, whichever scored best."""
        return max((0 * move, -move, move), key=lambda each: self._score(here + each).mean)

    def _with_costs(self, point: Floats, step: int) -> list[Floats]:
        """A point and its two neighbours in cost. A penalty's path is cheap, so it gets more."""
        points = [point + move * self.costs for move in (-step, 0, step)]
        if self.has_penalty and any(self._key(each) not in self.scores for each in points):
            points += [point + move * self.costs for move in SEARCH_EXTRA_PENALTIES]
        return points

    def _better_side(self) -> int:
        """1 if the second best of the widths tried lies above the best, and else −1."""
        best = self._best()
        offsets = {key: float((key - best) @ self.widths) for key in self.scores}
        others = [key for key in self.scores if offsets[key]]
        return 1 if others and offsets[max(others, key=self.scores.__getitem__)] > 0 else -1

    def _try(self, points: list[Floats]) -> None:
        """Score the points that are new. The very first trial has the given values."""
        new = [key for key in dict.fromkeys(map(self._key, points)) if key not in self.scores]
        if not new:
            return
        candidates = [] if self.scores else [self.given]
        for key in new:
            candidates.append({a.name: a.value(x) for a, x in zip(self.axes, key, strict=True)})
        by_fold = self.evaluate(candidates, 1 - 0.6 * 0.75**self.rounds)
        for key, scores in zip(new, by_fold[-len(new) :], strict=True):
            self.scores[key] = _Score(-np.inf, 0)
            if np.isfinite(scores).all():
                self.scores[key] = _Score(scores.mean(), scores.std() / len(scores) ** 0.5)

    def _best(self) -> Floats:
        return np.array(max(self.scores, key=lambda key: self.scores[key].mean))

    def _score(self, point: Floats) -> _Score:
        return self.scores[self._key(point)]

    def _key(self, point: Floats) -> tuple[float, ...]:
        """The point, within the limits of the axes."""
        return tuple(point.clip(self.lowest, self.highest).tolist())


def _limits(axis: Axis) -> tuple[int, int]:
    """The lowest and the highest place that the search may go to."""
    if axis.role in ("cost", "penalty"):
        return SEARCH_COST_LIMITS
    places = (0, *axis.far_places)
    return min(places) - SEARCH_REACH, max(places) + SEARCH_REACH
