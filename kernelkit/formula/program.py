"""A formula as a flat list of steps, and its evaluation by NumPy."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from kernelkit.formula.expression import INPUT, NUMBER, Expression, walk


class Step(NamedTuple):
    """An operation on the results of earlier steps. A leaf holds the index of its value."""

    operation: Any
    operands: tuple[int, ...]


@attrs.frozen(eq=False)
class Program:
    """The steps of a formula, whose last gives its value.

    The numbers stand apart from the steps, so that formulas of one shape share compiled code.
    """

    steps: tuple[Step, ...]
    inputs: tuple[Any, ...]
    numbers: tuple[float, ...]
    labels: tuple[object, ...]

    @classmethod
    def of(cls, root: Expression) -> "Program":
        """Flatten a graph."""
        positions: dict[Hashable, int] = {}
        inputs: dict[Hashable, int] = {}
        numbers: list[float] = []
        steps: list[Step] = []
        labels: list[object] = []
        for node in walk(root):
            if node.operation is INPUT:
                operands: tuple[int, ...] = (inputs.setdefault(node.value, len(inputs)),)
            elif node.operation is NUMBER:
                operands = (len(numbers),)
                numbers.append(node.value)
            else:
                operands = tuple(positions[id(operand)] for operand in node.operands)
            positions[id(node)] = len(steps)
            steps.append(Step(node.operation, operands))
            labels.append(node.label)
        return cls(tuple(steps), tuple(inputs), tuple(numbers), tuple(labels))

    def evaluate(self, inputs: Sequence[Any]) -> Any:
        """The formula's value, given an array for each input."""
        with np.errstate(all="ignore"):
            for value in self.values(inputs):  # noqa: B007
                pass
        return value

    def blame(self, inputs: Sequence[Any]) -> object:
        """The label of the innermost part that makes the value NaN or infinite at these inputs."""
        with np.errstate(all="ignore"):
            broken = [not np.isfinite(value).all() for value in self.values(inputs)]
        position, culprit = len(self.steps) - 1, None
        while True:
            culprit = culprit if self.labels[position] is None else self.labels[position]
            operation, operands = self.steps[position]
            causes = [] if operation in (INPUT, NUMBER) else [i for i in operands if broken[i]]
            if not causes:
                return culprit
            position = causes[0]

    def values(self, inputs: Sequence[Any]) -> Iterator[Any]:
        """Yield the result of each step, holding on to only those that a later step needs."""
        last_use = {
            operand: position
            for position, (operation, operands) in enumerate(self.steps)
            if operation not in (INPUT, NUMBER)
            for operand in operands
        }
        live: dict[int, Any] = {}
        for position, (operation, operands) in enumerate(self.steps):
            if operation in (INPUT, NUMBER):
                live[position] = (inputs if operation == INPUT else self.numbers)[operands[0]]
            else:
                live[position] = operation(*(live[operand] for operand in operands))
                for operand in operands:
                    if last_use[operand] == position:
                        live.pop(operand, None)
            yield live[position]
