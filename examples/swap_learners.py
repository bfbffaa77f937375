"""One kernel in three learners: classify tumours, predict their size, and map them to a plane."""

from importlib.util import find_spec

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import kernelkit as kk

cancer = load_breast_cancer()
X, X_test, y, y_test = train_test_split(
    cancer.data, cancer.target, stratify=cancer.target, random_state=0
)
names = list(cancer.feature_names)
radius = names.index("mean radius")

# The kernel sees no column that measures size, so the radius is a fair thing to predict.
texture = [i for i, name in enumerate(names) if "texture" in name]
sizes = ("radius", "perimeter", "area")
shape = [i for i, name in enumerate(names) if not any(s in name for s in (*sizes, "texture"))]
kernel = (kk.RBF().on(shape) + 0.05 * kk.Linear().on(texture)).standardized()

svc = kk.SVC(kernel, C=3).fit(X, y)
ridge = kk.KernelRidge(kernel, alpha=0.1).fit(X, X[:, radius])
pca = kk.KernelPCA(kernel, n_components=2).fit(X)

print(f"SVC test accuracy: {svc.score(X_test, y_test):.3f}")
print(f"KernelRidge test R^2: {ridge.score(X_test, X_test[:, radius]):.3f}")
print(f"KernelPCA share of the variance: {pca.explained_variance_ratio_.sum():.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    reach = abs(svc.decision_function(X_test)).max()
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 4.4), layout="constrained")
    for label, (colour, marker) in enumerate([("#D55E00", "^"), ("#0072B2", "o")]):
        rows, dots = X_test[y_test == label], {"s": 20, "c": colour, "marker": marker}
        values = svc.decision_function(rows)
        left.hist(values, bins=24, range=(-reach, reach), color=colour, alpha=0.7)
        middle.scatter(ridge.predict(rows), rows[:, radius], **dots)
        right.scatter(*pca.transform(rows).T, label=cancer.target_names[label], **dots)
    left.axvline(0, color="black", linestyle="--", lw=1)
    left.locator_params(integer=True)
    middle.axline((15, 15), slope=1, color="black", linestyle="--", lw=1)
    left.set(title="SVC", xlabel="decision function", ylabel="number of tumours")
    middle.set(title="KernelRidge", xlabel="predicted mean radius", ylabel="measured mean radius")
    right.set(title="KernelPCA", xlabel="component 1", ylabel="component 2")
    figure.suptitle("One kernel on shape and texture, applied to the test tumours")
    figure.legend(loc="outside lower center", ncols=2)
    figure.savefig("swap_learners.png", dpi=150)
    print("Saved swap_learners.png")
