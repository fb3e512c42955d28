"""Reading a decimal number in a kernel, to the same bits as Python's `float`.

The digits are multiplied by the leading 128 bits of the power of ten (the method of Eisel and Lemire).
Where that does not settle the rounding, the number is left to Python.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from nudgelab.rt_core.compiled.jit import inline
from nudgelab.rt_core.compiled.primitives import KernelOnlyError, primitive

Text = NDArray[np.uint8]
Bits = np.uint64

LARGEST_EXPONENT = 280  # keeps every result clear of overflow and of subnormal numbers
MOST_DIGITS = 19  # that fit in 64 bits
_ZERO, _MINUS, _PLUS, _E = b"0-+e"
_ONE, _EACH_BYTE = Bits(1), 0x0101010101010101
_TENS = np.array([10**power for power in range(MOST_DIGITS + 1)], Bits)


def _leading_bits(exponent: int) -> tuple[int, int, float]:
    """10^exponent is just over (high + low / 2^64) * scale / 2^65."""
    top, bottom = 10 ** max(exponent, 0) << 1200, 10 ** max(-exponent, 0)
    dropped = (top // bottom).bit_length() - 128
    high, low = divmod(top // bottom >> dropped, 1 << 64)
    return high, low, math.ldexp(1.0, dropped - 1200 + 129)


_POWERS = [_leading_bits(exponent) for exponent in range(-LARGEST_EXPONENT, LARGEST_EXPONENT + 1)]
_HIGH, _LOW = (np.array([power[part] for power in _POWERS], Bits) for part in (0, 1))
_SCALE = np.array([power[2] for power in _POWERS])
_HALVES = 0.5 ** np.arange(64)


def _emit_eight_bytes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(64).as_pointer())
    return builder.load(address, align=1)


@primitive(types.uint64, (types.Array, types.Integer), emit=_emit_eight_bytes)
def _eight_bytes(text: Text, at: int) -> Bits:
    """The first of them is the lowest."""
    raise KernelOnlyError


def _emit_high_product(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(*(builder.zext(each, wide) for each in arguments))
    return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))


@primitive(types.uint64, (types.Integer, types.Integer), emit=_emit_high_product)
def _high_product(first: Bits, second: Bits) -> Bits:
    raise KernelOnlyError


@inline
def byte_at(text: Text, at: int) -> int:
    # An unsigned index spares the test for one that counts from the end.
    return int(np.int64(text[Bits(at)]))


@inline
def _joined(digits: Bits) -> Bits:
    """Eight digits, one in each byte, as a number: pairs, then fours, then all."""
    pairs = (digits * Bits(1 + (10 << 8)) >> Bits(8)) & Bits(0x00FF00FF00FF00FF)
    fours = (pairs * Bits(1 + (100 << 16)) >> Bits(16)) & Bits(0x0000FFFF0000FFFF)
    return fours * Bits(1 + (10_000 << 32)) >> Bits(32)


@inline
def _append_digits(text: Text, at: int, number: Bits) -> tuple[Bits, int]:
    """It stops early, at a digit, if they do not fit."""
    while True:
        digits = _eight_bytes(text, at) ^ Bits(_ZERO * _EACH_BYTE)
        others = ((digits + Bits(118 * _EACH_BYTE)) | digits) & (Bits(_EACH_BYTE) << Bits(7))
        if others or number >= _TENS[MOST_DIGITS - 8]:
            break
        number, at = number * _TENS[8] + _joined(digits), at + 8
    count = Bits(trailing_zeros(others)) >> Bits(3)
    if number >= _TENS[Bits(MOST_DIGITS) - count]:
        return number, at
    digits = digits << (Bits(56) - Bits(8) * count) << Bits(8)
    return number * _TENS[count] + _joined(digits), at + int(np.int64(count))


@inline
def _nearest(digits: Bits, exponent: int) -> float:
    """To digits * 10^exponent, or NaN if in doubt."""
    if not digits:
        return 0.0
    if abs(exponent) > LARGEST_EXPONENT:
        return math.nan
    power, shift = Bits(exponent + LARGEST_EXPONENT), Bits(leading_zeros(digits))
    digits <<= shift
    carried = _high_product(digits, _LOW[power])
    low = digits * _HIGH[power] + carried
    high = _high_product(digits, _HIGH[power]) + Bits(low < carried)
    # The true product is up to two units of `low` larger. An odd last bit stands for "and a little more".
    least = np.float64(np.int64((high - Bits(low == Bits(0))) >> _ONE | _ONE))
    most = np.float64(np.int64((high + Bits(low >= ~Bits(2))) >> _ONE | _ONE))
    return float(least * _HALVES[shift] * _SCALE[power]) if least == most else math.nan


@inline
def read_decimal(text: Text, at: int, mark: int) -> tuple[float, int]:
    """The number that starts here, or NaN, and where reading stopped."""
    first = byte_at(text, at)
    start = at = at + ((first == _MINUS) | (first == _PLUS))
    digits, exponent = Bits(0), 0
    while 0 <= byte_at(text, at) - _ZERO <= 9:
        digits, at = digits * Bits(10) + Bits(byte_at(text, at) - _ZERO), at + 1
    whole = at - start
    if byte_at(text, at) == mark:
        digits, end = _append_digits(text, at + 1, digits)
        exponent, at = at + 1 - end, end
    if whole == exponent or whole > MOST_DIGITS:  # both are zero without a digit
        return math.nan, at
    if byte_at(text, at) | 32 == _E:
        sign = byte_at(text, at + 1)
        start = at + 1 + ((sign == _MINUS) | (sign == _PLUS))
        power, at = _append_digits(text, start, Bits(0))
        if not 1 <= at - start <= 4:
            return math.nan, at
        exponent += int(np.int64(power)) * (-1 if sign == _MINUS else 1)
    return _nearest(digits, exponent) * (1 - 2 * (first == _MINUS)), at
