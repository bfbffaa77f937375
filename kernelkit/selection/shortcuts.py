"""Which estimators and scorers allow a search to save work."""

from typing import Any

from sklearn import preprocessing
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from kernelkit.kernels.base import Kernel
from kernelkit.model.learner import KernelLearner
from kernelkit.runtime import sklearn_internals

#: Steps that may be fitted on several threads at once.
_SCALERS = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def declares(estimator: Any, *names: str) -> bool:
    """Whether a kernel learner's own class defines any of the names.

    Inheriting them is not enough: a subclass's `fit` may do more than its parent's shortcuts.
    """
    return isinstance(estimator, KernelLearner) and any(n in vars(type(estimator)) for n in names)


def has_paths(estimator: Any) -> bool:
    """Whether a learner may be fitted by `fit_path`, on any thread, to a `Table`."""
    return declares(estimator, "path_parameters", "fit_path")


def takes_shared_table(estimator: Any) -> bool:
    """Whether it is such a learner, and reads all rows into the memory of this process."""
    return (
        has_paths(estimator)
        and getattr(estimator, "rank", None) is None
        and _computes_here(estimator)
        and not estimator.kernel._is_pairwise
    )


def is_thread_safe(estimator: Any) -> bool:
    """Whether a fit calls no function of the user's, and does not talk to a cluster."""
    steps = [step for _, step in estimator.steps] if type(estimator) is Pipeline else [estimator]
    learner = steps.pop()
    return (
        has_paths(learner)
        and _computes_here(learner)
        and not learner.kernel._runs_user_code
        and all(type(step) in _SCALERS for step in steps)
    )


def only_predicts(scorer: Any) -> bool:
    """Whether a scorer does nothing with X but hand it to the estimator."""
    if (parts := sklearn_internals.named_scorers(scorer)) is not None:
        return all(map(only_predicts, parts.values()))
    from_a_metric = isinstance(scorer, type(get_scorer("r2")))
    return from_a_metric or sklearn_internals.is_estimators_score(scorer)


def _computes_here(learner: Any) -> bool:
    """Whether its backend is the local one, and its kernel is one, which a grid may not ensure."""
    return getattr(learner, "backend", "cpu") == "cpu" and isinstance(learner.kernel, Kernel)
