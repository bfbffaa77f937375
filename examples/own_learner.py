"""A learner of your own: the kernel Fisher discriminant, on kernelkit's public names alone.

It is linear discriminant analysis in feature space, with a penalty on the scatter within classes.
That follows from a ridge regression on the classes' indicators, by Woodbury's identity.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import kernelkit as kk
from kernelkit.extend import KernelLearner, register, solve_ridge

RBF = kk.RBF()


@register("examples.fisher")
class KernelFisher(ClassifierMixin, KernelLearner):
    """Gaussian classes in feature space, with one covariance: their scatter plus `alpha`·I."""

    parameter_roles = {"alpha": "penalty"}

    def __init__(self, kernel=RBF, alpha=1.0, rank=None, tol=1e-8, backend="cpu"):
        self.kernel = kernel
        self.alpha = alpha
        self.rank = rank
        self.tol = tol
        self.backend = backend

    def fit(self, X, y, sample_weight=None):
        with self.prepare(X, y, sample_weight) as training:
            weights, count = training.weights, len(training.classes)
            indicators = np.eye(count)[training.targets]
            totals = weights @ indicators
            priors = totals / totals.sum()
            centred = indicators - priors
            ridge = solve_ridge(training.gram, centred, weights, self.alpha, training.settings)

            # Each class's mean of the fitted values turns the regression into the discriminant.
            means = (indicators.T * weights) @ training.fitted_values(ridge) / totals[:, None]
            mix = np.linalg.inv(np.eye(count) - means) / priors
            offsets = np.log(priors) - (means @ mix).diagonal() / 2
            scores = ridge.combined(mix, offsets)
            if count == 2:  # scikit-learn expects one value, which is positive for the second class
                scores = scores.combined(np.array([[-1.0], [1.0]]))
            return self.keep(training, scores)

    def decision_function(self, X):
        return self.evaluate(X)

    def predict(self, X):
        scores = np.asarray(self.evaluate(X))
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) * 1]


if __name__ == "__main__":
    X, y = load_wine(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    kernel = (kk.RBF().on(range(6)) + kk.Matern().on(range(6, 13))).standardized()

    search = kk.KernelSearchCV(KernelFisher(kernel)).fit(X, y)
    print(f"Tuned parameters: {', '.join(sorted(search.best_params_))}")
    print(f"Test accuracy: {search.score(X_test, y_test):.3f}")

    with tempfile.TemporaryDirectory() as folder:
        kk.save(search.best_estimator_, Path(folder, "fisher.kk"))
        loaded = kk.load(Path(folder, "fisher.kk"))
    print(f"Test accuracy after loading: {loaded.score(X_test, y_test):.3f}")
    print(f"Shares of a decision: {', '.join(loaded.explain(X_test))}")
