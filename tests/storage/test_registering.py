"""Classes from another package need only `register` to be saved and loaded."""

import dataclasses
from functools import cached_property  # noqa: TID251
from typing import NamedTuple

import attrs
import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, clone

import kernelkit as kk
from kernelkit import registry
from kernelkit.extend import KernelLearner, parameter, register, solve_ridge
from tests.storage import cases, raw

X, NEW = cases.data("dense")
Y = cases.TARGETS["number"]


@register("tests.cauchy")
@attrs.frozen(kw_only=True)
class Cauchy(kk.DistanceKernel):
    width: float = parameter("scale", role="width")
    type: str = "plain"
    type_: tuple = (1, 2.5)
    _power: int = 1

    def formula(self, squared_distance):
        return (1 + squared_distance / self.width**2) ** -self._power


@register("tests.series")
@attrs.frozen
class Series(kk.DotProductKernel):
    weights: np.ndarray = attrs.field(eq=False, factory=lambda: np.array([1.0, 0.5]))

    def formula(self, product):
        return self.weights[0] * product + self.weights[1] * product**2


@register("tests.without_attrs")
class WithoutAttrs(kk.DistanceKernel):
    def __init__(self, rate):
        self.rate = rate

    def formula(self, squared_distance):
        return np.exp(-self.rate * squared_distance)


@register("tests.summary")
class Summary(NamedTuple):
    count: int
    mean: float


@register("tests.options")
@dataclasses.dataclass(frozen=True)
class Options:
    penalty: float = 0.5


@register("tests.ridge")
class Ridge(RegressorMixin, KernelLearner):
    def __init__(self, kernel=None, options=None, rank=None):
        self.kernel = kernel
        self.options = options
        self.rank = rank

    def fit(self, X, y):
        with self.prepare(X, y) as training:
            penalty = (self.options or Options()).penalty
            solution = solve_ridge(
                training.gram, training.targets, training.weights, penalty, training.settings
            )
            self.keep(training, solution, summary_=Summary(len(y), float(np.mean(y))))
        self._private = {"half": np.asarray(y, np.float32) / 2, 3: [None, ("a",)]}
        return self

    def predict(self, X):
        return self.evaluate(X)


@register("tests.average")
class Average(RegressorMixin, BaseEstimator):
    def __init__(self, learners):
        self.learners = learners

    def fit(self, X, y):
        self.fitted_ = [clone(learner).fit(X, y) for learner in self.learners]
        self.shares_ = np.full(len(self.learners), 1 / len(self.learners))
        return self

    def predict(self, X):
        return self.shares_ @ [method(X) for method in self._methods]

    @cached_property
    def _methods(self):
        return [learner.predict for learner in self.fitted_]

    def load_fit(self, fit):
        fit.floats("shares_", len(fit.items("fitted_", KernelLearner)))


@register("tests.by_name")
@attrs.frozen
class ByName(kk.DistanceKernel):
    function: np.ufunc = np.exp

    def formula(self, squared_distance):
        return self.function(-squared_distance)

    def save_fields(self):
        return {"function": self.function.__name__}

    @classmethod
    def load_fields(cls, fields):
        return cls({"exp": np.exp, "exp2": np.exp2}[fields.take("function", str)])


KERNELS = [
    Cauchy(type="odd", power=2),
    Series(np.array([0.3, 0.2])),
    WithoutAttrs(0.7),
    ByName(np.exp2),
    (2 * Cauchy().on(0, 1).standardized() + Series() * kk.RBF()).normalized(),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=range(len(KERNELS)))
def test_kernels_alone_and_in_models(kernel, reloaded):
    np.testing.assert_array_equal(reloaded(kernel)(X), kernel(X))
    model = kk.KernelPCA(kernel).fit(X)
    assert cases.state(cases.outputs(reloaded(model), NEW)) == cases.state(
        cases.outputs(model, NEW)
    )


def test_a_parameter_that_is_not_kept_under_its_name(file):
    kernel = WithoutAttrs(1.0)
    kernel.speed = vars(kernel).pop("rate")
    with pytest.raises(ValueError, match=r"parameters\.rate .*under its own name"):
        kk.save(kernel, file)


def test_a_kernel_comes_back_equal(reloaded):
    assert reloaded(KERNELS[0]) == KERNELS[0]


@pytest.mark.parametrize("rank", [None, 5])
def test_a_learner_keeps_all_its_attributes(rank, reloaded):
    model = Ridge(Cauchy() + kk.Linear(), Options(2.0), rank)
    assert vars(reloaded(model)) == vars(model)
    loaded = reloaded(model.fit(X, Y))
    assert cases.state(vars(loaded)) == cases.state(vars(model))
    assert cases.state(cases.outputs(loaded, NEW)) == cases.state(cases.outputs(model, NEW))


def test_an_estimator_that_holds_learners(reloaded, file):
    model = Average([Ridge(Cauchy()), kk.SVR()]).fit(X, Y)
    expected = model.predict(NEW)
    np.testing.assert_array_equal(reloaded(model).predict(NEW), expected)
    content = raw.opened(file.read_bytes())
    content["fit"]["shares_"] = np.ones(3)
    file.write_bytes(raw.closed(content))
    with pytest.raises(ValueError, match=r"shares_ must have the shape \(2\)"):
        kk.load(file)


def test_the_shared_fit_of_a_learner_is_checked(file):
    kk.save(Ridge(Cauchy()).fit(X, Y), file)
    content = raw.opened(file.read_bytes())
    content["fit"]["_expansion"]["coefficients"] = np.ones((99, 1))
    file.write_bytes(raw.closed(content))
    with pytest.raises(ValueError, match="coefficients must have the shape"):
        kk.load(file)


def test_any_error_of_a_class_becomes_a_value_error(file):
    file.write_bytes(raw.closed({"type": "tests.by_name", "function": "log"}))
    with pytest.raises(ValueError, match=r"not a valid tests\.by_name"):
        kk.load(file)


def test_a_tag_that_is_not_registered(file, monkeypatch):
    kk.save(kk.SVR(kk.RBF() + Cauchy()), file)
    monkeypatch.delitem(registry.CLASSES, "tests.cauchy")
    with pytest.raises(ValueError, match=r"unknown type 'tests\.cauchy'.*import the module"):
        kk.load(file)


@pytest.mark.parametrize("tag", ["tests.cauchy", "rbf", "svc", "table", "array", "dict", "k_fold"])
def test_a_tag_that_is_taken(tag):
    with pytest.raises(ValueError, match=repr(tag)):
        register(tag)(type("Another", (Cauchy,), {}))


def test_a_subclass_needs_its_own_tag(file, reloaded):
    class Tuned(kk.SVR):
        pass

    model = Tuned().fit(X, Y)
    with pytest.raises(ValueError, match=r"Tuned is not registered.*@register"):
        kk.save(model, file)
    register("tests.tuned")(Tuned)
    assert cases.state(vars(reloaded(model))) == cases.state(vars(model))
    assert type(reloaded(model)) is Tuned
