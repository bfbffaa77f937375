"""The code in the README and the manual runs, and prints what the page says that it does.

A block with `>>>` is a doctest. In any other, a comment after `print(...)` is its output. A block
marked `python3` is not run: it quotes `examples/own_learner.py`.
"""

import doctest
import inspect
import re
import textwrap
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from sklearn.gaussian_process import kernels as gp
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import scale

import kernelkit as kk
from kernelkit import extend, plot, testing
from tests.clusters import two_workers

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(?:python|pycon|py)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_code_prints_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code, line = block[1], text.count("\n", 0, block.start(1))
        if code.startswith(">>>"):
            test = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), line)
            runner, failures = doctest.DocTestRunner(verbose=False, optionflags=FLAGS), []
            runner.run(test, out=failures.append, clear_globs=False)
            assert not failures, "".join(failures)
            namespace = test.globs
        else:
            with two_workers() if 'backend="dask"' in code else nullcontext():
                exec(compile("\n" * line + code, str(page), "exec"), namespace)
            shown = re.findall(r"^\s*print\(.*\)  # (.*)$", code, re.MULTILINE)
            assert capsys.readouterr().out.splitlines() == shown


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_walk_through_quotes_the_example():
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    example = (ROOT / "examples" / "own_learner.py").read_text(encoding="utf-8")
    quotes = re.findall(r"^```python3\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert quotes
    for quote in quotes:
        assert any(textwrap.indent(quote, "    " * depth) in example for depth in range(4)), quote


def test_every_base_kernel_is_listed_with_its_defaults():
    text = (ROOT / "docs" / "kernels.md").read_text(encoding="utf-8")
    for name in kk.__all__:
        kind = getattr(kk, name)
        if inspect.isclass(kind) and issubclass(kind, kk.Kernel) and not inspect.isabstract(kind):
            arguments = ", ".join(
                p.name if p.default is p.empty else f"{p.name}={p.default!r}".replace("'", '"')
                for p in inspect.signature(kind).parameters.values()
            )
            assert f"| `{name}({arguments})` |" in text


def test_the_reference_lists_exactly_the_public_names():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    listed = re.findall(r"`([\w.]+)`", " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)))
    public = [name for name in kk.__all__ if not inspect.ismodule(getattr(kk, name))]
    public += [f"plot.{name}" for name in plot.__all__]
    public += [f"extend.{name}" for name in extend.__all__]
    public += [f"testing.{testing.check_kernel.__name__}"]
    assert sorted(listed) == sorted(public)


def test_the_conversions_from_scikit_learn_hold():
    """The rows of `migrating.md` that its own code does not run."""
    X = np.random.default_rng(0).uniform(size=(40, 3))
    y = X[:, 0] > X[:, 1]
    features = Nystroem("chi2", n_components=len(X)).fit_transform(X)

    def named(metric, **parameters):
        return pairwise_kernels(X, metric=metric, **parameters)

    for theirs, ours in [
        (named("poly"), kk.Polynomial(gamma=1 / 3)),
        (named("sigmoid"), kk.Sigmoid(gamma=1 / 3, coef0=1)),
        (named("laplacian"), kk.Laplacian(gamma=1 / 3)),
        (named("chi2", gamma=2), kk.Chi2(gamma=2)),
        (features @ features.T, kk.Chi2(gamma=1)),
        (named("cosine"), kk.Cosine()),
        (named(np.dot), kk.Function(lambda X, Y: pairwise_kernels(X, Y, metric=np.dot))),
        (pairwise_kernels(scale(X), metric="rbf"), kk.RBF().standardized()),
        (gp.RBF(0.7)(X), kk.RBF(gamma=1 / (2 * 0.7**2))),
        (gp.Matern(0.7, nu=2.5)(X), kk.Matern(length_scale=0.7, nu=2.5)),
        (gp.RationalQuadratic(0.7, 2)(X), kk.RationalQuadratic(length_scale=0.7, alpha=2)),
        (gp.ExpSineSquared(0.7, 2)(X[:, :1]), kk.Periodic(length_scale=0.7, period=2).on(0)),
        ((gp.ConstantKernel(2) * gp.DotProduct(3))(X), 2 * (kk.Linear() + 3**2)),
    ]:
        np.testing.assert_allclose(ours(X), theirs, atol=1e-12)

    theirs = svm.SVC(kernel="sigmoid", gamma="auto", class_weight={True: 2}).fit(X, y)
    ours = kk.SVC(kk.Sigmoid(gamma=1 / 3), class_weight={True: 2}, indefinite="allow").fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.01)

    noisy = (gp.DotProduct(0) + gp.WhiteKernel(2))(X)
    theirs = KernelRidge(1, kernel="precomputed").fit(noisy, y.astype(float))
    ours = kk.KernelRidge(kk.Linear(), alpha=1 + 2, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-9)
