"""`coef_`: the weight of each input column, for a kernel that is linear in them."""

from typing import Any

import attrs
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from kernelkit.arrays import Floats
from kernelkit.data.table import as_dense
from kernelkit.gram.points import Points
from kernelkit.kernels.binding import BoundRows


def column_weights(learner: Any) -> Floats:
    """A row for each output: its slope along each column, in the column's own unit."""
    check_is_fitted(learner)
    function, bound = learner._expansion, learner._expansion.bound
    if not (isinstance(bound, BoundRows) and bound.is_affine):
        raise AttributeError("coef_ exists only for a kernel that is linear in X; see explain()")
    table = bound.points.table
    total = np.zeros((len(function.intercept), table.width))
    # The slopes of affine maps are the same at any rows, so zeros will do.
    zeros = Points(
        attrs.evolve(table, values=sparse.csr_array(total.shape), other={}, row_ids=None)
    )
    for place, (weight, term) in enumerate(bound.terms):
        if place in function.explicit:
            slopes = function.explicit[place].T
        else:
            slopes = weight * as_dense(function.coefficients.T @ bound.points.features(term.value))
        view = term.value.view
        for end in reversed(range(len(view))):
            slopes = view[end].pullback(zeros.view(view[:end]), slopes)
        total += slopes
    return total
