"""The Gaussian process beside scikit-learn's and, if it is installed, GPy's."""

import importlib
import importlib.util
import time
import warnings
from functools import partial

import numpy as np
from scipy.stats import norm
from sklearn import gaussian_process
from sklearn.gaussian_process import kernels

import kernelkit as kk
from tests.benchmarks.harness import Contest, case, in_new_process, resident_peak
from tests.benchmarks.inputs import rows
from tests.datasets import locate


def _ours(X, y, X_test):
    model = kk.GaussianProcessRegressor(kk.Matern(nu=1.5).per_column()).fit(X, y)
    mean, deviation = model.predict(X_test, return_std=True)
    return mean, np.sqrt(deviation**2 + model.noise_)


def _scikit_learn(X, y, X_test):
    matern = kernels.Matern(np.ones(X.shape[1]), nu=1.5)
    model = gaussian_process.GaussianProcessRegressor(1.0 * matern + kernels.WhiteKernel(0.1))
    with warnings.catch_warnings(action="ignore"):  # of parameters at their bounds
        return model.fit(X, y).predict(X_test, return_std=True)


def _gpy(X, y, X_test):
    with warnings.catch_warnings(action="ignore"):
        gpy = importlib.import_module("GPy")
        matern = gpy.kern.Matern32(X.shape[1], ARD=True)
        model = gpy.models.GPRegression(X, y[:, None], matern, noise_var=0.1)
        model.optimize()
        mean, variance = model.predict(X_test)
    return mean[:, 0], np.sqrt(variance[:, 0])


def _quality(y, mean, deviation):
    error = np.sqrt(np.mean((mean - y) ** 2))
    return f"RMSE {error:.4f}, log density {norm.logpdf(y, mean, deviation).mean():.4f}"


def length_scales(name):
    """Learn on 2,000 rows, and predict 2,000 others. The target is standardised for the peers."""
    X, y, X_test, y_test = rows(name, 2000, std=True)
    X_test, y_test, y = (
        X_test[:2000],
        (y_test[:2000] - y.mean()) / y.std(),
        (y - y.mean()) / y.std(),
    )
    qualities = {}

    def contestant(label, call):
        def run():
            qualities[label] = _quality(y_test, *call(X, y, X_test))

        return run

    peers = {"scikit-learn": contestant("scikit-learn", _scikit_learn)}
    if importlib.util.find_spec("GPy"):
        peers["GPy"] = contestant("GPy", _gpy)

    def judge(*_):
        return "; ".join(f"{label}: {quality}" for label, quality in qualities.items())

    return Contest(contestant("kernelkit", _ours), peers, judge)


def all_of_kin40k(kernel):
    """In a process of its own, so that the peak is the whole process's."""
    locate("kin40k.npz")
    code = f"from {__name__} import _all_of_kin40k, kk; _all_of_kin40k(kk.{kernel})"
    return Contest(partial(in_new_process, code), {}, lambda ours, _: ours)


def _all_of_kin40k(kernel):
    X, y, X_test, y_test = rows("kin40k", 39_000)
    start = time.perf_counter()
    model = kk.GaussianProcessRegressor(kernel.per_column()).fit(X, y)
    fitted = time.perf_counter()
    mean, deviation = model.predict(X_test, return_std=True)
    end = time.perf_counter()
    print(
        f"fit {fitted - start:.0f} s, 1,000 deviations {end - fitted:.0f} s, "
        f"{resident_peak()}, converged {model.converged_}, "
        + _quality(y_test, mean, np.sqrt(deviation**2 + model.noise_))
    )


def carbon_dioxide():
    """A trend, a drifting season and a short-term part, from the same rough values for both."""
    years, ppm = np.loadtxt(locate("co2.csv"), delimiter=",", skiprows=1).T
    X, y = years[:, None], ppm - ppm.mean()
    kernel = (
        50.0**2 * kk.RBF(gamma=1 / (2 * 50.0**2))
        + 2.0**2 * kk.RBF(gamma=1 / (2 * 100.0**2)) * kk.Periodic(period=1.0, length_scale=1.0)
        + 0.5**2 * kk.RationalQuadratic(alpha=1.0, length_scale=1.0)
    )
    peers_kernel = (
        50.0**2 * kernels.RBF(50.0)
        + 2.0**2 * kernels.RBF(100.0) * kernels.ExpSineSquared(1.0, 1.0)
        + 0.5**2 * kernels.RationalQuadratic(1.0, 1.0)
    )
    np.testing.assert_allclose(kernel(X[::50]), peers_kernel(X[::50]))
    ours = kk.GaussianProcessRegressor(kernel, fit_intercept=False)
    theirs = gaussian_process.GaussianProcessRegressor(peers_kernel + kernels.WhiteKernel(0.1))

    def judge(a, b):
        first, second = a.log_marginal_likelihood_, b.log_marginal_likelihood_value_
        return f"log marginal likelihood {first:.2f} (peer {second:.2f})"

    return Contest(partial(ours.fit, X, y), {"scikit-learn": partial(theirs.fit, X, y)}, judge)


CASES = [
    case("gaussian process", "kin40k, 2,000 rows", length_scales, "kin40k"),
    case("gaussian process", "california, 2,000 rows", length_scales, "california"),
    case("gaussian process", "protein_casp, 2,000 rows", length_scales, "protein_casp"),
    case("gaussian process", "co2", carbon_dioxide),
    case("gaussian process", "all of kin40k, Matern", all_of_kin40k, "Matern()"),
    case("gaussian process", "all of kin40k, RBF", all_of_kin40k, "RBF()"),
]
