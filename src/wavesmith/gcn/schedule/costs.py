"""How long instructions take, in the slots in which one wave can issue."""

from __future__ import annotations

from functools import cache
from typing import Final, NamedTuple

from wavesmith.gcn.machine.ir import Instr
from wavesmith.isa import timing
from wavesmith.isa.opcode import ACCEPTS_SGPR, LOADS
from wavesmith.isa.processors import Target

# Other waves' accesses queue up in front of a load, so it takes longer than on an idle GPU.
_QUEUE_SLOTS: Final = {timing.SCALAR_UNIT: 24, timing.LDS_UNIT: 24, timing.MEMORY_UNIT: 48}
_WAIT_STATES: Final = 2  # On CDNA, before a vector instruction can read a mask or a matrix result.


class Cost(NamedTuple):
    issue: int  # Until the next instruction can issue.
    latency: int  # Until one can read the result.
    busy: int = 0  # Of a matrix instruction: until the next such can issue.


class Costs:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.known: dict[str, Cost] = {}

    def of(self, instr: Instr) -> Cost:
        cost = self.known.get(instr.op)
        if cost is None:
            cost = self.known[instr.op] = self._estimate(instr)
        return cost

    def _estimate(self, instr: Instr) -> Cost:
        """Estimate from the opcode alone, since the answer is kept for later compilations."""
        if instr.opcode is None:
            return Cost(issue=1, latency=1)
        processor = self.target.processor
        unit, cycles, latency = timing.cost_of(instr.opcode, self.target)
        slots, latency = max(cycles // processor.issue_cycles, 1), max(latency // processor.issue_cycles, 1)
        if instr.opcode.flags & LOADS:
            return Cost(issue=1, latency=latency + _QUEUE_SLOTS[unit])
        if unit == timing.MATRIX_UNIT:
            return Cost(issue=1, latency=latency + _WAIT_STATES + 1, busy=slots)
        if unit == timing.VECTOR_UNIT and not processor.pipeline_cycles:
            makes_mask = any(first.is_result and first.accepts & ACCEPTS_SGPR for first in instr.opcode.operands[:1])
            return Cost(slots, latency + (_WAIT_STATES if makes_mask else 1))
        return Cost(slots if unit == timing.VECTOR_UNIT else 1, latency)


costs_for: Final = cache(Costs)
