"""Learning the weights of a sum of kernels."""

from typing import Any

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.fields import Fields
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.gram.operators.stored import StoredGram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.kernels.parameters import named_terms, term_weights, with_term_weights
from kernelkit.learning.observations import indicators
from kernelkit.model.exact import prepare_exact
from kernelkit.model.examples import Examples
from kernelkit.model.learner import seed_from
from kernelkit.model.training import Request
from kernelkit.registry import register
from kernelkit.runtime import memory
from kernelkit.runtime.progress import Report
from kernelkit.runtime.threads import run_all, spans
from kernelkit.selection.kernel_learning import LearningWrapper, Lesson
from kernelkit.solvers.likelihood.outliers import without_outliers
from kernelkit.solvers.likelihood.weights import TermMatrices, most_probable_weights
from kernelkit.tuning import (
    WEIGHTS_MOST_SAMPLES,
    WEIGHTS_REPEATS_UP_TO,
    WEIGHTS_SAMPLE_ROWS,
)


@register("multiple_kernel")
class MultipleKernel(LearningWrapper):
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

    learned_roles = ("weight",)

    def __init__(self, learner: Any, *, random_state: Any = 0) -> None:
        self.learner = learner
        self.random_state = random_state

    @property
    def converged_(self) -> bool:
        """Whether the fitted learner converged."""
        return bool(self._fitted().converged_)

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        weights = fit.take("weights_", dict)
        fit.require(
            weights.keys() == term_weights(self.kernel_).keys(), "weights_", "name each term"
        )
        valid = all(isinstance(each, float) and 0 <= each < np.inf for each in weights.values())
        fit.require(valid, "weights_", "be finite and not negative")

    def _learn(self, examples: Examples, report: Report) -> Lesson:
        kernel = self.learner.kernel
        if kernel._is_pairwise:
            raise ValueError(
                "MultipleKernel needs a sum of kernels, and Precomputed() stands alone"
            )
        weights = self._weights(kernel, examples, report)
        weighted = with_term_weights(kernel, list(weights.values()))
        return Lesson({"kernel": weighted}, {"weights_": weights})

    def _weights(self, kernel: Kernel, examples: Examples, report: Report) -> dict[str, float]:
        given, classifies = term_weights(kernel), examples.classes is not None
        labels = values = examples.targets
        unweighted = with_term_weights(kernel, [1.0] * len(given))
        training = prepare_exact(examples, Request(unweighted, indefinite="allow"))
        rng, groups = np.random.default_rng(seed_from(self.random_state)), training.groups
        parts = _divide(len(groups.leaders), rng)
        leaders = groups.leaders[np.concatenate(parts)]
        targets = indicators(labels[leaders], rng) if classifies else values[leaders]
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
        repeats = max(1.0, min(groups.weights.sum(), WEIGHTS_REPEATS_UP_TO) / len(groups.weights))

        def prepared(entry: tuple[TermMatrices, Floats]) -> TermMatrices:
            (grams, values), own = entry
            roots = np.sqrt(own)[:, None]
            if len(varying) > 1 and not classifies:
                total = sum(
                    grams[m].block() / (variances[m] * len(varying)) for m in varying.tolist()
                )
                values = without_outliers(total / roots / roots.T, values, own)
            values = values - values[0]
            return TermMatrices(grams, (values - np.average(values, axis=0, weights=own)) * roots)

        ready = run_all(prepared, samples) if keep else [*map(prepared, samples)]
        shares = _shares(ready, varying, variances[varying], classifies, repeats, report)
        found[varying] = len(varying) * shares / variances[varying]
        return dict(zip(given, found.tolist(), strict=True))


def _divide(count: int, rng: Any) -> list[Indices]:
    """A few samples of equal size, with no row in two."""
    number = min(-(-count // WEIGHTS_SAMPLE_ROWS), WEIGHTS_MOST_SAMPLES)
    size = min(count // number, WEIGHTS_SAMPLE_ROWS)
    return list(rng.permutation(count)[: number * size].reshape(number, size))


def _shares(
    samples: list[TermMatrices],
    terms: Indices,
    variances: Floats,
    one_unit: bool,
    repeats: float,
    report: Report,
) -> Floats:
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
