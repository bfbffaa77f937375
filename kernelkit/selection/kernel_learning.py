"""What `LearnedKernel` and `MultipleKernel` share: all but how they learn."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from kernelkit.arrays import Indices
from kernelkit.data.read import read_table
from kernelkit.fields import Fields
from kernelkit.model.examples import Examples
from kernelkit.model.learner import KernelLearner
from kernelkit.runtime.progress import Report, progress_bar
from kernelkit.runtime.threads import team
from kernelkit.selection.wrapped import silence


class Lesson(NamedTuple):
    """What a wrapper has learned.

    Attributes
    ----------
    settings : parameters for the learner, with its kernel among them
    attributes : fitted attributes for the wrapper
    left_out : rows that the learner is to give no weight
    """

    settings: dict[str, Any]
    attributes: dict[str, Any]
    left_out: Indices | Sequence[int] = ()


def can_be_weighed(learner: Any) -> bool:
    """Whether a learner has a kernel, and targets to learn the kernel's weights from."""
    return isinstance(learner, KernelLearner) and (is_classifier(learner) or is_regressor(learner))


def _learner_has(name: str) -> Any:
    return available_if(lambda self: hasattr(self.learner, name))


class LearningWrapper(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that learns a kernel for its `learner`, fits a copy, and answers for that."""

    learner: Any

    #: A search with no grid leaves the parameters with these roles to this estimator.
    learned_roles: tuple[str, ...] = ()

    @team()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Learn the kernel, and fit. `params` go to the learner."""
        learner = self.learner
        if not can_be_weighed(learner):
            raise TypeError(f"learner must be kernelkit's classifier or regressor, not {learner!r}")
        progress = KernelLearner._check_settings(learner)["progress"]
        params = self._routed("fit", sample_weight, params)
        examples = Examples.read(X, read_table(X), params.get("sample_weight"))
        if is_classifier(learner):
            examples = examples.with_classes(y, None, type(learner).__name__)
        else:
            examples = examples.with_numbers(y, several=True)
        with progress_bar(progress, type(self).__name__) as report:
            lesson = self._learn(examples, lambda share: report(0.9 * share))
            if len(lesson.left_out) and has_fit_parameter(learner, "sample_weight"):
                params["sample_weight"] = examples.weights.copy()
                params["sample_weight"][lesson.left_out] = 0
            fitted = clone(learner).set_params(**lesson.settings)
            bars = silence(fitted)
            fitted.fit(X, y, **params).set_params(**bars)
        self.__dict__ |= lesson.attributes | {"kernel_": fitted.kernel_, "estimator_": fitted}
        return self

    def predict(self, X: Any, **params: Any) -> Any:
        """The fitted learner's predictions. `params` go to the learner."""
        return self._fitted().predict(X, **params)

    @_learner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The fitted classifier's probabilities."""
        return self._fitted().predict_proba(X)

    @_learner_has("predict_log_proba")  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of those probabilities."""
        return self._fitted().predict_log_proba(X)

    @_learner_has("predict_interval")  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """The fitted regressor's intervals."""
        return self._fitted().predict_interval(X, coverage)

    @_learner_has("sample_y")  # type: ignore[untyped-decorator]
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Any:
        """The fitted process's draws."""
        return self._fitted().sample_y(X, n_samples, random_state)

    @_learner_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The fitted classifier's decision values."""
        return self._fitted().decision_function(X)

    @_learner_has("explain")  # type: ignore[untyped-decorator]
    def explain(self, X: Any) -> Any:
        """Each term's share of the fitted learner's outputs."""
        return self._fitted().explain(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The fitted learner's accuracy or R²."""
        return float(self._fitted().score(X, y, **self._routed("score", sample_weight, params)))

    @property
    def classes_(self) -> Any:
        """The fitted classifier's classes."""
        return self._fitted().classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of columns in training."""
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns in training, if they had any."""
        return self._fitted().feature_names_in_

    def get_metadata_routing(self) -> Any:
        """`fit` and `score` hand on the metadata that the learner requests."""
        methods = MethodMapping().add(caller="fit", callee="fit")
        methods.add(caller="score", callee="score")
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(learner=self.learner, method_mapping=methods)

    def load_fit(self, fit: Fields) -> None:
        """Check the attributes that came from a file."""
        fitted = fit.fitted("estimator_", type(self.learner))
        fit.require(can_be_weighed(fitted), "estimator_", "be a classifier or a regressor")
        self.kernel_ = fitted.kernel_

    def __sklearn_tags__(self) -> Any:
        if isinstance(self.learner, BaseEstimator):
            return copy.deepcopy(get_tags(self.learner))
        return super().__sklearn_tags__()

    def _routed(self, method: str, sample_weight: Any, params: dict[str, Any]) -> dict[str, Any]:
        """The keywords for the learner's method."""
        if sample_weight is not None:
            params = params | {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, method, **params)["learner"][method])
        return params

    def _fitted(self) -> Any:
        check_is_fitted(self, "estimator_")
        return self.estimator_

    def _learn(self, examples: Examples, report: Report) -> Lesson:
        raise NotImplementedError
