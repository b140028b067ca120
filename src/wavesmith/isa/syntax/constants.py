"""Numbers as operands: which inline constant or literal a number in assembly stands for, and the reverse."""

from __future__ import annotations

import math
import struct
from typing import Final

from wavesmith.isa import operands as codes
from wavesmith.isa.operands import constant_bits, inline_constant

_FLOAT_NAMES: Final = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494")

# The format to which a floating-point number is rounded, by the type of its operand.
_FLOAT_FORMATS: Final = {
    "f16": "f16", "v2f16": "f16", "bf16": "bf16", "v2bf16": "bf16", "i64": "f64", "f64": "f64",
}  # fmt: skip


class UnfitConstant(Exception):
    """The operand cannot hold the number."""


def number_bits(number: int | float, operand_type: str) -> int:
    """The value that an operand is meant to read, as an unsigned number of the operand's width."""
    if isinstance(number, float):
        return _float_bits(number, _FLOAT_FORMATS.get(operand_type, "f32"))
    width = codes.CONSTANT_WIDTHS[operand_type]
    if operand_type == "f64" and -(1 << 31) <= number < 1 << 32 and not -16 <= number <= 64:
        return (number % (1 << 32)) << 32  # A short integer gives the literal itself, which is a double's high half.
    if not -(1 << (width - 1)) <= number < 1 << width:
        raise UnfitConstant(f"the number does not fit in {width} bits")
    return number % (1 << width)


def literal_for(number: int | float, bits: int, operand_type: str) -> int:
    if operand_type == "i16":
        if isinstance(number, float):
            raise UnfitConstant("expected an integer")
        return number & 0xFFFFFFFF
    if operand_type == "f64" and isinstance(number, int) and -16 <= number <= 64:
        return number & 0xFFFFFFFF
    if operand_type == "f64":
        if bits & 0xFFFFFFFF:
            raise UnfitConstant("a literal holds only the high 32 bits of a double")
        return bits >> 32
    if 1 << 32 <= bits < (1 << 64) - (1 << 31):
        raise UnfitConstant("a literal holds only 32 bits")
    return bits & 0xFFFFFFFF


def inline_code(number: int | float, bits: int, operand_type: str) -> int | None:
    """A 16-bit integer operand may name a float constant, though it then reads half of the f32."""
    if operand_type != "i16":
        return inline_constant(bits, operand_type)
    if isinstance(number, float):
        return inline_constant(bits, "f32")
    return inline_constant(bits, "i16") if number <= 64 else None


def reads_as_inline(literal: int, operand_type: str) -> bool:
    """Whether the bare number would be assembled as an inline constant."""
    if operand_type == "i16":
        return literal <= 64 or literal >= (1 << 32) - 16
    bits = literal << 32 if operand_type == "f64" else literal
    return literal <= 64 or inline_constant(bits, operand_type) is not None


def format_constant(code: int, literal: int, operand_type: str, has_inline_constants: bool) -> str:
    if code == codes.LITERAL:
        literal &= 0xFFFFFFFF
        text = str(literal - (1 << 32)) if operand_type == "i16" and literal >> 31 else hex(literal)
        return f"lit({text})" if has_inline_constants and reads_as_inline(literal, operand_type) else text
    if code < codes.INLINE_HALF:
        return str((constant_bits(code, "i32") ^ 0x80000000) - 0x80000000)
    if code == codes.INLINE_INVERSE_TWO_PI and codes.CONSTANT_WIDTHS[operand_type] == 64:
        return "0.15915494309189532"
    return _FLOAT_NAMES[code - codes.INLINE_HALF]


def format_double(literal: int) -> str | None:
    """The double that has `literal` as its high half, unless it is not finite."""
    (number,) = struct.unpack("<d", ((literal & 0xFFFFFFFF) << 32).to_bytes(8, "little"))
    return repr(number) if math.isfinite(number) else None


def _float_bits(number: float, float_format: str) -> int:
    if float_format == "bf16":
        if _float_bits(number, "f32") == constant_bits(codes.INLINE_INVERSE_TWO_PI, "f32"):
            return constant_bits(codes.INLINE_INVERSE_TWO_PI, "bf16")  # The hardware's is truncated, not rounded.
        fraction, exponent = math.frexp(number)
        return _float_bits(math.copysign(math.ldexp(round(fraction * 256) / 256, exponent), number), "f32") >> 16
    try:
        packed = struct.pack({"f16": "<e", "f32": "<f", "f64": "<d"}[float_format], number)
    except OverflowError:
        raise UnfitConstant(f"the number is too large for {float_format}") from None
    bits = int.from_bytes(packed, "little")
    if number and not bits & ((1 << (8 * len(packed) - 1)) - 1):
        raise UnfitConstant(f"the number is too small for {float_format}")
    return bits
