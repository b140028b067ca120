"""Operand codes: one numbering of registers and constants for every processor.

It follows the hardware's 9-bit source field. Where a generation numbers something differently, the encoder and
decoder translate. A tuple of registers is named by its first; the opcode says how many follow.
"""

from typing import Final

from wavesmith.isa.opcode import ACCEPTS_AGPR, ACCEPTS_INLINE, ACCEPTS_LITERAL, ACCEPTS_OFF, ACCEPTS_SGPR, ACCEPTS_VGPR

SGPR0: Final = 0
VCC: Final = 106
VCC_HI: Final = 107
TTMP0: Final = 108  # With `has_trap_address_registers`, TBA and TMA take the first four places.
M0: Final = 124
NULL: Final = 125
EXEC: Final = 126
EXEC_HI: Final = 127
INLINE_ZERO: Final = 128  # Then 1 to 64, then -1 to -16.
SHARED_BASE: Final = 235
SHARED_LIMIT: Final = 236
PRIVATE_BASE: Final = 237
PRIVATE_LIMIT: Final = 238
INLINE_HALF: Final = 240  # Then -0.5, 1, -1, 2, -2, 4, -4 and 1 / (2 pi).
INLINE_INVERSE_TWO_PI: Final = 248
VCCZ: Final = 251
EXECZ: Final = 252
SCC: Final = 253
LDS_DIRECT: Final = 254  # The LDS dword that M0 points to, in the place of a VGPR as the first source.
LITERAL: Final = 255
VGPR0: Final = 256
AGPR0: Final = 512
REGISTER_END: Final = 768
OFF: Final = -1  # An address register that the instruction goes without.

_INLINE_MINUS_ONE: Final = 193

# The bits of the inline constants from INLINE_HALF on.
_F16: Final = (0x3800, 0xB800, 0x3C00, 0xBC00, 0x4000, 0xC000, 0x4400, 0xC400, 0x3118)
_BF16: Final = (0x3F00, 0xBF00, 0x3F80, 0xBF80, 0x4000, 0xC000, 0x4080, 0xC080, 0x3E22)
_F32: Final = (*(bits << 16 for bits in _BF16[:-1]), 0x3E22F983)
_F64: Final = (
    *(bits << 48 for bits in (0x3FE0, 0xBFE0, 0x3FF0, 0xBFF0, 0x4000, 0xC000, 0x4010, 0xC010)),
    0x3FC45F306DC9C882,
)

# By operand type, the bits that a constant fills and its floats. A packed operand sees one dword, from which op_sel
# picks: a 16-bit float is in its low half, a negative integer fills it, and 16-bit integers see the f32 constants.
_CONSTANT_FORMATS: Final = {
    "i16": (16, _F32), "f16": (16, _F16), "bf16": (16, _BF16),
    "i32": (32, _F32), "f32": (32, _F32), "i64": (64, _F64), "f64": (64, _F64),
    "v2i16": (32, _F32), "v2f16": (32, _F16), "v2bf16": (32, _BF16), "v2i32": (32, _F32), "v2f32": (32, _F32),
}  # fmt: skip
CONSTANT_WIDTHS: Final = {name: width for name, (width, _) in _CONSTANT_FORMATS.items()}


def _constants(width: int, floats: tuple[int, ...]) -> dict[int, int]:
    values = {INLINE_ZERO + value: value for value in range(65)}
    values |= {_INLINE_MINUS_ONE + step: -1 - step for step in range(16)}
    values |= {INLINE_HALF + step: bits for step, bits in enumerate(floats)}
    return {code: value & ((1 << width) - 1) for code, value in values.items()}


_BITS_BY_CODE: Final = {name: _constants(width, floats) for name, (width, floats) in _CONSTANT_FORMATS.items()}
_CODES_BY_BITS: Final = {
    name: {bits: code for code, bits in constants.items() if name != "i16" or code < INLINE_HALF}
    for name, constants in _BITS_BY_CODE.items()
}


def inline_constant(bits: int, operand_type: str) -> int | None:
    """The code of the inline constant with these bits, which may be given as a negative number."""
    return _CODES_BY_BITS[operand_type].get(bits & ((1 << CONSTANT_WIDTHS[operand_type]) - 1))


def constant_bits(code: int, operand_type: str) -> int:
    """The bits, as an unsigned number, that an operand of this type reads from an inline constant."""
    return _BITS_BY_CODE[operand_type][code]


def is_inline_constant(code: int) -> bool:
    return code in _BITS_BY_CODE["i32"]


def operand_kind(code: int) -> int:
    """The ACCEPTS bit that an operand needs to hold this code."""
    if code >= VGPR0:
        return ACCEPTS_AGPR if code >= AGPR0 else ACCEPTS_VGPR
    if code in (OFF, LITERAL):
        return ACCEPTS_OFF if code == OFF else ACCEPTS_LITERAL
    return ACCEPTS_INLINE if is_inline_constant(code) else ACCEPTS_VGPR if code == LDS_DIRECT else ACCEPTS_SGPR
