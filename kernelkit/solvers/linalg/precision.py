"""When float32 is good enough as a means. Answers are always measured in float64."""

import numpy as np

from kernelkit.arrays import EPSILON, evenly_spaced
from kernelkit.gram.operator import Gram
from kernelkit.gram.operators.centred import CentredGram, WeightedGram
from kernelkit.tuning import FLOAT32_SAMPLE, PRECISION_SAMPLE

#: How many times larger float32 error is than that of float64.
COARSER = float(np.finfo(np.float32).eps) / EPSILON


def float32_operator(gram: Gram) -> tuple[Gram, float]:
    """The float32 operator and the error of its entries on a sample; else `gram` and 0."""
    in_float32 = gram.in_float32()
    if in_float32 is None:
        return gram, 0.0
    sample = evenly_spaced(len(gram), FLOAT32_SAMPLE)
    exact = gram.block(sample, sample)
    error = np.abs(in_float32.block(sample, sample) - exact).max()
    scale = np.abs(exact).max()
    return (in_float32, max(error / 4, 1e-8 * scale)) if error < 1e-4 * scale else (gram, 0.0)


def fits_float32(gram: Gram) -> bool:
    """Whether the entries, and sums of their products, are well inside float32's range."""
    return bool(1e-12 < gram.rounding().max() / EPSILON < 1e12)


def given_noise(gram: Gram) -> float:
    """How far an eigenvalue may be off since the user's values are float32 or float16; else 0.

    Rounding each entry by a share ε moves an eigenvalue by at most ε‖K‖_F.
    """
    if (precision := gram.precision()) == EPSILON:
        return 0.0
    if isinstance(gram, CentredGram):  # the values were rounded before they were centred
        gram = WeightedGram(gram.gram, gram.weights)
    sample = evenly_spaced(len(gram), PRECISION_SAMPLE)
    norm = np.linalg.norm(gram.block(sample)) * (len(gram) / len(sample)) ** 0.5
    return precision * float(max(norm, np.linalg.norm(gram.diagonal())))  # a sample misses outliers
