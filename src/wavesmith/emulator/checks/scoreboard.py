"""Finds registers that are used before they are ready: missing waits, and hazards.

The emulator finishes every instruction at once, so it follows the rules of `isa` along the path that a batch takes.
Where batches merge, what was unfinished in either is unfinished in the result.
"""

from __future__ import annotations

from wavesmith.emulator.fault import Fault, first_register
from wavesmith.isa.hazards import watches_for
from wavesmith.isa.hazards.watch import Cure, Violation, Watch
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.processors import Target
from wavesmith.isa.traits import WAIT, Traits
from wavesmith.isa.waits.counters import read_wait, wait_rules
from wavesmith.isa.waits.outstanding import COUNTED, Conflict, Outstanding


class PlacedTraits(Traits):
    """With the instruction's address, and what need not be worked out each time it runs."""

    __slots__ = ("pc", "touched", "wait")

    def __init__(self, instruction: Instruction, pc: int, target: Target) -> None:
        super().__init__(instruction)
        self.describe(target.wave_size)
        self.pc = pc
        self.touched = self.reads | self.writes
        self.wait = read_wait(wait_rules(target.processor), instruction) if self.kinds & WAIT else None


class Scoreboard:
    def __init__(self, outstanding: Outstanding, watches: list[Watch]) -> None:
        self._outstanding = outstanding
        self._watches = watches

    @staticmethod
    def at_entry(target: Target) -> Scoreboard:
        return Scoreboard(Outstanding(wait_rules(target.processor)), watches_for(target, is_kernel=True))

    def copy(self) -> Scoreboard:
        return Scoreboard(self._outstanding.copy(), [watch.copy() for watch in self._watches])

    def absorb(self, other: Scoreboard) -> None:
        self._outstanding.absorb(other._outstanding)
        for watch, twin in zip(self._watches, other._watches, strict=True):
            watch.absorb(twin)

    def issue(self, traits: PlacedTraits) -> None:
        outstanding, kinds = self._outstanding, traits.kinds
        if traits.touched & outstanding.registers and (conflicts := outstanding.conflicts(traits.touched, traits)):
            raise _missing_wait(traits, conflicts[0])
        if traits.wait:
            outstanding.wait(traits.wait)
        elif kinds & COUNTED:
            outstanding.advance(traits)
        for watch in self._watches:
            if kinds & watch.concerns:
                if violation := watch.check(traits):
                    raise _hazard(violation)
                watch.advance(traits)


def _address_of(traits: Traits | None) -> int:
    assert isinstance(traits, PlacedTraits)
    return traits.pc


def _missing_wait(user: Traits, conflict: Conflict) -> Fault:
    read = conflict.registers & user.reads
    use = f"{first_register(read)} is read" if read else f"{first_register(conflict.registers)} is overwritten"
    wait = f"{conflict.counter}({conflict.count_left})"
    return Fault(f"missing wait: {use} without a wait for {wait} after", other=_address_of(conflict.source))


def _hazard(violation: Violation) -> Fault:
    cure = f"{violation.amount} more wait states" if violation.cure is Cure.WAIT_STATES else violation.cure.value
    return Fault(f"hazard ({violation.hazard}): it needs {cure} after", other=_address_of(violation.producer))
