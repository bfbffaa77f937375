"""A soft-margin classifier for each pair of classes, all on one Gram operator."""

import itertools

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.operator import Gram
from kernelkit.gram.stored import store_if_faster
from kernelkit.runtime.progress import Report, silent
from kernelkit.runtime.threads import run_all, team
from kernelkit.solvers import cvxopt_qp
from kernelkit.solvers.box import Box, QPSolution
from kernelkit.solvers.qp import solve_qp


@team()
def solve_pairs(
    gram: Gram, labels: Indices, costs: Floats, *, tol: float, use_cvxopt: bool = False,
    start: Floats | None = None, report: Report = silent,
) -> list[tuple[Indices, QPSolution]]:  # fmt: skip
    """Solve the pairs (0, 1), (0, 2), …, with the first class of each as +1 and α ≤ `costs`.

    Returns each pair's points and solution. `start` holds α for a warm start, with a row for each
    point and a column for each class but its own.
    """
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    pairs = list(itertools.combinations(range(len(members)), 2))
    sizes = np.array([len(members[a]) + len(members[b]) for a, b in pairs], dtype=float)
    if use_cvxopt:
        cvxopt_qp.check_size(int(sizes.max()))
    gram = store_if_faster(gram, passes=np.square(sizes).sum() / len(gram) ** 2)
    shares, done = np.square(sizes) / np.square(sizes).sum(), np.zeros(len(pairs))

    def solve(pair: int) -> tuple[Indices, QPSolution]:
        a, b = pairs[pair]
        points = np.concatenate([members[a], members[b]])
        signs = np.repeat([1.0, -1.0], [len(members[a]), len(members[b])])
        bounds = signs * costs[points]
        box = Box(bounds.clip(max=0), bounds.clip(min=0))
        own, first = gram.subset(points), None
        if use_cvxopt:
            first = cvxopt_qp.cvxopt_point(own, signs, box)
        elif start is not None:
            first = box.feasible(signs * start[points, np.where(signs > 0, b - 1, a)], 0.0)

        def report_own(share: float) -> None:
            done[pair] = share
            report(float(shares @ done))

        own_report = silent if report is silent else report_own
        solution = solve_qp(own, signs, box, tol=tol, start=first, report=own_report)
        own_report(1.0)
        return points, solution

    order = np.argsort(-sizes, kind="stable").tolist()
    shared = gram.thread_safe and not use_cvxopt
    together = [p for p in order if shared and (shares[p] < 0.2 or sizes[p] ** 2 * gram.cost < 1e7)]
    results = dict(zip(together, run_all(solve, together), strict=True))
    return [results.get(pair) or solve(pair) for pair in range(len(pairs))]
