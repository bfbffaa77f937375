"""The names of a kernel's parameters, and changing them by those names."""

import difflib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs

from kernelkit.kernels.algebra import Product, Scaled, Sum, scale, split_weight
from kernelkit.kernels.base import Kernel
from kernelkit.kernels.compound import Compound, Wrapper
from kernelkit.kernels.validation import role_of
from kernelkit.kernels.wrappers import Mapped, Named

#: Receives a parameter's full name, value and role, and returns the value that it should have.
Visit = Callable[[str, Any, str | None], Any]


class Parameter(NamedTuple):
    """A parameter's value and its role."""

    value: Any
    role: str | None


def get_params(kernel: Kernel) -> dict[str, Any]:
    """Every parameter by name."""
    return {name: value for name, (value, _) in _values_and_roles(kernel).items()}


def roles(kernel: Kernel) -> dict[str, str | None]:
    """Every parameter's role by name, as `parameter` describes them; `None` if undeclared."""
    return {name: role for name, (_, role) in _values_and_roles(kernel).items()}


def continuous_parameters(kernel: Kernel) -> dict[str, Parameter]:
    """The parameters of a resolved kernel that have a derivative, with the weight of the whole.

    Floats without a role count as a "shape" if they are positive, and otherwise as an "offset".
    """
    found = {}
    weighted = not (isinstance(kernel, Sum) or kernel._is_pairwise)
    for name, (value, role) in _values_and_roles(kernel, weighted).items():
        numbers = value if isinstance(value, tuple) else (value,)
        if role is None and numbers and all(isinstance(number, float) for number in numbers):
            role = "shape" if min(numbers) > 0 else "offset"
        if role not in (None, "fixed"):
            found[name] = Parameter(value, role)
    return found


def _values_and_roles(kernel: Kernel, weighted: bool = False) -> dict[str, Parameter]:
    found: dict[str, Parameter] = {}

    def record(name: str, value: Any, role: str | None) -> Any:
        found[name] = Parameter(value, role)
        return value

    _rewrite(kernel, "", record, weighted or isinstance(kernel, Scaled))
    return found


def with_params(kernel: Kernel, changes: dict[str, Any]) -> Kernel:
    """A copy with the named parameters changed."""
    unused = dict(changes)
    changed = _rewrite(
        kernel,
        "",
        lambda name, value, _: unused.pop(name, value),
        weighted=not isinstance(kernel, Sum),
    )
    for name in unused:
        known = list(get_params(kernel))
        nearest = known if len(known) <= 20 else difflib.get_close_matches(name, known, 10, 0)
        raise ValueError(f"Invalid parameter {name!r}: the kernel's parameters include {nearest}")
    return changed


def part_names(parts: Sequence[Kernel]) -> list[str]:
    """What each part of a sum or product goes by: its own name, else its class, with a number."""
    given, kinds = zip(*map(_identify, parts), strict=True)
    taken = set(given)
    unnamed = Counter(kind for name, kind in zip(given, kinds, strict=True) if name is None)
    numbers: Counter[str] = Counter()
    names = []
    for name, kind in zip(given, kinds, strict=True):
        if name is None:
            name = kind if unnamed[kind] == 1 else None
            while name in taken:
                numbers[kind] += 1
                name = f"{kind}{numbers[kind]}"
            taken.add(name)
        names.append(name)
    return names


def named_terms(kernel: Kernel) -> dict[str, Kernel]:
    """Kernels that add up to `kernel`, by the names that their parameters go by."""
    wrappers, inner = _peeled(kernel)
    if not isinstance(inner, Sum):
        return {part_names([kernel])[0]: kernel}
    terms = list(inner.terms)
    for wrapper in wrappers:
        terms = [wrapper._with_parts([term]) for term in terms]
    return dict(zip(part_names(inner.terms), terms, strict=True))


def term_weights(kernel: Kernel) -> dict[str, float]:
    """The factor on each term of a sum, by name. Any other kernel is its own only term."""
    inner = _peeled(kernel)[1]
    terms = inner.terms if isinstance(inner, Sum) else (kernel,)
    return {name: split_weight(t)[0] for name, t in zip(part_names(terms), terms, strict=True)}


def with_term_weights(kernel: Kernel, weights: Sequence[float]) -> Kernel:
    """A copy with these factors on the terms of its sum, and none on the whole."""
    wrappers, inner = _peeled(kernel)
    if not isinstance(inner, Sum):
        return scale(split_weight(kernel)[1], weights[0])
    pairs = zip(inner.terms, weights, strict=True)
    inner = Sum(tuple(scale(split_weight(term)[1], weight) for term, weight in pairs))
    for wrapper in wrappers:
        inner = inner if isinstance(wrapper, Scaled) else wrapper._with_parts([inner])
    return inner


def isolated_parts(kernel: Kernel, prefix: str = "") -> dict[str, Kernel]:
    """Each base kernel with only the maps that lead to it, by its parameters' prefix."""
    if not isinstance(kernel, Compound):
        return {prefix: kernel}
    found = {}
    for part, own in zip(kernel._parts, _prefixes(kernel, prefix), strict=True):
        for name, base in isolated_parts(part, own).items():
            found[name] = kernel._with_parts([base]) if isinstance(kernel, Mapped) else base
    return found


def _peeled(kernel: Kernel) -> tuple[list[Wrapper], Kernel]:
    """The wrappers that distribute over a sum, innermost first, and what they hold."""
    wrappers, inner = list[Wrapper](), kernel
    while isinstance(inner, Scaled | Named | Mapped):
        wrappers, inner = [inner, *wrappers], inner.kernel
    return wrappers, inner


def _prefixes(kernel: Compound, prefix: str) -> list[str]:
    if isinstance(kernel, Sum | Product):
        return [f"{prefix}{name}__" for name in part_names(kernel._parts)]
    return [prefix]


def _identify(kernel: Kernel) -> tuple[str | None, str]:
    """The outermost name among a kernel's wrappers, and the class under them."""
    name = None
    while isinstance(kernel, Wrapper):
        if name is None and isinstance(kernel, Named):
            name = kernel.name
        kernel = kernel.kernel
    return name, type(kernel).__name__.lower()


def _rewrite(kernel: Kernel, prefix: str, visit: Visit, weighted: bool) -> Kernel:
    """Rebuild a kernel with each parameter as `visit` returns it."""
    if weighted and not _has_own_weight(kernel):
        weight, rest = split_weight(kernel)
        rest = _rewrite(rest, prefix, visit, weighted=False)
        return scale(rest, visit(f"{prefix}weight", weight, "weight"))
    fields = kernel._fields
    if isinstance(kernel, Compound):
        old = kernel._parts
        new = [
            _rewrite(part, own, visit, weighted=isinstance(kernel, Sum))
            for part, own in zip(old, _prefixes(kernel, prefix), strict=True)
        ]
        fields = [field for field in fields if field.name in kernel._own_parameters]
        kernel = kernel if all(map(lambda a, b: a is b, old, new)) else kernel._with_parts(new)
    changes = {}
    for field in fields:
        value = getattr(kernel, field.name)
        if (visited := visit(prefix + field.alias, value, role_of(field, value))) is not value:
            changes[field.alias] = visited
    return attrs.evolve(kernel, **changes) if changes else kernel  # type: ignore[misc]


def _has_own_weight(kernel: Kernel) -> bool:
    """Whether a user's kernel has a field called `weight`, which then keeps that name."""
    while isinstance(kernel, Wrapper):
        kernel = kernel.kernel
    return any(field.alias == "weight" for field in kernel._fields)
