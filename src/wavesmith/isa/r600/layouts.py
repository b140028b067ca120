"""Where the fields of control-flow and fetch instructions sit, for the encoder and the decoder alike."""

from __future__ import annotations

from functools import cache
from typing import Any, Final, NamedTuple

from wavesmith.isa.r600 import program
from wavesmith.isa.r600.processors import Chip

ALU_CLAUSE_BIT: Final = 61  # Set in the instructions that start an ALU clause, and in no others.
ALU_CLAUSE_SHIFT: Final = 58
LDS_OFFSET_BITS: Final = (59, 44, 60, 63, 12, 25)  # Where each bit of the offset lies, from the lowest.
LOCK_SHIFTS: Final = ((22, 34, 30), (26, 42, 32))  # Of each window's bank, line and number of lines.

# Uncached, in elements of four dwords, as four 32-bit integers.
SCRATCH_FETCH_BITS: Final = 2 | (3 << 5) | (1 << 11) | (34 << 54) | (1 << 60)


class Field(NamedTuple):
    attribute: str
    shift: int
    width: int
    repeats: int = 0  # If the attribute is a tuple: its length.


Layout = tuple[Field, ...]


class Layouts(NamedTuple):
    by_class: dict[type, Layout]
    operation_shift: int  # In a control-flow instruction, where the field runs up to bit 61.
    scale_shift: int  # In the op2 form, where the opcode follows it.


def bit_field(bits: int, shift: int, width: int) -> int:
    return (bits >> shift) & ((1 << width) - 1)


def pack(instruction: program.Control | program.Fetch, layout: Layout) -> int:
    """Encode the attributes that the layout names. Raises ValueError if one does not fit."""
    bits = 0
    for attribute, shift, width, repeats in layout:
        value = getattr(instruction, attribute)
        for index, part in enumerate(value if repeats else (value,)):
            if part >> width:
                raise ValueError(f"{attribute} cannot be {value}")
            bits |= part << (shift + index * width)
    return bits


def unpack(bits: int, layout: Layout) -> dict[str, Any]:
    """Decode the attributes that the layout names, as keywords for the instruction's class."""
    values: dict[str, Any] = {}
    for attribute, shift, width, repeats in layout:
        parts = tuple(bit_field(bits, shift + index * width, width) for index in range(repeats or 1))
        values[attribute] = parts if repeats else bool(parts[0]) if width == 1 else parts[0]
    return values


_FETCH: Final = (Field("whole_quad", 7, 1), Field("source_gpr", 16, 7), Field("gpr", 32, 7), Field("swizzle", 41, 3, 4))
_FETCHES: Final[dict[type, Layout]] = {
    program.VertexFetch: (
        *_FETCH, Field("fetch_type", 5, 2), Field("buffer", 8, 8), Field("source_channel", 24, 2),
        Field("mega_fetch_count", 26, 6), Field("uses_buffer_format", 53, 1), Field("data_format", 54, 6),
        Field("number_format", 60, 2), Field("is_signed", 62, 1), Field("has_no_zero", 63, 1),
        Field("displacement", 64, 16), Field("is_mega_fetch", 83, 1),
    ),
    program.ScratchFetch: (
        *_FETCH, Field("is_indexed", 12, 1), Field("source_channel", 24, 2), Field("base", 64, 13),
        Field("array_size", 84, 12),
    ),
    program.TextureFetch: (
        *_FETCH, Field("modifier", 5, 2), Field("resource", 8, 8), Field("lod_bias", 53, 7),
        Field("normalized", 60, 1, 4), Field("texel_offsets", 64, 5, 3), Field("sampler", 79, 5),
        Field("source_swizzle", 84, 3, 4),
    ),
}  # fmt: skip


@cache
def layouts(chip: Chip) -> Layouts:
    since_evergreen = chip.has_compute  # Evergreen widened the opcode, and moved its neighbours.
    common = (Field("whole_quad", 62, 1), Field("barrier", 63, 1))
    control = (*common, Field("end_of_program", 53, 1), Field("valid_pixels", 52 if since_evergreen else 54, 1))
    output = (
        *control, Field("gpr", 15, 7), Field("index_gpr", 23, 7), Field("element_size", 30, 2),
        Field("burst", 48 if since_evergreen else 49, 4),
    )  # fmt: skip
    write = (
        *output, Field("is_indexed", 13, 1), Field("wants_ack", 14, 1), Field("array_size", 32, 12),
        Field("mask", 44, 4),
    )  # fmt: skip
    by_class: dict[type, Layout] = {
        program.AluClause: common,
        program.FetchClause: control,
        program.Flow: (*control, Field("target", 0, 24), Field("pop_count", 32, 3)),
        program.Export: (*output, Field("base", 0, 13), Field("kind", 13, 2), Field("swizzle", 32, 3, 4)),
        program.MemoryWrite: (*write, Field("base", 0, 13)),
        program.RatWrite: (*write, Field("rat", 0, 4)),
    }
    return Layouts(by_class | _FETCHES, 54 if since_evergreen else 55, 38 if chip.family == "r600" else 37)


def fetch_count_bits(chip: Chip) -> tuple[int, ...]:
    """Where each bit of a fetch clause's length lies. R700 found room for a fourth bit further up."""
    return (42, 43, 44, 45, 46, 47) if chip.has_compute else (42, 43, 44, 51)


def scatter(value: int, positions: tuple[int, ...]) -> int:
    """Encode a field whose bits lie apart, at these positions. `gather` decodes it."""
    if value >> len(positions):
        raise ValueError(f"{value} does not fit in {len(positions)} bits")
    return sum(((value >> bit) & 1) << position for bit, position in enumerate(positions))


def gather(bits: int, positions: tuple[int, ...]) -> int:
    return sum(((bits >> position) & 1) << bit for bit, position in enumerate(positions))
