"""Classification on a raw table."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr
from sklearn.base import ClassifierMixin

from kernelkit.arrays import Floats
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.learning.observations import indicators
from kernelkit.model.examples import Examples
from kernelkit.registry import register
from kernelkit.tables.descent import Learned
from kernelkit.tables.fitting import StoredFit, Task
from kernelkit.tables.learner import TableLearner
from kernelkit.tables.likelihoods import Logistic, Normal
from kernelkit.tables.links import ScoreLink, log_probabilities
from kernelkit.tuning import (
    TABLE_COMPARED_ROWS,
    TABLE_LOGIT_DEVIATION,
    TABLE_SHARE_KNOTS,
    TABLE_SHARE_SLOPES,
    TABLE_SHARES_ENTROPY,
    TABLE_SHARES_MARGIN,
    TABLE_SHARES_STEPS,
    TABLE_STEPS,
    TABLE_STORED_ROWS,
)


@register("kernel_classifier")
class KernelClassifier(ClassifierMixin, TableLearner):  # type: ignore[misc]
    """Predicts a class and its probability from a raw table, with no encoding, imputing or tuning.

    It builds `table_kernel`, learns it, fits it, and calibrates the probabilities on rows that are
    left out. Classes are fitted as targets of 0 and 1; two classes also by their log-odds, and the
    better fit is kept.

    Parameters
    ----------
    kernel : a kernel to learn in place of the table's own
    exact : whether very many rows, too, are fitted without landmarks, in quadratic time
    progress : whether to show a bar; "auto" does after two seconds, in a terminal or a notebook
    random_state : seeds the batches that the kernel is learned from

    Attributes
    ----------
    classes_ : the labels, sorted
    kernel_ : the learned kernel, which any learner takes
    estimator_ : the `KernelRidge` with that kernel, whose outputs are calibrated
    feature_importances_ : a share for each column of X
    rank_ : `None` if the fit is exact; on very many rows, the number of landmarks it is built on
    converged_ : whether `estimator_` met its tolerance
    """

    classes_: Any

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second of two classes; or scores whose softmax is `predict_proba`."""
        return self.evaluate(X)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""

        def probabilities(model: KernelClassifier, table: Table) -> Floats:
            return np.exp(log_probabilities(model._function(table)))

        return self._for_each_row(X, probabilities, lambda: np.empty((0, len(self.classes_))))  # type: ignore[no-any-return]

    def predict(self, X: Any) -> Any:
        """The most probable class of each row."""

        def classes(model: KernelClassifier, table: Table) -> Any:
            return model.classes_[model.predict_proba(table).argmax(axis=1)]

        return self._for_each_row(X, classes, lambda: self.classes_[:0])

    def load_fit(self, fit: Fields) -> None:
        super().load_fit(fit)
        outputs = fit.lengths["outputs"]
        fit.array("classes_", "", max(2, outputs))
        suits = fit.take("_link", ScoreLink).biases.shape == (outputs,)
        fit.require(suits, "_link", "have a bias for each output")

    def _with_targets(self, examples: Examples, y: Any) -> Examples:
        return examples.with_classes(y, None, type(self).__name__)

    def _fit(self, task: Task, examples: Examples) -> dict[str, Any]:
        count = len(examples.classes)
        model = _for_two_classes(task) if count == 2 else _by_shares(task, count)
        ridge, left_out = task.finish(model.learned, model.targets)
        link = model.link(task, left_out)
        return {"estimator_": ridge, "_link": link, "classes_": examples.classes}


class _Model(NamedTuple):
    """A learned kernel, the targets that stand for the classes, and the shape of their link."""

    learned: Learned
    targets: Floats
    knots: Floats
    usual_slopes: Floats

    def link(self, task: Task, left_out: Floats) -> ScoreLink:
        rows = task.rows.first(len(left_out))
        return ScoreLink.of(self.knots, self.usual_slopes, left_out, rows.targets, rows.weights)

    def left_out_loss(self, task: Task) -> float:
        """The mean log-loss on a sample of the rows."""
        kernel, noise, rows = self.learned.kernel, self.learned.noise, task.rows
        fit = StoredFit.of(kernel, rows.table, self.targets, noise, TABLE_COMPARED_ROWS)
        logarithms = log_probabilities(self.link(task, fit.left_out)(fit.left_out))
        seen = np.arange(len(logarithms))
        return -float(np.average(logarithms[seen, rows.targets[seen]], weights=rows.weights[seen]))


def _for_two_classes(task: Task) -> _Model:
    """Log-odds, unless the classes are well apart and targets of 0 and 1 do clearly better."""
    logistic = _by_log_odds(task)
    loss = logistic.left_out_loss(task)
    entropy = entr(np.bincount(task.rows.targets, task.rows.weights) / task.rows.size).sum()
    if loss > TABLE_SHARES_ENTROPY * entropy:
        return logistic
    shares = _by_shares(task, 2)
    optimism = max(0.0, shares.learned.used_up - logistic.learned.used_up) / task.rows.size
    is_better = shares.left_out_loss(task) + optimism < (1 - TABLE_SHARES_MARGIN) * loss
    return shares if is_better else logistic


def _by_shares(task: Task, count: int) -> _Model:
    """Least squares on targets of 0 and 1. It suits sharp boundaries, and bears wrong labels."""
    labels = task.rows.targets
    observed = Normal(indicators(labels, task.rng), task.rows.weights)
    if count == 2:
        learned = task.learn(observed, TABLE_SHARES_STEPS, (0.4, 0.7))
    else:
        learned = task.learn(observed, TABLE_STEPS, (0.0, 0.7))
    targets, knots = np.eye(count)[labels], np.array(TABLE_SHARE_KNOTS)
    slopes = np.array(TABLE_SHARE_SLOPES)
    if count > 2:
        return _Model(learned, targets, knots, slopes)
    knots = np.append(knots, 1 - knots[-2::-1])  # log-odds are alike towards 0 and towards 1
    return _Model(learned, targets[:, 1:], knots, np.append(slopes[:-1], slopes[-2::-1]))


def _by_log_odds(task: Task) -> _Model:
    """The logistic likelihood. It suits classes that overlap, and rare ones."""
    rows = task.rows
    observed = Logistic(rows.targets, rows.weights)
    learned = task.learn(observed, TABLE_STEPS, (0.0, 0.4))
    if rows.size > TABLE_STORED_ROWS:  # the batches have missed many rows
        stored = task.stored_fit(learned, observed.targets)
        means = stored.on_all(learned.kernel, rows.table)
        observed.update(np.arange(rows.size), means, np.full(rows.size, stored.variances.mean()), 1)
    learned = learned._replace(noise=observed.noise)
    return _Model(learned, observed.targets, np.empty(0), np.array([TABLE_LOGIT_DEVIATION]))
