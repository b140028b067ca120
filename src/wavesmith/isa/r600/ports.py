"""Read ports (Evergreen manual, 4.7.4 to 4.7.9).

A bundle reads its GPRs over three cycles, one GPR for each channel in each cycle. An instruction's bank swizzle says
in which cycle each of its sources is read.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from wavesmith.isa.r600.operands import GPRS, KCACHE, KCACHE_END, PV, QUEUE_A, QUEUE_B_POP, Source
from wavesmith.isa.r600.program import TRANS_SLOT, Alu

# By bank swizzle, the cycle of each source.
VECTOR_CYCLES: Final = ((0, 1, 2), (0, 2, 1), (1, 2, 0), (1, 0, 2), (2, 0, 1), (2, 1, 0))
TRANS_CYCLES: Final = ((2, 1, 0), (1, 2, 2), (2, 1, 2), (2, 2, 1))
MAX_CONSTANT_PAIRS: Final = 2  # A bundle reads the kcache as the xy or zw halves of two vectors.
MAX_TRANS_CONSTANTS: Final = 2
_QUEUE_SWIZZLES: Final = (0, 1)  # The only ones that LLVM's code reads an LDS queue with.


def constant_pairs(slots: Sequence[Alu | None]) -> int:
    """Count the different halves of constant vectors that a bundle reads."""
    return len({
        2 * source.select + source.channel // 2
        for instruction in slots if instruction is not None
        for source in instruction.sources if KCACHE <= source.select < KCACHE_END
    })  # fmt: skip


def swizzles_fit(slots: Sequence[Alu | None]) -> bool:
    """Whether a bundle's reads fit the ports, under the bank swizzles that its instructions have."""
    ports: dict[tuple[int, int], int] = {}  # The GPR that is read, by channel and cycle.
    return all(alu is None or _reserve_ports(alu, slot == TRANS_SLOT, ports) for slot, alu in enumerate(slots))


def _reserve_ports(alu: Alu, is_trans: bool, ports: dict[tuple[int, int], int]) -> bool:
    sources, swizzles = alu.sources[: alu.opcode.sources], TRANS_CYCLES if is_trans else VECTOR_CYCLES
    # The trans unit's constants take its first cycles.
    constant_cycles = sum(GPRS <= source.select < PV for source in sources) if is_trans else 0
    if alu.bank_swizzle >= len(swizzles) or constant_cycles > MAX_TRANS_CONSTANTS:
        return False
    for position, source in enumerate(sources):
        cycle = swizzles[alu.bank_swizzle][position]
        if GPRS <= source.select < PV:
            if QUEUE_A <= source.select <= QUEUE_B_POP and not is_trans and alu.bank_swizzle not in _QUEUE_SWIZZLES:
                return False
        elif cycle < constant_cycles:
            return False
        # A vector unit's second source shares the read of an equal first one, which makes squares cheap.
        elif source.select < GPRS and (is_trans or position != 1 or not _is_same_read(source, sources[0])):
            gpr = source.select + GPRS * source.relative
            if ports.setdefault((source.channel, cycle), gpr) != gpr:
                return False
    return True


def _is_same_read(a: Source, b: Source) -> bool:
    return (a.select, a.channel, a.relative) == (b.select, b.channel, b.relative)
