"""Run kernelkit beside its peers, and print Markdown tables: `python -m tests.benchmarks`.

A name with * is a case that the library's constants were not tuned on.
"""

import argparse
import itertools
import re
import statistics
from importlib import metadata
from unittest import SkipTest

from tests.benchmarks import (
    gram_cases,
    harness,
    learned_cases,
    logistic_cases,
    pca_cases,
    process_cases,
    raw_table_cases,
    ridge_cases,
    scale_cases,
    selection_cases,
    svc_cases,
    svm_cases,
    table_cases,
    uncertainty_cases,
)

MODULES = (
    svc_cases,
    svm_cases,
    ridge_cases,
    logistic_cases,
    pca_cases,
    selection_cases,
    learned_cases,
    gram_cases,
    table_cases,
    uncertainty_cases,
    raw_table_cases,
    scale_cases,
    process_cases,
)
PACKAGES = (
    "kernelkit",
    "scikit-learn",
    "scikit-learn-intelex",
    "himalaya",
    "GPy",
    "catboost",
    "lightgbm",
    "numpy",
    "scipy",
    "numba",
    "distributed",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help='a regex on "group: name"')
    parser.add_argument("--quick", action="store_true", help="a few short cases of each kind")
    parser.add_argument("--rounds", type=int, default=3, help="timings of each short call")
    options = parser.parse_args()

    cases = [case for module in MODULES for case in module.CASES]
    groups = list(dict.fromkeys(case.group for case in cases))
    chosen = [
        case
        for case in sorted(cases, key=lambda case: groups.index(case.group))
        if re.search(options.pattern, f"{case.group}: {case.name}")
        and (case.quick or not options.quick)
    ]
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    versions = (f"{name} {installed.get(name.lower(), 'is not installed')}" for name in PACKAGES)
    print(", ".join(versions))
    for group, members in itertools.groupby(chosen, key=lambda case: case.group):
        run_group(group, members, options.rounds)


def run_group(group, cases, rounds):
    print(f"\n### {group}\n\n| case | kernelkit | peers | ratio | quality | peak MiB |")
    print("|---|--:|---|--:|---|--:|", flush=True)
    results = []
    for case in cases:
        try:
            results.append(result := harness.run(case, rounds))
        except SkipTest as reason:
            print(f"| {case.name} | | | | skipped: {reason} | |")
            continue
        peers = ", ".join(f"{name} {duration(s)}" for name, s in result.peer_seconds.items())
        ratio = f"{result.ratio:.2f}×" if peers else ""
        peak = f"{result.peak_bytes / 2**20:.0f}" if result.peak_bytes > 2**19 else ""
        cells = (
            case.name.replace("*", r"\*"),
            duration(result.seconds),
            peers,
            ratio,
            result.quality,
        )
        print(f"| {' | '.join(cells)} | {peak} |", flush=True)
    if len(results) > 1 and group.endswith("fit"):
        ratios = {"the fastest peer": [result.ratio for result in results]}
        for result in results:
            for name, seconds in result.peer_seconds.items():
                ratios.setdefault(name, []).append(seconds / result.seconds)
        means = (f"{statistics.geometric_mean(each):.1f}× {name}" for name, each in ratios.items())
        print(f"\nGeometric means: {', '.join(means)}.")
    if losses := [result.loss_ratio for result in results if result.loss_ratio]:
        seconds = 1 / statistics.geometric_mean(result.ratio for result in results)
        print(
            f"\nIn the geometric mean, {statistics.geometric_mean(losses):.3f} of the peer's loss "
            f"in {seconds:.2f} of its time. Less loss on {sum(each < 1 for each in losses)} of "
            f"{len(losses)}, and at most {max(losses):.3f} of it."
        )


def duration(seconds):
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


if __name__ == "__main__":
    main()
