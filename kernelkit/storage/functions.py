"""The parts of a fit that are evaluated on new rows: the function, its baseline and its subspace.

Whatever is loaded here goes on to compiled code, so each part is checked against the others.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kernelkit.data.table import Table
from kernelkit.data.tokens import Categories, Substrings
from kernelkit.data.transforms import Rescale
from kernelkit.gram.plan import InverseRootDiagonal, Primitive, is_dot_product
from kernelkit.gram.points import Points
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundColumns, BoundKernel, BoundRows
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.parameters import named_terms
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import Baseline
from kernelkit.model.subspace import Subspace
from kernelkit.storage.fields import Fields
from kernelkit.storage.tree import Group

_TOKEN_COLUMNS = 2**62


class Domain(NamedTuple):
    """The resolved kernel of a fit, and the columns that it was fitted on."""

    kernel: Kernel
    width: int
    names: tuple[str, ...] | None

    @property
    def precomputed(self) -> bool:
        """Whether the columns are those of a Gram matrix."""
        return isinstance(self.kernel, Precomputed)


def function_fields(function: Expansion) -> Group:
    """The fields of f(x) = Σᵢ cᵢ k(x, aᵢ) + b."""
    return Group(
        anchors=_anchor_fields(function.bound),
        explicit=[Group(term=term, weights=own) for term, own in function.explicit.items()],
        coefficients=function.coefficients,
        intercept=function.intercept,
        classes=function.labels,
    )


def read_function(fields: Fields, domain: Domain) -> Expansion:
    """The inverse of `function_fields`."""
    bound = _anchors(fields.group("anchors"), domain)
    intercept = fields.floats("intercept", None)
    fields.require(len(intercept), "intercept", "not be empty")
    count, outputs = len(bound), len(intercept)
    labels = None if fields.is_null("classes") else fields.indices("classes", count)
    if "primal" in fields.left and fields.take("primal", bool):  # version 1
        if not (isinstance(bound, BoundRows) and bound.plan.is_linear):
            fields.refuse("primal", "needs a linear kernel")
        constant = bound.plan.affine.constant
        fields.require(constant >= 0, "primal", "go with a positive kernel")
        width = sum(_width(bound.points, term.value) for _, term in bound.terms) + bool(constant)
        none = np.empty((0, outputs))
        explicit, added = bound.explicit_weights(
            none, fields.floats("coefficients", width, outputs)
        )
        return Expansion(bound.take(np.arange(0)), none, intercept + added, explicit)
    explicit = {}
    for each in fields.items("explicit", Fields) if "explicit" in fields.left else ():
        if not isinstance(bound, BoundRows):
            fields.refuse("explicit", "needs a linear kernel")
        place = int(each.whole("term", 0, len(bound.terms) - 1))
        each.require(is_dot_product(bound.terms[place][1]), "term", "be a linear term")
        explicit[place] = each.floats("weights", None, outputs)
    coefficients = fields.floats("coefficients", count, outputs, or_sparse=labels is not None)
    return Expansion(bound, coefficients, intercept, explicit, labels)


def baseline_fields(baseline: Baseline) -> Group:
    """The fields of what `explain` measures from."""
    return Group(means=baseline.means())


def read_baseline(fields: Fields, domain: Domain, function: Expansion) -> Baseline:
    """The inverse of `baseline_fields`."""
    if "means" in fields.left:
        shape = len(named_terms(domain.kernel)) + 1, len(function.intercept)
        return Baseline(fields.floats("means", *shape))
    rows = _rows(fields.group("rows"), domain)  # version 1
    if domain.precomputed:
        rows.numbers()
    else:
        _readable(BoundRows(domain.kernel, Points(rows)))
    return Baseline((function, rows, fields.floats("shares", len(rows))))


def subspace_fields(subspace: Subspace, function: Expansion) -> Group:
    """The fields of kernel PCA's subspace. Its anchors are null if they are the function's."""
    return Group(
        anchors=None if subspace.bound is function.bound else _anchor_fields(subspace.bound),
        shares=subspace.shares,
        coefficients=subspace.coefficients,
        scores=subspace.scores,
        means=subspace.means,
    )


def read_subspace(fields: Fields, domain: Domain, function: Expansion) -> Subspace:
    """The inverse of `subspace_fields`."""
    shared = fields.is_null("anchors")
    bound = function.bound if shared else _anchors(fields.group("anchors"), domain)
    if not isinstance(bound, BoundRows):
        fields.refuse("anchors", "must be rows, which Precomputed() has none of")
    shape = len(bound), len(function.intercept)
    return Subspace(
        bound,
        fields.floats("shares", shape[0]),
        fields.floats("coefficients", *shape),
        fields.floats("scores", *shape),
        fields.floats("means", shape[0]),
    )


def _anchor_fields(bound: Any) -> Group:
    if isinstance(bound, BoundColumns):
        return Group(columns=bound.columns)
    shifts = bound.shifts and [
        Group(term=term, features=rescale.positions, shift=rescale.shift)
        for term, rescale in bound.shifts.items()
    ]
    rows = _row_fields(bound.points.table)
    return Group(rows=rows, shifts=None if shifts is None else list(shifts))


def _anchors(fields: Fields, domain: Domain) -> BoundKernel:
    if domain.precomputed:
        columns = fields.indices("columns", None, domain.width)
        fields.require(len(columns), "columns", "not be empty")
        return BoundColumns(columns)
    plain = _readable(BoundRows(domain.kernel, Points(_rows(fields.group("rows"), domain))))
    if fields.is_null("shifts"):
        return plain
    terms, shifts = plain.plan.affine.terms, {}
    for each in fields.items("shifts", Fields):
        place = int(each.whole("term", 0, len(terms) - 1))
        term = terms[place][1]
        each.require(is_dot_product(term) and place not in shifts, "term", "be a new linear term")
        width = _width(plain.points, term.value) if len(plain) else _TOKEN_COLUMNS
        features = each.indices("features", None, width)
        each.require((np.diff(features) > 0).all(), "features", "ascend")
        shifts[place] = Rescale(
            features, each.floats("shift", len(features)), np.ones(len(features))
        )
    return BoundRows(domain.kernel, plain.points, shifts)


def _row_fields(table: Table) -> Group:
    objects = [Group(column=int(at), values=values) for at, values in sorted(table.other.items())]
    return Group(numbers=table.values, objects=objects, positions=table.row_ids)


def _rows(fields: Fields, domain: Domain) -> Table:
    numbers = fields.array("numbers", "float64", None, domain.width, or_sparse=True)
    count, other = numbers.shape[0], {}
    for each in fields.items("objects", Fields):
        column = int(each.whole("column", 0, domain.width - 1))
        other[column] = each.array("values", "object", count)
    if sparse.issparse(numbers):
        fields.require(not other, "objects", "be empty beside sparse numbers")
    else:
        numbers = np.ascontiguousarray(numbers)
    positions = None if fields.is_null("positions") else fields.indices("positions", count)
    return Table(numbers, None if domain.precomputed else domain.names, other, positions)


def _readable(bound: BoundRows) -> BoundRows:
    """Raise now what the kernel would on meeting these rows: a missing column, NaN, no text."""
    for primitive in bound.plan.primitives if len(bound) else ():
        _width(bound.points, primitive)
    return bound


def _width(points: Points, primitive: Primitive) -> int:
    """The number of features that a primitive sees, once the rows are known to suit it.

    It stops short of the steps whose work is out of proportion to the size of the rows.
    """
    last = primitive.view[-1] if primitive.view else None
    if isinstance(last, InverseRootDiagonal):
        return 1
    if not isinstance(last, Categories | Substrings):
        return int(points.features(primitive).shape[1])
    table = points.view(primitive.view[:-1])
    if isinstance(last, Categories):
        last(Table(table.values.data[:, None]) if sparse.issparse(table.values) else table)
    return _TOKEN_COLUMNS
