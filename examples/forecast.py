"""Forecast four years with a trend plus a season, and take the forecast apart again.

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

# Raw years squared would drown the season in rounding, so the trend sees them standardised.
trend = kk.Polynomial(degree=2).standardized().named("trend")
kernels = {"RBF alone": kk.RBF(gamma=10), "Trend + season": trend + kk.Periodic().named("season")}
models = {name: kk.KernelRidge(k, alpha=0.1).fit(X[past], y[past]) for name, k in kernels.items()}
for name, model in models.items():
    misses = model.predict(X[~past]) - y[~past]
    print(f"{name} forecast RMSE: {np.sqrt(np.mean(misses**2)):.3f}")

shares = models["Trend + season"].explain(X)
print(f"Largest error in the recovered season: {np.abs(shares['season'] - season).max():.3f}")

if find_spec("matplotlib"):
    import matplotlib.pyplot as plt

    from kernelkit import plot

    figure, axes = plt.subplots(3, figsize=(10, 9), layout="constrained")
    for ax, (name, model) in zip(axes, models.items(), strict=False):
        plot.decision_boundary(model, X, y, ax=ax)
        ax.set(title=f"{name}, fitted before 2012", xlabel="year")
    plot.terms(models["Trend + season"], X, ax=axes[2]).set_xlabel("year")
    figure.savefig("forecast.png", dpi=150)
    print("Saved forecast.png")
