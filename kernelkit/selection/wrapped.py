"""The kernel learners inside pipelines and other wrappers, and the data that reach them."""

from typing import Any, NamedTuple

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from kernelkit.kernels.base import Kernel
from kernelkit.model.learner import KernelLearner


class FitCall(NamedTuple):
    """The kernel and the arguments with which a learner is fitted."""

    kernel: Kernel
    X: Any
    y: Any
    sample_weight: Any


class Wrapped(NamedTuple):
    """A kernel learner within an estimator, which may be that learner itself.

    Attributes
    ----------
    prefix : what the estimator puts before the names of the learner's parameters
    learned_roles : the roles of the parameters that a wrapper around it learns by itself
    """

    learner: KernelLearner
    prefix: str
    learned_roles: set[str]


class _Reached(BaseException):
    """Stops a wrapper's fit at the learner. As an `Exception`, a wrapper might swallow it."""


def learners_to_tune(estimator: Any) -> list[Wrapped]:
    """The kernel learners that make an estimator's predictions, or else those that feed them."""
    parts = {"": estimator}
    for name, value in estimator.get_params().items():
        if isinstance(value, BaseEstimator):
            parts[f"{name}__"] = value
    found = []
    for prefix, part in parts.items():
        if isinstance(part, KernelLearner):
            wrappers = [each for outer, each in parts.items() if prefix.startswith(outer)]
            learned = {role for each in wrappers for role in getattr(each, "learned_roles", ())}
            found.append(Wrapped(part, prefix, learned))
    if not found:
        raise ValueError(
            "without a param_grid, the learner must be kernelkit's, or hold one among its "
            f"parameters; {type(estimator).__name__} does not"
        )
    return [each for each in found if hasattr(each.learner, "predict")] or found


def first_fit(estimator: Any, wrapped: Wrapped, X: Any, y: Any, params: dict[str, Any]) -> FitCall:
    """What a learner gets when the estimator is fitted, after all that the wrappers do to it.

    A copy of the estimator is fitted until it calls the learner, so any wrapper will do.
    """
    if not wrapped.prefix:
        return FitCall(wrapped.learner.kernel, X, y, params.get("sample_weight"))

    class Probe(type(wrapped.learner)):  # type: ignore[misc]
        def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **_: Any) -> Any:
            raise _Reached(FitCall(self.kernel, X, y, sample_weight))

        fit_transform = fit

    probe = clone(wrapped.learner)
    probe.__class__ = Probe
    probed = clone(estimator).set_params(**{wrapped.prefix.removesuffix("__"): probe})
    silence(probed)
    try:
        fit(probed, X, y, params)
    except _Reached as reached:
        return FitCall(*reached.args[0])
    raise ValueError(f"{type(estimator).__name__} never fits its {type(wrapped.learner).__name__}")


def fit(estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
    """Fit any estimator. One that needs no targets may have no argument for them."""
    data = (X,) if y is None else (X, y)
    estimator.fit(*data, **params)


def silence(estimator: Any) -> dict[str, Any]:
    """Turn off the progress bars of an estimator and its parts, and return their settings."""
    bars = {n: v for n, v in estimator.get_params().items() if n.split("__")[-1] == "progress"}
    estimator.set_params(**dict.fromkeys(bars, False))
    return bars


def last_step(estimator: Any) -> Any:
    """The learner at the end of a pipeline, or the estimator itself."""
    return estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator
