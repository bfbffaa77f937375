"""Upgrades the records of format version 1, which kernelkit 0.2.0 wrote, as they are decoded.

Those files hold more of the training rows than a model needs, and the rest is dropped here.
"""

from typing import Any

import attrs
import numpy as np

from kernelkit.data.table import Table
from kernelkit.fields import Fields
from kernelkit.gram.points import Points
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.binding import BoundColumns, BoundKernel, BoundRows
from kernelkit.kernels.parameters import roles
from kernelkit.model.expansion import Expansion
from kernelkit.model.explain import Baseline
from kernelkit.model.pca.subspace import Subspace


def upgrade(tag: str, fields: Fields) -> None:
    """Turn the fields of a record into those of version 2. Its parts are built already."""
    if tag == "standardized":  # a period was in standard deviations
        fields.values["periods"] = "period" in roles(fields.take("kernel", Kernel)).values()
    elif "parameters" in fields and not fields.is_null("fit"):
        fit = fields.group("fit")
        upgraded = _KernelFit.read(fit).attributes() if "function" in fit else {}
        for name, value in fit.take_rest().items():
            if value is not None or name == "scorer":
                upgraded[f"{name}_"] = value
        fields.values["fit"] = Fields(upgraded, fit.where)


@attrs.frozen
class _KernelFit:
    """The fit of a learner with a kernel, and the columns that it was fitted on."""

    fit: Fields
    kernel: Kernel
    width: int
    names: tuple[str, ...] | None

    @classmethod
    def read(cls, fit: Fields) -> "_KernelFit":
        names = None if fit.is_null("feature_names") else tuple(fit.items("feature_names", str))
        return cls(fit, fit.take("kernel", Kernel), int(fit.whole("n_features_in", 1)), names)

    def attributes(self) -> dict[str, Any]:
        """The attributes that are more than a field of the same name."""
        fit, fields = self.fit, self.fit.group("function")
        bound = self._bound(fields.group("anchors"))
        function = _function(fields, _reduced(bound))
        found = {
            "kernel_": self.kernel,
            "n_features_in_": self.width,
            "_column_names": self.names,
            "_expansion": function,
        }
        if "baseline" in fit:
            found["_baseline"] = self._baseline(fit.group("baseline"), function)
        if "subspace" in fit:
            found["_subspace"] = self._subspace(bound, function)
        if "landmarks" in fit and not fit.is_null("landmarks"):
            landmarks = fit.group("landmarks")
            found["landmarks_"] = self._users_rows(landmarks, "rows", bound)
            found["landmark_indices_"] = landmarks.take("indices")
        if "support_vectors" in fit:
            support = fit.indices("support", None)
            if fit.is_null("support_vectors"):
                fit.values["support_vectors"] = _centres_at(bound, support).as_array()
            vectors = self._users_rows(fit, "support_vectors", bound)
            if isinstance(function.bound, BoundRows):
                vectors = vectors[~np.isin(support, function.bound.points.table.origins)]
            found |= {"support_": support, "_other_support_vectors": vectors}
            found["shape_fit_"] = fit.whole("n_rows", 1), self.width
        return found

    def _bound(self, fields: Fields) -> BoundKernel:
        if self.kernel._is_pairwise:
            return BoundColumns.load_fields(fields)
        fields.values |= {"kernel": self.kernel, "centres": self._rows(fields.group("rows"))}
        return BoundRows.load_fields(fields)

    def _rows(self, fields: Fields) -> Table:
        fields.array("numbers", "float64", None, self.width, or_sparse=True)
        fields.values["names"] = None if self.kernel._is_pairwise else self.names
        return Table.load_fields(fields)

    def _baseline(self, fields: Fields, function: Expansion) -> Baseline:
        if "means" in fields:
            return Baseline.load_fields(fields)
        rows = self._rows(fields.group("rows"))
        if self.kernel._is_pairwise:
            rows.numbers()
        else:
            BoundRows(self.kernel, Points(rows)).check_centres()
        rows = rows.reduced_to(self.kernel._columns_used(rows))
        return Baseline((function, rows, fields.floats("shares", len(rows))))

    def _subspace(self, bound: BoundKernel, function: Expansion) -> Subspace | None:
        if self.fit.is_null("subspace"):
            return None
        fields = self.fit.group("subspace")
        if not fields.is_null("anchors"):
            bound = self._bound(fields.group("anchors"))
        fields.values["bound"] = bound
        subspace = Subspace.load_fields(fields)
        even = np.ones(len(subspace.shares))
        subspace = attrs.evolve(subspace, bound=_reduced(subspace.bound, even))
        if function.explicit and subspace.bound.is_affine:
            return subspace.without_training_rows()
        return subspace

    def _users_rows(self, fields: Fields, name: str, bound: BoundKernel) -> Any:
        """An attribute's rows, without the columns that the kernel does not read."""
        if not isinstance(bound, BoundRows):
            return fields.take(name)
        rows = fields.array(name, "float64 object", None, self.width, or_sparse=True)
        return Table(rows).reduced_to(self.kernel._columns_used(bound.points.table)).values


def _function(fields: Fields, bound: BoundKernel) -> Expansion:
    fields.values |= {"bound": bound, "explicit": [], "labels": fields.take("classes")}
    if fields.take("primal", bool):
        if not (isinstance(bound, BoundRows) and bound.plan.is_linear):
            fields.refuse("primal", "needs a linear kernel")
        fields.values |= _explicit_fields(fields, bound)
    return Expansion.load_fields(fields)


def _explicit_fields(fields: Fields, bound: BoundRows) -> dict[str, Any]:
    """The coefficients had a row for each entry of each √w φ(x), and last for √constant."""
    constant, intercept = bound.plan.affine.constant, fields.floats("intercept", "outputs")
    fields.require(constant >= 0, "primal", "go with a positive kernel")
    widths = [bound.points.checked_width(term.value) for _, term in bound.terms]
    coefficients = fields.floats("coefficients", sum(widths) + bool(constant), "outputs")
    *parts, last = np.split(coefficients, np.cumsum(widths, dtype=int))
    explicit = [
        Fields({"term": place, "weights": np.sqrt(weight) * parts[place]}, fields.where)
        for place, (weight, _) in enumerate(bound.terms)
    ]
    return {
        "bound": bound.take(np.arange(0)),
        "coefficients": coefficients[:0],
        "intercept": intercept + np.sqrt(constant) * last.sum(axis=0),
        "explicit": explicit,
        "labels": None,
    }


def _reduced(bound: Any, weights: Any = None) -> Any:
    """The same kernel, on centres without the columns that it does not read."""
    if not isinstance(bound, BoundRows):
        return bound
    table = bound.points.table
    return bound.at(table.reduced_to(bound.kernel._columns_used(table), weights))


def _centres_at(bound: BoundKernel, support: Any) -> Table:
    if isinstance(bound, BoundRows):
        table = bound.points.table.from_origins(support)
        if len(table) == len(support) == len(bound):
            return table
    raise ValueError("support must be the positions of the centres")
