"""With XNACK, a page fault replays a whole run of scalar, or of vector, memory instructions.

So no instruction in a run may overwrite what one of them reads, and no store may follow a load in it.
"""

from __future__ import annotations

from typing import Final

from wavesmith.isa.hazards.watch import EVERYTHING, Cure, Violation, Watch
from wavesmith.isa.traits import SCALAR_MEMORY, STORE, VECTOR_MEMORY, Traits

_REPLAYED: Final = SCALAR_MEMORY | VECTOR_MEMORY


class ReplayWatch(Watch):
    __slots__ = ("_last", "_reads", "_writes")

    def __init__(self) -> None:
        super().__init__(_REPLAYED)
        self._last: Traits | None = None
        self._reads = self._writes = 0

    def copy(self) -> ReplayWatch:
        twin = ReplayWatch()
        twin.absorb(self)
        return twin

    def absorb(self, other: ReplayWatch) -> bool:
        # A branch ends a run, so only the block that falls through can bring one.
        if other._last is None or not (other._reads & ~self._reads or other._writes & ~self._writes):
            return False
        self.concerns = EVERYTHING
        self._last = other._last
        self._reads |= other._reads
        self._writes |= other._writes
        return True

    def check(self, traits: Traits) -> Violation | None:
        last = self._last
        if last is None or not self._writes or not traits.kinds & last.kinds & _REPLAYED:
            return None
        if traits.kinds & STORE or (self._writes | traits.writes) & (self._reads | traits.reads):
            return Violation("memory instructions that cannot be replayed together", last, Cure.WAIT_STATES, 1)
        return None

    def advance(self, traits: Traits) -> None:
        unit = traits.kinds & _REPLAYED
        if self._last is None or not unit & self._last.kinds:
            self._reads = self._writes = 0
        if unit:
            self._reads |= traits.reads
            self._writes |= traits.writes
        self._last = traits if unit else None
        self.concerns = EVERYTHING if unit else _REPLAYED
