"""Differentiating a formula by walking its steps backwards."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from kernelkit.formula.expression import INPUT, NUMBER, Expression
from kernelkit.formula.program import Program, Step

#: Exact slopes along each operand, from the result and the operands.
_SLOPES: dict[Any, Callable[..., tuple[Any, ...]]] = {
    np.add: lambda _, a, b: (1.0, 1.0),
    np.subtract: lambda _, a, b: (1.0, -1.0),
    np.multiply: lambda _, a, b: (b, a),
    np.divide: lambda value, a, b: (1 / b, -value / b),
    np.negative: lambda _, a: (-1.0,),
    np.absolute: lambda _, a: (np.sign(a),),
    np.square: lambda _, a: (2 * a,),
    np.sqrt: lambda value, a: (0.5 / value,),
    np.exp: lambda value, a: (value,),
    np.log: lambda _, a: (1 / a,),
    np.log1p: lambda _, a: (1 / (1 + a),),
    np.tanh: lambda value, a: (1 - value * value,),
    np.power: lambda value, a, b: (b * a ** (b - 1), value * np.log(a)),
    np.maximum: lambda _, a, b: (a >= b, a < b),
    np.minimum: lambda _, a, b: (a <= b, a > b),
    np.where: lambda _, mask, a, b: (0.0, mask != 0, mask == 0),
}


def value_and_slopes(program: Program, inputs: Sequence[Any]) -> tuple[Any, list[Any]]:
    """The formula's value, and its derivative along each input.

    A derivative that is not finite, such as a root's at 0, is given as 0. If the inputs are
    expressions, so are the results.
    """
    with np.errstate(all="ignore"):
        values = list(program.values(inputs))
        pullbacks: dict[int, Any] = {len(values) - 1: 1.0}
        slopes: list[Any] = [0.0] * len(inputs)
        for position, (operation, operands) in reversed(list(enumerate(program.steps))):
            pullback = pullbacks.pop(position, None)
            if pullback is None or operation == NUMBER or _is_mask(values[position]):
                continue
            if operation == INPUT:
                slopes[operands[0]] = slopes[operands[0]] + pullback
                continue
            arguments = [values[operand] for operand in operands]
            rule = _SLOPES.get(operation)
            own = rule(values[position], *arguments) if rule else _differences(operation, arguments)
            for operand, slope in zip(operands, own, strict=True):
                if program.steps[operand].operation != NUMBER:
                    share = pullback * slope
                    share = np.where(np.abs(share) < np.inf, share, 0.0)
                    pullbacks[operand] = (
                        pullbacks[operand] + share if operand in pullbacks else share
                    )
    return values[-1], slopes


def with_numbers_as_inputs(program: Program, numbers: Sequence[int]) -> Program:
    """The same formula, which takes the numbers at these indices as further inputs."""
    inputs = {
        Step(NUMBER, (number,)): Step(INPUT, (place,))
        for place, number in enumerate(numbers, len(program.inputs))
    }
    return attrs.evolve(program, steps=tuple(inputs.get(step, step) for step in program.steps))


def _is_mask(value: Any) -> bool:
    return value.is_mask if isinstance(value, Expression) else np.result_type(value) == np.bool_


def _differences(ufunc: Any, arguments: list[Any]) -> list[Any]:
    """The slopes of any other ufunc, by central differences."""
    slopes = []
    for k, argument in enumerate(arguments):
        step = 1e-6 * (np.abs(argument) + 1e-3)
        up, down = ([*arguments[:k], argument + s, *arguments[k + 1 :]] for s in (step, -step))
        slopes.append((ufunc(*up) - ufunc(*down)) / (2 * step))
    return slopes
