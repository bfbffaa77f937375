"""Every use of a private name of scikit-learn.

Each name is looked up when it is called for, never on import. So a change in one can break a
search or a picture, but not `import kernelkit` or a plain fit.
"""

from typing import Any

import sklearn.metrics
import sklearn.model_selection
import sklearn.utils

#: What scikit-learn's searches record of one fit on one fold.
Result = dict[str, Any]


def take_rows(X: Any, rows: Any) -> Any:
    """Some rows of an array, a list or a frame, in a container of the same kind."""
    return sklearn.utils._safe_indexing(X, rows)


def count_rows(X: Any) -> int:
    """The length of anything that scikit-learn takes for rows."""
    return int(sklearn.utils.validation._num_samples(X))


def params_at(X: Any, params: dict[str, Any], rows: Any = None) -> dict[str, Any]:
    """The keywords, with each one that has a value for every row of X cut down to `rows`."""
    return dict(sklearn.utils.validation._check_method_params(X, params, rows))


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """The parts of a scorer that was made from a list or a dict; `None` for any other."""
    several = isinstance(scorer, sklearn.metrics._scorer._MultimetricScorer)
    return scorer._scorers if several else None


def is_estimators_score(scorer: Any) -> bool:
    """Whether a scorer just calls the estimator's `score`."""
    return type(scorer) is sklearn.metrics._scorer._PassthroughScorer


def score(estimator: Any, X: Any, y: Any, scorer: Any, params: Any, error_score: Any) -> Any:
    """A score, or scores by name, with a scorer's failure handled as in `GridSearchCV`."""
    return sklearn.model_selection._validation._score(estimator, X, y, scorer, params, error_score)


def check_search_settings(search: Any) -> None:
    """Check a search's parameters as `GridSearchCV` does, except that the grid may be `None`."""
    rules = search._parameter_constraints
    rules = rules | {"learner": rules["estimator"], "param_grid": [dict, list, None]}
    sklearn.utils._param_validation.validate_parameter_constraints(
        rules, search.get_params(deep=False), type(search).__name__
    )


def scorer_and_routing(search: Any, X: Any, params: dict[str, Any]) -> tuple[Any, Any]:
    """A search's scorer, and the keywords of its `fit` by the object that they go to."""
    return search._get_scorers()[0], search._get_routed_params_for_fit(params_at(X, params))


def results_table(search: Any, candidates: list[Any], folds: int, results: list[Result]) -> Any:
    """`cv_results_`, after the warning or the error about fits that failed."""
    validation = sklearn.model_selection._validation
    validation._warn_or_raise_about_fit_failures(results, search.error_score)
    if callable(search.scoring):
        validation._insert_error_scores(results, search.error_score)
    if isinstance(results[0]["test_scores"], dict):
        search._check_refit_for_multimetric(results[0]["test_scores"])
    return search._format_results(candidates, folds, results)


def best_index(search: Any, metric: str, table: Any) -> Any:
    """The row of `cv_results_` that the search's `refit` chooses."""
    return search._select_best_index(search.refit, metric, table)


def has_callbacks(estimator: Any) -> bool:
    """Whether `set_callbacks` has given an estimator any."""
    return hasattr(estimator, "_skl_callbacks")


def callback_context(estimator: Any, subtasks: int) -> Any:
    """Set up an estimator's callbacks, and return the context of its whole fit."""
    return estimator._init_callback_context(max_subtasks=subtasks)
