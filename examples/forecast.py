"""Learn a trend and a season, forecast four years with a band, and take the forecast apart again.

The weekly series is generated here: a bending trend, a yearly wave and noise of size 0.4.
"""

from importlib.util import find_spec

import numpy as np

import kernelkit as kk

years = np.arange(2000, 2016, 1 / 52)
elapsed = years - years[0]
season = 2 * np.sin(2 * np.pi * years) + 0.8 * np.cos(4 * np.pi * years)
y = 50 + 0.6 * elapsed + 0.03 * elapsed**2 + season
y += np.random.default_rng(0).normal(0, 0.4, len(y))
X, past = years[:, None], years < 2012

# The widths, the weights and the noise are all learned. The period needs only a rough start.
kernels = {
    "Matern alone": kk.Matern(),
    "Trend + season": kk.RBF().named("trend") + kk.Periodic(period=1.05).named("season"),
}
models = {name: kk.GaussianProcessRegressor(k).fit(X[past], y[past]) for name, k in kernels.items()}
for name, model in models.items():
    misses = model.predict(X[~past]) - y[~past]
    print(f"{name} forecast RMSE: {np.sqrt(np.mean(misses**2)):.3f}")

best = models["Trend + season"]
print(f"Learned period: {best.kernel_.get_params()['season__period']:.4f}")
print(f"Learned size of the noise: {np.sqrt(best.noise_):.3f}")
low, high = best.predict_interval(X[~past], coverage=0.9).T
print(f"Share of the future in the 90% band: {np.mean((low < y[~past]) & (y[~past] < high)):.3f}")
shares = best.explain(X)
print(f"Largest error in the recovered season: {np.abs(shares['season'] - season).max():.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, axes = plt.subplots(3, figsize=(10, 10), layout="constrained")
    for ax, (name, model) in zip(axes, models.items(), strict=False):
        plot.prediction(model, X, y, ax=ax)
        ax.set(title=f"{name}, fitted before 2012", xlabel="year")
    plot.terms(best, X, ax=axes[2]).set_xlabel("year")
    figure.savefig("forecast.png", dpi=150)
    print("Saved forecast.png")
