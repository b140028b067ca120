"""A dual-issue pair on RDNA3 can miss a new result, if it reads two VGPRs of one parity through one port."""

from __future__ import annotations

from typing import Final

from wavesmith.isa import errata
from wavesmith.isa.hazards.rdna import drains_vector_results
from wavesmith.isa.hazards.watch import EVERYTHING, VA_VDST, Cure, Violation, Watch
from wavesmith.isa.instruction import DualInstruction
from wavesmith.isa.kind import SAME_PARITY_PAIR, VALU
from wavesmith.isa.traits import VGPRS, Traits, same_parity_sources

# No source gives the distance. A result can be under way for this many vector instructions, as s_delay_alu shows.
_REACH: Final = 4
_SKIP_SHIFT: Final = 4  # In s_delay_alu: how many instructions its second delay is ahead.
_SKIP_MASK: Final = 7


class ParityWatch(Watch):
    """Finds pairs that read fresh results of one parity. `heeds_timing` excuses those that are held up long enough.

    That is no cure, since nothing promises it. But it keeps a fault in the emulator for launches that are likely to go
    wrong on a GPU, and not for most code from llc-22.
    """

    __slots__ = ("_delayed", "_heeds_timing", "_producers")

    def __init__(self, heeds_timing: bool) -> None:
        super().__init__(EVERYTHING)
        self._heeds_timing = heeds_timing
        self._producers: dict[Traits, int] = {}  # With the distance that each has left. Replaced, never changed.
        self._delayed = 0  # How many of the next instructions an s_delay_alu spans.

    def copy(self) -> ParityWatch:
        twin = ParityWatch(self._heeds_timing)
        twin._producers, twin._delayed = self._producers, self._delayed
        return twin

    def absorb(self, other: ParityWatch) -> bool:
        new = {producer: left for producer, left in other._producers.items() if left > self._producers.get(producer, 0)}
        self._producers = self._producers | new
        return bool(new)

    def check(self, traits: Traits) -> Violation | None:
        if traits.kinds & SAME_PARITY_PAIR and isinstance(traits.instruction, DualInstruction):
            sources = same_parity_sources(traits.instruction)
            for producer in reversed(self._producers):
                if producer.writes & sources:
                    name = "new VGPR read by a dual-issue pair beside another of its parity"
                    return Violation(name, producer, Cure.ALU_WAIT, VA_VDST, errata.VOPD_SOURCE_PARITY)
        return None

    def advance(self, traits: Traits) -> None:
        if self._heeds_timing and traits.instruction.opcode.operation == "s_delay_alu":
            self._producers = {}
            self._delayed = (traits.instruction.operands[0] >> _SKIP_SHIFT) & _SKIP_MASK
        elif self._delayed:
            self._delayed -= 1
        elif drains_vector_results(traits):
            self._producers = {}
        elif traits.kinds & VALU or self._heeds_timing:
            self._producers = {producer: left - 1 for producer, left in self._producers.items() if left > 1}
            if traits.kinds & VALU and traits.writes & VGPRS:
                self._producers[traits] = _REACH

    def return_from_call(self) -> None:
        self._producers = {}
