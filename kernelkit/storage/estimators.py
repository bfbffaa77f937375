"""What the records of all learners share: parameters, and a fit that may be absent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import (
    BaseCrossValidator,
    BaseShuffleSplit,
    RepeatedKFold,
    RepeatedStratifiedKFold,
)

from kernelkit.kernels.base import Kernel
from kernelkit.storage.fields import FLAG, NONE, NUMBER, WHOLE, Fields
from kernelkit.storage.tree import Group, Record, Unstorable

#: A learner's attributes by name. Writing takes each one out, so that none can be overlooked.
State = dict[str, Any]

_SEQUENCES = (list, tuple, range, np.ndarray)
_SPLITTERS = (BaseCrossValidator, BaseShuffleSplit, RepeatedKFold, RepeatedStratifiedKFold)
_OUTPUTS = (None, "default", "pandas", "polars")

#: The types that a parameter may have. As in scikit-learn, its value is for `fit` to judge.
_TYPES: dict[str, tuple[type, ...]] = {
    "kernel": (Kernel,),
    "learner": (BaseEstimator,),
    "alpha": (*NUMBER, *_SEQUENCES),
    "class_weight": (NONE, str, dict),
    "progress": (str, int, *FLAG),
    "random_state": (NONE, *WHOLE, np.random.RandomState),
    "param_grid": (NONE, dict, list),
    "cv": (NONE, *WHOLE, *_SEQUENCES, *_SPLITTERS),
    "scoring": (NONE, str, list, tuple, set, dict),
    "refit": (str, *FLAG),
    "error_score": (str, *NUMBER),
    **dict.fromkeys(("C", "epsilon", "nu", "tol"), NUMBER),
    **dict.fromkeys(("rank", "n_components"), (NONE, *NUMBER)),
    **dict.fromkeys(("solver", "indefinite", "backend", "decision_function_shape"), (str,)),
    **dict.fromkeys(("warm_start", "fit_intercept", "return_train_score"), (int, *FLAG)),
}


def estimator(
    tag: str, kind: type, parameters: str, marker: str, write: Callable[[State], dict[str, Any]],
    read: Callable[[Fields, Any], State],
) -> Record:  # fmt: skip
    """The record of a learner with these `parameters`, which is fitted if it has the `marker`.

    `write` takes the fitted attributes out of a state, and `read` gives them for a new learner.
    """
    names = parameters.split()

    def fields(model: Any) -> dict[str, Any]:
        state = dict(vars(model))
        found = {
            "parameters": Group({name: state.pop(name) for name in names}),
            "output": state.pop("_sklearn_output_config", {}).get("transform"),
            "fit": Group(write(state)) if marker in state else None,
        }
        return found | leftovers(state)

    def build(fields: Fields) -> Any:
        given = fields.group("parameters")
        model = kind(**{name: given.take(name, *_TYPES[name]) for name in names})
        output = fields.take("output", NONE, str)
        fields.require(output in _OUTPUTS, "output", f"be one of {_OUTPUTS}")
        if output is not None:
            fields.require(hasattr(model, "set_output"), "output", "be null for this learner")
            model.set_output(transform=output)
        if not fields.is_null("fit"):
            vars(model).update(read(fields.group("fit"), model))
        return model

    return Record(tag, (kind,), fields, build)


def leftovers(state: State) -> dict[str, Unstorable]:
    """Attributes that no field has taken. They are refused, since they would be lost."""
    return dict.fromkeys(state, Unstorable("the format has no place for this attribute"))


def public(state: State, names: str) -> dict[str, Any]:
    """Take out the attributes that are stored as they are, under their names less the last `_`."""
    return {name: state.pop(f"{name}_", None) for name in names.split()}
