"""The code in the README and the manual runs, and prints what the page says that it does.

A block with `>>>` is a doctest. In any other, a comment after `print(...)` is its output.
"""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import kernelkit as kk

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
