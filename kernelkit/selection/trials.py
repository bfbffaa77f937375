"""Fitting and scoring candidates on folds, with the work that they share done once.

A candidate is a dict of parameters, and a trial is its fit on one fold. Candidates are numbered in
the order of `cv_results_`.
"""

import copy
import itertools
import numbers
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import attrs
import numpy as np
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from kernelkit.arrays import Indices
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.gram.operators.shared import SharedPrimitives
from kernelkit.model.advice import ScaleWarning
from kernelkit.runtime import memory, sklearn_internals
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.sklearn_internals import Result, has_callbacks, params_at, take_rows
from kernelkit.runtime.threads import run_all, thread_count
from kernelkit.selection import shortcuts
from kernelkit.selection.callbacks import Task, metadata_of
from kernelkit.selection.wrapped import fit, last_step, silence
from kernelkit.tuning import SEARCH_SIDE_BY_SIDE_ROWS

#: By number, the estimators of candidates that differ only in their learner's `path_parameters`.
#: They come in the order in which they are fitted.
Path = dict[int, Any]


@attrs.define(eq=False, kw_only=True, slots=False)
class Trials:
    """All that stays the same during a search. `task` is the parent of each trial's own."""

    learner: Any
    X: Any
    y: Any
    splits: Sequence[tuple[Indices, Indices]]
    scorer: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    error_score: Any
    train_scores: bool
    task: Task = attrs.Factory(lambda: Task(None))

    @cached_property
    def table(self) -> Table | None:
        """X as read once for all folds; `None` if a fold's own rows might be read otherwise."""
        table = read_table(self.X)
        if any(isinstance(value, float) for column in table.other.values() for value in column):
            return None
        return attrs.evolve(table, shared=SharedPrimitives(table, memory.working_bytes()))

    @cached_property
    def matrix(self) -> Any:
        """A precomputed X, in a form from which rows and columns can be taken together."""
        matrix = self.X if sparse.issparse(self.X) else np.asarray(self.X)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                f"a precomputed X must be a square matrix, not of shape {matrix.shape}"
            )
        return matrix

    def paths(self, candidates: dict[int, Any]) -> tuple[list[Path], dict[int, Result]]:
        """Group the candidates. One with a value that its kernel refuses has failed already."""
        paths: dict[Any, Path] = {}
        places, refused = {}, {}
        for number, params in candidates.items():
            try:
                estimator = clone(self.learner).set_params(**clone(params, safe=False))
            except (TypeError, ValueError) as error:
                if str(error).startswith("Invalid parameter"):  # a name, so a slip in the grid
                    raise
                refused[number] = self.failure(time.perf_counter())
                continue
            silence(estimator)
            along = self._path_parameters(estimator)
            others = tuple((n, _identity(v)) for n, v in sorted(params.items()) if n not in along)
            paths.setdefault(others if along else number, {})[number] = estimator
            places[number] = [
                v if isinstance(v := params.get(n), numbers.Real) else 0 for n in along
            ]
        ascending = [
            {n: path[n] for n in sorted(path, key=places.__getitem__)} for path in paths.values()
        ]
        return ascending, refused

    def run(self, paths: list[Path], advance: Callable[[int], None]) -> dict[int, list[Result]]:
        """Each candidate's results on the folds. `advance` is told how many trials have ended."""
        jobs = list(itertools.product(range(len(self.splits)), paths))
        side_by_side = all(self._fits_side_by_side(next(iter(path.values()))) for path in paths)
        config, lock = sklearn.get_config(), threading.Lock()
        if side_by_side and jobs:
            config["working_memory"] /= min(thread_count(), len(jobs))

        def run_job(job: tuple[int, Path]) -> list[Result]:
            with sklearn.config_context(**config):
                results = self._on_fold(*job)
            with lock:
                advance(len(results))
            return results

        # Scorers change the warning filters for a moment. In two threads, that can outlast both.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ScaleWarning)  # the refit gives it, if it matters
            done = run_all(run_job, jobs) if side_by_side else [*map(run_job, jobs)]
        found: dict[int, list[Result]] = {}
        for (_, path), results in zip(jobs, done, strict=True):
            for number, result in zip(path, results, strict=True):
                found.setdefault(number, []).append(result)
        return found

    def announced(self, number: int, fold: int, model: Any = None) -> AbstractContextManager[None]:
        """The block in which a trial runs, for the search's callbacks."""
        task_id = number * len(self.splits) + fold
        return self.task.subtask("candidate-split-evaluation", task_id=task_id).running(
            model,
            X=lambda: self.rows(self.learner, self.splits[fold][0], self.splits[fold][0])[0],
            y=lambda: self._targets(self.splits[fold][0]),
            metadata=lambda: metadata_of(params_at(self.X, self.fit_params, self.splits[fold][0])),
        )

    def fit(self, models: list[Any], train: Indices) -> None:
        """Fit copies of a path's estimators to some rows."""
        first, params = models[0], params_at(self.X, self.fit_params, train)
        X, y = self.rows(first, train, train, as_table=True)
        if not self._shares_work(first):
            fit(first, X, y, params)  # such a path has only one
            return
        learners = models
        if isinstance(first, Pipeline):
            head = clone(first[:-1])
            X = head.fit_transform(X, y) if head.steps else X
            for model in models:
                name, learner = model.steps[-1]
                model.steps = [*head.steps, (name, copy.copy(learner))]
            learners = [last_step(model) for model in models]
        learners[0].fit_path(learners, X, y, params.get("sample_weight"))

    def rows(self, model: Any, rows: Indices, train: Indices, as_table: bool = False) -> Any:
        """X and y at some rows, for a model that is fitted to `train`.

        A table is read already, and finds the shared primitives.
        """
        if as_table and shortcuts.takes_shared_table(model) and self.table is not None:
            return self.table.take(rows), self._targets(rows)
        # TransformedTargetRegressor passes X on to its regressor, but not this tag back.
        inner = model if getattr(model, "regressor", None) is None else model.regressor
        if get_tags(inner).input_tags.pairwise:
            return self.matrix[np.ix_(rows, train)], self._targets(rows)
        return take_rows(self.X, rows), self._targets(rows)

    def score(self, model: Any, data: tuple[Any, Any], rows: Indices) -> Any:
        """The score, or the scores by name, on X and y at some rows."""
        params = params_at(self.X, self.score_params, rows)
        return sklearn_internals.score(model, *data, self.scorer, params, self.error_score)

    def failure(self, start: float) -> Result:
        """The result of the fit whose exception is being handled."""
        if self.error_score == "raise":
            raise
        names = sklearn_internals.named_scorers(self.scorer)
        score = self.error_score if names is None else dict.fromkeys(names, self.error_score)
        return {
            "fit_error": traceback.format_exc(),
            "test_scores": score,
            "train_scores": score,
            "fit_time": time.perf_counter() - start,
            "score_time": 0.0,
        }

    def _targets(self, rows: Indices) -> Any:
        return None if self.y is None else take_rows(self.y, rows)

    def _shares_work(self, estimator: Any) -> bool:
        """Whether the learner's `fit_path` does all that the estimator's `fit` would."""
        if type(estimator) is Pipeline:  # a subclass may fit its steps otherwise, or resample
            is_watched = has_callbacks(estimator) or self.task.context is not None
            return shortcuts.has_paths(last_step(estimator)) and not (self.fit_params or is_watched)
        return shortcuts.has_paths(estimator) and self.fit_params.keys() <= {"sample_weight"}

    def _path_parameters(self, estimator: Any) -> list[str]:
        if not self._shares_work(estimator):
            return []
        prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
        return [prefix + name for name in last_step(estimator).path_parameters]

    def _fits_side_by_side(self, estimator: Any) -> bool:
        """Whether several fits may run at once, each with a part of the working memory."""
        if self.task.context is not None or not shortcuts.is_thread_safe(estimator):
            return False
        count, learner = len(self.splits[0][0]), last_step(estimator)
        if 16 * count**2 * thread_count() <= memory.working_bytes():  # a matrix and its factor each
            return True
        # The penalties of a path share a factor of the matrix, which may need all of the memory.
        has_penalty = "penalty" in learner.parameter_roles.values()
        return (
            bool(learner.path_parameters) and not has_penalty and count <= SEARCH_SIDE_BY_SIDE_ROWS
        )

    def _on_fold(self, fold: int, path: Path) -> list[Result]:
        models = [copy.copy(e) if self._shares_work(e) else clone(e) for e in path.values()]
        with ExitStack() as tasks:
            for number, model in zip(path, models, strict=True):
                tasks.enter_context(self.announced(number, fold, model))
            return self._fit_and_score(models, *self.splits[fold])

    def _fit_and_score(self, models: list[Any], train: Indices, test: Indices) -> list[Result]:
        start = time.perf_counter()
        try:
            self.fit(models, train)
        except Exception:
            if len(models) == 1:
                return [self.failure(start)]
            return [self._fit_and_score([model], train, test)[0] for model in models]
        fit_time = (time.perf_counter() - start) / len(models)
        parts = {"test_scores": test} | ({"train_scores": train} if self.train_scores else {})
        as_table = shortcuts.only_predicts(self.scorer)
        data = {name: self.rows(models[0], rows, train, as_table) for name, rows in parts.items()}
        results = []
        for model in models:
            start = time.perf_counter()
            scores = {name: self.score(model, data[name], rows) for name, rows in parts.items()}
            times = {"fit_time": fit_time, "score_time": time.perf_counter() - start}
            results.append({"fit_error": None, "train_scores": None} | scores | times)
        return results


def _identity(value: Any) -> Any:
    """Equal for values that are sure to be interchangeable."""
    plain = isinstance(value, str | numbers.Number | None)
    return (type(value), value) if plain else id(value)
