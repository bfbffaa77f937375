"""A search's scorers by name, for a file; and the checks on the results that a file holds."""

from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names

from kernelkit.fields import NONE, Fields
from kernelkit.runtime.sklearn_internals import is_estimators_score


def scorer_name(scorer: Any) -> Any:
    """scikit-learn's name for a scorer; `None` for the learner's own; else the scorer, to refuse.

    The parameter `scoring` may have been set anew since the fit, so it does not tell.
    """
    if isinstance(scorer, dict):
        return {label: scorer_name(each) for label, each in scorer.items()}
    if is_estimators_score(scorer):
        return None
    for name in get_scorer_names():
        if type(known := get_scorer(name)) is type(scorer) and vars(known) == vars(scorer):
            return name
    return scorer


def loaded_scorer(fit: Fields, learner: Any, refit: Any) -> Any:
    """The inverse of `scorer_name`."""
    names = fit.take("scorer_", NONE, str, dict)
    if not isinstance(names, dict):
        return check_scoring(learner, names)
    valid = names and all(isinstance(each, str) for each in (*names, *names.values()))
    fit.require(valid, "scorer_", "map labels to the names of scorers")
    fit.require(not refit or refit in names, "scorer_", "hold the one to refit on")
    return {label: get_scorer(name) for label, name in names.items()}


def loaded_candidates(fit: Fields, labels: list[str]) -> list[dict[str, Any]]:
    """The candidates in `cv_results_`, once that is known to be a whole table of these scores."""
    results, folds = fit.take("cv_results_", dict), fit.whole("n_splits_", 1)
    fit.require(all(isinstance(key, str) for key in results), "cv_results_", "have names as keys")
    fit.require(folds <= len(results), "cv_results_", "have a column for each split")
    columns = Fields(dict(results), f"{fit.where}.cv_results_")
    candidates = columns.items("params", dict)
    columns.require(candidates, "params", "not be empty")
    for label in labels:
        columns.indices(f"rank_test_{label}", len(candidates))
        for prefix in ("mean", "std", *(f"split{fold}" for fold in range(folds))):
            columns.array(f"{prefix}_test_{label}", "float64", len(candidates))
    for name in {name for candidate in candidates for name in candidate}:
        columns.require(isinstance(name, str), "params", "have names as keys")
        columns.require(f"param_{name}" in results, "params", "have a column for each name")
    for name in results:  # the user may have added some
        column = columns.take(name, np.ndarray, list)
        fits = (len(column),) if isinstance(column, list) else column.shape
        columns.require(fits == (len(candidates),), name, "have a value for each candidate")
    return candidates
