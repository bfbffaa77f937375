"""Let the data choose a kernel: by learning the weights of a sum, and by a search with no grid.

The target of Friedman's first problem depends on five of ten columns.
"""

from importlib.util import find_spec

from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split

import kernelkit as kk

rows, targets = make_friedman1(900, noise=1.0, random_state=0)
X, X_test, y, y_test = train_test_split(rows, targets, train_size=300, random_state=0)

kernel = (
    kk.RBF().on(0, 1).named("pair")
    + kk.RBF().on(2).named("bend")
    + kk.Linear().on(3, 4).named("trend")
    + kk.RBF(gamma=5).on(range(5, 10)).named("noise")
)
plain = kk.KernelRidge(kernel).fit(X, y)
print(f"Equal weights test R^2: {plain.score(X_test, y_test):.3f}")

weighted = kk.MultipleKernel(kk.KernelRidge(kernel)).fit(X, y)
for name, weight in weighted.weights_.items():
    print(f"Weight of {name}: {weight:.2f}")
print(f"Learned weights test R^2: {weighted.score(X_test, y_test):.3f}")

# With no grid, the search finds ranges for alpha, each width and each weight.
search = kk.KernelSearchCV(kk.KernelRidge(kernel)).fit(X, y)
print(f"Trials: {len(search.cv_results_['params'])}")
print(f"Searched test R^2: {search.score(X_test, y_test):.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 5.5), layout="constrained")
    plot.terms(weighted, X_test, ax=left)
    plot.search(search, ax=right)
    figure.savefig("choosing.png", dpi=150)
    print("Saved choosing.png")
