"""The record of a registered class, unless it writes its own."""

import inspect
from functools import cached_property  # noqa: TID251
from typing import Any

import attrs

from kernelkit.fields import NONE, Fields, Group, Unstorable
from kernelkit.kernels.base import Kernel

_OUTPUTS = (None, "default", "pandas", "polars")


def fields_of(value: Any) -> dict[str, Any]:
    """The fields that stand for an object in a file."""
    if hasattr(value, "save_fields"):
        return dict(value.save_fields())
    if _is_value(type(value)):
        return {field.alias: getattr(value, field.name) for field in _saved_fields(type(value))}
    if hasattr(value, "get_params") and not isinstance(value, Kernel):
        parameters = value.get_params(deep=False)
    else:
        names = inspect.signature(type(value)).parameters
        missing = Unstorable("the constructor must store it under its own name, or see `register`")
        parameters = {name: getattr(value, name, missing) for name in names}
    fit = {name: own for name, own in _attributes(value).items() if name not in parameters}
    output = fit.pop("_sklearn_output_config", {}).get("transform")
    if _is_fitted(fit) and hasattr(value, "save_fit"):
        value.save_fit(fit)
    return {"parameters": Group(parameters) or None, "output": output, "fit": Group(fit) or None}


def build(kind: Any, fields: Fields) -> Any:
    """The inverse of `fields_of`. The class's own constructor makes the object."""
    if hasattr(kind, "load_fields"):
        return kind.load_fields(fields)
    if _is_value(kind):
        return kind(**{field.alias: _argument(fields, field) for field in _saved_fields(kind)})
    model = kind(**fields.take_group("parameters"))  # a newer parameter keeps its default
    output = fields.take("output", NONE, str)
    fields.require(output in _OUTPUTS, "output", f"be one of {_OUTPUTS}")
    if output is not None:
        fields.require(hasattr(model, "set_output"), "output", "be null for this learner")
        model.set_output(transform=output)
    fit = fields.take_group("fit")
    for name, value in fit.items():
        if name.startswith("__") or callable(getattr(kind, name, None)):
            fields.refuse(f"fit.{name:.60}", "would hide a method")
        object.__setattr__(model, name, value)
    if _is_fitted(fit) and hasattr(model, "load_fit"):
        model.load_fit(Fields(_attributes(model), f"{fields.where}.fit"))
    return model


def _is_value(kind: type) -> bool:
    """Whether a class's constructor is given all that it will ever hold."""
    return attrs.has(kind) and not hasattr(kind, "fit")


def _is_fitted(attributes: dict[str, Any]) -> bool:
    return any(name.endswith("_") for name in attributes)  # scikit-learn's convention


def _saved_fields(kind: Any) -> list[Any]:
    return [each for each in attrs.fields(kind) if each.init and each.metadata.get("saved", True)]


def _argument(fields: Fields, field: Any) -> Any:
    if field.type in (Kernel, "Kernel"):
        return fields.take(field.alias, Kernel)
    return fields.take(field.alias)


def _attributes(value: Any) -> dict[str, Any]:
    """What an object holds in its dict and its slots, without its cached properties."""
    state = object.__getstate__(value)
    parts: Any = state if isinstance(state, tuple) else [state]
    return {
        name: own
        for part in filter(None, parts)
        for name, own in part.items()
        if not isinstance(inspect.getattr_static(type(value), name, None), cached_property)
    }
