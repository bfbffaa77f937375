"""Clean up scikit-learn's 8 × 8 digits: project in feature space, and find the way back to pixels.

The digits are real, and the noise is generated here.
"""

from importlib.util import find_spec

import numpy as np
from sklearn.datasets import load_digits

import kernelkit as kk

pixels = load_digits().data / 16
train, clean = pixels[:1000], pixels[1000:1100]
noisy = clean + np.random.default_rng(0).normal(0, 0.25, clean.shape)

models = {
    "Linear": kk.KernelPCA(kk.Linear(), n_components=20),
    "RBF": kk.KernelPCA(kk.RBF(gamma=0.1), n_components=200),
}
images = {"Noisy": noisy}
for name, model in models.items():
    images[name] = model.inverse_transform(model.fit(train).transform(noisy))
errors = {name: np.mean((rows - clean) ** 2) for name, rows in images.items()}
for name, error in errors.items():
    print(f"{name} mean squared error: {error:.4f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(4, figsize=(10, 5.2), layout="constrained")
    for ax, (name, rows) in zip(axes, {"Clean": clean, **images}.items(), strict=True):
        framed = np.pad(rows[:12].reshape(-1, 8, 8), [(0, 0), (1, 1), (1, 1)])
        ax.imshow(np.hstack(framed), cmap="gray_r", vmin=0, vmax=1)
        error = f" (mean squared error {errors[name]:.3f})" if name in errors else ""
        ax.set_title(name + error, loc="left")
        ax.set_axis_off()
    figure.savefig("denoise.png", dpi=150)
    print("Saved denoise.png")
