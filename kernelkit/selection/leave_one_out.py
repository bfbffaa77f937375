"""Leave-one-out for ridge, with one decomposition in place of a fit for each row and α."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import read_table
from kernelkit.data.targets import read_targets, read_weights
from kernelkit.errors import TooLargeError
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.model.training import Training
from kernelkit.runtime.lazy import cached_property
from kernelkit.selection.trials import Path, Result, Trials
from kernelkit.solvers.ridge.leave_one_out import RidgeSpectrum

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


def in_closed_form(trials: Trials, path: Path, scoring: Any) -> dict[int, list[Result]]:
    """The results of those candidates on a path for which the closed form equals the fits.

    It does not if the kernel learns from the rows, or if α is too small beside rounding.
    """
    ridge = path.estimators[0]
    if type(ridge) is not KernelRidge or trials.train_scores:
        return {}
    start = time.perf_counter()
    try:
        errors, targets = _errors(trials, path)
    except TooLargeError:
        raise
    except (TypeError, ValueError):  # the fits will report it
        return {}
    found = {}
    for number, estimator in zip(path.numbers, path.estimators, strict=True):
        if number not in errors:
            continue
        if isinstance(scoring, str) and scoring in _FROM_ERRORS:
            scores = (-_FROM_ERRORS[scoring](errors[number]).mean(axis=1)).tolist()
        else:
            predictions, scores = targets - errors[number].reshape(targets.shape), []
            for train, test in trials.splits:
                data = trials.rows(estimator, test, train, as_table=False)
                model = _LeftOut(trials, estimator, train, data[0], predictions[test])
                scores.append(trials.score(model, data, test))
        found[number] = scores
    each = (time.perf_counter() - start) / max(1, len(found)) / len(trials.splits)
    rest = {"fit_error": None, "train_scores": None, "fit_time": each, "score_time": 0.0}
    return {number: [rest | {"test_scores": s} for s in scores] for number, scores in found.items()}


def _errors(trials: Trials, path: Path) -> tuple[dict[int, Floats], Floats]:
    """By candidate, each row's error when it is left out; and the targets."""
    ridge, table = path.estimators[0], read_table(trials.X)
    ridge._check_settings(fit_intercept=(True, False))
    given = read_targets(trials.y, len(table))
    weights = read_weights(trials.fit_params.get("sample_weight"), len(table))
    exact = ridge.rank is None and ridge.indefinite != "clip"
    if not (exact and ridge.kernel._is_resolved and weights.all()):
        return {}, given
    training = Training.prepare(
        ridge.kernel, trials.X, table, weights, indefinite=ridge.indefinite,
        centred=ridge.fit_intercept,
    )  # fmt: skip
    groups, errors = training.groups, {}
    means, deviations = groups.split(given.reshape(len(table), -1))
    spectrum, shares = (
        RidgeSpectrum(training.gram, groups.weights, ridge.fit_intercept),
        groups.shares[:, None],
    )
    for number, estimator in zip(path.numbers, path.estimators, strict=True):
        alphas = estimator._alphas(means.shape[1])
        if alphas.min() > spectrum.least_alpha:
            misfit, slack = (each[groups.group_of] for each in spectrum.fit(means, alphas))
            errors[number] = (deviations + misfit) / (1 - shares + shares * slack)
    return errors, given


class _LeftOut:
    """Stands for a fit without one row. It makes that fit if a scorer asks for anything more."""

    def __init__(self, trials: Trials, ridge: Any, train: Indices, X: Any, known: Floats) -> None:
        self._trials, self._ridge, self._train, self._X, self._known = (
            trials,
            ridge,
            train,
            X,
            known,
        )
        self.__sklearn_tags__ = ridge.__sklearn_tags__

    def predict(self, X: Any) -> Any:
        return self._known if X is self._X else self._fitted.predict(X)

    def __getattr__(self, name: str) -> Any:
        fitted = name.endswith("_") or callable(getattr(self._ridge, name, None))
        return getattr(self._fitted if fitted else self._ridge, name)

    @cached_property
    def _fitted(self) -> Any:
        return self._trials.fitted([self._ridge], self._train)[0]
