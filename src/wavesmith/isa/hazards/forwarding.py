"""RDNA3 in wave64 forwards wrongly to an instruction that reads two new VGPRs written under different exec masks."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.hazards.rdna import drains_vector_results
from wavesmith.isa.hazards.watch import EVERYTHING, VA_VDST, Cure, Violation, Watch
from wavesmith.isa.traits import INDEXED, SALU_WRITES_EXEC, VALU, VGPRS, Traits

# The most vector instructions that can come between the two writes, and between the second write and the read.
_BETWEEN_WRITES: Final = 2
_BEFORE_READ: Final = 4


class ForwardingWatch(Watch):
    """Each list is a stage of the pattern, whose entries say how many more vector instructions they survive."""

    __slots__ = ("_after_exec", "_first_writes", "_pairs")

    def __init__(self) -> None:
        super().__init__(EVERYTHING)
        self._first_writes: list[tuple[int, int]] = []  # Registers and life.
        self._after_exec: list[tuple[int, int]] = []
        self._pairs: list[tuple[int, int, Traits]] = []  # The first registers, life, and the second writer.

    def copy(self) -> ForwardingWatch:
        twin = ForwardingWatch()
        twin._first_writes, twin._after_exec, twin._pairs = self._first_writes, self._after_exec, self._pairs
        return twin

    def absorb(self, other: ForwardingWatch) -> bool:
        before = len(self._first_writes) + len(self._after_exec) + len(self._pairs)
        self._first_writes = self._first_writes + [new for new in other._first_writes if new not in self._first_writes]
        self._after_exec = self._after_exec + [new for new in other._after_exec if new not in self._after_exec]
        self._pairs = self._pairs + [new for new in other._pairs if new not in self._pairs]
        return len(self._first_writes) + len(self._after_exec) + len(self._pairs) > before

    def check(self, traits: Traits) -> Violation | None:
        if traits.kinds & VALU:
            for first, _, second in self._pairs:
                if traits.reads & first and traits.reads & second.writes & VGPRS:
                    return _violation(second)
        return None

    def check_departure(self) -> Violation | None:
        return _violation(self._pairs[0][2]) if self._pairs else None

    def advance(self, traits: Traits) -> None:
        if traits.kinds & VALU:
            self._advance_vector(traits)
        elif traits.kinds & SALU_WRITES_EXEC:
            self._after_exec = self._after_exec + self._first_writes
            self._first_writes = []
        elif drains_vector_results(traits):
            self.return_from_call()

    def return_from_call(self) -> None:
        self._first_writes, self._after_exec, self._pairs = [], [], []

    def _advance_vector(self, traits: Traits) -> None:
        writes = traits.writes & VGPRS
        kept = EVERYTHING if traits.kinds & INDEXED else ~writes
        self._pairs = [(first & kept, life - 1, second) for first, life, second in self._pairs if life]
        if writes:
            self._pairs += [(first & kept, _BEFORE_READ, traits) for first, _ in self._after_exec]
        self._after_exec = [(first & kept, life - 1) for first, life in self._after_exec if life]
        self._first_writes = [(first & kept, life - 1) for first, life in self._first_writes if life]
        if writes:
            self._first_writes.append((writes, _BETWEEN_WRITES))


def _violation(second: Traits) -> Violation:
    return Violation("new VGPRs from both sides of a change of exec", second, Cure.ALU_WAIT, VA_VDST)
