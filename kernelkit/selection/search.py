"""Cross-validated search over a learner's parameters."""

import copy
import time
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics._scorer import _MultimetricScorer
from sklearn.model_selection import LeaveOneOut, ParameterGrid, check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_method_params, _num_samples, check_is_fitted, indexable

from kernelkit.arrays import Floats
from kernelkit.data.targets import read_labels, read_targets, read_weights
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.model.learner import KernelLearner
from kernelkit.runtime.progress import Report, progress_bar
from kernelkit.runtime.threads import team
from kernelkit.selection.leave_one_out import OneOutSplits, in_closed_form
from kernelkit.selection.multiple import MultipleKernel
from kernelkit.selection.ranges import axes_for
from kernelkit.selection.refine import refine
from kernelkit.selection.trials import Result, Trials, last_step, silence


class KernelSearchCV(BaseSearchCV):  # type: ignore[misc]
    """`GridSearchCV`'s scores in less time; or, without a grid, a search that finds its own.

    Parameters
    ----------
    learner : a learner of kernelkit, a pipeline that ends in one, or with a grid any estimator
    param_grid : as for `GridSearchCV`. With `None`, it searches C or `alpha`, the kernel's widths
        and weights, and `epsilon`, in ranges that suit the data.
    cv : a number of folds, which are not shuffled; a splitter; or a list of splits
    scoring : as for `GridSearchCV`; by default the learner's own `score`
    refit, error_score, return_train_score : as for `GridSearchCV`
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_ : the best trial, and its refit
    cv_results_, n_splits_, scorer_, multimetric_, refit_time_ : as `GridSearchCV`'s
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "learner": BaseSearchCV._parameter_constraints["estimator"],
        "param_grid": [dict, list, None],
        "progress": ["boolean", str],
    } | {
        name: BaseSearchCV._parameter_constraints[name]
        for name in ("cv", "scoring", "refit", "error_score", "return_train_score")
    }

    def __init__(
        self,
        learner: Any,
        param_grid: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        *,
        refit: Any = True,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        progress: bool | str = "auto",
    ) -> None:
        self.learner = learner
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.progress = progress

    @property
    def estimator(self) -> Any:
        """The learner, under the name that scikit-learn's searches have for it."""
        return self.learner

    @team()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Search, and refit the best. `params` go to the learner, except `groups`, for `cv`."""
        self._validate_params()
        if self.progress not in ("auto", True, False):
            raise ValueError(f'progress must be "auto", True or False, not {self.progress!r}')
        X, y = indexable(X, y)
        y = _checked_targets(last_step(self.learner), _num_samples(X), y, sample_weight)
        params |= {} if sample_weight is None else {"sample_weight": sample_weight}
        trials = self._trials(X, y, params)
        with progress_bar(self.progress, "KernelSearchCV") as report:
            log = _Log(trials, self.scoring, self.refit, report)
            if self.param_grid is not None:
                log.evaluate(list(ParameterGrid(self.param_grid)), 0.95)
            else:
                self._search_freely(log)
            fitted = self._conclude(log)
        given = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = given | fitted  # in one step, so that an interrupt can't leave half a fit
        return self

    @available_if(lambda self: self.refit and hasattr(self.learner, "explain"))  # type: ignore[untyped-decorator]
    def explain(self, X: Any) -> Any:
        """Each term's share of the best estimator's outputs."""
        check_is_fitted(self)
        return self.best_estimator_.explain(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags = copy.copy(get_tags(self.learner).target_tags)
        return tags

    def _trials(self, X: Any, y: Any, params: dict[str, Any]) -> Trials:
        scorer, _ = self._get_scorers()
        routed = self._get_routed_params_for_fit(_check_method_params(X, params))
        cv = check_cv(self.cv, y, classifier=is_classifier(self.learner))
        splits: Any
        if type(cv) is LeaveOneOut and _num_samples(X) > 1:
            splits = OneOutSplits(_num_samples(X))
        else:
            rows = np.arange(_num_samples(X))  # a split may hold masks, or count from the end
            splits = [(rows[a], rows[b]) for a, b in cv.split(X, y, **routed.splitter.split)]
        if not len(splits):
            raise ValueError("cv gave no splits")
        if self.scoring in (None, "r2") and len(splits[0][1]) == 1 and is_regressor(self.learner):
            raise ValueError(
                'R² is not defined on a test fold of one row; use scoring="neg_mean_squared_error"'
            )
        return Trials(
            learner=self.learner, X=X, y=y, splits=splits, scorer=scorer,
            fit_params=dict(routed.estimator.fit), score_params=dict(routed.scorer.score),
            error_score=self.error_score, train_scores=self.return_train_score,
        )  # fmt: skip

    def _search_freely(self, log: "_Log") -> None:
        trials = log.trials
        if isinstance(trials.scorer, _MultimetricScorer) and not isinstance(self.refit, str):
            raise ValueError("with several scores and no grid, refit must name the one to follow")
        axes = axes_for(self.learner, trials.X, trials.y, trials.fit_params.get("sample_weight"))
        learner = self.learner
        if isinstance(trials.splits, OneOutSplits) and isinstance(learner, KernelRidge):
            # As "scale", the given width would be the one trial that needs a fit for each row.
            learner = clone(learner).set_params(kernel=learner.kernel.resolve(trials.X))
        given = learner.get_params()
        with warnings.catch_warnings():  # about extremes that the user never asked for
            warnings.simplefilter("ignore", ConvergenceWarning)
            refine(axes, {axis.name: given[axis.name] for axis in axes}, log.evaluate)

    def _conclude(self, log: "_Log") -> dict[str, Any]:
        """The fitted attributes."""
        trials, results = log.trials, log.results
        _warn_or_raise_about_fit_failures(results, self.error_score)
        if callable(self.scoring):
            _insert_error_scores(results, self.error_score)
        several = isinstance(results[0]["test_scores"], dict)
        metric = self.refit if several else "score"
        if several:
            self._check_refit_for_multimetric(results[0]["test_scores"])
        table = self._format_results(log.candidates, len(trials.splits), results)
        fitted = {
            "cv_results_": table,
            "n_splits_": len(trials.splits),
            "multimetric_": several,
            "scorer_": getattr(trials.scorer, "_scorers", trials.scorer),
        }
        if self.refit or not several:
            index = self._select_best_index(self.refit, metric, table)
            fitted |= {"best_index_": index, "best_params_": table["params"][index]}
            if not callable(self.refit):
                fitted["best_score_"] = table[f"mean_test_{metric}"][index]
        if self.refit:
            best = clone(self.learner).set_params(**clone(fitted["best_params_"], safe=False))
            start, bars = time.perf_counter(), silence(best)
            best.fit(trials.X, *[trials.y][: trials.y is not None], **trials.fit_params)
            fitted["best_estimator_"] = best.set_params(**bars)
            fitted["refit_time_"] = time.perf_counter() - start
            if hasattr(best, "feature_names_in_"):
                fitted["feature_names_in_"] = best.feature_names_in_
        return fitted


def _checked_targets(learner: Any, count: int, y: Any, sample_weight: Any) -> Any:
    """Name a fault in the targets or the weights, before a splitter or a scorer trips on it."""
    if not isinstance(learner, KernelLearner | MultipleKernel):
        return y
    read_weights(sample_weight, count)
    if is_classifier(learner):
        classes, labels = read_labels(y, count)
        numbers_as_objects = classes.dtype.kind in "biuf" and np.asarray(y).dtype == object
        return classes[labels] if numbers_as_objects else y
    if is_regressor(learner):
        read_targets(y, count)
    return y


class _Log:
    """The candidates tried so far, and their results: all folds of one, then of the next."""

    def __init__(self, trials: Trials, scoring: Any, metric: Any, report: Report) -> None:
        self.trials, self.scoring, self.metric, self._report = trials, scoring, metric, report
        self.candidates: list[dict[str, Any]] = []
        self.results: list[Result] = []
        self._done = 0.0

    def evaluate(self, candidates: list[dict[str, Any]], done_after: float) -> Floats:
        """Try more candidates, and return their scores on each fold."""
        trials, folds = self.trials, len(self.trials.splits)
        if not candidates:
            raise ValueError("param_grid holds no candidates")
        each = max(0.0, done_after - self._done) / (len(candidates) * folds)

        def advance(fits: int) -> None:
            self._done += fits * each
            self._report(self._done)

        paths, refused = trials.paths(candidates)
        found = {number: [dict(result) for _ in range(folds)] for number, result in refused.items()}
        for path in paths if isinstance(trials.splits, OneOutSplits) else ():
            found |= (known := in_closed_form(trials, path, self.scoring))
            advance(len(known) * folds)
        found |= trials.run([rest for path in paths if (rest := path.without(found))], advance)
        results = [result for number in range(len(candidates)) for result in found[number]]
        self.candidates += candidates
        self.results += results
        scores = [result["test_scores"] for result in results]
        followed = [s.get(self.metric, np.nan) if isinstance(s, dict) else s for s in scores]
        return np.array(followed, dtype=float).reshape(-1, folds)
