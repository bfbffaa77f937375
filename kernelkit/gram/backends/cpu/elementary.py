"""Elementary functions without branches or library calls, so that loops over them vectorise.

Each is accurate to a few units in the last place, in the precision of its argument. `exp` returns 0
a little before the exact result turns subnormal, and infinity a little before it overflows.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.polynomial import Chebyshev, Polynomial

from kernelkit.runtime.jit.compiler import OPTIONS, inlined, reinterpret


class _Format:
    """The constants of one floating-point type."""

    def __init__(self, bits: int) -> None:
        self.float: Any = np.float32 if bits == 32 else np.float64
        self.integer: Any = np.int32 if bits == 32 else np.int64
        self.precision: int = np.finfo(self.float).nmant
        self.bias: int = np.finfo(self.float).maxexp - 1
        # ln 2 in two parts, the first so short that its whole multiples are exact (Cody and Waite)
        high = 0.693359375 if bits == 32 else 0.6931471803691238
        low = math.log(2) - high if bits == 32 else 1.9082149292705877e-10
        self.ln2 = self.floats(high, low)

    def floats(self, *values: Any) -> tuple[Any, ...]:
        return tuple(map(self.float, values))

    def expm1_series(self, terms: int) -> tuple[Any, ...]:
        """(eʳ − 1)/r for |r| ≤ ½ ln 2: Taylor's series, economised to a near-minimax polynomial."""
        taylor = Polynomial([1 / math.factorial(k) for k in range(1, 20)])
        chebyshev = taylor.convert(kind=Chebyshev, domain=[-0.3466, 0.3466])
        return self.floats(*chebyshev.truncate(terms).convert(kind=Polynomial))


def _for_each_format(build: Callable[[_Format], Callable[..., Any]]) -> Callable[..., Any]:
    """Declare a function of one float for compiled code; `build` makes it for one format."""

    def stub(x: Any) -> Any:
        raise NotImplementedError("only compiled code can call this")

    def implement(x: Any) -> Any:
        function = build(_Format(x.bitwidth))
        function.__qualname__ = build.__name__
        return function

    options = {**OPTIONS, "forceinline": True, "no_cfunc_wrapper": True}
    overload(stub, jit_options=options, strict=False)(implement)
    return stub


@inlined
def _polynomial(coefficients: tuple[Any, ...], x: Any) -> Any:
    """Horner's rule."""
    total = coefficients[-1]
    for k in range(len(coefficients) - 2, -1, -1):
        total = total * x + coefficients[k]
    return total


@_for_each_format
def _exp_parts(f: _Format) -> Callable[..., Any]:
    """(2ⁿ, r), where x = n ln 2 + r and |r| ≤ ½ ln 2."""
    real, integer, precision, (ln2_high, ln2_low) = f.float, f.integer, f.precision, f.ln2
    # At these limits the exponent field of 2ⁿ is all zeros or all ones: 0 or infinity.
    lowest, highest = f.floats(-f.bias * math.log(2), (f.bias + 1) * math.log(2))
    # Adding `magic` rounds to a whole number, and leaves n + bias in the lowest bits.
    log2e, magic = f.floats(1 / math.log(2), 1.5 * 2.0**precision + f.bias)
    ln2 = real(math.log(2))  # float32 happens to hold this to a twentieth of its last place

    def parts(x: Any) -> Any:
        x = lowest if x < lowest else x
        x = highest if x > highest else x
        shifted = x * log2e + magic
        n = shifted - magic
        r = x - n * ln2 if precision < 32 else x - n * ln2_high - n * ln2_low
        power = reinterpret(integer(reinterpret(shifted, integer) << precision), real)
        return power, r

    return parts


@_for_each_format
def exp(f: _Format) -> Callable[..., Any]:
    """eˣ."""
    one, series = f.float(1), f.expm1_series(5 if f.precision < 32 else 10)

    def function(x: Any) -> Any:
        power, r = _exp_parts(x)
        return power * (r * _polynomial(series, r) + one)

    return function


@_for_each_format
def expm1(f: _Format) -> Callable[..., Any]:
    """eˣ − 1."""
    one, infinity = f.floats(1, math.inf)
    series = f.expm1_series(6 if f.precision < 32 else 12)

    def function(x: Any) -> Any:
        power, r = _exp_parts(x)
        rest = r * _polynomial(series, r)
        return power if power == infinity else power * rest + (power - one)

    return function


@_for_each_format
def tanh(f: _Format) -> Callable[..., Any]:
    """The hyperbolic tangent."""
    two = f.float(2)

    def function(x: Any) -> Any:
        t = expm1(-two * abs(x))
        return math.copysign(t / (t + two), x)

    return function


@_for_each_format
def log(f: _Format) -> Callable[..., Any]:
    """ln x = n ln 2 + 2 artanh((m − 1)/(m + 1)), where x = 2ⁿm and √½ ≤ m < √2."""
    real, integer, precision, (ln2_high, ln2_low) = f.float, f.integer, f.precision, f.ln2
    zero, one, infinity, nan = f.floats(0, 1, math.inf, math.nan)
    tiny, boost, boost_bits = f.floats(np.finfo(real).tiny, 2.0**precision, precision)
    root_half = real(math.sqrt(0.5)).view(integer)
    series = f.floats(*(2 / k for k in range(1, 12 if precision < 32 else 20, 2)))

    def function(x: Any) -> Any:
        bits = reinterpret(x * boost if x < tiny else x, integer)
        exponent = integer(bits - root_half) >> precision
        m = reinterpret(integer(bits - (exponent << precision)), real)
        n = real(np.int32(exponent)) - (boost_bits if x < tiny else zero)
        s = (m - one) / (m + one)
        result = n * ln2_high + (n * ln2_low + s * _polynomial(series, s * s))
        result = result if x < infinity else x
        return result if x > zero else (-infinity if x == zero else nan)

    return function


@_for_each_format
def log1p(f: _Format) -> Callable[..., Any]:
    """ln(1 + x), with the rounding of 1 + x put back to first order."""
    zero, one, infinity = f.floats(0, 1, math.inf)

    def function(x: Any) -> Any:
        u = one + x
        lost = (x - (u - one)) / u
        return log(u) + (lost if (u > zero) & (u < infinity) else zero)

    return function
