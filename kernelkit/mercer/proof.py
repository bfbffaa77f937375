"""Proving Mercer's condition from the closure rules."""

from kernelkit.kernels.base import Kernel
from kernelkit.kernels.compound import Compound
from kernelkit.kernels.opaque import Function
from kernelkit.mercer.report import abbreviated

_MOST_LISTED = 5


def doubts(kernel: Kernel) -> list[str]:
    """A sentence on each part that has no proof. With none, the kernel is proved."""
    found = dict.fromkeys(
        f"No proof for {abbreviated(part)}: {doubt}."
        for part in kernel._walk()
        if (doubt := part._doubt())
    )
    more = len(found) - _MOST_LISTED
    return list(found)[:_MOST_LISTED] + [f"Nor for {more} other parts."] * (more > 0)


def proof(kernel: Kernel) -> list[str]:
    """The facts and rules that prove a kernel with no doubts."""
    parts = list(kernel._walk())
    known = {type(p).__name__: None for p in parts if not isinstance(p, Compound | Function)}
    verb = "is a Mercer kernel" if len(known) == 1 else "are Mercer kernels"
    facts = [f"{', '.join(known)} {verb}."] if known else []
    facts += [f"{part!r} is one on your word." for part in parts if isinstance(part, Function)]
    rules = [part._rule for part in reversed(parts) if isinstance(part, Compound) and part._rule]
    return list(dict.fromkeys(facts + [f"{rule[0].upper()}{rule[1:]}." for rule in rules]))
