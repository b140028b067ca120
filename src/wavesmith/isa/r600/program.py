"""A program: a list of control-flow instructions, of which some hold a clause.

`offset` is in bytes from the start of the program. The encoder and the decoder both set it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from wavesmith.isa.r600.opcodes import AluOpcode
from wavesmith.isa.r600.operands import Source
from wavesmith.location import Location

TRANS_SLOT: Final = 4
MAX_CLAUSE_WORDS: Final = 128  # An instruction takes one, and so does a pair of literals.
MAX_LITERALS: Final = 4

# Values of `Alu.predicate`.
ALWAYS: Final = 0
IF_SET: Final = 3  # 2 is its opposite, and 1 is reserved.

# Values of `Export.kind`.
PIXEL: Final = 0
POSITION: Final = 1
PARAMETER: Final = 2

# Values of `VertexFetch.data_format`, by bytes read, and of its `number_format`.
DATA_FORMATS: Final = {1: 1, 2: 5, 4: 13, 8: 29, 12: 47, 16: 34}
INTEGER_FORMAT: Final = 1

Swizzle = tuple[int, ...]  # For each of four channels, another channel or a SELECT_ value.
XYZW: Final[Swizzle] = (0, 1, 2, 3)


@dataclass(slots=True, eq=False)
class Alu:
    opcode: AluOpcode
    sources: tuple[Source, ...]
    gpr: int = 0
    channel: int = 0  # In a vector slot, that slot's.
    location: Location | None = None
    write: bool = True  # Without it the result goes only to PV or PS. The op3 form always writes, and LDS never.
    relative: bool = False  # The address register is added to `gpr`.
    clamp: bool = False
    scale: int = 0  # 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    bank_swizzle: int = 0
    predicate: int = ALWAYS
    update_mask: bool = False  # Lanes that fail a PRED_SET are inactive after the clause.
    update_predicate: bool = False
    lds_offset: int = 0  # In dwords, from the first address of a *_REL operation to its second.
    offset: int = 0


@dataclass(slots=True, eq=False)
class Bundle:
    slots: list[Alu | None]  # Five: x, y, z, w and trans.
    literals: list[int] = field(default_factory=list)

    @property
    def instructions(self) -> list[Alu]:
        return [instruction for instruction in self.slots if instruction is not None]

    @property
    def words(self) -> int:
        return len(self.slots) - self.slots.count(None) + (len(self.literals) + 1) // 2


@dataclass(slots=True, eq=False, kw_only=True)
class Fetch:
    gpr: int
    swizzle: Swizzle = XYZW  # What goes to each channel of `gpr`.
    source_gpr: int
    whole_quad: bool = False
    location: Location | None = None
    offset: int = 0


@dataclass(slots=True, eq=False, kw_only=True)
class VertexFetch(Fetch):
    buffer: int
    source_channel: int = 0
    displacement: int = 0  # In bytes, unsigned, 16 bits.
    data_format: int = DATA_FORMATS[4]
    number_format: int = INTEGER_FORMAT
    is_signed: bool = False
    has_no_zero: bool = False  # How signed fractions map to floats.
    uses_buffer_format: bool = False  # Then the four fields above are ignored.
    fetch_type: int = 2  # No vertex or instance number is added to the address.
    is_mega_fetch: bool = False  # Before Cayman: it starts a run of fetches from one cache line...
    mega_fetch_count: int = 0  # ...of this many bytes, less one.


@dataclass(slots=True, eq=False, kw_only=True)
class ScratchFetch(Fetch):
    """Reads the vector `base` of the work-item's scratch memory, plus the source if it is indexed."""

    base: int = 0
    array_size: int = 0  # The greatest index.
    source_channel: int = 0
    is_indexed: bool = False


@dataclass(slots=True, eq=False, kw_only=True)
class TextureFetch(Fetch):
    operation: str
    resource: int
    sampler: int = 0
    source_swizzle: Swizzle = XYZW
    normalized: tuple[int, ...] = (1, 1, 1, 1)  # For each coordinate.
    texel_offsets: tuple[int, ...] = (0, 0, 0)  # Five bits of two's complement each, in half texels.
    lod_bias: int = 0  # Seven bits of two's complement, in sixteenths.
    modifier: int = 0  # 1 makes GET_GRADIENTS fine, and LD read sample pointers.


class Lock(NamedTuple):
    """A window of constants."""

    bank: int = 0
    line: int = 0  # The first, in units of KCACHE_LINE vectors.
    lines: int = 0  # 0, 1 or 2.


@dataclass(slots=True, eq=False)
class Control:
    operation: str
    location: Location | None = field(default=None, kw_only=True)
    barrier: bool = field(default=True, kw_only=True)  # It waits for the instructions before it.
    whole_quad: bool = field(default=False, kw_only=True)  # On a memory write since Evergreen: mark it for an ack.
    valid_pixels: bool = field(default=False, kw_only=True)  # Killed pixels count as inactive. No ALU clause has it...
    end_of_program: bool = field(default=False, kw_only=True)  # ...nor this.
    offset: int = field(default=0, kw_only=True)


@dataclass(slots=True, eq=False)
class Flow(Control):
    target: int = 0  # An index in the program.
    pop_count: int = 0


@dataclass(slots=True, eq=False)
class AluClause(Control):
    bundles: list[Bundle]
    locks: tuple[Lock, Lock] = (Lock(), Lock())


@dataclass(slots=True, eq=False)
class FetchClause(Control):
    fetches: list[Fetch]


@dataclass(slots=True, eq=False, kw_only=True)
class Output(Control):
    gpr: int
    index_gpr: int = 0
    element_size: int = 0  # In dwords, less one.
    burst: int = 0  # How many further GPRs go to the places that follow.


@dataclass(slots=True, eq=False, kw_only=True)
class Export(Output):
    kind: int
    base: int  # Colours and parameters count from 0 and positions from 60. The pixel 61 is the depth.
    swizzle: Swizzle = XYZW


@dataclass(slots=True, eq=False, kw_only=True)
class BufferWrite(Output):
    mask: int = 0xF  # Of channels.
    array_size: int = 0
    is_indexed: bool = False  # The address is in, or adds, the x of `index_gpr`.
    wants_ack: bool = False  # WAIT_ACK waits for it.


@dataclass(slots=True, eq=False, kw_only=True)
class MemoryWrite(BufferWrite):
    """To a stream, or to scratch memory."""

    base: int = 0


@dataclass(slots=True, eq=False, kw_only=True)
class RatWrite(BufferWrite):
    """To a random-access target.

    A store writes the masked channels to consecutive dwords. An atomic has its value in x, and the index of the dword
    of the return buffer that gets the old value in y. MSKOR's mask is in w. What CMPXCHG compares with is in w too,
    but in z on Cayman.
    """

    function: str
    rat: int = 0
    is_indexed: bool = True


Program = list[Control]


def instructions_of(program: Program) -> Iterator[Control | Fetch | Alu]:
    for control in program:
        yield control
        if isinstance(control, FetchClause):
            yield from control.fetches
        elif isinstance(control, AluClause):
            yield from (alu for bundle in control.bundles for alu in bundle.instructions)
