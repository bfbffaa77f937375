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
maps = {}
for name, kernel in kernels.items():
    model = kk.KernelPCA(kernel, n_components=2)
    scores, shares = model.fit_transform(X), model.explained_variance_ratio_
    maps[name] = scores, shares
    print(f"{name} silhouette: {silhouette_score(scores, y):.3f}")
    print(f"{name} share of the variance in feature space: {shares.sum():.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    styles = [("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^")]
    figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
    for ax, (name, (scores, shares)) in zip(axes, maps.items(), strict=True):
        for label, (colour, marker) in enumerate(styles):
            ax.scatter(*scores[y == label].T, s=22, c=colour, marker=marker)
        ax.set_title(f"{name} (silhouette {silhouette_score(scores, y):.2f})")
        ax.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
        ax.set_ylabel(f"component 2 ({shares[1]:.0%} of the variance)")
    figure.legend(["cultivar 1", "cultivar 2", "cultivar 3"], loc="outside lower center", ncols=3)
    figure.savefig("kernel_pca.png", dpi=150)
    print("Saved kernel_pca.png")
