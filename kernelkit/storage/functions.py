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
from kernelkit.kernels.binding import BoundKernel, BoundRows, _Columns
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
        primal=function.primal,
        coefficients=function.coefficients,
        intercept=function.intercept,
        classes=function.labels,
    )


def read_function(fields: Fields, domain: Domain) -> Expansion:
    """The inverse of `function_fields`."""
    bound, intercept = (
        _anchors(fields.group("anchors"), domain),
        fields.floats("intercept", None),
    )
    fields.require(len(intercept), "intercept", "not be empty")
    count = anchor_count(bound)
    labels = None if fields.is_null("classes") else fields.indices("classes", count)
    if primal := fields.take("primal", bool):
        if not (isinstance(bound, BoundRows) and bound.plan.is_linear):
            fields.refuse("primal", "needs a linear kernel")
        constant = bound.plan.affine.constant
        terms = BoundRows(domain.kernel, bound.points).plan.affine.terms
        fields.require(constant >= 0, "primal", "go with a positive kernel")
        count = sum(_width(bound.points, term.value) for _, term in terms) + bool(constant)
    may_be_sparse = labels is not None and not primal
    coefficients = fields.floats("coefficients", count, len(intercept), or_sparse=may_be_sparse)
    return Expansion(bound, coefficients, intercept, primal, labels)


def baseline_fields(baseline: Any) -> Group:
    """The fields of what `explain` measures from."""
    if isinstance(baseline, Baseline):
        return Group(rows=_row_fields(baseline.rows), shares=baseline.shares)
    return Group(means=baseline)


def read_baseline(fields: Fields, domain: Domain, outputs: int) -> Any:
    """The inverse of `baseline_fields`."""
    if "means" in fields.left:
        return fields.floats("means", len(named_terms(domain.kernel)) + 1, outputs)
    rows = _rows(fields.group("rows"), domain)
    if domain.precomputed:
        rows.numbers()
    else:
        _readable(BoundRows(domain.kernel, Points(rows)))
    return Baseline(rows, fields.floats("shares", len(rows)))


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
    shape = anchor_count(bound), len(function.intercept)
    return Subspace(
        bound,
        fields.floats("shares", shape[0]),
        fields.floats("coefficients", *shape),
        fields.floats("scores", *shape),
        fields.floats("means", shape[0]),
    )


def anchor_count(bound: Any) -> int:
    """The number of rows that new ones are compared with."""
    return len(bound.points if isinstance(bound, BoundRows) else bound.columns)


def _anchor_fields(bound: Any) -> Group:
    if isinstance(bound, _Columns):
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
        return _Columns(columns)
    plain = _readable(BoundRows(domain.kernel, Points(_rows(fields.group("rows"), domain))))
    if fields.is_null("shifts"):
        return plain
    terms, shifts = plain.plan.affine.terms, {}
    for each in fields.items("shifts", Fields):
        place = int(each.whole("term", 0, len(terms) - 1))
        term = terms[place][1]
        each.require(is_dot_product(term) and place not in shifts, "term", "be a new linear term")
        features = each.indices("features", None, _width(plain.points, term.value))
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
    fields.require(count, "numbers", "have a row")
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
    for primitive in bound.plan.primitives:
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
