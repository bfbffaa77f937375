"""Reading a formula as a constant plus a weighted sum of terms."""

from typing import NamedTuple

import numpy as np

from kernelkit.formula.expression import NUMBER, Expression, as_expression, walk


class Affine(NamedTuple):
    """`constant + Σ weight · term`, where no term is a sum or a multiple of anything."""

    constant: float
    terms: list[tuple[float, Expression]]

    def expression(self) -> Expression:
        """The sum as a formula."""
        parts = [weight * term for weight, term in self.terms]
        if self.constant or not parts:
            parts.append(as_expression(self.constant))
        return sum(parts[1:], parts[0])  # type: ignore[no-any-return]


def as_affine(root: Expression) -> Affine:
    """Open the outermost sums and scalings of a formula."""
    weights = {id(root): 1.0}
    constant, terms = 0.0, []
    for node in reversed(list(walk(root))):
        if id(node) not in weights:
            continue
        weight = weights[id(node)]
        if node.operation is NUMBER:
            constant += weight * node.value
        elif shares := _shares(node):
            for share, operand in shares:
                weights[id(operand)] = weights.get(id(operand), 0.0) + weight * share
        else:
            terms.append((weight, node))
    return Affine(constant, terms[::-1])


def _shares(node: Expression) -> list[tuple[float, Expression]]:
    """The node as a weighted sum of its operands, or nothing if it is not one."""
    if node.operation is np.add:
        return [(1.0, operand) for operand in node.operands]
    if node.operation is np.multiply:
        for factor, other in (node.operands, node.operands[::-1]):
            if factor.operation is NUMBER:
                return [(factor.value, other)]
    return []
