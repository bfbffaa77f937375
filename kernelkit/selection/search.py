"""Cross-validated search over a learner's parameters."""

import copy
import itertools
import time
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, LeaveOneOut, ParameterGrid, check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats
from kernelkit.data.read import eager
from kernelkit.data.targets import plain_labels, read_labels, read_targets, read_weights
from kernelkit.fields import FLAG, Fields
from kernelkit.model.learner import KernelLearner
from kernelkit.registry import register
from kernelkit.runtime import sklearn_internals
from kernelkit.runtime.progress import Report, progress_bar
from kernelkit.runtime.sklearn_internals import Result, count_rows, named_scorers
from kernelkit.runtime.threads import team
from kernelkit.selection.callbacks import Task, metadata_of, run_as_task
from kernelkit.selection.leave_one_out import OneOutSplits, has_closed_form, in_closed_form
from kernelkit.selection.ranges import axes_for
from kernelkit.selection.refine import PatternSearch
from kernelkit.selection.saved import loaded_candidates, loaded_scorer, scorer_name
from kernelkit.selection.trials import Trials
from kernelkit.selection.wrapped import fit, last_step, silence


@register("kernel_search_cv")
class KernelSearchCV(GridSearchCV):  # type: ignore[misc]
    """`GridSearchCV`'s scores in less time; or, without a grid, a search that finds its own.

    Parameters
    ----------
    learner : a kernel learner, alone or in a pipeline or other wrapper; with a grid, any estimator
    param_grid : as for `GridSearchCV`. With `None`, it searches C or `alpha`, the kernel's widths
        and weights, and `epsilon`, in ranges that suit the data.
    cv : a number of folds, which are not shuffled; a splitter; or a list of splits. `None` means
        five folds, which are shuffled, always in the same way, if there is no grid.
    scoring : as for `GridSearchCV`; by default the learner's own `score`
    refit, error_score, return_train_score : as for `GridSearchCV`
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_ : the best trial, and its refit
    cv_results_, n_splits_, scorer_, multimetric_, refit_time_ : as `GridSearchCV`'s
    untuned_params_ : by name, the numbers and kernel parameters that stayed as they were given
    """

    def __init__(
        self,
        learner: Any,
        param_grid: Any = None,
        cv: Any = None,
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

    @property
    def untuned_params_(self) -> dict[str, Any]:
        """The learner's numbers and its kernel's parameters that no candidate has set."""
        check_is_fitted(self)
        tuned = {name for candidate in self.cv_results_["params"] for name in candidate}
        return {
            name: value
            for name, value in self.learner.get_params().items()
            if (type(value) in (int, float) or "kernel__" in name)
            and not any(f"{name}__".startswith(f"{each}__") for each in tuned)
        }

    @team()
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Self:
        """Search, and refit the best. `params` go to the learner, except `groups`, for `cv`."""
        sklearn_internals.check_search_settings(self)
        if self.progress not in ("auto", True, False):
            raise ValueError(f'progress must be "auto", True or False, not {self.progress!r}')
        X, y = indexable(eager(X), plain_labels(y))
        _check_targets(last_step(self.learner), count_rows(X), y, sample_weight)
        params |= {} if sample_weight is None else {"sample_weight": sample_weight}
        trials = self._trials(X, y, params)
        data = {"X": X, "y": y, "metadata": metadata_of(params)}

        def search_and_refit(whole: Task) -> None:
            with whole.running(**data), progress_bar(self.progress, "KernelSearchCV") as report:
                fitted = self._conclude(self._search(trials, whole, report))
                if self.refit:
                    best = clone(self.learner)
                    best.set_params(**clone(fitted["best_params_"], safe=False))
                    with whole.subtask("refit-with-best-params").running(best, **data):
                        fitted |= _refit(best, trials)
                given = {n: value for n, value in vars(self).items() if not n.endswith("_")}
                self.__dict__ = given | fitted  # in one step: an interrupt can't leave half a fit

        run_as_task(self, 2 if self.refit else 1, search_and_refit)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The best estimator's score by `scoring`, on labels of any type that `fit` takes."""
        return super().score(X, plain_labels(y), **params)

    @available_if(lambda self: self.refit and hasattr(self.learner, "explain"))  # type: ignore[untyped-decorator]
    def explain(self, X: Any) -> Any:
        """Each term's share of the best estimator's outputs."""
        check_is_fitted(self)
        return self.best_estimator_.explain(X)

    def save_fit(self, fit: dict[str, Any]) -> None:
        """Name the scorer for a file, and leave out what follows from the rest."""
        fit["scorer_"] = scorer_name(fit["scorer_"])
        for name in ("best_params_", "multimetric_", "feature_names_in_"):
            fit.pop(name, None)

    def load_fit(self, fit: Fields) -> None:
        """Check the attributes that came from a file, and restore the others."""
        refit = fit.take("refit", str, *FLAG)
        self.scorer_ = loaded_scorer(fit, fit.take("learner", BaseEstimator), refit)
        self.multimetric_ = isinstance(self.scorer_, dict)
        candidates = loaded_candidates(fit, list(self.scorer_) if self.multimetric_ else ["score"])
        if refit or "best_index_" in fit:
            self.best_params_ = candidates[fit.whole("best_index_", 0, len(candidates) - 1)]
        if "best_score_" in fit:
            fit.take("best_score_", float)
        if refit or "best_estimator_" in fit:
            best = fit.fitted("best_estimator_", type(self.learner))
            fit.take("refit_time_", float)
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags = copy.copy(get_tags(self.learner).target_tags)
        return tags

    def _trials(self, X: Any, y: Any, params: dict[str, Any]) -> Trials:
        scorer, routed = sklearn_internals.scorer_and_routing(self, X, params)
        splits = self._splits(X, y, routed.splitter.split)
        if not len(splits):
            raise ValueError("cv gave no splits")
        if self.scoring in (None, "r2") and len(splits[0][1]) == 1 and is_regressor(self.learner):
            raise ValueError(
                'R² is not defined on a test fold of one row; use scoring="neg_mean_squared_error"'
            )
        return Trials(
            learner=self.learner,
            X=X,
            y=y,
            splits=splits,
            scorer=scorer,
            fit_params=dict(routed.estimator.fit),
            score_params=dict(routed.scorer.score),
            error_score=self.error_score,
            train_scores=self.return_train_score,
        )

    def _splits(self, X: Any, y: Any, params: dict[str, Any]) -> Any:
        """The positions of each fold's training rows and test rows."""
        cv = check_cv(self.cv, y, classifier=is_classifier(self.learner))
        if self.cv is None and self.param_grid is None:
            # Blocks of sorted rows would test extrapolation, at which every width fails alike.
            cv = type(cv)(cv.n_splits, shuffle=True, random_state=0)
        if type(cv) is LeaveOneOut and count_rows(X) > 1:
            return OneOutSplits(count_rows(X))
        rows = np.arange(count_rows(X))  # a split may hold masks, or count from the end
        return [(rows[train], rows[test]) for train, test in cv.split(X, y, **params)]

    def _search(self, trials: Trials, whole: Task, report: Report) -> "_Log":
        """Try the grid's candidates, or find some."""
        grid = None if self.param_grid is None else list(ParameterGrid(self.param_grid))
        count = None if grid is None else len(grid) * len(trials.splits)
        trials.task = whole.subtask("search", max_subtasks=count, sequential_subtasks=False)
        log = _Log(trials, self.scoring, self.refit, report)
        with trials.task.running():
            if grid is None:
                self._search_without_grid(log)
            else:
                log.evaluate(grid, 0.95)
        return log

    def _search_without_grid(self, log: "_Log") -> None:
        trials, learner = log.trials, self.learner
        if named_scorers(trials.scorer) and not isinstance(self.refit, str):
            raise ValueError("with several scores and no grid, refit must name the one to follow")
        axes = axes_for(learner, trials.X, trials.y, trials.fit_params)
        if has_closed_form(trials, learner):
            # As "scale", the given width would be the one trial that needs a fit for each row.
            learner = clone(learner).set_params(kernel=learner.kernel.resolve(trials.X))
        given = learner.get_params()
        with warnings.catch_warnings():  # about extremes that the user never asked for
            warnings.simplefilter("ignore", ConvergenceWarning)
            PatternSearch(axes, {axis.name: given[axis.name] for axis in axes}, log.evaluate).run()

    def _conclude(self, log: "_Log") -> dict[str, Any]:
        """The fitted attributes that need no refit."""
        folds, scorer = len(log.trials.splits), log.trials.scorer
        table = sklearn_internals.results_table(self, log.candidates, folds, log.results)
        several = isinstance(log.results[0]["test_scores"], dict)
        fitted = {
            "cv_results_": table,
            "n_splits_": folds,
            "multimetric_": several,
            "scorer_": named_scorers(scorer) or scorer,
        }
        if self.refit or not several:
            metric = self.refit if several else "score"
            index = sklearn_internals.best_index(self, metric, table)
            fitted |= {"best_index_": index, "best_params_": table["params"][index]}
            if not callable(self.refit):
                fitted["best_score_"] = table[f"mean_test_{metric}"][index]
        return fitted


def _refit(best: Any, trials: Trials) -> dict[str, Any]:
    """Fit the best estimator to all rows, and return the attributes that follow from that."""
    bars, start = silence(best), time.perf_counter()
    fit(best, trials.X, trials.y, trials.fit_params)
    fitted = {
        "refit_time_": time.perf_counter() - start,
        "best_estimator_": best.set_params(**bars),
    }
    if hasattr(best, "feature_names_in_"):
        fitted["feature_names_in_"] = best.feature_names_in_
    return fitted


def _check_targets(learner: Any, count: int, y: Any, sample_weight: Any) -> None:
    """Name a fault in the targets or the weights, before a splitter or a scorer trips on it."""
    if not (isinstance(learner, KernelLearner) or hasattr(learner, "learned_roles")):
        return
    read_weights(sample_weight, count)
    if is_classifier(learner):
        read_labels(y, count)
    elif is_regressor(learner):
        read_targets(y, count)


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

        numbered = dict(enumerate(candidates, start=len(self.candidates)))
        paths, refused = trials.paths(numbered)
        found = {number: [dict(result) for _ in range(folds)] for number, result in refused.items()}
        for path in paths:
            known = in_closed_form(trials, path, self.scoring)
            advance(len(known) * folds)
            found |= known
        if trials.task.context is not None:  # callbacks also hear of the trials that took no fit
            for number, fold in itertools.product(found, range(folds)):
                with trials.announced(number, fold):
                    pass
        left = [{n: each for n, each in path.items() if n not in found} for path in paths]
        found |= trials.run([path for path in left if path], advance)
        results = [result for number in numbered for result in found[number]]
        self.candidates += candidates
        self.results += results
        scores = [result["test_scores"] for result in results]
        followed = [s.get(self.metric, np.nan) if isinstance(s, dict) else s for s in scores]
        return np.array(followed, dtype=float).reshape(-1, folds)
