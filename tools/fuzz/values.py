"""The types of random programs, and constants that lie at their boundaries."""

from __future__ import annotations

import struct
from random import Random
from typing import NamedTuple

_FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}
_FRACTION_BITS = {16: 10, 32: 23, 64: 52}
_STRUCT_CODES = {16: "<e", 32: "<f", 64: "<d"}
_PLAIN_NUMBERS = (0.0, 0.5, 1.0, 2.0, 4.0, 0.15915494309189535, 1.5, 2.5, 3.0, 0.1, 255.0, 1000.25)


class Type(NamedTuple):
    kind: str  # "i", "f", "struct" or "array".
    bits: int = 0  # Of an element.
    length: int = 0  # 0 for a scalar.
    fields: tuple[Type, ...] = ()
    is_bfloat: bool = False

    def __str__(self) -> str:
        if self.kind == "array":
            return f"[{len(self.fields)} x {self.fields[0]}]"
        if self.fields:
            return "{ " + ", ".join(map(str, self.fields)) + " }"
        name = f"i{self.bits}" if self.kind == "i" else "bfloat" if self.is_bfloat else _FLOAT_NAMES[self.bits]
        return f"<{self.length} x {name}>" if self.length else name

    @property
    def suffix(self) -> str:
        """As in an intrinsic's name."""
        element = "bf16" if self.is_bfloat else f"{self.kind}{self.bits}"
        return f"v{self.length}{element}" if self.length else element

    @property
    def fraction_bits(self) -> int:
        return 7 if self.is_bfloat else _FRACTION_BITS[self.bits]

    @property
    def total_bits(self) -> int:
        return self.bits * max(self.length, 1)

    @property
    def size(self) -> int:
        return (self.total_bits + 7) // 8

    def times(self, length: int) -> Type:
        return self._replace(length=length)

    def integers(self, bits: int = 0) -> Type:
        """As many integers, by default of the same width."""
        return Type("i", bits or self.bits, self.length)


I1, I8, I16, I32, I64 = (Type("i", bits) for bits in (1, 8, 16, 32, 64))
HALF, FLOAT, DOUBLE = (Type("f", bits) for bits in (16, 32, 64))
BFLOAT = Type("f", 16, is_bfloat=True)


def random_type(rng: Random) -> Type:
    odd = Type("i", rng.choice((2, 3, 7, 12, 24, 31, 33, 48, 63, 65, 96, 127, rng.randint(2, 128))))
    if rng.random() < 0.65:
        return rng.choice((I1, I8, I16, I32, I64, I64, Type("i", 128), odd, odd, HALF, FLOAT, FLOAT, DOUBLE))
    element = rng.choice((I1, I8, I8, I16, I16, I32, I64, HALF, HALF, FLOAT, DOUBLE, Type("i", rng.choice((4, 24)))))
    return element.times(rng.choice([n for n in (1, 2, 2, 3, 4, 4, 5, 8) if n * element.bits <= 256]))


def fit_for_r600(type: Type) -> Type:
    """That family has no doubles, and flushes bfloats along with floats."""
    return FLOAT.times(type.length) if type.times(0) in (DOUBLE, BFLOAT) else type


def flush_code(type: Type, value: str, prefix: str) -> list[str]:
    """Instructions, of which the last gives a float with a denormal made zero."""
    words, sign = type.integers(), 1 << type.bits - 1
    return [
        f"{prefix}bits = bitcast {type} {value} to {words}",
        f"{prefix}field = and {words} {prefix}bits, {literal(words, sign - (1 << type.fraction_bits))}",
        f"{prefix}tiny = icmp eq {words} {prefix}field, zeroinitializer",
        f"{prefix}sign = and {words} {prefix}bits, {literal(words, sign)}",
        f"{prefix}kept = select {type.integers(1)} {prefix}tiny, {words} {prefix}sign, {words} {prefix}bits",
        f"bitcast {words} {prefix}kept to {type}",
    ]


