"""Conversions among float formats and between floats and integers, each rounding once."""

from __future__ import annotations

import math
from typing import Final

from wavesmith.lir.builder import SIGN32, Builder, fits_signed
from wavesmith.lir.lower import integers
from wavesmith.lir.lower.floats import Floats
from wavesmith.lir.nodes import Node
from wavesmith.llvm.types import BFLOAT, DOUBLE, FLOAT, HALF, Type

FORMATS: Final = {HALF: "f16", FLOAT: "f32", DOUBLE: "f64"}
_HALF_INFINITY: Final = 0x7C00
_HALF_MAGNITUDE: Final = 0x7FFF
_MORE_FRACTION_BITS: Final = 13  # Those that a float has beyond a half's.


def convert_float(b: Builder, x: Node, source: Type, target: Type) -> Node:
    """Every conversion goes by way of float."""
    if source is target:
        return x
    if source is BFLOAT:
        x = b.shift("shl", x, 16)
    elif source is HALF:
        x = b.pure("to_f32", 32, [x], -1, "f16")
    elif source is DOUBLE:
        x = b.pure("to_f32", 32, [x], -1, "f64") if target is FLOAT else _round_to_odd(b, x)
    if target is FLOAT:
        return x
    return (
        b.pure(f"to_{FORMATS[target]}", max(target.bits, 32), [x], -1, "f32") if target in FORMATS else _to_bfloat(b, x)
    )


def float_of_same_class(b: Builder, x: Node) -> Node:
    """A float of the same class as a half."""
    magnitude = b.mask(x, _HALF_MAGNITUDE)
    bits = b.or_(b.shift("shl", magnitude, _MORE_FRACTION_BITS), b.mask(b.shift("shl", x, 16), SIGN32))
    is_finite = b.compare("icmp.ult", magnitude, b.constant(_HALF_INFINITY))
    return b.select(is_finite, bits, b.or_(bits, Floats(b, "f32").number(math.inf)))


def half_as_float(b: Builder, x: Node) -> Node:
    """For passing it on: the conversion alone would change a signalling NaN."""
    wide = b.pure("to_f32", 32, [x], -1, "f16")
    single = Floats(b, "f32")
    nan = b.or_(b.shift("shl", b.signed_field(x, 0, 16), _MORE_FRACTION_BITS), single.number(math.inf))
    return b.select(single.compare("uno", wide, wide), nan, wide)


def float_as_half(b: Builder, x: Node) -> Node:
    """The inverse of `half_as_float`."""
    nan = b.or_(
        b.mask(b.shift("lshr", x, _MORE_FRACTION_BITS), _HALF_MAGNITUDE), b.shift("lshr", b.mask(x, SIGN32), 16)
    )
    return b.select(Floats(b, "f32").compare("uno", x, x), nan, b.pure("to_f16", 32, [x], -1, "f32"))


def narrow_float(b: Builder, x: Node, source: Type, target: Type, direction: str) -> Node:
    """Round tonearest, towardzero, upward or downward, by stepping from the nearest number to its neighbour."""
    nearest = convert_float(b, x, source, target)
    if direction == "tonearest":
        return nearest
    floats = Floats(b, FORMATS[source])
    wanted, got = floats.abs(x), floats.abs(convert_float(b, nearest, target, source))
    inward = b.select(floats.compare("ogt", got, wanted), b.offset(nearest, -1), nearest)
    if direction == "towardzero":
        return inward
    outward = b.select(floats.compare("olt", got, wanted), b.offset(nearest, 1), nearest)
    return b.select(floats.compare("ogt" if direction == "upward" else "olt", x, floats.number(0.0)), outward, inward)


def _round_to_odd(b: Builder, x: Node) -> Node:
    """A float that rounds to a narrower format as the double would (Boldo and Melquiond, 2008)."""
    double = Floats(b, "f64")
    nearest = b.pure("to_f32", 32, [x], -1, "f64")
    back = b.pure("to_f64", 64, [nearest], -1, "f32")
    went_up = double.compare("ogt", double.abs(back), double.abs(x))
    truncated = b.select(went_up, b.offset(nearest, -1), nearest)
    return b.select(double.compare("one", back, x), b.or_(truncated, b.constant(1)), nearest)


def _to_bfloat(b: Builder, x: Node) -> Node:
    rounded = b.add(b.add(x, b.mask(b.shift("lshr", x, 16), 1)), b.constant(0x7FFF))
    quiet = b.or_(x, b.constant(0x40_0000))
    return b.shift("lshr", b.select(Floats(b, "f32").compare("uno", x, x), quiet, rounded), 16)


