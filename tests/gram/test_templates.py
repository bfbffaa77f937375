"""The compiled form of each operation against NumPy's."""

import ctypes

import numpy as np
import pytest

from kernelkit.formula.expression import variable
from kernelkit.formula.program import Program
from kernelkit.gram.backends.cpu.generate import _TEMPLATES, LANE_BYTES, TILE_ROWS, compile_formula

OPERATIONS = sorted(_TEMPLATES, key=lambda operation: operation.__name__)
ON_MASKS = (np.bitwise_and, np.bitwise_or, np.invert)
SPECIAL = [0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]


def run_compiled(formula, *arrays):
    """A formula's compiled loop on any values; a kernel would refuse those that are not finite."""
    dtype, count = arrays[0].dtype, len(arrays[0])
    program = Program.of(formula(*map(variable, range(len(arrays)))))
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_ssize_t)
    loop = signature(compile_formula(program.steps, dtype).address)
    size, numbers = TILE_ROWS * LANE_BYTES // dtype.itemsize, np.array(program.numbers, dtype)
    results = []
    for start in range(0, count, size):
        tiles = np.array([np.resize(arrays[i][start : start + size], size) for i in program.inputs])
        loop(tiles.ctypes.data, numbers.ctypes.data, size)
        results.append(tiles[0])
    return np.concatenate(results)[:count]


def apply(operation, x, y):
    if operation is np.where:
        return np.where(x, y, -y)
    return operation(*((x > 0, y > 0) if operation in ON_MASKS else (x, y))[: operation.nin])


def any_operation(choice, x, y):
    """All operations in one formula, so that one loop is compiled."""
    value = x
    for number, operation in enumerate(OPERATIONS):
        value = np.where(choice == number, apply(operation, x, y), value)
    return value


def grid(first, second, dtype):
    return [each.ravel().astype(dtype) for each in np.meshgrid(first, second)]


def assert_ulps(actual, expected, ulps):
    info = np.finfo(actual.dtype)
    np.testing.assert_allclose(actual, expected, rtol=ulps * info.eps, atol=2 * info.tiny)


def compiled_and_numpy(operation, x, y=None):
    y = x if y is None else y
    actual = run_compiled(any_operation, np.full_like(x, OPERATIONS.index(operation)), x, y)
    with np.errstate(all="ignore"):
        return actual, apply(operation, x.astype(float), y.astype(float)).astype(x.dtype)


@pytest.fixture(params=[np.float64, np.float32])
def dtype(request):
    return request.param


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.__name__)
def test_template_on_ordinary_values(operation, dtype):
    values = [-7.25, -3, -2, -1, -0.5, -0.3, 0, 0.1, 0.5, 0.9, 1, 1.5, 2, 2.5, 3, 6.1]
    assert_ulps(*compiled_and_numpy(operation, *grid(values, values, dtype)), ulps=32)


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.__name__)
def test_template_on_zero_infinity_and_nan(operation):
    values = [*SPECIAL, -2, -0.5, 0.5, 3]
    assert_ulps(*compiled_and_numpy(operation, *grid(values, values, np.float64)), ulps=32)


@pytest.mark.parametrize(
    "function", [np.exp, np.expm1, np.log, np.log1p, np.tanh], ids=lambda f: f.__name__
)
def test_elementary_function_is_accurate_over_the_whole_range(function, dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 20_000)
    near = np.geomspace(float(info.eps), 1, 2_000)
    limit = np.log(float(info.max))
    spread = [rng.uniform(-size, size, 20_000) for size in (1, 20, limit)]
    x = np.concatenate([sizes, -sizes, 1 + near, 1 - near, near - 1, *spread, SPECIAL, [info.max]])
    x = x[~((x > limit - 0.5) & (x < limit))]  # where exp may overflow early
    assert_ulps(*compiled_and_numpy(function, x.astype(dtype)), ulps=6)


def test_power_is_as_accurate_as_its_condition_allows(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    x = np.exp(rng.uniform(-1, 1, 20_000) * np.log(float(info.max)) / 10).astype(dtype)
    y = rng.uniform(-9, 9, len(x)).astype(dtype)
    actual, expected = compiled_and_numpy(np.power, x, y)
    assert (abs(actual / expected - 1) <= 4 * info.eps * (1 + abs(np.log(expected)))).all()
