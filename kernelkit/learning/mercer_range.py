"""Keeping a learned formula a Mercer kernel.

The likelihood only needs the kernel plus the noise to be positive definite. So it can take a
parameter a little past the end of its range, as the p of exp(−rᵖ) past 2.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernelkit.kernels.base import Kernel
from kernelkit.kernels.parameters import continuous_parameters
from kernelkit.learning.coordinates import free_names, plain
from kernelkit.learning.objective import matrix_of
from kernelkit.learning.observations import Observations
from kernelkit.learning.options import Options
from kernelkit.mercer.proof import doubts
from kernelkit.mercer.search import is_positive, precision_of
from kernelkit.tuning import LEARNING_RETREATS


def values_within_range(
    start: Kernel, learned: Kernel, batch: Observations, options: Options
) -> dict[str, Any]:
    """Values nearer to the start, for the parameters that have made a kernel indefinite.

    It is empty if the kernel is positive on the batch, or if no such values make it so.
    """

    def is_mercer(kernel: Kernel) -> bool:
        matrix = matrix_of(kernel, batch, options.free_mean)
        return is_positive(matrix, precision_of(kernel), options.free_mean)

    if not doubts(learned):
        return {}
    parameters, free = continuous_parameters(start), free_names(start, options.fixed)
    names = [name for name in free if parameters[name].role in ("shape", "offset")]
    if not names or is_mercer(learned):
        return {}
    retreats = _retreats(start, learned, names)
    return next((values for values in retreats if is_mercer(learned.with_params(**values))), {})


def _retreats(start: Kernel, learned: Kernel, names: list[str]) -> Iterator[dict[str, Any]]:
    """Ever longer steps back: in each parameter alone, and then in all of them."""
    first, last = continuous_parameters(start), continuous_parameters(learned)
    for share in LEARNING_RETREATS:
        values = {}
        for name in names:
            given, found = np.array(first[name].value), np.array(last[name].value)
            values[name] = plain(share * given + (1 - share) * found)
            yield {name: values[name]}
        if len(names) > 1:
            yield values
