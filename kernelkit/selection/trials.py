"""Fitting and scoring candidates on folds, with the work that they share done once."""

import copy
import itertools
import numbers
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import attrs
import sklearn
from sklearn.base import clone
from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer, _PassthroughScorer
from sklearn.model_selection._validation import _score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from kernelkit.arrays import Indices
from kernelkit.data.read import read_table
from kernelkit.data.table import Table
from kernelkit.gram.operators.shared import SharedPrimitives
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.opaque import Function, Precomputed
from kernelkit.kernels.wrappers import After
from kernelkit.learners.kernel_pca import KernelPCA
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.learners.one_class import OneClassSVM
from kernelkit.learners.svc import SVC
from kernelkit.learners.svm import SupportVectorMachine
from kernelkit.learners.svr import SVR
from kernelkit.runtime import memory
from kernelkit.runtime.lazy import cached_property
from kernelkit.runtime.threads import run_all, thread_count

#: What scikit-learn's searches record of one fit on one fold.
Result = dict[str, Any]

_SIDE_BY_SIDE_UP_TO = 30_000  # rows


class Path(NamedTuple):
    """Candidates, by number, that differ only in their last step's `path_parameters`."""

    numbers: list[int]
    estimators: list[Any]

    def without(self, numbers: Container[int]) -> "Path | None":
        """The rest of the path, if there is any."""
        kept = [k for k, number in enumerate(self.numbers) if number not in numbers]
        return Path(*([each[k] for k in kept] for each in self)) if kept else None


def silence(estimator: Any) -> dict[str, Any]:
    """Turn off the progress bars of an estimator and its parts, and return their settings."""
    bars = {n: v for n, v in estimator.get_params().items() if n.split("__")[-1] == "progress"}
    estimator.set_params(**dict.fromkeys(bars, False))
    return bars


def last_step(estimator: Any) -> Any:
    """The learner at the end of a pipeline, or the estimator itself."""
    return estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator


