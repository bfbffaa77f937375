"""Predict a year's progression of diabetes: a trend in every column, and a curve in three."""

from importlib.util import find_spec

from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, train_test_split

import kernelkit as kk

diabetes = load_diabetes(scaled=False)
X, X_test, y, y_test = train_test_split(diabetes.data, diabetes.target, random_state=42)
columns = [diabetes.feature_names.index(name) for name in ("bmi", "bp", "s5")]

trend = 0.01 * kk.Linear().standardized().named("trend")
curve = kk.RBF().standardized().on(columns).named("curve")

# The parts' names are the names of their parameters, so scikit-learn can tune them.
grid = {"alpha": [0.3, 1, 3], "kernel__curve__gamma": [0.01, 0.03, 0.1, 0.3]}
search = GridSearchCV(kk.KernelRidge(trend + curve), grid).fit(X, y)
score = search.score(X_test, y_test)
print(f"Kernel: {search.best_estimator_.kernel}")
print(f"Best parameters: {search.best_params_}")
print(f"Test R^2: {score:.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
    plot.search(search, ax=left)
    plot.terms(search, X_test, ax=right)
    figure.savefig("kernel_ridge.png", dpi=150)
    print("Saved kernel_ridge.png")
