"""Records for kernels. They are rebuilt by their own constructors, which check the parameters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelkit.kernels.algebra import Exponential, Normalized, Power, Product, Scaled, Sum, scale
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.distance import RBF, Matern, Periodic, RationalQuadratic
from kernelkit.kernels.dot_product import Cosine, Linear, Polynomial, Sigmoid
from kernelkit.kernels.opaque import Precomputed
from kernelkit.kernels.other import Chi2, Constant, Intersection, Laplacian, Tanimoto
from kernelkit.kernels.parameters import roles
from kernelkit.kernels.standardized import Standardized
from kernelkit.kernels.text import Overlap, Spectrum, Subsequence
from kernelkit.kernels.wrappers import Named, On
from kernelkit.storage.fields import Fields
from kernelkit.storage.tree import Group, Record


def _attributes(*names: str) -> Callable[[Any], dict[str, Any]]:
    def fields(kernel: Any) -> dict[str, Any]:
        values = {name: getattr(kernel, name) for name in names}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    return fields


def _base(tag: str, kind: type, *names: str) -> Record:
    def build(fields: Fields) -> Any:
        return kind(**{name: fields.take(name, int, float, str, list) for name in names})

    return Record(tag, (kind,), _attributes(*names), build)


def _joined(tag: str, kind: type, name: str) -> Record:
    def build(fields: Fields) -> Any:
        parts = fields.items(name, Kernel)
        fields.require(len(parts) > 1, name, "hold two kernels or more")
        return kind(tuple(parts))

    return Record(tag, (kind,), _attributes(name), build)


def _wrapper(tag: str, kind: type, wrap: Callable[..., Kernel], **arguments: type) -> Record:
    def build(fields: Fields) -> Kernel:
        return wrap(fields.take("kernel", Kernel), *map(fields.take, arguments, arguments.values()))

    return Record(tag, (kind,), _attributes("kernel", *arguments), build)


def _standardized_fields(kernel: Standardized) -> dict[str, Any]:
    moments = None
    if kernel.moments is not None:
        columns, means, deviations = ([each[k] for each in kernel.moments] for k in range(3))
        moments = Group(columns=columns, means=np.array(means), deviations=np.array(deviations))
    return {"kernel": kernel.kernel, "moments": moments, "periods": kernel.periods}


def _standardized(fields: Fields) -> Any:
    kernel = fields.take("kernel", Kernel)
    is_resolved = not fields.is_null("moments")
    if "periods" in fields.left:
        periods = fields.take("periods", bool)
    else:  # format version 1, whose periods were in standard deviations
        periods = is_resolved and "period" in roles(kernel).values()
    if not is_resolved:
        return kernel.standardized(periods=periods)
    moments = fields.group("moments")
    columns = moments.items("columns", int, str)
    moments.require(len(set(columns)) == len(columns), "columns", "be distinct")
    numbers = (moments.floats(name, len(columns)).tolist() for name in ("means", "deviations"))
    given = dict(zip(columns, zip(*numbers, strict=True), strict=True))
    return kernel.standardized(given, periods=periods)


RECORDS = [
    _base("linear", Linear),
    _base("polynomial", Polynomial, "degree", "gamma", "coef0"),
    _base("sigmoid", Sigmoid, "gamma", "coef0"),
    _base("cosine", Cosine),
    _base("rbf", RBF, "gamma"),
    _base("matern", Matern, "nu", "length_scale"),
    _base("rational_quadratic", RationalQuadratic, "alpha", "length_scale"),
    _base("periodic", Periodic, "period", "length_scale"),
    _base("laplacian", Laplacian, "gamma"),
    _base("chi2", Chi2, "gamma"),
    _base("intersection", Intersection),
    _base("tanimoto", Tanimoto),
    _base("constant", Constant, "value"),
    _base("overlap", Overlap),
    _base("spectrum", Spectrum, "length"),
    _base("subsequence", Subsequence, "length", "decay"),
    _base("precomputed", Precomputed),
    _joined("sum", Sum, "terms"),
    _joined("product", Product, "factors"),
    _wrapper("scaled", Scaled, scale, weight=float),
    _wrapper("power", Power, Power, exponent=int),
    _wrapper("exp", Exponential, Exponential),
    _wrapper("normalized", Normalized, Normalized),
    _wrapper("on", On, Kernel.on, columns=list),
    _wrapper("named", Named, Kernel.named, name=str),
    Record("standardized", (Standardized,), _standardized_fields, _standardized),
]
