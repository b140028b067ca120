"""Read ports (Evergreen manual, 4.7.4 to 4.7.9).

A bundle reads its GPRs over three cycles, one GPR for each channel in each cycle. An instruction's bank swizzle says
in which cycle each of its sources is read.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from wavesmith.isa.r600.operands import GPRS, KCACHE, KCACHE_END, PV, QUEUE_A, QUEUE_B_POP
from wavesmith.isa.r600.program import TRANS_SLOT, Alu

# By bank swizzle, the cycle of each source.
VECTOR_CYCLES: Final = ((0, 1, 2), (0, 2, 1), (1, 2, 0), (1, 0, 2), (2, 0, 1), (2, 1, 0))
TRANS_CYCLES: Final = ((2, 1, 0), (1, 2, 2), (2, 1, 2), (2, 2, 1))
MAX_CONSTANT_PAIRS: Final = 2  # A bundle reads the kcache as the xy or zw halves of two vectors.

_FREE: Final = -1
_Reads = list[tuple[int, int, int]]  # The source's position, its channel's first port, and the GPR.
_Demand = tuple[Alu, _Reads, tuple[tuple[int, ...], ...], Sequence[int]]  # With the cycles, and the swizzles allowed.


def constant_pairs(slots: Sequence[Alu | None]) -> int:
    return len({
        2 * source.select + source.channel // 2
        for instruction in slots if instruction is not None
        for source in instruction.sources if KCACHE <= source.select < KCACHE_END
    })  # fmt: skip


def choose_swizzles(slots: Sequence[Alu | None]) -> bool:
    """Set bank swizzles under which the bundle's reads fit. If there are none, change nothing and return False."""
    demands = []
    wanted: set[int] = set()
    counts = [0] * 12
    for slot, instruction in enumerate(slots):
        if instruction is not None:
            demands.append(demand := _demand(instruction, slot == TRANS_SLOT))
            for _, port, gpr in demand[1]:
                if (key := 12 * gpr + port) not in wanted:
                    wanted.add(key)
                    counts[port] += 1
    if max(counts) > 3:
        return False
    demands.sort(key=lambda demand: (len(demand[3]), -len(demand[1])))  # The hardest first, so that failure is quick.
    return _search(demands, 0, [_FREE] * 12)


def swizzles_fit(slots: Sequence[Alu | None]) -> bool:
    """Whether the reads fit under the swizzles that the instructions have."""
    ports = [_FREE] * 12
    for slot, instruction in enumerate(slots):
        if instruction is not None:
            _, reads, cycles, allowed = _demand(instruction, slot == TRANS_SLOT)
            if instruction.bank_swizzle not in allowed or not _reserve(ports, reads, cycles[instruction.bank_swizzle]):
                return False
    return True


def _demand(instruction: Alu, is_trans: bool) -> _Demand:
    reads: _Reads = []
    forwarded = []
    constants = 0
    allowed: Sequence[int] = range(4 if is_trans else 6)
    for position, (select, channel, _, _, relative) in enumerate(instruction.sources[: instruction.opcode.sources]):
        if select < GPRS:
            gpr = select + GPRS * relative
            # A vector unit's second source shares the read of an equal first one, which makes squares cheap.
            if is_trans or position != 1 or reads != [(0, 3 * channel, gpr)]:
                reads.append((position, 3 * channel, gpr))
        elif select >= PV:
            forwarded.append(position)
        elif QUEUE_A <= select <= QUEUE_B_POP and not is_trans:
            allowed = range(2)  # The only ones that LLVM's code reads a queue with.
        else:
            constants += 1
    if is_trans and constants:  # The trans unit's constants take its first cycles.
        others = forwarded + [read[0] for read in reads]
        allowed = [
            swizzle
            for swizzle in (allowed if constants < 3 else ())
            if all(TRANS_CYCLES[swizzle][position] >= constants for position in others)
        ]
    return instruction, reads, TRANS_CYCLES if is_trans else VECTOR_CYCLES, allowed


def _reserve(ports: list[int], reads: _Reads, cycles: tuple[int, ...]) -> bool:
    for position, first_port, gpr in reads:
        port = first_port + cycles[position]
        if ports[port] not in (_FREE, gpr):
            return False
        ports[port] = gpr
    return True


def _search(demands: list[_Demand], index: int, ports: list[int]) -> bool:
    if index == len(demands):
        return True
    instruction, reads, cycles, allowed = demands[index]
    tried = []
    for swizzle in allowed:
        taken = ports.copy()
        if _reserve(taken, reads, cycles[swizzle]) and taken not in tried:
            if _search(demands, index + 1, taken):
                instruction.bank_swizzle = swizzle
                return True
            tried.append(taken)
    return False