@attrs.define(eq=False, kw_only=True, slots=False)
class Trials:
    """All that stays the same during a search."""

    learner: Any
    X: Any
    y: Any
    splits: Sequence[tuple[Indices, Indices]]
    scorer: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    error_score: Any
    train_scores: bool

    @cached_property
    def table(self) -> Table | None:
        """X as read once for all folds; `None` if a fold's own rows might be read otherwise."""
        table = read_table(self.X)
        if any(isinstance(value, float) for column in table.other.values() for value in column):
            return None
        return attrs.evolve(table, shared=SharedPrimitives(table, memory.working_bytes()))

    def paths(self, candidates: list[dict[str, Any]]) -> tuple[list[Path], dict[int, Result]]:
        """Group the candidates. One with a value that its kernel refuses has failed already."""
        paths: dict[Any, list[tuple[Any, int, Any]]] = {}
        refused = {}
        for number, params in enumerate(candidates):
            try:
                estimator = clone(self.learner).set_params(**clone(params, safe=False))
            except (TypeError, ValueError) as error:
                if str(error).startswith("Invalid parameter"):  # a name, so a slip in the grid
                    raise
                refused[number] = self.failure(time.perf_counter())
                continue
            silence(estimator)
            prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
            along = [prefix + name for name in getattr(last_step(estimator), "path_parameters", ())]
            others = tuple((n, _identity(v)) for n, v in sorted(params.items()) if n not in along)
            place = [v if isinstance(v := params.get(n), numbers.Real) else 0 for n in along]
            paths.setdefault(others if along else number, []).append((place, number, estimator))
        ordered = (sorted(path, key=lambda entry: entry[:2]) for path in paths.values())
        return [Path([e[1] for e in path], [e[2] for e in path]) for path in ordered], refused

    def run(self, paths: list[Path], advance: Callable[[int], None]) -> dict[int, list[Result]]:
        """Each candidate's results on the folds. `advance` is told how many fits have ended."""
        tasks, lock = list(itertools.product(range(len(self.splits)), paths)), threading.Lock()
        count, learner = len(self.splits[0][0]), last_step(self.learner)
        # A large fit keeps the threads busy by itself, and ridge may need all of the memory.
        small = 16 * count**2 * thread_count() <= memory.working_bytes()
        small |= isinstance(learner, SupportVectorMachine) and count <= _SIDE_BY_SIDE_UP_TO
        together = small and all(_is_thread_safe(path.estimators[0]) for path in paths)
        config = sklearn.get_config()
        config["working_memory"] /= min(thread_count(), len(tasks) or 1) if together else 1

        def task(entry: tuple[int, Path]) -> list[Result]:
            with sklearn.config_context(**config):
                results = self._on_fold(entry[1].estimators, *self.splits[entry[0]])
            with lock:
                advance(len(results))
            return results

        found: dict[int, list[Result]] = {}
        # Scorers change the warning filters for a moment. In two threads, that can outlast both.
        with warnings.catch_warnings():
            done = run_all(task, tasks) if together else [*map(task, tasks)]
        for (_, path), results in zip(tasks, done, strict=True):
            for number, result in zip(path.numbers, results, strict=True):
                found.setdefault(number, []).append(result)
        return found

    def fitted(self, estimators: list[Any], train: Indices) -> list[Any]:
        """Copies of a path's estimators, fitted to some rows."""
        first, params = estimators[0], _check_method_params(self.X, self.fit_params, train)
        X, y = self.rows(first, train, None, as_table=True)
        if not self._shares_work(first):
            return [clone(each).fit(X, *[y][: y is not None], **params) for each in estimators]
        learners = [copy.copy(last_step(each)) for each in estimators]
        if isinstance(first, Pipeline) and len(first) > 1:
            X = (head := clone(first[:-1])).fit_transform(X, y)
        learners[0].fit_path(learners, X, y, params.get("sample_weight"))
        if not isinstance(first, Pipeline):
            return learners
        steps = head.steps if len(first) > 1 else []
        return [Pipeline([*steps, (first.steps[-1][0], learner)]) for learner in learners]

    def rows(self, estimator: Any, rows: Indices, train: Indices | None, as_table: bool) -> Any:
        """X and y at some rows. A table is read already, and finds the shared primitives."""
        if as_table and _holds_all_rows(estimator) and self.table is not None:
            return self.table.take(rows), None if self.y is None else _safe_indexing(self.y, rows)
        return _safe_split(estimator, self.X, self.y, rows, train)

    def score(self, estimator: Any, data: tuple[Any, Any], rows: Indices) -> Any:
        """The score, or the scores by name, on X and y at some rows."""
        params = _check_method_params(self.X, self.score_params, rows)
        return _score(estimator, *data, self.scorer, params, self.error_score)

    def failure(self, start: float) -> Result:
        """The result of the fit whose exception is being handled."""
        if self.error_score == "raise":
            raise
        score = self.error_score
        if isinstance(self.scorer, _MultimetricScorer):
            score = dict.fromkeys(self.scorer._scorers, score)
        return {
            "fit_error": traceback.format_exc(), "test_scores": score, "train_scores": score,
            "fit_time": time.perf_counter() - start, "score_time": 0.0,
        }  # fmt: skip

    def _shares_work(self, estimator: Any) -> bool:
        if type(estimator) is Pipeline:  # a subclass may fit its steps otherwise, or resample
            return _is_ours(last_step(estimator)) and not self.fit_params
        return _is_ours(estimator) and self.fit_params.keys() <= {"sample_weight"}

    def _on_fold(self, estimators: list[Any], train: Indices, test: Indices) -> list[Result]:
        start = time.perf_counter()
        try:
            models = self.fitted(estimators, train)
        except Exception:
            if len(estimators) == 1:
                return [self.failure(start)]
            return [result for each in estimators for result in self._on_fold([each], train, test)]
        fit_time, results = (time.perf_counter() - start) / len(models), []
        parts = {"test_scores": test} | ({"train_scores": train} if self.train_scores else {})
        plain = _only_predicts(self.scorer)
        data = {name: self.rows(models[0], rows, train, plain) for name, rows in parts.items()}
        for model in models:
            start = time.perf_counter()
            result = {name: self.score(model, data[name], rows) for name, rows in parts.items()}
            times = {"fit_time": fit_time, "score_time": time.perf_counter() - start}
            results.append({"fit_error": None, "train_scores": None} | result | times)
        return results


def _identity(value: Any) -> Any:
    """Equal for values that are sure to be interchangeable."""
    plain = isinstance(value, str | numbers.Number | None)
    return (type(value), value) if plain else id(value)


def _is_ours(estimator: Any) -> bool:
    """Whether it is one of our learners, and no subclass, whose `fit` might do more."""
    return type(estimator) in (SVC, SVR, OneClassSVM, KernelRidge, KernelPCA)


def _holds_all_rows(estimator: Any) -> bool:
    """Whether it is one of our learners that read all rows into memory, here."""
    return (
        _is_ours(estimator)
        and getattr(estimator, "rank", None) is None
        and estimator.backend == "cpu"
        and not isinstance(estimator.kernel, Precomputed)
    )


def _only_predicts(scorer: Any) -> bool:
    """Whether a scorer does nothing with X but hand it to the estimator."""
    if isinstance(scorer, _MultimetricScorer):
        return all(map(_only_predicts, scorer._scorers.values()))
    return isinstance(scorer, _BaseScorer | _PassthroughScorer)


def _is_thread_safe(estimator: Any) -> bool:
    """Whether a fit runs none of the user's code, and none that talks to a cluster."""
    steps = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    learner = steps.pop()
    return (
        _is_ours(learner)
        and learner.backend == "cpu"
        and isinstance(learner.kernel, Kernel)
        and not any(isinstance(part, Function | After) for part in learner.kernel._walk())
        and all(type(step).__module__.startswith("sklearn.preprocessing._data") for step in steps)
    )
