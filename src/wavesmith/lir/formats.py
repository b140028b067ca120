"""The number formats in which an operation can read the bits of its operands."""

from __future__ import annotations

import struct
from typing import Final

_STRUCT_CODES: Final = {16: "<e", 32: "<f", 64: "<d"}


class Format:
    """One number, or a pair of them side by side. There is one object for each format, so `is` compares them."""

    __slots__ = ("bits", "element", "is_pair", "name", "sign_bits", "width")

    def __init__(self, name: str, bits: int, element: Format | None = None) -> None:
        self.name = name
        self.bits = bits  # Of one number.
        self.is_pair = element is not None
        self.element: Format = element or self
        self.width = max(2 * bits if self.is_pair else bits, 32)  # Of a node that holds it.
        sign = (1 << bits) >> 1
        self.sign_bits = sign | (sign << bits) if self.is_pair else sign

    def __str__(self) -> str:
        return self.name

    def encode(self, number: float) -> int:
        """The bits of one float."""
        return int.from_bytes(struct.pack(_STRUCT_CODES[self.bits], number), "little")

    def decode(self, bits: int) -> float:
        return float(struct.unpack_from(_STRUCT_CODES[self.bits], bits.to_bytes(8, "little"))[0])


NO_FORMAT: Final = Format("", 0)
F16: Final = Format("f16", 16)
F32: Final = Format("f32", 32)
F64: Final = Format("f64", 64)
V2F16: Final = Format("v2f16", 16, F16)
V2F32: Final = Format("v2f32", 32, F32)
INT32: Final = Format("i32", 32)
UINT32: Final = Format("u32", 32)
V2I16: Final = Format("v2i16", 16, Format("i16", 16))

PAIR_OF: Final = {F16: V2F16, F32: V2F32}
FORMATS_BY_NAME: Final = {each.name: each for each in (NO_FORMAT, F16, F32, F64, V2F16, V2F32, INT32, UINT32, V2I16)}