def boundary_integer(rng: Random, bits: int) -> int:
    power, other = 1 << rng.randrange(bits), 1 << rng.randrange(bits)
    round_power = 1 << rng.choice((7, 8, 15, 16, 23, 24, 31, 32, 63, 64, bits - 1))
    choices = (
        rng.randint(-1, 2), rng.randint(-17, 65), power, power - 1, -power, power - other, rng.getrandbits(bits),
        round_power + rng.randint(-1, 1), round_power - 1, -round_power, boundary_float(rng, rng.choice((16, 32, 64))),
    )  # fmt: skip
    return rng.choice(choices) % (1 << bits)


def number_bits(bits: int, number: float) -> int:
    return int.from_bytes(struct.pack(_STRUCT_CODES[bits], number), "little")


def boundary_float(rng: Random, bits: int) -> int:
    """The bits of a number, or of a quiet NaN."""
    fraction_bits, sign = _FRACTION_BITS[bits], 1 << bits - 1
    infinity = sign - (1 << fraction_bits)
    power = 2.0 ** rng.choice((7, 8, 11, 15) if bits == 16 else (7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64))
    plain, near = number_bits(bits, rng.choice(_PLAIN_NUMBERS)), number_bits(bits, power)
    rare = rng.choice((1, (1 << fraction_bits) - 1, 1 << fraction_bits, infinity - 1, infinity, sign - 1))
    magnitude = rng.choice((plain, plain, plain, near + rng.randint(-1, 1), rng.randrange(infinity), rare))
    return magnitude | rng.choice((0, sign))


def literal(type: Type, bits: int) -> str:
    """The constant that has these bits in every element."""
    if type.length:
        return f"splat ({type.times(0)} {literal(type.times(0), bits)})"
    if type.kind == "i":
        return str(bits % (1 << type.bits))
    if type.bits == 16:
        return f"0x{'R' if type.is_bfloat else 'H'}{bits:04X}"
    (number,) = struct.unpack(_STRUCT_CODES[type.bits], bits.to_bytes(type.size, "little"))
    return "0x" + struct.pack(">d", number).hex().upper()


def number_literal(type: Type, number: float) -> str:
    """The constant that has this number, which must be exact, in every element."""
    return literal(type, number_bits(32, number) >> 16 if type.is_bfloat else number_bits(type.bits, number))


def list_literal(type: Type, elements: list[int]) -> str:
    return "<" + ", ".join(f"{type.times(0)} {literal(type.times(0), bits)}" for bits in elements) + ">"


def random_literal(rng: Random, type: Type, flushed: tuple[Type, ...] = ()) -> str:
    """It has no denormal of the types in `flushed`."""
    if type.fields:
        members = ", ".join(f"{field} {random_literal(rng, field, flushed)}" for field in type.fields)
        return f"[{members}]" if type.kind == "array" else f"{{ {members} }}"
    if type.length and rng.random() < 0.6:
        element = type.times(0)
        return "<" + ", ".join(f"{element} {random_literal(rng, element, flushed)}" for _ in range(type.length)) + ">"
    if type.kind == "i":
        return literal(type, boundary_integer(rng, type.bits))
    bits, sign = boundary_float(rng, 32) >> 16 if type.is_bfloat else boundary_float(rng, type.bits), 1 << type.bits - 1
    is_flushed = type.times(0) in flushed and bits % sign >> type.fraction_bits == 0
    return literal(type, bits & sign if is_flushed else bits)


def random_bytes(rng: Random, size: int) -> bytes:
    """Memory in which a load of any type often finds a boundary."""
    words: list[bytes] = []
    for _ in range(100):
        bits = rng.choice((8, 16, 32, 32, 64, 64))
        draw = boundary_float if bits > 8 and rng.random() < 0.3 else boundary_integer
        words.append(b"".join(draw(rng, bits).to_bytes(bits // 8, "little") for _ in range(64 // bits)))
    return b"".join(rng.choices(words, k=size // 8))
