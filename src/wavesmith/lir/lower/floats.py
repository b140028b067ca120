"""Float arithmetic in one format, for writing expansions."""

from __future__ import annotations

import struct
from typing import Final

from wavesmith.lir.builder import Builder
from wavesmith.lir.nodes import Node
from wavesmith.llvm import flags

# The struct code, and the position of the sign bit or bits.
_FORMATS: Final = {
    "f16": ("<e", 1 << 15),
    "f32": ("<f", 1 << 31),
    "f64": ("<d", 1 << 63),
    "v2f16": ("<e", 1 << 31 | 1 << 15),
    "v2f32": ("<f", 1 << 63 | 1 << 31),
}
_MIRRORED: Final = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_NAN_TESTS: Final = {"oeq": "ord", "ord": "ord", "une": "uno", "uno": "uno"}  # Of a number against itself.

# Bits of the mask in a `class` test.
SIGNALLING_NAN: Final = 1 << 0
QUIET_NAN: Final = 1 << 1
NEGATIVE_INFINITY: Final = 1 << 2
NEGATIVE_ZERO: Final = 1 << 5
POSITIVE_ZERO: Final = 1 << 6
POSITIVE_INFINITY: Final = 1 << 9
FINITE: Final = 0x1F8


def number_bits(format: str, value: float) -> int:
    return int.from_bytes(struct.pack(_FORMATS[format][0], value), "little")


def sign_bits(format: str) -> int:
    return _FORMATS[format][1]


class Floats:
    """Every operation made here carries `flags`."""

    __slots__ = ("b", "flags", "format", "sign_bit", "width")

    def __init__(self, b: Builder, format: str, flags: int = 0) -> None:
        self.b = b
        self.format = format
        self.flags = flags
        self.sign_bit = sign_bits(format)
        self.width = 64 if self.sign_bit >> 32 else 32

    def number(self, value: float) -> Node:
        return self.b.constant(number_bits(self.format, value), self.width)

    def value_of(self, constant: Node) -> float:
        code = _FORMATS[self.format][0]
        return float(struct.unpack_from(code, constant.value.to_bytes(8, "little"))[0])

    def exact_inverse(self, constant: Node) -> Node | None:
        """The reciprocal of a power of two, if both are normal."""
        one, unit = self.number(1.0).value, self.number(2.0).value - self.number(1.0).value
        magnitude = constant.value & self.sign_bit - 1
        if magnitude % unit or not 0 < magnitude < 2 * one:
            return None
        return self.b.constant(2 * one - magnitude | constant.value & self.sign_bit, self.width)

    def op(self, op: str, *operands: Node) -> Node:
        return self.b.pure(op, self.width, list(operands), -1, self.format, 0, self.flags)

    def add(self, x: Node, y: Node) -> Node:
        return self.op("fadd", y, x) if x.op == "const" else self.op("fadd", x, y)

    def sub(self, x: Node, y: Node) -> Node:
        return self.add(x, self.neg(y))

    def mul(self, x: Node, y: Node) -> Node:
        if x.op == "const":
            x, y = y, x
        if y.op == "const" and self.flags & flags.NSZ and y is self.number(-1.0) and self.format[0] == "f":
            return self.neg(x)
        return self.op("fmul", x, y)

    def fma(self, x: Node, y: Node, z: Node) -> Node:
        return self.op("fma", y, x, z) if x.op == "const" else self.op("fma", x, y, z)

    def add_exact_product(self, x: Node, y: Node, z: Node) -> Node:
        """For a product that needs no rounding, so that fusing changes only the speed."""
        return self.fma(x, y, z) if self.b.prefers_fma else self.add(self.mul(x, y), z)

    def neg(self, x: Node) -> Node:
        if x.op == "const":
            return self.b.constant(x.value ^ self.sign_bit, self.width)
        if x.op == "fneg" and x.format == self.format:
            return x.operands[0]
        return self.b.pure("fneg", self.width, [x], -1, self.format)

    def abs(self, x: Node) -> Node:
        if x.op == "const" or not x.nonzero_bits & self.sign_bit:
            return self.b.mask(x, ~self.sign_bit) if x.op == "const" else x
        if x.op == "fneg" and x.format == self.format:
            return self.abs(x.operands[0])
        return self.b.pure("fabs", self.width, [x], ~self.sign_bit, self.format)

    def copy_sign(self, magnitude: Node, sign: Node) -> Node:
        return self.b.or_(self.b.mask(magnitude, ~self.sign_bit), self.b.mask(sign, self.sign_bit))

    def compare(self, predicate: str, x: Node, y: Node) -> Node:
        if x is y and predicate in _NAN_TESTS:
            predicate, y = _NAN_TESTS[predicate], self.number(0.0)
        if x.op == "const":
            predicate, x, y = predicate[0] + _MIRRORED.get(predicate[1:], predicate[1:]), y, x
        return self.b.pure(f"fcmp.{predicate}", 1, [x, y], 1, self.format)

    def is_class(self, x: Node, mask: int) -> Node:
        return self.b.pure("class", 1, [x, self.b.constant(mask)], 1, self.format)

    def exponent(self, x: Node) -> Node:
        """What frexp gives, as a dword. It is 0 for infinities and NaN."""
        result = self.b.pure("frexp_exp", 32, [x], -1, self.format)
        return self.b.signed_field(result, 0, 16) if self.format == "f16" else result

    def from_integer(self, x: Node, source: str) -> Node:
        """`source` is i32 or u32, and the format is not f16."""
        if x.op == "const":
            return self.number(x.value - (x.value >> 31 << 32) if source == "i32" else x.value)
        return self.b.pure(f"to_{self.format}", self.width, [x], -1, source)
