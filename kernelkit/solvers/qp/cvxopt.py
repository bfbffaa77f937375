"""The quadratic program of `problem.py`, handed to cvxopt's interior-point solver."""

import numpy as np

from kernelkit.arrays import Floats
from kernelkit.errors import TooLargeError
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram
from kernelkit.runtime.lazy import import_on_use
from kernelkit.solvers.qp.problem import Box, Problems

MAX_VARIABLES = 5_000


def cvxopt_start(gram: Gram, problems: Problems, start: Floats) -> Floats:
    """cvxopt's answers to all problems, from which SMO takes the last steps to `tol`."""
    if (count := problems.sizes.max()) > MAX_VARIABLES:  # its time grows as the cube
        raise TooLargeError(
            f'solver="cvxopt" is limited to {MAX_VARIABLES:,} distinct rows for a pair of classes, '
            f'and there are {count:,} (SVR counts each row twice); use solver="auto", which finds '
            "the same optimum"
        )
    answers = []
    for number in range(len(problems.sizes)):
        _, points, targets, box = problems.take(number)
        answers.append(_optimum(gram.subset(points), targets, box, start[problems.span(number)]))
    return np.concatenate(answers)


def _optimum(gram: Gram, targets: Floats, box: Box, start: Floats) -> Floats:
    """cvxopt's optimum that sums as `start` does, snapped to the bounds; else `start`.

    Its own verdict is unreliable on badly scaled problems, so the caller measures the KKT gap.
    """
    cvxopt = import_on_use("cvxopt")  # under the GPL, so only those who ask for it load it

    count = len(gram)
    centred = CentredGram(gram, np.ones(count))
    K, total = centred.block(), start.sum()
    targets = targets - total * (centred.means - centred.grand_mean)  # what centring took away
    # In units of each variable's range, and of an objective whose linear part is about 1.
    unit = np.minimum(box.widths, 1e6 / max(np.abs(K).max(), 1e-300))
    scale = unit.mean()
    places = list(range(count))
    bounds = cvxopt.spmatrix([-1.0] * count + [1.0] * count, range(2 * count), places * 2)
    try:
        result = cvxopt.solvers.qp(
            cvxopt.matrix(K * np.outer(unit, unit / scale)),
            cvxopt.matrix(-targets * unit / scale),
            bounds,
            cvxopt.matrix(np.concatenate([-box.lower / unit, box.upper / unit])),
            cvxopt.matrix(unit[None] / scale),
            cvxopt.matrix(total / scale),
            options={"show_progress": False, "abstol": 1e-14, "reltol": 1e-12, "feastol": 1e-10},
        )
    except (ArithmeticError, ValueError):  # how it reports an indefinite or singular system
        return start
    beta = np.array(result["x"]).ravel() * unit
    held_low, held_high = np.array(result["z"]).reshape(2, count) * scale / unit
    return box.snap(np.nan_to_num(beta), held_high - held_low, K.diagonal(), total)
