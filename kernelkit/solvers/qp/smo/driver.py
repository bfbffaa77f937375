"""Running compiled SMO on many problems, on as many threads as pays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.compiled import open_port
from kernelkit.gram.operator import Gram
from kernelkit.runtime.jit.compiler import compile_callback
from kernelkit.runtime.jit.spin_pool import Crew
from kernelkit.runtime.threads import run_all, thread_count
from kernelkit.solvers.linalg.precision import COARSER
from kernelkit.solvers.qp.problems import Outcomes, Problems
from kernelkit.solvers.qp.smo.outer_loop import Orders, attempt_each
from kernelkit.solvers.qp.smo.pair_steps import compile_steps
from kernelkit.solvers.qp.smo.workspace import Workspace, allocate

_THREADED_FROM = 6e5  # nanoseconds for the problems' matrices
_VARIABLES_FOR_A_HELPER = 600


class Matrices(NamedTuple):
    """The Gram matrix, as SMO uses it.

    Attributes
    ----------
    exact : the operator that the KKT gap is measured with
    descent : the operator that steps are taken with: `exact`, or its float32 form
    float32_error : how far the entries of `descent` may be off; 0 if it is `exact`
    compiled : whether to call both without Python. Through Python, they name a bad entry's cause.
    """

    exact: Gram
    descent: Gram
    float32_error: float
    compiled: bool


class Stopping(NamedTuple):
    """The KKT gap allowed, each problem's budget in nanoseconds, and a call that may raise."""

    tol: float
    budgets: Floats
    poll: Callable[[], None]


def run_smo(
    matrices: Matrices,
    problems: Problems,
    numbers: Indices,
    beta: Floats,
    outcomes: Outcomes,
    stopping: Stopping,
) -> None:
    """Improve `beta` in place for some problems, and note in `outcomes` how far each got.

    A problem is left when it meets `tol`, stalls, or has spent its budget in nanoseconds. One that
    meets an entry that is not finite is left as it was, with a gap of NaN.
    """
    exact, fast, blur, native = matrices
    tol, budgets, poll = stopping
    dtype, rounding, sizes = np.float32 if blur else np.float64, exact.rounding(), problems.sizes
    roughness = np.sqrt(np.fmax(fast.rounding(), COARSER * rounding)) if blur else rounding
    compiled, steps = compile_callback(attempt_each, "intp(intp, intp)"), compile_steps(dtype)

    def solve(queue: Indices, claimed: Indices, threads: int) -> None:
        crew = Crew(threads, poll)
        port = open_port(exact, crew, np.float64, native)
        orders = Orders(
            queue, len(queue), claimed, *problems[:3], *problems.box, beta, budgets, outcomes,
            rounding, roughness, port, open_port(fast, crew, dtype, native) if blur else port,
            float(tol), float(blur),
        )  # fmt: skip
        addresses, memory = allocate(int(sizes[queue[0]]), dtype)
        work = Workspace(crew.board, steps, int(blur > 0), *addresses)
        crew.run(compiled, crew.hold(orders), crew.hold(work, memory))

    numbers = numbers[np.argsort(-sizes[numbers], kind="stable")]
    times = np.square(sizes[numbers] + 100.0) * exact.cost
    threads = thread_count() if times.sum() > _THREADED_FROM else 1
    # A problem that would hold up the others gets all threads to itself.
    alone = int(np.count_nonzero(times > times.sum() / (2.5 * threads))) if threads > 1 else 0
    alone = alone if exact.thread_safe else len(numbers)
    if alone:
        helpers = min(threads - 1, sizes[numbers[0]] // _VARIABLES_FOR_A_HELPER) if native else 0
        solve(numbers[:alone], np.zeros(1, np.intp), 1 + helpers)
    if len(rest := numbers[alone:]):
        claimed = np.zeros(1, np.intp)
        run_all(lambda _: solve(rest, claimed, 1), range(min(threads, len(rest))))
