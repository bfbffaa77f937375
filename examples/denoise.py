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

    digits = np.array([clean, *images.values()])[:, :12].reshape(4, 12, 8, 8)
    digits = np.pad(digits, [(0, 0), (0, 0), (1, 1), (1, 1)])
    figure, ax = plt.subplots(figsize=(10, 3.4), layout="constrained")
    ax.imshow(np.vstack([np.hstack(row) for row in digits]), cmap="gray_r", vmin=0, vmax=1)
    ax.set(xticks=[], yticks=np.arange(4.5, 40, 10), yticklabels=["Clean", *images])
    figure.savefig("denoise.png", dpi=150)
    print("Saved denoise.png")