def integer_to_float(b: Builder, x: Node, bits: int, is_signed: bool, target: Type) -> Node:
    floats = Floats(b, "f64" if target is DOUBLE else "f32")
    if bits == 1:
        result = b.select(x, floats.number(-1.0 if is_signed else 1.0), floats.number(0.0))
        return result if target is DOUBLE else convert_float(b, result, FLOAT, target)
    x = integers.extend(b, x, bits, is_signed)
    is_signed = is_signed and not integers.is_non_negative(x)
    if x.width == 64 and (b.is_sign_of(b.extract(x, 1), b.extract(x, 0)) if is_signed else x.nonzero_bits >> 32 == 0):
        x = b.extract(x, 0)
    source = "i32" if is_signed else "u32"
    if target is DOUBLE and x.width == 32:
        return floats.from_integer(x, source)
    if target is DOUBLE and x.width == 64:
        high = floats.from_integer(b.extract(x, 1), source)
        return floats.fma(high, floats.number(2.0**32), floats.from_integer(b.extract(x, 0), "u32"))
    # A float holds every integer that is finite as a half, but bfloat would round twice.
    if x.width == 32 and (target is not BFLOAT or (fits_signed(x, 25) and is_signed) or x.nonzero_bits >> 24 == 0):
        return convert_float(b, floats.from_integer(x, source), FLOAT, target)
    magnitude = integers.absolute(b, x) if is_signed else x
    result = _round_magnitude(b, magnitude, floats, 64 if target is DOUBLE else 24 if target is BFLOAT else 32)
    if is_signed:
        sign = b.mask(b.extract(x, x.width // 32 - 1), SIGN32)
        result = b.or_(result, b.pack([b.zero, sign]) if target is DOUBLE else sign)
    return result if target is DOUBLE else convert_float(b, result, FLOAT, target)


def _round_magnitude(b: Builder, x: Node, floats: Floats, kept: int) -> Node:
    """Convert the leading `kept` bits, the last of them standing for all that follow, and scale the result."""
    width = x.width
    zeros = b.min_max("umin", integers.count_zeros(b, "clz", x, False), b.constant(width - kept))
    dwords = b.dwords(integers.shift(b, "shl", x, zeros))
    leading = [dwords.pop() for _ in range((kept + 31) // 32)][::-1]
    if kept < 32:
        dwords.append(b.mask(leading[0], (1 << 32 - kept) - 1))
        leading[0] = b.shift("lshr", leading[0], 32 - kept)
    rest = b.zero
    for dword in dwords:
        rest = b.or_(rest, dword)
    leading[0] = b.or_(leading[0], b.min_max("umin", rest, b.constant(1)))
    converted = integer_to_float(b, b.pack(leading), 32 * len(leading), False, DOUBLE if kept == 64 else FLOAT)
    return floats.op("ldexp", converted, b.sub(b.constant(width - kept), zeros))


def float_to_integer(b: Builder, x: Node, source: Type, bits: int, is_signed: bool) -> Node:
    """Round towards zero. To 32 bits it saturates; what is out of range is otherwise undefined."""
    floats = Floats(b, "f64" if source is DOUBLE else "f32")
    if source is not DOUBLE:
        x = convert_float(b, x, source, FLOAT)
    if bits <= 32 or source is HALF:
        low = b.pure("to_i32" if is_signed else "to_u32", 32, [x], -1, floats.format)
        return integers.truncate(b, integers.resize(b, low, 32, max(integers.container(bits), 32), is_signed), bits)
    # Peeling dwords off the top of the magnitude is exact, since each step only removes leading bits.
    rest = floats.op("ftrunc", floats.abs(x) if is_signed else x)
    dwords = []
    for dword in range(integers.container(bits) // 32 - 1, 0, -1):
        if 32 * dword >= (1024 if source is DOUBLE else 128):
            dwords.append(b.zero)
            continue
        digit = floats.op("ftrunc", floats.mul(rest, floats.number(2.0 ** (-32 * dword))))
        rest = floats.add_exact_product(digit, floats.number(-(2.0 ** (32 * dword))), rest)
        dwords.append(b.pure("to_u32", 32, [digit], -1, floats.format))
    magnitude = b.pack([b.pure("to_u32", 32, [rest], -1, floats.format), *reversed(dwords)])
    if not is_signed:
        return magnitude
    return integers.apply_sign(b, magnitude, b.pack([b.extract(integers.sign_fill(b, x), 0)] * (magnitude.width // 32)))


def float_to_integer_saturating(b: Builder, x: Node, source: Type, bits: int, is_signed: bool) -> Node:
    """NaN gives zero."""
    lowest, highest = (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)
    if bits <= 32:
        result = float_to_integer(b, x, source, 32, is_signed)
        if bits < 32:
            result = b.min_max("smax", result, b.constant(lowest)) if is_signed else result
            result = b.min_max("smin" if is_signed else "umin", result, b.constant(highest))
        return integers.truncate(b, result, bits)
    wide = DOUBLE if source is DOUBLE else FLOAT
    floats, x = Floats(b, FORMATS[wide]), convert_float(b, x, source, wide)
    limit = floats.number(
        float(highest + 1) if highest.bit_length() < (1024 if wide is DOUBLE else 128) else float("inf")
    )
    result = float_to_integer(b, x, wide, bits, is_signed)
    result = b.select(floats.compare("oge", x, limit), b.constant(highest, result.width), result)
    is_too_low = floats.compare("ole", x, floats.neg(limit) if is_signed else floats.number(0.0))
    result = b.select(is_too_low, b.constant(lowest, result.width), result)
    return b.select(floats.compare("uno", x, x), b.constant(0, result.width), result)
