"""A search with no grid: a coarse scan, then a pattern search (Hooke and Jeeves, 1961).

Its trials grow in number with the count of parameters, where a grid's grow exponentially.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.selection.ranges import Axis

#: From candidates, and the share of the search that is done after them, to each one's fold scores.
Evaluate = Callable[[list[dict[str, Any]], float], Floats]

Place = tuple[float, ...]

_FIRST_WIDTHS = (-1, 1, 3)
#: By the kind of cost, its places in the scan; and those tried later, from the best so far.
#: Ridge solves for many α in the time of two, so it tries them when a kernel is first met.
_FIRST_COSTS = {"C": range(0, 9, 2), "alpha": range(-2, 8)}
_MORE_COSTS = {"C": range(0), "alpha": range(-3, 5)}
_STEPS = (2, 1)
_COSTS, _OTHERS = (-12, 13), (-14, 14)  # the lowest and highest places
_MOST_ROUNDS = 14
_WORTH_MOVING = 0.1  # standard errors of the score; less is noise, and may lead to slow fits


def refine(axes: list[Axis], given: dict[str, Any], evaluate: Evaluate) -> None:
    """Try the `given` values, and search the axes. `evaluate` keeps the results."""
    kind = "alpha" if any(axis.kind == "alpha" for axis in axes) else "C"
    widths, cost = (np.array([a.kind == each for a in axes], float) for each in ("width", kind))
    lowest, highest = np.where(cost[:, None], _COSTS, _OTHERS).reshape(-1, 2).T
    alone = np.eye(len(axes))[(cost == 0) & ((widths == 0) | (widths.sum() > 1))]
    known: dict[Place, tuple[float, float]] = {}
    rounds = 0

    def place_of(point: Floats) -> Place:
        return tuple(point.clip(lowest, highest).tolist())

    def line(point: Floats, step: int) -> list[Floats]:
        """A point and its neighbours in cost; and more, unless all three are known."""
        near = [point + c * cost for c in (-step, 0, step)]
        more = () if all(place_of(each) in known for each in near) else _MORE_COSTS[kind]
        return near + [point + c * cost for c in more]

    def visit(points: list[Floats]) -> list[float]:
        """The mean score at each point."""
        places = [*map(place_of, points)]
        new = [place for place in dict.fromkeys(places) if place not in known]
        values = [{a.name: a.value(x) for a, x in zip(axes, p, strict=True)} for p in new]
        if new:
            scores = evaluate([given] * (not known) + values, 1 - 0.6 * 0.75**rounds)[-len(new) :]
            for place, own in zip(new, scores, strict=True):
                finite = np.isfinite(own).all()
                known[place] = (own.mean(), own.std() / len(own) ** 0.5) if finite else (-np.inf, 0)
        return [known[place][0] for place in places]

    def better_side(point: Floats) -> int:
        """Whether the runner-up among the widths tried lies below the point's or above it."""
        offsets = {place: float((place - point) @ widths) for place in known}
        others = [place for place in known if offsets[place]]
        return 1 if others and offsets[max(others, key=known.__getitem__)] > 0 else -1

    def best() -> Place:
        return max(known, key=lambda place: known[place][0])

    visit([w * widths + c * cost for w in _FIRST_WIDTHS for c in _FIRST_COSTS[kind]])
    for step in _STEPS:
        while rounds < _MOST_ROUNDS - 2 * (step > 1):
            rounds, (score, error), here = rounds + 1, known[best()], np.array(best())
            # Width and cost trade off along a ridge, so they move together.
            sides = [-1, 1] if step > 1 or len(alone) else [better_side(here)]
            near = [each for w in (0, *sides) for each in line(here + step * w * widths, step)]
            moves = [sign * step * direction for direction in alone for sign in (-1, 1)]
            scores = visit([*(here + move for move in moves), *near])[: len(moves)]
            gains = np.reshape(scores, (-1, 2)) > score
            better = np.where(np.reshape(scores, (-1, 2)).argmax(axis=1), 1, -1) * gains.any(axis=1)
            if np.count_nonzero(better):  # the moves that helped, all at once, and then further
                visit([here + length * step * (better @ alone) for length in (1, 2)])
            last_step_done = step == 1 and not len(alone)  # both sides of it were tried before
            if last_step_done or not known[best()][0] > score + _WORTH_MOVING * error:
                break
