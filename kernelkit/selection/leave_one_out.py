"""Leave-one-out in closed form, for a learner that has `leave_one_out_errors`."""

import copy
import time
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.targets import read_targets
from kernelkit.errors import TooLargeError
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.sklearn_internals import Result
from kernelkit.selection.shortcuts import declares
from kernelkit.selection.trials import Path, Trials

#: Scores on one row that need no call to a scorer, from that row's error on each target.
_FROM_ERRORS = {
    "neg_mean_squared_error": np.square,
    "neg_mean_absolute_error": np.abs,
    "neg_root_mean_squared_error": np.abs,
    "neg_median_absolute_error": np.abs,
}


class OneOutSplits(Sequence[tuple[Indices, Indices]]):
    """The splits of `LeaveOneOut`, made on demand, since a list would take n² memory."""

    def __init__(self, count: int) -> None:
        self.rows = np.arange(count)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: Any) -> Any:
        return np.delete(self.rows, row), self.rows[[row]]


def has_closed_form(trials: Trials, learner: Any) -> bool:
    """Whether the folds leave one row out, and the learner can tell its errors with no fits."""
    return isinstance(trials.splits, OneOutSplits) and declares(learner, "leave_one_out_errors")


def in_closed_form(trials: Trials, path: Path, scoring: Any) -> dict[int, list[Result]]:
    """The results of those candidates on a path for which the closed form equals the fits."""
    learners, start = list(path.values()), time.perf_counter()
    if not has_closed_form(trials, learners[0]) or trials.train_scores:
        return {}
    weights = trials.fit_params.get("sample_weight")
    try:
        errors = learners[0].leave_one_out_errors(learners, trials.X, trials.y, weights)
    except TooLargeError:
        raise
    except (TypeError, ValueError):  # the fits will report it
        return {}
    found = {
        number: _scores(trials, path[number], own, scoring)
        for number, own in zip(path, errors, strict=True)
        if own is not None
    }
    each = (time.perf_counter() - start) / max(1, len(found)) / len(trials.splits)
    rest = {"fit_error": None, "train_scores": None, "fit_time": each, "score_time": 0.0}
    return {number: [rest | {"test_scores": s} for s in scores] for number, scores in found.items()}


def _scores(trials: Trials, learner: Any, errors: Floats, scoring: Any) -> list[Any]:
    """Each row's score, from its error on each target."""
    if isinstance(scoring, str) and scoring in _FROM_ERRORS:
        return list(-_FROM_ERRORS[scoring](errors).mean(axis=1))
    targets, scores = read_targets(trials.y, len(errors)), []
    predictions = targets - errors.reshape(targets.shape)
    for train, test in trials.splits:
        data = trials.rows(learner, test, train)
        model = _LeftOut(trials, learner, train, data[0], predictions[test])
        scores.append(trials.score(model, data, test))
    return scores


@attrs.define(eq=False, repr=False, slots=False)
class _LeftOut:
    """Stands for a fit without one row. It makes that fit if a scorer asks for anything more."""

    _trials: Trials
    _learner: Any
    _train: Indices
    _row: Any
    _prediction: Floats

    def predict(self, X: Any) -> Any:
        return self._prediction if X is self._row else self._fitted.predict(X)

    def __sklearn_tags__(self) -> Any:
        return self._learner.__sklearn_tags__()

    def __getattr__(self, name: str) -> Any:
        needs_fit = name.endswith("_") or callable(getattr(self._learner, name, None))
        return getattr(self._fitted if needs_fit else self._learner, name)

    @cached_property
    def _fitted(self) -> Any:
        model = copy.copy(self._learner)
        self._trials.fit([model], self._train)
        return model
