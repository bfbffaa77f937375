"""How a compiled solver uses a symmetric Gram operator: `fill_block` and `add_product`.

Each hands a `Job` to the operator's compiled task. An operator with none is called back in Python.
"""

from typing import Any

import numpy as np

from kernelkit.gram.operator import Gram
from kernelkit.runtime.jit.compiler import subroutine
from kernelkit.runtime.jit.pointers import as_array, untyped
from kernelkit.runtime.jit.records import DoubleMatrix, IntegerVector, RealMatrix, Record, Singles
from kernelkit.runtime.jit.spin_pool import SpinPool, Task, share_out
from kernelkit.tuning import POOL_MIRROR_FROM_COST, POOL_POINT_COST, POOL_SPAN_TIME

#: Tasks start at multiples of this, and a product may write that much past its last point.
UNIT = 64


class Job(Record):
    """What is wanted of K[rows[top:bottom]][:, points]. A task covers a span of the points.

    If `factors` has no rows, it writes the entries to `block`, and fails if one is not finite.
    Otherwise it adds factors @ entries to `product`. With `mirrored`, the rows and the points are
    the same, and an entry may count for its image too. The images' products go to `images`.
    """

    rows: IntegerVector = None
    points: IntegerVector = None
    top: int = 0
    bottom: int = 0
    mirrored: bool = False
    block: RealMatrix = None
    factors: RealMatrix = None
    product: DoubleMatrix = None
    images: DoubleMatrix = None


class CompiledMatrix(Record):
    """An operator as compiled code holds it."""

    pool: SpinPool
    task: Task
    job: Job
    cost: float  # nanoseconds an entry
    calls_python: bool
    is_float32: bool
    float32_factors: Singles


def compiled_matrix(gram: Gram, pool: SpinPool, dtype: Any, compiled: bool) -> CompiledMatrix:
    """An operator whose blocks are in `dtype`. Unless `compiled`, it is called through Python."""
    job = Job()
    if compiled:
        task = gram.compiled_task(pool.threads)
    else:
        task = Task(function=pool.callback(lambda: _do_in_python(gram, job, dtype)), contexts=[job])
    return CompiledMatrix(
        pool=pool,
        task=task,
        job=job,
        cost=gram.cost,
        calls_python=not compiled,
        is_float32=dtype is np.float32,
        float32_factors=np.empty(len(gram), np.float32),
    )


def _do_in_python(gram: Gram, job: Job, dtype: Any) -> None:
    points = job.view("points", np.intp).copy()
    factors = job.view("factors", dtype).astype(np.float64)
    if len(factors):
        product = gram.matmul(factors[0], points, job.view("rows", np.intp).copy())
        job.view("product", np.float64)[0, : len(points)] += product
    else:
        with np.errstate(over="ignore"):
            job.view("block", dtype)[:, : len(points)] = gram.block(points, points)


@subroutine
def fill_block(matrix: CompiledMatrix, points: Any, block: Any) -> None:
    """Write K[points][:, points] to the first columns of `block`, in the matrix's float type."""
    job = matrix.job
    job.rows = job.points = points
    job.block = block
    job.factors = as_array(untyped(matrix.float32_factors), 0, 0)
    job.mirrored = matrix.cost > POOL_MIRROR_FROM_COST
    _run(matrix)


@subroutine
def add_product(matrix: CompiledMatrix, factors: Any, rows: Any, points: Any, out: Any) -> None:
    """Add factors @ K[rows][:, points] to `out`. Both `factors` and `out` point to float64."""
    job = matrix.job
    job.rows, job.points = rows, points
    if matrix.is_float32:
        for k in range(len(rows)):
            matrix.float32_factors[k] = factors[k]
    own_factors = untyped(matrix.float32_factors) if matrix.is_float32 else untyped(factors)
    job.factors = as_array(own_factors, 1, len(rows))
    job.product = as_array(out, 1, len(points) + UNIT)
    job.mirrored = False
    _run(matrix)


@subroutine
def _run(matrix: CompiledMatrix) -> None:
    job = matrix.job
    job.bottom = len(job.rows)
    cost = len(job.rows) * matrix.cost + POOL_POINT_COST
    length = len(job.points)
    span = length if matrix.calls_python else UNIT * (1 + int(POOL_SPAN_TIME / (UNIT * cost)))
    share_out(matrix.pool, matrix.task, untyped(job), length, span, cost)
