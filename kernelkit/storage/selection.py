"""Records for `MultipleKernel`, and for `KernelSearchCV` with its splitters and scorers."""

import inspect
import math
import re
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names

from kernelkit.kernels.parameters import term_weights
from kernelkit.runtime.sklearn_internals import is_estimators_score
from kernelkit.selection.multiple import MultipleKernel, can_be_weighed
from kernelkit.selection.search import KernelSearchCV
from kernelkit.storage.estimators import State, estimator, leftovers, public
from kernelkit.storage.fields import FLAG, NONE, NUMBER, Fields
from kernelkit.storage.tree import Record


def _fitted_copy(fit: Fields, name: str, learner: Any) -> Any:
    """A fitted learner of the same class as `learner`, whose methods it must answer for."""
    found = fit.take(name, type(learner))
    fit.require(any(key.endswith("_") for key in vars(found)), name, "be fitted")
    return found


def _write_multiple(state: State) -> dict[str, Any]:
    del state["kernel_"]  # the estimator's own
    return public(state, "weights estimator")


def _read_multiple(fit: Fields, model: Any) -> State:
    fitted, weights = _fitted_copy(fit, "estimator", model.learner), fit.take("weights", dict)
    fit.require(can_be_weighed(fitted), "estimator", "be a classifier or a regressor")
    fit.require(weights.keys() == term_weights(fitted.kernel_).keys(), "weights", "name each term")
    valid = all(isinstance(weight, float) and 0 <= weight < math.inf for weight in weights.values())
    fit.require(valid, "weights", "be finite and not negative")
    return {"weights_": weights, "kernel_": fitted.kernel_, "estimator_": fitted}


def _scorer_name(scorer: Any) -> Any:
    """scikit-learn's name for a scorer; `None` for the learner's own; else the scorer, to refuse.

    The parameter `scoring` may have been set anew since the fit, so it does not tell.
    """
    if isinstance(scorer, dict):
        return {label: _scorer_name(each) for label, each in scorer.items()}
    if is_estimators_score(scorer):
        return None
    for name in get_scorer_names():
        if type(known := get_scorer(name)) is type(scorer) and vars(known) == vars(scorer):
            return name
    return scorer


def _write_search(state: State) -> dict[str, Any]:
    for name in ("best_params_", "multimetric_", "feature_names_in_"):  # they follow from the rest
        state.pop(name, None)
    fields = public(state, "cv_results n_splits best_index best_score best_estimator refit_time")
    return fields | {"scorer": _scorer_name(state.pop("scorer_"))}


def _read_search(fit: Fields, model: Any) -> State:
    names, folds = fit.take("scorer", NONE, str, dict), fit.whole("n_splits", 1)
    if several := isinstance(names, dict):
        valid = names and all(isinstance(each, str) for each in (*names, *names.values()))
        fit.require(valid, "scorer", "map labels to the names of scorers")
        fit.require(not model.refit or model.refit in names, "scorer", "hold the one to refit on")
        scorer = {label: get_scorer(name) for label, name in names.items()}
    else:
        scorer = check_scoring(model.learner, names)
    results = _results(fit, list(names) if several else ["score"], folds)
    state = {"cv_results_": results, "n_splits_": folds, "multimetric_": several, "scorer_": scorer}
    if model.refit or not fit.is_null("best_index"):
        index = fit.whole("best_index", 0, len(results["params"]) - 1)
        state |= {"best_index_": index, "best_params_": results["params"][index]}
    if not fit.is_null("best_score"):
        state["best_score_"] = fit.take("best_score", float)
    if model.refit or not (fit.is_null("best_estimator") and fit.is_null("refit_time")):
        best = _fitted_copy(fit, "best_estimator", model.learner)
        state |= {"best_estimator_": best, "refit_time_": fit.take("refit_time", float)}
        if hasattr(best, "feature_names_in_"):
            state["feature_names_in_"] = best.feature_names_in_
    return state


def _results(fit: Fields, labels: list[str], folds: int) -> Any:
    results = fit.take("cv_results", dict)
    fit.require(all(isinstance(key, str) for key in results), "cv_results", "have names as keys")
    fit.require(folds <= len(results), "cv_results", "have a column for each split")
    columns = Fields(dict(results), f"{fit.where}.cv_results")
    candidates = columns.items("params", dict)
    columns.require(candidates, "params", "not be empty")
    for label in labels:
        columns.indices(f"rank_test_{label}", len(candidates))
        for prefix in ("mean", "std", *(f"split{fold}" for fold in range(folds))):
            columns.array(f"{prefix}_test_{label}", "float64", len(candidates))
    for name in {name for candidate in candidates for name in candidate}:
        columns.require(isinstance(name, str), "params", "have names as keys")
        columns.require(f"param_{name}" in results, "params", "have a column for each name")
    for name in list(columns.left):  # the user may have added some
        column = columns.take(name, np.ndarray, list)
        fits = (len(column),) if isinstance(column, list) else column.shape
        columns.require(fits == (len(candidates),), name, "have a value for each candidate")
    return results


def _splitter(kind: type) -> Record:
    """A splitter is stored as the arguments of its constructor, under its name in snake case."""
    names = list(inspect.signature(kind).parameters)

    def fields(splitter: Any) -> dict[str, Any]:
        given = {name: _argument(splitter, name) for name in names}
        usual = vars(kind(**given))
        return given | leftovers({n: v for n, v in vars(splitter).items() if n not in usual})

    def build(fields: Fields) -> Any:
        kinds = (NONE, *NUMBER, *FLAG, np.random.RandomState, np.ndarray)
        # An argument that scikit-learn has added since the file was written keeps its default.
        return kind(**{name: fields.take(name, *kinds) for name in names if name in fields.left})

    return Record(re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower(), (kind,), fields, build)


def _argument(splitter: Any, name: str) -> Any:
    if name == "n_splits" and hasattr(splitter, "n_repeats"):  # it has no attribute for that
        return splitter.get_n_splits() // splitter.n_repeats
    return getattr(splitter, name)


_SPLITTERS = [
    kind
    for name, kind in vars(model_selection).items()
    if name in model_selection.__all__ and hasattr(kind, "split") and not name.startswith("Base")
]

RECORDS = [
    estimator(
        "multiple_kernel",
        MultipleKernel,
        "learner random_state",
        "estimator_",
        _write_multiple,
        _read_multiple,
    ),
    estimator(
        "kernel_search_cv",
        KernelSearchCV,
        "learner param_grid cv scoring refit error_score return_train_score progress",
        "cv_results_",
        _write_search,
        _read_search,
    ),
    *map(_splitter, _SPLITTERS),
]
