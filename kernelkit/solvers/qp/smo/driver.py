"""Running compiled SMO on many problems, on as many threads as pays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.gram.compiled import UNIT, compiled_matrix
from kernelkit.gram.operator import Gram
from kernelkit.runtime.jit.pointers import aligned, shared_counter
from kernelkit.runtime.jit.records import compile_entry
from kernelkit.runtime.jit.spin_pool import SpinPool
from kernelkit.runtime.threads import run_all, thread_count
from kernelkit.solvers.linalg.precision import COARSER
from kernelkit.solvers.qp.optimality import Outcomes
from kernelkit.solvers.qp.problem import Problems
from kernelkit.solvers.qp.smo.outer_loop import Queue, solve_queue
from kernelkit.solvers.qp.smo.pair_steps import take_steps
from kernelkit.solvers.qp.smo.state import ActiveSet, Change, Solver, Variables, WorkingSet
from kernelkit.solvers.qp.smo.working_set import longest_row
from kernelkit.tuning import (
    SMO_OVERHEAD_VARIABLES,
    SMO_PROBLEMS_A_THREAD,
    SMO_THREADED_FROM,
    SMO_VARIABLES_A_HELPER,
)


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

    @classmethod
    def in_float64(cls, gram: Gram) -> "Matrices":
        """One operator for both uses."""
        return cls(exact=gram, descent=gram, float32_error=0.0, compiled=gram.is_compiled)

    @property
    def dtype(self) -> type:
        """The float type of `descent`."""
        return np.float32 if self.float32_error else np.float64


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
    exact = matrices.exact
    point_errors = rounding = exact.rounding()
    if matrices.float32_error:
        point_errors = np.sqrt(np.fmax(matrices.descent.rounding(), COARSER * rounding))
    # Compiled before other threads start, since they would only wait for it.
    outer_loop = compile_entry(solve_queue)
    compile_entry(take_steps, matrices.dtype)

    def queue_of(numbers: Indices) -> Queue:
        return Queue(
            numbers=numbers,
            taken=shared_counter(),
            starts=problems.starts,
            points=problems.points,
            targets=problems.targets,
            lower=problems.box.lower,
            upper=problems.box.upper,
            beta=beta,
            rounding=rounding,
            budgets=stopping.budgets,
            outcomes=outcomes,
        )

    def work_through(queue: Queue, size: int, threads: int) -> None:
        pool = SpinPool(threads, stopping.poll)
        pool.run(outer_loop, queue, _new_solver(matrices, pool, size, point_errors, stopping.tol))

    sizes = problems.sizes[numbers]
    order = (-sizes).argsort(kind="stable")
    numbers, sizes = numbers[order], sizes[order]
    threads, large = _share_threads(sizes, exact)
    if large:  # these are solved in turn, with all threads on each product
        size = int(sizes[0])
        helpers = min(threads - 1, size // SMO_VARIABLES_A_HELPER) if matrices.compiled else 0
        work_through(queue_of(numbers[:large]), size, 1 + helpers)
    if large < len(numbers):  # and these side by side, each on one thread
        queue, size = queue_of(numbers[large:]), int(sizes[large])
        run_all(lambda _: work_through(queue, size, 1), range(min(threads, len(queue.numbers))))


def _share_threads(sizes: Indices, gram: Gram) -> tuple[int, int]:
    """How many threads to use, and how many problems are so large as to hold up the others."""
    lengths = sizes + SMO_OVERHEAD_VARIABLES
    total = lengths.dot(lengths) * gram.cost
    threads = thread_count() if total > SMO_THREADED_FROM else 1
    if threads == 1 or not gram.thread_safe:
        return threads, len(sizes)
    times = np.square(lengths) * gram.cost
    return threads, int(np.count_nonzero(times > total / (SMO_PROBLEMS_A_THREAD * threads)))


def _new_solver(
    matrices: Matrices, pool: SpinPool, size: int, point_errors: Floats, tol: float
) -> Solver:
    """A solver with room for problems of up to `size` variables."""
    exact = descent = compiled_matrix(matrices.exact, pool, np.float64, matrices.compiled)
    if matrices.float32_error:
        descent = compiled_matrix(matrices.descent, pool, np.float32, matrices.compiled)
    side = longest_row(size)
    return Solver(
        pool=pool,
        exact=exact,
        descent=descent,
        float32_error=matrices.float32_error,
        point_errors=point_errors,
        take_steps=compile_entry(take_steps, matrices.dtype),
        tol=tol,
        variables=Variables.with_arrays(size),
        active=ActiveSet.with_arrays(size),
        working=WorkingSet.with_arrays(side, block=aligned((side, side), matrices.dtype)),
        change=Change.with_arrays(size + UNIT),
    )
