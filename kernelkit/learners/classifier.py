"""What the classifiers have in common."""

from typing import Any

from sklearn.base import ClassifierMixin

from kernelkit.data.targets import plain_labels


class Classifier(ClassifierMixin):  # type: ignore[misc]
    """Scikit-learn's mixin, for the labels that kernelkit reads."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, on labels of any type that `fit` takes."""
        return float(super().score(X, plain_labels(y), sample_weight))
