"""What the two learners for raw tables have in common."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats, evenly_spaced
from kernelkit.data.read import eager, read_table
from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.kernels.base import Kernel
from kernelkit.learners.kernel_ridge import KernelRidge
from kernelkit.learning.learn import learn_kernel
from kernelkit.learning.observations import indicators
from kernelkit.learning.options import Effort, Options
from kernelkit.model import advice
from kernelkit.model.examples import Examples
from kernelkit.model.explain import explain, shuffled_changes
from kernelkit.model.fitted import FittedModel
from kernelkit.model.learner import seed_from
from kernelkit.runtime.progress import Report, progress_bar
from kernelkit.runtime.threads import team
from kernelkit.tables.choose import choose_features, declared_categories
from kernelkit.tables.features import dense
from kernelkit.tables.fitting import Task
from kernelkit.tables.kernel import Encoded, kernel_on
from kernelkit.tables.rows import ColumnKinds, Rows
from kernelkit.tuning import (
    TABLE_BATCH_ROWS,
    TABLE_EXACT_ROWS,
    TABLE_IMPORTANCE_ROWS,
    TABLE_IMPORTANCE_VALUES,
    TABLE_LANDMARKS,
)

_CHOICES = {"exact": (True, False), "progress": ("auto", True, False)}


def _of_estimator(name: str) -> Any:
    """An attribute that a learner has from its `estimator_`, once it is fitted."""
    return property(lambda learner: getattr(learner.estimator_, name))


class TableLearner(FittedModel, BaseEstimator, ABC):  # type: ignore[misc]
    """A learner whose outputs are a rising function, its link, of those of a ridge regression."""

    estimator_: KernelRidge
    _link: Any

    kernel_ = _of_estimator("kernel_")
    converged_ = _of_estimator("converged_")
    rank_ = _of_estimator("rank")
    n_features_in_ = _of_estimator("n_features_in_")
    feature_names_in_ = _of_estimator("feature_names_in_")
    _expansion = _of_estimator("_expansion")
    _columns = _of_estimator("_columns")

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        exact: bool = False,
        progress: bool | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.exact = exact
        self.progress = progress
        self.random_state = random_state

    @team()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel, fit the function, and calibrate it on rows that are left out."""
        for name, allowed in _CHOICES.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, not {value!r}")
        X = eager(X)
        examples = self._with_targets(Examples.read(X, read_table(X), sample_weight), y)
        with progress_bar(self.progress, type(self).__name__) as report:
            fitted = self._fit(self._task(examples, report), examples)
        # All in one step, so that an interrupt can't leave half of a fit.
        self.__dict__ = vars(self) | fitted
        return self

    def explain(self, X: Any) -> dict[str, Floats]:
        """Split each prediction or decision value among the kernel's terms and "intercept".

        The shares of `estimator_` are stretched alike in each row, so that they add up to it.
        """
        table = self._new_rows(X)
        shares = explain(self._expansion, self.estimator_._baseline, table)
        base = shares.pop("intercept")
        change = sum(shares.values())
        rise = self._link(base + change) - self._link(base)
        slope = np.divide(rise, change, out=np.zeros_like(rise), where=change != 0)
        shares = {name: slope * share for name, share in shares.items()}
        shares["intercept"] = self._link(base)
        return {name: self._shaped(share) for name, share in shares.items()}

    @property
    @team()
    def feature_importances_(self) -> Floats:
        """For each column, its share of the mean squared change when one column is shuffled.

        It is computed when it is asked for, from some of the training rows.
        """
        check_is_fitted(self)
        centres = self._expansion.bound.points.table
        equal_shares = np.full(centres.width, 1 / centres.width)
        if not len(centres):  # a constant function has none
            return equal_shares
        used = sorted(self._columns[1] or range(centres.width))
        affordable = TABLE_IMPORTANCE_VALUES / len(centres) / len(used) ** 2
        count = int(np.clip(affordable, *TABLE_IMPORTANCE_ROWS))
        rows = dense(centres.take(evenly_spaced(len(centres), count)))
        unit = np.abs(self._function(rows)).max() or 1.0  # the squares could overflow
        changes = np.zeros(rows.width)
        changes[used] = shuffled_changes(lambda table: self._function(table) / unit, rows, used)
        return changes / changes.sum() if changes.any() else equal_shares

    def load_fit(self, fit: Fields) -> None:
        """Check the attributes that came from a file."""
        fit.lengths["outputs"] = np.size(fit.fitted("estimator_", KernelRidge).intercept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_raw = self.kernel is None or isinstance(self.kernel, Encoded)
        tags.input_tags.allow_nan = tags.input_tags.string = is_raw
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _with_targets(self, examples: Examples, y: Any) -> Examples:
        """The examples with y read as this learner's targets."""

    @abstractmethod
    def _fit(self, task: Task, examples: Examples) -> dict[str, Any]:
        """The fitted attributes, among them `estimator_` and `_link`."""

    def _function(self, table: Table) -> Floats:
        return self._link(self._expansion(table))  # type: ignore[no-any-return]

    def _task(self, examples: Examples, report: Report) -> Task:
        raw, rng = examples.source, np.random.default_rng(seed_from(self.random_state))
        kept = np.flatnonzero(examples.weights)
        table, weights, targets = raw.take(kept), examples.weights[kept], examples.targets[kept]
        if self.kernel is None:
            features = choose_features(table, weights, declared_categories(examples.X))
            kernel: Kernel = kernel_on(features, max(len(kept), weights.sum()))
        else:
            kernel = advice.as_kernel(self.kernel)
        if isinstance(kernel, Encoded):
            table, kinds = kernel.encode(table), _kinds_of_features(kernel, dense(table))
        else:
            kinds = ColumnKinds(categories=table.other.keys())
            columns = targets if examples.classes is None else indicators(targets, rng)
            kernel = _first_guess(kernel, table, columns, weights)
        rows = Rows.of(table, targets.ravel(), weights, kinds, rng)
        rank = None if self.exact or rows.size <= TABLE_EXACT_ROWS else TABLE_LANDMARKS
        return Task(kernel, raw, rows, rank, rng, report)


def _kinds_of_features(kernel: Encoded, raw: Table) -> ColumnKinds:
    with np.errstate(invalid="ignore"):  # of infinities
        is_whole = (raw.values % 1 == 0).all(axis=0)
    is_whole[list(raw.other)] = False
    features, sources = kernel.encode.features, raw.positions(kernel.encode.columns)
    return ColumnKinds(
        categories={place for place, feature in enumerate(features) if not feature.is_number},
        whole={place for place, source in enumerate(sources) if is_whole[source]},
    )


def _first_guess(kernel: Kernel, table: Table, targets: Floats, weights: Floats) -> Kernel:
    """A user's kernel may start far from the units of the rows, which a few steps can't mend."""
    if kernel._is_pairwise:
        raise ValueError("Precomputed() has nothing to learn; give it to KernelRidge or SVC")
    effort = Effort(whole_rows=TABLE_BATCH_ROWS, batch_rows=TABLE_BATCH_ROWS, batches=4)
    options = Options(relative=True, prior=3.0, effort=effort)
    return learn_kernel(kernel, table, targets, weights, options).kernel
