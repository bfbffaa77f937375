"""From the arguments of `k(X, Y)` to a Gram operator."""

from typing import Any

from kernelkit.data.read import align, read_table
from kernelkit.data.table import Table
from kernelkit.gram.operator import Gram
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import bind_kernel
from kernelkit.runtime.threads import team


def gram_between(kernel: Kernel, X: Any, Y: Any) -> Gram:
    """The operator for `kernel(X, Y)`, from users' input."""
    left = read_table(X)
    if Y is None:
        check_square(kernel, left)
        # Outside a team, BLAS's threads would wake to find a width, and then spin beside ours.
        resolve = kernel._resolve if kernel._is_resolved else team()(kernel._resolve)
        return bind_kernel(resolve(left, None), left).gram()
    if not kernel._is_resolved:
        raise ValueError(
            f"{kernel!r} depends on its training rows, so k(X, Y) is ambiguous; call "
            "kernel.resolve(X_train) first, and use the kernel that it returns for every matrix"
        )
    right = left if Y is X else read_table(Y, "Y")
    if kernel._is_pairwise:
        left = align(left, None, len(right), "Precomputed(), with a column for each row of Y,")
    elif Y is X and not kernel._has_user_values:
        return bind_kernel(kernel, left).gram()  # a function's asymmetry must not be mirrored away
    elif left.width != right.width and not (left.names and right.names):
        raise ValueError(f"X has {left.width} columns, but Y has {right.width}")
    else:
        left = align(left, right.names, right.width, "Y", kernel._columns_used(right))
    return bind_kernel(kernel, right).against(left)


def check_square(kernel: Kernel, table: Table) -> None:
    """Refuse a precomputed matrix of the wrong shape to train on."""
    if kernel._is_pairwise and len(table) != table.width:
        table.numbers()
        raise ValueError(
            f"Precomputed() needs a square Gram matrix, but X is {len(table)} × {table.width}"
        )
