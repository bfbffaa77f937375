"""Tell three Italian cultivars apart by two measurements of their wines, with a compound kernel."""

from importlib.util import find_spec

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import kernelkit as kk

wine = load_wine()
columns = [wine.feature_names.index(name) for name in ("alcohol", "flavanoids")]
X, X_test, y, y_test = train_test_split(
    wine.data[:, columns], wine.target, test_size=0.3, stratify=wine.target, random_state=0
)

kernel = (0.7 * kk.RBF(gamma=0.5) + 0.3 * kk.Polynomial(degree=2)).standardized()
print(kk.check_mercer(kernel))

model = kk.SVC(kernel, C=1).fit(X, y)
accuracy = model.score(X_test, y_test)
print(f"Support vectors: {len(model.support_)} of {len(X)}")
print(f"Test accuracy: {accuracy:.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    colours = ["#0072B2", "#E69F00", "#009E73"]
    x1, x2 = np.meshgrid(np.linspace(10.8, 15.1, 400), np.linspace(0, 5.4, 400))
    regions = model.predict(np.column_stack([x1.ravel(), x2.ravel()])).reshape(x1.shape)
    figure, ax = plt.subplots(figsize=(7, 5.5), layout="constrained")
    for label, (colour, marker) in enumerate(zip(colours, "os^", strict=True)):
        ax.contourf(x1, x2, regions == label, levels=[0.5, 1], colors=[colour], alpha=0.18)
        ax.scatter(*X[y == label].T, s=25, c=colour, marker=marker, label=f"cultivar {label + 1}")
    ax.scatter(*model.support_vectors_.T, s=110, fc="none", ec="k", lw=0.7, label="support vector")
    ax.set(xlabel="alcohol (%)", ylabel="flavanoids")
    ax.set_title(f"Training wines and predicted regions (test accuracy {accuracy:.0%})")
    figure.legend(loc="outside lower center", ncols=4)
    figure.savefig("svc.png", dpi=150)
    print("Saved svc.png")
