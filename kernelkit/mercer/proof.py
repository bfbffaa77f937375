"""Proving Mercer's condition from the closure rules."""

from kernelkit.kernels.base import Kernel
from kernelkit.mercer.report import abbreviated

_MOST_LISTED = 5


def doubts(kernel: Kernel) -> list[str]:
    """A sentence on each part that has no proof. With none, the kernel is proved."""
    found = dict.fromkeys(
        f"No proof for {abbreviated(part)}: {doubt}."
        for part in kernel._walk()
        if (doubt := part._doubt())
    )
    sentences = list(found)[:_MOST_LISTED]
    if len(found) > _MOST_LISTED:
        sentences.append(f"Nor for {len(found) - _MOST_LISTED} other parts.")
    return sentences


def proof(kernel: Kernel) -> list[str]:
    """The facts and rules that prove a kernel with no doubts."""
    parts = list(kernel._walk())
    bases = [part for part in parts if not part._parts]
    known = dict.fromkeys(type(base).__name__ for base in bases if not base._has_user_values)
    verb = "is a Mercer kernel" if len(known) == 1 else "are Mercer kernels"
    facts = [f"{', '.join(known)} {verb}."] if known else []
    facts += [f"{base!r} is one on your word." for base in bases if base._has_user_values]
    rules = [part._rule for part in reversed(parts) if part._rule]
    return list(dict.fromkeys(facts + [f"{rule[0].upper()}{rule[1:]}." for rule in rules]))
