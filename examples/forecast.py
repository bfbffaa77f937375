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

    figure, (top, bottom) = plt.subplots(2, figsize=(10, 6.5), sharex=True, layout="constrained")
    top.scatter(years, y, s=4, c="#999999", label="generated series")
    for (name, model), colour in zip(models.items(), ["#D55E00", "#0072B2"], strict=True):
        top.plot(years[~past], model.predict(X[~past]), c=colour, label=name)
    for name, colour in [("trend", "#E69F00"), ("season", "#009E73")]:
        bottom.plot(years, shares[name], c=colour, label=name)
    for ax in (top, bottom):
        ax.axvline(2012, color="black", linestyle="--", lw=1)
        ax.legend(loc="upper left")
    top.set(title="Fitted before 2012, and forecast from then on", ylabel="value")
    bottom.set(title="The two terms, from explain", xlabel="year", ylabel="share of the value")
    figure.savefig("forecast.png", dpi=150)
    print("Saved forecast.png")
