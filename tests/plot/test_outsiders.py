"""Pictures of a learner that is not ours."""

import numpy as np
from sklearn.base import ClassifierMixin

import kernelkit as kk
from kernelkit.model.learner import KernelLearner
from kernelkit.plot import decision_boundary, terms
from tests.plot.reading import BLOBS, NAMES
from tests.plot.test_boundaries import assert_regions_match


class MostSimilarClass(ClassifierMixin, KernelLearner):
    """It has an output for each class, and no support vectors, coefficients or `tol`."""

    def __init__(self, kernel):
        self.kernel = kernel

    def fit(self, X, y):
        self.kernel_, self.rows_, self.classes_ = self.kernel.resolve(X), X, np.unique(y)
        self.members_ = np.asarray(y)[:, None] == self.classes_
        return self

    def explain(self, X):
        outputs = self.kernel_(X, self.rows_) @ self.members_
        return {"rbf": outputs, "intercept": 0 * outputs}

    def predict(self, X):
        return self.classes_[self.explain(X)["rbf"].argmax(axis=1)]


MODEL = MostSimilarClass(kk.RBF()).fit(BLOBS, NAMES)


def test_its_regions_are_drawn(ax):
    assert_regions_match(decision_boundary(MODEL, BLOBS, NAMES, ax=ax), MODEL.predict)


def test_a_pair_of_classes_gets_the_difference_of_their_outputs(ax):
    terms(MODEL, BLOBS[:3], output=MODEL.classes_[[0, 2]].tolist(), ax=ax)
    outputs = MODEL.explain(BLOBS[:3])["rbf"]
    drawn = [bar.get_width() for bar in ax.containers[0]]
    np.testing.assert_allclose(drawn, outputs[:, 2] - outputs[:, 0])
