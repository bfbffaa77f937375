"""The search's callbacks, and changes in the private names of scikit-learn."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernelkit as kk
from tests.hard_inputs.oracles import blobs

X, y = blobs(24)

needs_callbacks = pytest.mark.skipif(
    not hasattr(GridSearchCV, "set_callbacks"), reason="scikit-learn has callbacks from 1.9"
)


class Recorder:
    """Counts the calls of each hook, by the task's place in the tree and the rows that it got."""

    def __init__(self):
        self.calls = Counter()

    def setup(self, estimator, context):
        self.calls["setup"] += 1

    def teardown(self, estimator, context):
        self.calls["teardown"] += 1

    def on_fit_task_begin(self, estimator, context, *, X=None, y=None):
        self.calls["begin", *self.place(context), np.shape(X), np.shape(y)] += 1

    def on_fit_task_end(self, estimator, context):
        self.calls["end", *self.place(context)] += 1

    def place(self, context):
        own = (context.task_name, context.task_id, context.max_subtasks)
        return own if context.parent is None else (*self.place(context.parent), *own)


class Propagated(Recorder):
    max_propagation_depth = 1


@needs_callbacks
@pytest.mark.parametrize(
    ("learner", "grid", "cv", "kind"),
    [
        (kk.SVC(), {"C": [10, 1], "kernel__gamma": [0.1, 1]}, 2, Recorder),
        (kk.KernelRidge(kk.Linear()), {"alpha": [1, 2]}, LeaveOneOut(), Recorder),
        (make_pipeline(StandardScaler(), kk.SVC()), {"svc__C": [1, 10]}, 2, Propagated),
    ],
)
def test_callbacks_hear_what_grid_search_tells_them(learner, grid, cv, kind):
    ours, theirs = kind(), kind()
    for search, recorder in ((kk.KernelSearchCV, ours), (GridSearchCV, theirs)):
        model = search(learner, grid, cv=cv, scoring="neg_mean_squared_error")
        model.set_callbacks(recorder).fit(X, y)
    assert ours.calls == theirs.calls


@needs_callbacks
def test_callbacks_hear_of_every_trial_without_a_grid():
    recorder = Recorder()
    search = kk.KernelSearchCV(kk.SVC(), cv=2).set_callbacks(recorder).fit(X, y)
    trials = [call for call in recorder.calls if "candidate-split-evaluation" in call]
    assert len(trials) == 2 * 2 * len(search.cv_results_["params"])
    assert recorder.calls["setup"] == recorder.calls["teardown"] == 1


WITHOUT_PRIVATE_NAMES = """
import sys
import sklearn.decomposition, sklearn.model_selection, sklearn.pipeline

for module, names in {
    "utils": "_safe_indexing _param_validation",
    "utils.validation": "_check_method_params",
    "utils.metaestimators": "_safe_split",
    "metrics._scorer": "_BaseScorer _MultimetricScorer _PassthroughScorer",
    "model_selection._validation": "_score _insert_error_scores",
    "model_selection._search": "BaseSearchCV",
    "model_selection._split": "_RepeatedSplits",
}.items():
    for name in names.split():
        delattr(sys.modules["sklearn." + module], name)
del sklearn.model_selection.GridSearchCV._parameter_constraints

import kernelkit as kk

kk.save(kk.KernelRidge(kk.Linear(), alpha=1e-9).fit([[0], [1], [2]], [0, 2, 4]), sys.argv[1])
print(round(kk.load(sys.argv[1]).predict([[3]])[0]))
"""


def test_a_plain_fit_needs_no_private_name_of_scikit_learn(tmp_path):
    command = [sys.executable, "-c", WITHOUT_PRIVATE_NAMES, str(tmp_path / "model.kk")]
    assert subprocess.check_output(command, text=True).strip() == "6"
