"""A launch's costs by instruction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from wavesmith.emulator.r600.machine import ACTIVE, CYCLES_PER_ISSUE, Batch
from wavesmith.isa.r600.program import AluClause, Control, FetchClause


class Visits:
    """How many waves, and how many active lanes, have come to each control-flow instruction."""

    def __init__(self) -> None:
        self._waves: Counter[Control] = Counter()
        self._lanes: Counter[Control] = Counter()

    def note(self, control: Control, batch: Batch) -> None:
        self._waves[control] += len(batch.rows)
        self._lanes[control] += int(batch.flatten(batch.registers[ACTIVE]).sum())

    def costs(self) -> Iterator[tuple[int, tuple[int, int, int]]]:
        """Yield each offset with its executions, cycles and active lanes. A bundle's instructions share its cycles."""
        for control, waves in self._waves.items():
            issues = [[control.offset]]
            if isinstance(control, FetchClause):
                issues += [[fetch.offset] for fetch in control.fetches]
            elif isinstance(control, AluClause):
                issues += [[alu.offset for alu in bundle.instructions] for bundle in control.bundles]
            for offsets in issues:
                share, rest = divmod(CYCLES_PER_ISSUE * waves, len(offsets))
                for slot, offset in enumerate(offsets):
                    yield offset, (waves, share + (slot < rest), self._lanes[control])
