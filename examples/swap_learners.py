"""One kernel in three learners: classify tumours, predict their size, and map them to a plane."""

from importlib.util import find_spec

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import kernelkit as kk

cancer = load_breast_cancer()
X, X_test, y, y_test = train_test_split(
    cancer.data, cancer.target_names[cancer.target], stratify=cancer.target, random_state=0
)
names = list(cancer.feature_names)
radius = names.index("mean radius")

# The kernel sees no column that measures size, so the radius is a fair thing to predict.
texture = [i for i, name in enumerate(names) if "texture" in name]
sizes = ("radius", "perimeter", "area")
shape = [i for i, name in enumerate(names) if not any(s in name for s in (*sizes, "texture"))]
kernel = kk.RBF().on(shape).named("shape") + 0.05 * kk.Linear().on(texture).named("texture")
kernel = kernel.standardized()

svc = kk.SVC(kernel, C=3).fit(X, y)
ridge = kk.KernelRidge(kernel, alpha=0.1).fit(X, X[:, radius])
pca = kk.KernelPCA(kernel, n_components=2).fit(X)

print(f"SVC test accuracy: {svc.score(X_test, y_test):.3f}")
print(f"KernelRidge test R^2: {ridge.score(X_test, X_test[:, radius]):.3f}")
print(f"KernelPCA share of the variance: {pca.explained_variance_ratio_.sum():.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.8), layout="constrained")
    plot.terms(svc, X_test, ax=left)
    plot.terms(ridge, X_test, ax=middle)
    plot.embedding(pca, X_test, y_test, ax=right).set_title("KernelPCA")
    figure.savefig("swap_learners.png", dpi=150)
    print("Saved swap_learners.png")
