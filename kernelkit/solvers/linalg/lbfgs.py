"""Limited-memory BFGS (Liu and Nocedal, 1989) on many independent problems side by side."""

from collections.abc import Callable

import numpy as np

from kernelkit.arrays import Floats, Indices
from kernelkit.runtime.threads import checkpoint
from kernelkit.solvers.linalg.dense import ratio
from kernelkit.tuning import LBFGS_MEMORY, LBFGS_MOST_HALVINGS, LBFGS_MOST_STEPS

#: From some of the problems and a row for each, to their values and gradients.
Objective = Callable[[Indices, Floats], tuple[Floats, Floats]]


def minimize_rows(objective: Objective, start: Floats, lower: Floats, tol: float) -> Floats:
    """Descend from each row of `start`, keeping x ≥ `lower`, until steps are shorter than `tol`.

    The variables should be on a scale of about 1. No row ever goes uphill.
    """
    result, live, x = start.copy(), np.arange(len(start)), start
    value, gradient = objective(live, x)
    history: list[tuple[Floats, Floats]] = []
    scale = ratio(np.full(len(x), 0.1), np.linalg.norm(gradient, axis=1))
    for _ in range(LBFGS_MOST_STEPS):
        free = (x > lower[live]) | (gradient < 0)
        direction = -apply_inverse_hessian(history, scale, gradient * free) * free
        # A bounded step can't leap to where the kernel overflows, or has faded to 0.
        direction /= np.abs(direction).max(axis=1, keepdims=True).clip(min=1)
        new, new_value, new_gradient = x.copy(), value.copy(), gradient.copy()
        trying = np.arange(len(x))
        for halving in range(LBFGS_MOST_HALVINGS):
            checkpoint()
            step = direction[trying] / 2**halving
            long_enough = np.abs(step).max(axis=1) > tol
            trying, step = trying[long_enough], step[long_enough]
            if not len(trying):
                break
            trial = np.maximum(x[trying] + step, lower[live[trying]])
            values, gradients = objective(live[trying], trial)
            promised = np.minimum(np.vecdot(gradient[trying], trial - x[trying]), 0)
            good = values < value[trying] + 1e-4 * promised
            done, trying = trying[good], trying[~good]
            new[done] = trial[good]
            new_value[done] = values[good]
            new_gradient[done] = gradients[good]
        s, y = new - x, new_gradient - gradient
        convex = np.vecdot(s, y) > 0
        scale = np.where(convex, ratio(np.vecdot(s, y), np.vecdot(y, y)), 2 * scale)
        history = [*history[1 - LBFGS_MEMORY :], (s * convex[:, None], y * convex[:, None])]
        result[live], moving = new, s.any(axis=1)
        if not moving.any():
            break
        live, x, value, gradient, scale = (
            each[moving] for each in (live, new, new_value, new_gradient, scale)
        )
        history = [(s[moving], y[moving]) for s, y in history]
    return result


def apply_inverse_hessian(history: list[tuple[Floats, Floats]], scale: Floats, q: Floats) -> Floats:
    """The two-loop recursion. A pair of zeros in the history has no effect."""
    shares = []
    for s, y in reversed(history):
        shares.append(ratio(np.vecdot(s, q), np.vecdot(s, y))[:, None])
        q = q - shares[-1] * y
    q = q * scale[:, None]
    for (s, y), share in zip(history, reversed(shares), strict=True):
        q = q + (share - ratio(np.vecdot(y, q), np.vecdot(s, y))[:, None]) * s
    return q
