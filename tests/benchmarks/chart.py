"""Draw the fits' ratios: `python -m tests.benchmarks.chart TABLES.md PICTURE.png`."""

import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

GROUPS = {"SVC fit": "#0072B2", "ridge fit": "#E69F00", "kernel PCA fit": "#009E73"}


def main(tables, picture):
    sections = Path(tables).read_text(encoding="utf-8").split("\n### ")
    by_title = {section.partition("\n")[0]: section for section in sections}
    figure = Figure(figsize=(8, 7), layout="constrained")
    axes, names = figure.subplots(), []
    for group, colour in GROUPS.items():
        rows = re.findall(r"^\| (.+?) \|.*\| ([\d.]+)× \|", by_title[group], re.MULTILINE)
        places, ratios = range(len(names), len(names) + len(rows)), [float(r) for _, r in rows]
        bars = axes.barh(places, [r - 1 for r in ratios], left=1, color=colour, label=group)
        axes.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3, fontsize=8)
        names += [name.replace("\\", "") for name, _ in rows]
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set(xscale="log", xlabel="times faster than the fastest peer", xlim=(1, 130))
    axes.set_xticks([1, 2, 5, 10, 20, 50], [f"{tick}×" for tick in (1, 2, 5, 10, 20, 50)])
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
