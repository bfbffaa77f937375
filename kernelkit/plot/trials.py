"""The trials of a search, read from its `cv_results_`."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats, Indices, Mask
from kernelkit.kernels.validation import is_number

_UNSET = "(not set)"  # in a list of grids, a trial need not have every parameter


@attrs.frozen(eq=False)
class Parameter:
    """The distinct values that a parameter took, in order, and each trial's place among them.

    `numbers` holds those values if they suit a numeric axis.
    """

    name: str
    labels: list[str]
    codes: Indices
    numbers: Floats | None

    @classmethod
    def of(cls, name: str, values: list[Any]) -> Parameter:
        """From each trial's value, which may be anything. Numbers come first, ascending."""
        keys = [_key(value) for value in values]
        distinct = dict(zip(keys, values, strict=True))
        numbers = sorted(key for key in distinct if isinstance(key, float))
        others = [key for key in distinct if isinstance(key, str)]
        places = {key: place for place, key in enumerate([*numbers, *others])}
        labels = _written(numbers) + [str(distinct[key]) for key in others]
        # 0 among powers of ten has no place on a logarithmic axis, and a linear one hides them.
        awkward = 0 in numbers[:1] and _is_geometric(np.array(numbers[1:]), 50)
        axis = None if others or awkward else np.array(numbers)
        return cls(name, labels, np.array([places[key] for key in keys]), axis)

    @property
    def is_logarithmic(self) -> bool:
        """Whether the values are spread more evenly by their logarithms."""
        return self.numbers is not None and _is_geometric(self.numbers, 8)

    @property
    def places(self) -> Floats:
        """Where each distinct value lies on an axis."""
        return np.arange(len(self.labels)) if self.numbers is None else self.numbers


@attrs.frozen(eq=False)
class Trials:
    """Each trial's mean score, NaN if it failed, and the standard deviation among its folds."""

    parameters: dict[str, Parameter]
    scores: Floats
    deviations: Floats
    best: int
    score_name: str

    @classmethod
    def of(cls, search: Any, metric: str | None) -> Trials:
        """Read a fitted search."""
        if not hasattr(search, "cv_results_"):
            if hasattr(search, "fit") and hasattr(search, "cv"):
                check_is_fitted(search)
            raise TypeError(
                "search needs a fitted search with cv_results_, such as KernelSearchCV or "
                f"GridSearchCV, not {type(search).__name__}"
            )
        results, prefix = search.cv_results_, "mean_test_"
        metrics = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
        decisive = metrics[0] if len(metrics) == 1 else getattr(search, "refit", None)
        chosen = decisive if metric is None else metric
        if chosen not in metrics:
            raise ValueError(f"metric must be one of the search's, {metrics}, not {metric!r}")
        scores = np.asarray(results[f"{prefix}{chosen}"], dtype=float)
        scores = np.where(np.isfinite(scores), scores, np.nan)
        if np.isnan(scores).all():
            raise ValueError(f"all {len(scores)} trials failed, so there is no score to draw")
        best = getattr(search, "best_index_", None) if chosen == decisive else None
        names = dict.fromkeys(name for trial in results["params"] for name in trial)
        scoring = getattr(search, "scoring", None)
        return cls(
            {n: Parameter.of(n, [t.get(n, _UNSET) for t in results["params"]]) for n in names},
            scores,
            np.asarray(results.get(f"std_test_{chosen}", np.zeros_like(scores)), dtype=float),
            int(np.nanargmax(scores) if best is None else best),
            f"mean test {scoring if isinstance(scoring, str) else chosen}",
        )

    @property
    def failed(self) -> Mask:
        """Which trials have no score."""
        return np.isnan(self.scores)

    @property
    def score_range(self) -> tuple[float, float]:
        """The scores that a scale should cover: not a few so bad that they would hide the rest."""
        low, quartile, high = np.nanquantile(self.scores, [0, 0.25, 1], method="higher")
        if high > quartile:
            low = max(low, quartile - 4 * (high - quartile))
        return (low, high) if low < high else (low - 0.01 * (abs(low) or 1), high)

    def best_at_each(self, parameters: list[Parameter]) -> Indices:
        """For each combination of some parameters' values, in order, its best trial."""
        order = np.argsort(-self.scores, kind="stable")  # NaN comes last
        order = np.r_[self.best, order[order != self.best]]
        codes = np.column_stack([each.codes[order] for each in parameters])
        return order[np.unique(codes, axis=0, return_index=True)[1]]  # type: ignore[no-any-return]


def _key(value: Any) -> float | str:
    """What tells values apart, though they may not be hashable."""
    is_amount = is_number(value) and not isinstance(value, bool | np.bool_)
    return float(value) if is_amount and np.isfinite(float(value)) else repr(value)


def _is_geometric(ascending: Floats, least_ratio: float) -> bool:
    if len(ascending) < 3 or ascending[0] <= 0 or ascending[-1] < least_ratio * ascending[0]:
        return False
    gaps = [np.diff(each) / np.ptp(each) for each in (ascending, np.log(ascending))]
    return bool((gaps[1] ** 2).sum() < (gaps[0] ** 2).sum())


def _written(numbers: list[float]) -> list[str]:
    """The numbers with three digits, or as many more as tell them apart in a short list."""
    for digits in range(3, 18):
        labels = [f"{float(f'{number:.{digits}g}'):.{max(digits, 6)}g}" for number in numbers]
        if len(labels) > 12 or len(set(labels)) == len(labels):
            break
    return labels
