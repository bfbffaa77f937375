"""Each example runs outside the checkout, without Matplotlib and, if it draws, with it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kernelkit as kk

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
HIDE_MATPLOTLIB = "import sys; sys.modules['matplotlib'] = None; "

#: What each example prints after a label: the exact text, or a number and how far it may be off.
RESULTS = {
    "xor": {
        "Gram matrix": "[[9. 1. 1. 1.]\n [1. 9. 1. 1.]\n [1. 1. 9. 1.]\n [1. 1. 1. 9.]]",
        "alpha": "[0.125 0.125 0.125 0.125]",
        "Objective": "-0.2500",
        "Intercept": "0.0000",
        "Decision function on the points": "[-1.  1.  1. -1.]",
        "Largest distance from -x1*x2 on a grid": "0.000000",
    },
    "svc": {
        "proved": "(0.7 * RBF(gamma=0.5) + 0.3 * Polynomial(degree=2)).standardized()",
        "Support vectors": (31, 1),
        "Test accuracy": (0.870, 0.02),
    },
    "kernel_pca": {
        "Linear silhouette": (0.526, 0.002),
        "Linear share of the variance in feature space": (0.554, 0.002),
        "RBF + Laplacian silhouette": (0.615, 0.002),
    },
    "kernel_ridge": {
        "Best parameters": "{'alpha': 0.3, 'kernel__curve__gamma': 0.01}",
        "Test R^2": (0.506, 0.002),
    },
    "swap_learners": {
        "SVC test accuracy": (0.937, 0.01),
        "KernelRidge test R^2": (0.784, 0.002),
        "KernelPCA share of the variance": (0.303, 0.002),
    },
    "mixed_table": {
        "Test accuracy": (0.873, 0.01),
        "Largest gap between summed shares and decision value": "0.000000",
    },
    "raw_table": {
        "Test R^2": (0.96, 0.01),
        "Share inside the 90% intervals": (0.9, 0.04),
        "Columns that matter most": "area, district, remark",
    },
    "strings": {
        "Spectrum test accuracy": (0.920, 0.02),
        "Subsequence test accuracy": (1.0, 0.01),
    },
    "forecast": {
        "Matern alone forecast RMSE": (8.541, 0.05),
        "Trend + season forecast RMSE": (0.443, 0.02),
        "Learned period": (1.0, 0.001),
        "Learned size of the noise": (0.4, 0.01),
        "Share of the future in the 90% band": (0.9, 0.03),
        "Largest error in the recovered season": (0.096, 0.01),
    },
    "denoise": {
        "Noisy mean squared error": (0.0620, 0.0002),
        "Linear mean squared error": (0.0293, 0.0002),
        "RBF mean squared error": (0.0165, 0.0005),
    },
    "nystroem": {
        "Relative error of the features": (0.0004, 0.0002),
        "Lifted k-means agreement with the rings": (0.999, 0.002),
        "Lifted logistic regression test accuracy": (1.0, 0.001),
    },
    "own_learner": {
        "Test accuracy": (0.98, 0.025),
        "Test accuracy after loading": (0.98, 0.025),
        "Shares of a decision": "rbf, matern, intercept",
    },
    "choosing": {
        "Equal weights test R^2": (0.951, 0.002),
        "Weight of noise": "0.00",
        "Learned weights test R^2": (0.960, 0.002),
        "Searched test R^2": (0.962, 0.004),
    },
}


def runs():
    for example in EXAMPLES:
        yield pytest.param(example, False, id=f"{example.stem}-no matplotlib")
        if "savefig(" in example.read_text(encoding="utf-8"):
            yield pytest.param(example, True, id=f"{example.stem}-matplotlib")


def test_every_example_has_its_results_and_a_line_in_the_readme():
    readme = (EXAMPLES[0].parents[1] / "README.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\]\(examples/(\w+)\.py\)", readme))
    assert RESULTS.keys() == listed == {example.stem for example in EXAMPLES}


@pytest.mark.parametrize(("example", "plots"), list(runs()))
def test_example(example, plots, tmp_path):
    shutil.copy(example, tmp_path)
    code = f"import runpy; runpy.run_path({example.name!r}, run_name='__main__')"
    finished = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", HIDE_MATPLOTLIB * (not plots) + code],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(kk.__file__).parents[1]), "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.strip()

    for label, expected in RESULTS[example.stem].items():
        found = re.search(rf"^{re.escape(label)}:\s(.*)", finished.stdout, re.MULTILINE | re.DOTALL)
        assert found, f"no {label!r} in:\n{finished.stdout}"
        if isinstance(expected, str):
            assert found[1].startswith(expected + "\n"), label
        else:
            assert float(found[1].split()[0]) == pytest.approx(expected[0], abs=expected[1]), label

    pictures = {path.stem: path.read_bytes()[:4] for path in tmp_path.glob("*.png")}
    assert pictures == ({example.stem: b"\x89PNG"} if plots else {})
