"""The site's configuration, for Sphinx. The README gives the command that builds it.

The pages are plain Markdown. What only a site needs is added here: the README becomes the first
page, its table of pages the navigation, and each name in `reference.md` an entry with a docstring.
"""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS.parent))

project = "kernelkit"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
default_role = "literal"
smartquotes = False  # they would curl the quotes in "auto"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_copy_source = html_show_copyright = False

CALL = ":special-members: __call__"
INHERITED = ":inherited-members: Kernel"  # all but Kernel's methods, which are listed once


def first_page():
    """The README, and the navigation. A page that its table lacks comes last."""
    text = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.*?\]\(docs/([\w-]+)\.md\)", text, re.MULTILINE)
    others = sorted({page.stem for page in DOCS.glob("*.md")} - {"index", *listed})
    text = text.replace("](examples/", "](../examples/").replace("](docs/", "](")
    return "\n".join([text, "```{toctree}", ":hidden:", *listed, *others, "```"])


def entries(table):
    """An entry for each name in the first column of a table."""
    cells = re.findall(r"^\| (`.*?) \|", table[0], re.MULTILINE)
    lines = []
    for name in re.findall(r"`([\w.]+)`", " ".join(cells)):
        if name.rpartition(".")[2].islower():
            lines += [f".. autofunction:: kernelkit.{name}", ""]
        else:
            lines += [f".. autoclass:: kernelkit.{name}", "   :members:"]
            lines += [f"   {CALL if name == 'Kernel' else INHERITED}", ""]
    linked = re.sub(
        r"(?<=[|,] )`([\w.]+)`(?=[^|\n]*\|.*\|)", r"{py:obj}`\1 <kernelkit.\1>`", table[0]
    )
    return "\n".join([linked, "```{eval-rst}", *lines, "```", ""])


def expand(app, page, source):
    if page == "index":
        source[0] = first_page()
    elif page == "reference":
        source[0] = re.sub(r"(^\|.*\n)+", entries, source[0], flags=re.MULTILINE)


def as_rst(app, what, name, member, options, lines):
    """Turn the docstrings' `name : meaning` lines into lists, and keep formulas' bars as text."""
    text = "\n".join(lines).replace("|", r"\|")
    text = re.sub(r"^(\w+)\n-{3,}$", r".. rubric:: \1\n", text, flags=re.MULTILINE)

    def item(found):
        return f"``{found[1]}``\n    {' '.join(found[2].split())}"

    text = re.sub(r"^(\w[\w, ]*) : (.*(?:\n    .*)*)", item, text, flags=re.MULTILINE)
    lines[:] = text.split("\n")


def is_borrowed(app, what, name, member, skip, options):
    """Leave out what scikit-learn documents, and members that have no docstring of their own."""
    function = getattr(member, "fget", None) or member
    ours = str(getattr(function, "__module__", "")).startswith("kernelkit")
    return skip or not (ours and function.__doc__)


def setup(app):
    app.connect("source-read", expand)
    app.connect("autodoc-process-docstring", as_rst)
    app.connect("autodoc-skip-member", is_borrowed)
