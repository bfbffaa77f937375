"""Lift two linear methods to a kernel: k-means and logistic regression, on two generated rings."""

from sklearn.cluster import KMeans
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split

import kernelkit as kk

rows, rings = make_circles(20_000, factor=0.3, noise=0.07, random_state=0)
X, X_test, y, y_test = train_test_split(rows, rings, random_state=0)

lift = kk.Nystroem(kk.RBF(gamma=3), rank=50).fit(X)
print(f"Relative error of the features: {lift.relative_error_:.4f}")

inputs = {"Raw": (X, X_test), "Lifted": (lift.transform(X), lift.transform(X_test))}
for name, (train, test) in inputs.items():
    clusters = KMeans(2, n_init=5, random_state=0).fit(train).predict(test)
    accuracy = LogisticRegression().fit(train, y).score(test, y_test)
    print(f"{name} k-means agreement with the rings: {adjusted_rand_score(y_test, clusters):.3f}")
    print(f"{name} logistic regression test accuracy: {accuracy:.3f}")
