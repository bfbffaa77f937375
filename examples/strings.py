"""Sort strings into families, with a kernel that needs exact substrings and one that allows gaps.

The strings are generated here. Each is random letters around its family's motif, and stray letters
are slipped into the motif.
"""

from importlib.util import find_spec

import numpy as np
from sklearn.model_selection import train_test_split

import kernelkit as kk

rng = np.random.default_rng(0)
MOTIFS = ["kernel", "margin", "vector"]


def noise(length):
    return "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), length))


def hide(motif):
    spread = "".join(letter + noise(rng.integers(3)) for letter in motif)
    return noise(rng.integers(10)) + spread + noise(rng.integers(10))


families = MOTIFS * 150
X, X_test, y, y_test = train_test_split([hide(m) for m in families], families, random_state=0)
print(f"A string of the family {y[0]!r}: {X[0]}")

kernels = {
    "Spectrum": kk.Spectrum(length=3).normalized(),
    "Subsequence": kk.Subsequence(length=3, decay=0.8).normalized(),
}
accuracies = {}
for name, kernel in kernels.items():
    accuracies[name] = kk.SVC(kernel, C=10).fit(X, y).score(X_test, y_test)
    print(f"{name} test accuracy: {accuracies[name]:.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, axes = plt.subplots(1, 2, figsize=(10, 4.8), layout="constrained")
    for ax, (name, kernel) in zip(axes, kernels.items(), strict=True):
        plot.embedding(kk.KernelPCA(kernel).fit(X), X, y, ax=ax)
        ax.set_title(f"{name} (SVC's test accuracy {accuracies[name]:.0%})")
    figure.savefig("strings.png", dpi=150)
    print("Saved strings.png")
