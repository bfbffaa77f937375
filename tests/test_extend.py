"""What an outside package can do with `kernelkit.extend`."""

import ast
import runpy
from pathlib import Path

import attrs
import numpy as np
import pytest
from sklearn.base import ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernelkit as kk
from kernelkit import extend
from tests import clusters
from tests.expressions import assert_close, random_kernel
from tests.tables import people

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_learner.py"
KernelFisher = runpy.run_path(str(EXAMPLE), run_name=__name__)["KernelFisher"]


def blobs(count, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=count)
    return rng.standard_normal((count, 4)) + np.eye(classes, 4)[y] * 2, y


def test_the_example_is_short_and_uses_no_private_name():
    text = EXAMPLE.read_text(encoding="utf-8")
    nodes = list(ast.walk(ast.parse(text)))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert len(text.splitlines()) <= 100
    assert {module for module in modules if "kernelkit" in module} == {"kernelkit.extend"}
    assert not [n.attr for n in nodes if isinstance(n, ast.Attribute) and n.attr.startswith("_")]


@parametrize_with_checks([KernelFisher()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rank", [None, 4])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_kernel_gives_linear_discriminant_analysis(classes, rank):
    X, y = blobs(200, classes)
    ours = KernelFisher(kk.Linear(), alpha=0, rank=rank).fit(X, y).decision_function(X)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).decision_function(X)
    if classes > 2:  # a term that all classes share is arbitrary
        ours, theirs = ours - ours[:, :1], theirs - theirs[:, :1]
    assert_close(ours, theirs, 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_weights_rank_and_explanations_come_from_the_base_class(seed):
    rng = np.random.default_rng(seed)
    (X, y), weights = blobs(60, seed=seed), rng.integers(3, size=60)
    model = KernelFisher(random_kernel(rng, 4).kernel)
    expected = clone(model).fit(X.repeat(weights, 0), y.repeat(weights)).decision_function(X)
    for rank in (None, 60):
        model.set_params(rank=rank).fit(X, y, weights)
        assert_close(model.decision_function(X), expected, 1e-5)
        assert_close(sum(model.explain(X).values()), expected, 1e-5)


def test_on_a_frame_it_is_tuned_saved_and_loaded(tmp_path):
    frame, y = people(120)
    kernel = kk.RBF().on("income", "age").standardized() + kk.Overlap().on("job")
    search = kk.KernelSearchCV(KernelFisher(kernel)).fit(frame, y > 0)
    assert {"alpha", "kernel__rbf__gamma", "kernel__overlap__weight"} == set(search.best_params_)
    kk.save(search, tmp_path / "fisher.kk")
    loaded = kk.load(tmp_path / "fisher.kk")
    assert np.array_equal(loaded.decision_function(frame), search.decision_function(frame))


def test_it_runs_on_dask(monkeypatch):
    monkeypatch.setattr("kernelkit.gram.backends.dask.operator.DASK_REMOTE_TIME", 0)
    distributed = pytest.importorskip("distributed")
    X, y = blobs(1000)
    with clusters.two_workers() as client:
        for rank in (None, 40):
            local = KernelFisher(rank=rank).fit(X, y)
            with distributed.get_task_stream(client) as tasks:
                remote = KernelFisher(rank=rank, backend="dask").fit(X, y)
            assert tasks.data
            assert_close(remote.decision_function(X), local.decision_function(X), 1e-6)


class PlainSVM(ClassifierMixin, extend.KernelLearner):
    """A two-class SVM, written on the public solver."""

    def __init__(self, kernel, rank=None):
        self.kernel, self.rank = kernel, rank

    def fit(self, X, y):
        with self.prepare(X, y) as training:
            signs = 2.0 * training.targets - 1
            limits = signs * training.weights
            bounds = np.minimum(limits, 0), np.maximum(limits, 0)
            solution = extend.solve_qp(training.gram, signs, bounds, training.settings)
            return self.keep(training, solution)


@pytest.mark.parametrize("rank", [None, 80])
def test_any_solver_takes_the_operator_of_a_low_rank(rank):
    X, y = blobs(80, classes=2)
    expected = kk.SVC(tol=1e-6).fit(X, y).decision_function(X)
    assert_close(PlainSVM(kk.RBF(), rank).fit(X, y).evaluate(X), expected, 1e-4)


class Doubled(extend.Gram):
    """Twice another operator, so that its use shows in the results."""

    def __init__(self, gram):
        self.gram, self.shape, self.symmetric, self.cost = gram, gram.shape, gram.symmetric, 1.0

    def diagonal(self):
        return 2 * self.gram.diagonal()

    def compute_block(self, rows, columns, mirrored):
        return 2 * self.gram.block(rows, columns)

    def compute_product(self, V, rows, columns, mirrored):
        return 2 * self.gram.matmul(V, rows, columns)


@extend.register("tests.doubling")
class Doubling(extend.Backend):
    def gram(self, kernel):
        return Doubled(kernel.gram())

    def against(self, kernel, table):
        return Doubled(kernel.against(table))


@pytest.mark.parametrize("backend", ["tests.doubling", Doubling()], ids=["tag", "object"])
@pytest.mark.parametrize("learner", [kk.SVC, kk.SVR, kk.KernelRidge, kk.KernelPCA, KernelFisher])
def test_every_learner_fits_and_predicts_on_a_backend_of_your_own(learner, backend):
    X, y = blobs(60, classes=2)
    ours = learner(kk.RBF(), tol=1e-8, backend=backend).fit(X, y)
    assert_close(ours.evaluate(X), learner(2 * kk.RBF(), tol=1e-8).fit(X, y).evaluate(X), 1e-6)


def test_a_tag_serves_one_class():
    with pytest.raises(ValueError, match=r"'tests\.doubling' is registered for two classes"):

        @extend.register("tests.doubling")
        @attrs.frozen
        class Other(kk.DistanceKernel):
            pass
