"""This back end's own operations in the lowered IR, and their payloads. `wavesmith.lir.ops` explains a row."""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.lir.nodes import IS_PINNED
from wavesmith.lir.ops import EFFECT, HAS_ACCESS, HAS_FORMAT, IS_LOAD, MAY_HAVE_FORMAT, STAYS_IN_BLOCK, Op, plain


class Sampling(NamedTuple):
    operation: str
    offsets: tuple[int, ...]
    resource: int
    sampler: int
    normalized: tuple[int, ...]


class ExportTarget(NamedTuple):
    kind: int
    base: int


class StreamTarget(NamedTuple):
    base: int
    buffer: int
    mask: int


# Arithmetic

# One instruction, by its opcode. In the format f32, its sources take modifiers.
INSTRUCTION: Final = Op("r600.alu", "32(32*)", str, MAY_HAVE_FORMAT)
CARRY: Final = plain("r600.carry", "32(32, 32)")  # 0 or 1.
BORROW: Final = plain("r600.borrow", "32(32, 32)")
DOT4: Final = plain("r600.dot4", "32(32, 32, 32, 32, 32, 32, 32, 32)", HAS_FORMAT)
CUBE: Final = plain("r600.cube", "128(32, 32, 32)", HAS_FORMAT)

# What is there when the program starts

INPUT: Final = Op("r600.input", "32()", int, STAYS_IN_BLOCK)  # Four times its register, plus its channel.
BUFFER_CONSTANT: Final = Op("r600.constant", "32()", int)  # Numbered as in `Value.number`.
RETURN_SLOT: Final = Op("r600.return_slot", "32()", int)  # Where the lane's atomics leave the old value.

# Memory. An integer is a buffer or a cell, and a string an opcode. Writes to global memory take an index in dwords.

FETCH: Final = Op("r600.fetch", "_(32)", int, HAS_ACCESS | IS_LOAD, IS_PINNED)
FETCH_VECTOR: Final = Op("r600.fetch_vector", "128(32)", int, IS_LOAD, IS_PINNED)
STORE: Final = plain("r600.store", "0(32, 32, 32*)", flags=EFFECT)
MASKED_STORE: Final = plain("r600.masked_store", "0(32, 32, 32)", flags=EFFECT)
TYPED_STORE: Final = Op("r600.typed_store", "0(32*)", int, flags=EFFECT)
ATOMIC: Final = Op("r600.atomic", "32(32, 32, 32, 32?)", str, flags=EFFECT)  # The return slot follows the index.
LDS: Final = Op("r600.lds", "0|32(32, 32?, 32?)", str, flags=IS_PINNED)
READ_CELL: Final = Op("r600.read_cell", "32(32)", int, flags=IS_PINNED)  # The first operand is added to the cell.
WRITE_CELL: Final = Op("r600.write_cell", "0(32, 32)", int, flags=EFFECT)
FENCE: Final = plain("r600.fence", "0()", flags=EFFECT)
BARRIER: Final = plain("r600.barrier", "0()", flags=EFFECT)

# Shaders

TEXTURE: Final = Op("r600.texture", "128(32*)", Sampling, flags=IS_PINNED)  # It may read the neighbouring pixels.
EXPORT: Final = Op("r600.export", "0(32, 32, 32, 32)", ExportTarget, flags=EFFECT)
STREAM: Final = Op("r600.stream", "0(32, 32, 32, 32)", StreamTarget, flags=EFFECT)
KILL: Final = plain("r600.kill", "0(32)", flags=EFFECT)
