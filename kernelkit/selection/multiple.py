"""Learning the weights of a sum of kernels."""

import copy
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats, Indices
from kernelkit.data.read import read_table
from kernelkit.fields import Fields
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.kernels.parameters import named_terms, term_weights, with_term_weights
from kernelkit.model.exact import prepare_exact
from kernelkit.model.examples import Examples
from kernelkit.model.learner import KernelLearner, seed_from
from kernelkit.model.training import Request
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report, progress_bar
from kernelkit.runtime.threads import run_all, spans, team
from kernelkit.selection.outliers import without_outliers
from kernelkit.solvers.evidence import TermMatrices, most_probable_weights

_SAMPLE_ROWS, _MOST_SAMPLES = 1500, 4
_MOST_OUTPUTS = 30
_REPEATS_COUNT_UP_TO = 500  # rows


def can_be_weighed(learner: Any) -> bool:
    """Whether a learner has a kernel, and targets to learn the kernel's weights from."""
    return isinstance(learner, KernelLearner) and (is_classifier(learner) or is_regressor(learner))


def _learner_has(name: str) -> Any:
    return available_if(lambda self: hasattr(self.learner, name))


@register("multiple_kernel")
class MultipleKernel(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Learn the weights of the sum in a learner's kernel, and fit the learner with them.

    The weights are those under which the targets are most probable as a Gaussian process, less a
    small price on each. They are then scaled so that the kernel's variance in feature space equals
    its number of terms. The weights that the kernel came with play no part, and nor do a few
    targets that the other rows show to be wrong.

    Parameters
    ----------
    learner : a classifier or regressor of kernelkit, whose kernel is a sum
    random_state : seeds the division of over 1,500 distinct rows into samples

    Attributes
    ----------
    weights_ : by name, each term's factor in `kernel_`
    kernel_ : the weighted sum, resolved on the training rows; any learner takes it
    estimator_ : the learner, fitted with that kernel
    """

    #: A search with no grid leaves the parameters with these roles to this estimator.
    learned_roles = ("weight",)

    def __init__(self, learner: Any, *, random_state: Any = 0) -> None:
        self.learner = learner
        self.random_state = random_state

    @team()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Learn the weights, and fit. `params` go to the learner."""
        learner = self.learner
        if not can_be_weighed(learner):
            raise TypeError(f"learner must be kernelkit's classifier or regressor, not {learner!r}")
        progress = KernelLearner._check_settings(learner)["progress"]
        if get_tags(learner).input_tags.pairwise:
            raise ValueError(
                "MultipleKernel needs a sum of kernels, and Precomputed() stands alone"
            )
        params = self._routed("fit", sample_weight, params)
        with progress_bar(progress, "MultipleKernel") as report:
            weights = self._learn(learner.kernel, X, y, params.get("sample_weight"), report)
            kernel = with_term_weights(learner.kernel, list(weights.values()))
            fitted = clone(learner).set_params(kernel=kernel)
            if hasattr(learner, "progress"):  # one bar is open already
                fitted.set_params(progress=False).fit(X, y, **params).set_params(progress=progress)
            else:
                fitted.fit(X, y, **params)
        self.__dict__ |= {"weights_": weights, "kernel_": fitted.kernel_, "estimator_": fitted}
        return self

    def predict(self, X: Any) -> Any:
        """The fitted learner's predictions."""
        return self._fitted().predict(X)

    @_learner_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The fitted classifier's decision values."""
        return self._fitted().decision_function(X)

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
        weights = fit.take("weights_", dict)
        fit.require(
            weights.keys() == term_weights(self.kernel_).keys(), "weights_", "name each term"
        )
        valid = all(isinstance(each, float) and 0 <= each < np.inf for each in weights.values())
        fit.require(valid, "weights_", "be finite and not negative")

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

    def _learn(
        self, kernel: Kernel, X: Any, y: Any, sample_weight: Any, report: Report
    ) -> dict[str, float]:
        examples, given = Examples.read(X, read_table(X), sample_weight), term_weights(kernel)
        if classifies := is_classifier(self.learner):
            examples = examples.with_classes(y, None, type(self.learner).__name__)
        else:
            examples = examples.with_numbers(y, several=True)
        labels = values = examples.targets
        unweighted = with_term_weights(kernel, [1.0] * len(given))
        training = prepare_exact(examples, Request(unweighted, indefinite="allow"))
        rng, groups = np.random.default_rng(seed_from(self.random_state)), training.groups
        parts = _divide(len(groups.leaders), rng)
        leaders = groups.leaders[np.concatenate(parts)]
        targets = _indicators(labels[leaders], rng) if classifies else values[leaders]
        weights = groups.weights[np.concatenate(parts)]
        weights = weights / weights.mean()
        terms = list(named_terms(training.kernel).values())
        keep = 8 * len(terms) * len(leaders) * len(parts[0]) <= memory.working_bytes() / 2
        samples, variances, noise = [], np.zeros(len(terms)), np.zeros(len(terms))
        for part, span in zip(parts, spans(len(leaders), len(parts[0])), strict=True):
            rows, own = training.sample.table.take(part), weights[span]
            grams: list[Gram] = [
                CentredGram(bind_kernel(term, rows).recentred(own).gram(), own) for term in terms
            ]
            variances += [gram.diagonal().sum() / len(leaders) for gram in grams]
            noise += [gram.rounding().sum() / len(leaders) for gram in grams]
            stored = [StoredGram(gram.block()) if keep else gram for gram in grams]
            samples.append((TermMatrices(stored, targets[span]), own))
        # A term that is constant on these rows only moves the intercept, and keeps its weight.
        found, varying = np.array(list(given.values())), np.flatnonzero(variances > 100 * noise)
        # A few categories merge many rows into too few points for any term to pay its price.
        repeats = max(1.0, min(groups.weights.sum(), _REPEATS_COUNT_UP_TO) / len(groups.weights))

        def prepared(entry: tuple[TermMatrices, Floats]) -> TermMatrices:
            (grams, values), own = entry
            roots = np.sqrt(own)[:, None]
            if len(varying) > 1 and not classifies:
                total = sum(grams[m].block() / (variances[m] * len(varying)) for m in varying)
                values = without_outliers(total / roots / roots.T, values, own)
            values = values - values[0]
            return TermMatrices(grams, (values - np.average(values, axis=0, weights=own)) * roots)

        ready = run_all(prepared, samples) if keep else [*map(prepared, samples)]
        shares = _shares(ready, varying, variances[varying], classifies, repeats, report)
        found[varying] = len(varying) * shares / variances[varying]
        return dict(zip(given, found.tolist(), strict=True))


def _divide(count: int, rng: Any) -> list[Indices]:
    """A few samples of equal size, with no row in two."""
    number = min(-(-count // _SAMPLE_ROWS), _MOST_SAMPLES)
    size = min(count // number, _SAMPLE_ROWS)
    return list(rng.permutation(count)[: number * size].reshape(number, size))


def _indicators(labels: Indices, rng: Any) -> Floats:
    """Each class as a corner of a simplex; very many classes as random points."""
    codes = np.unique(labels, return_inverse=True)[1]
    count = codes.max() + 1
    if count > _MOST_OUTPUTS:
        return rng.standard_normal((count, _MOST_OUTPUTS))[codes]  # type: ignore[no-any-return]
    return np.linalg.svd(np.eye(count) - 1 / count)[0][codes, : max(1, count - 1)]


def _shares(
    samples: list[TermMatrices], terms: Indices, variances: Floats, one_unit: bool, repeats: float,
    report: Report,
) -> Floats:  # fmt: skip
    """Each of some terms' share of the variance. They are equal if the targets favour none."""
    everything = np.vstack([sample.targets for sample in samples])
    largest = np.abs(everything).max(axis=None if one_unit else 0, keepdims=True).clip(min=1e-300)
    spread = np.square(everything / largest).mean(axis=None if one_unit else 0, keepdims=True)
    theta = np.zeros(len(terms))
    if len(terms) > 1 and spread.any():
        unit = largest * np.sqrt(np.where(spread > 0, spread, 1))
        chosen = [TermMatrices([s.terms[m] for m in terms], s.targets / unit) for s in samples]
        theta = most_probable_weights(chosen, variances, repeats, report)
    theta = theta if theta.any() else np.ones(len(terms))
    return theta / theta.sum()  # type: ignore[no-any-return]
