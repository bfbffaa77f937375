"""Map 178 wines from 13 measurements to a plane, with a linear kernel and with a compound one."""

from importlib.util import find_spec

from sklearn.datasets import load_wine
from sklearn.metrics import silhouette_score

import kernelkit as kk

X, y = load_wine(return_X_y=True)
kernels = {
    "Linear": kk.Linear().standardized(),
    "RBF + Laplacian": (kk.RBF() + 0.5 * kk.Laplacian(gamma=0.1)).standardized(),
}

# Kernel PCA never sees y. The silhouette says how well its plane parts the cultivars all the same.
models = {name: kk.KernelPCA(kernel, n_components=2) for name, kernel in kernels.items()}
for name, model in models.items():
    scores, shares = model.fit_transform(X), model.explained_variance_ratio_
    print(f"{name} silhouette: {silhouette_score(scores, y):.3f}")
    print(f"{name} share of the variance in feature space: {shares.sum():.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    cultivars = [f"cultivar {label + 1}" for label in y]
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        plot.embedding(model, X, cultivars, ax=ax).set_title(name)
    figure.savefig("kernel_pca.png", dpi=150)
    print("Saved kernel_pca.png")
