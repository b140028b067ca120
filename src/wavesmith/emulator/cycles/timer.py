"""Follows a sample of a launch's work-groups along their paths, and adds up where their time goes."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Final

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.cycles.timeline import MOST_REMEMBERED, Moment, Passage, Stretch
from wavesmith.emulator.cycles.traffic import INACTIVE, Shape, Traffic
from wavesmith.emulator.lanes import Pattern

if TYPE_CHECKING:
    from wavesmith.emulator.dispatch import Dispatch

_SAMPLED_WAVES: Final = 32
_FEWEST_SAMPLED_GROUPS: Final = 4


@dataclass
class Usage:
    """Of one instruction, summed over the sampled waves."""

    executed: int = 0
    elapsed: int = 0  # In the life of a wave that runs alone.
    unit: int = 0
    busy: int = 0


class _Meetings:
    """A work-group's barriers. At each, every wave waits for the one that took longest since the barrier before."""

    def __init__(self) -> None:
        self._arrivals: list[int] = []
        self._longest: list[int] = []

    def arrive(self, number: int, clock: int) -> int:
        """Returns the waiting that this wave adds, its own or the others', so the order of the calls is immaterial."""
        if number == len(self._arrivals):
            self._arrivals.append(0)
            self._longest.append(0)
        others, lateness = self._arrivals[number], clock - self._longest[number]
        self._arrivals[number] += 1
        self._longest[number] += max(lateness, 0)
        return max(others * lateness, -lateness)


@dataclass
class _Track:
    moment: Moment
    meetings: _Meetings
    barriers: int = 0
    clock: int = 0  # Since the last barrier.


class Timer:
    def __init__(self, dispatch: Dispatch) -> None:
        self.traffic = Traffic(dispatch.processor)
        self.usage: defaultdict[int, Usage] = defaultdict(Usage)  # By address; complete after `finish`.
        self.passages: Counter[Passage] = Counter()  # Not yet in `usage`.
        self.active_lanes: Counter[int] = Counter()  # By address; only in a profile.
        self.program = dispatch.program
        self._waves_per_group = dispatch.waves_per_group
        self._groups = prod(dispatch.grid.group_counts)
        wanted = max(_SAMPLED_WAVES // dispatch.waves_per_group, _FEWEST_SAMPLED_GROUPS)
        self._sampled = self._groups if dispatch.options.profiles else min(wanted, self._groups)

    def sample(self, groups: range) -> Sample:
        """The middle work-group of each of some equal parts of the grid is followed."""
        per_group, parts = self._waves_per_group, self._sampled
        nearby = range(groups.start * parts // self._groups, min(groups.stop * parts // self._groups + 1, parts))
        middles = ((2 * part + 1) * self._groups // (2 * parts) for part in nearby)
        starts = [(group - groups.start) * per_group for group in middles if group in groups]
        waves = [range(start, start + per_group) for start in starts]
        return Sample(self, waves, len(groups) * per_group)

    def tally_passages(self) -> None:
        for passage, count in self.passages.items():
            for pc, elapsed, unit, busy in passage.instructions:
                usage = self.usage[pc]
                usage.executed += count
                usage.elapsed += count * elapsed
                usage.unit = unit
                usage.busy += count * busy
        self.passages.clear()

    def finish(self) -> None:
        """The timeline took every access for a dense one, so what the addresses really cost is added here."""
        self.tally_passages()
        self.traffic.measure()
        for pc, conflicts in self.traffic.bank_conflicts.items():
            self.usage[pc].busy += conflicts
            self.usage[pc].elapsed += conflicts
        for pc, segments in self.traffic.segments.items():
            usage = self.usage[pc]
            usage.elapsed += max(segments - usage.busy, 0)
            usage.busy = segments


class Sample:
    """The followed waves of one cohort."""

    def __init__(self, timer: Timer, groups: list[range], waves: int) -> None:
        self._timer = timer
        self._tracks: dict[int, _Track] = {}
        for group in groups:
            meetings = _Meetings()
            self._tracks |= {row: _Track(timer.program.moment_at_entry, meetings) for row in group}
        self._is_followed = np.zeros(waves, np.bool_)
        self._is_followed[list(self._tracks)] = True
        self._rows: Array | None = None
        self._places: Array = np.arange(0)  # Of the followed waves in those rows.

    def follow(self, rows: Array, path: list[Stretch]) -> None:
        """Record that these waves have all taken this path."""
        alike: defaultdict[Moment, list[_Track]] = defaultdict(list)
        for row in rows[self._places_in(rows)].tolist():
            alike[self._tracks[row].moment].append(self._tracks[row])
        passages, usage, read = self._timer.passages, self._timer.usage, self._timer.program.traits_between
        for moment, tracks in alike.items():
            cycles = 0
            for stretch in path:
                passage = moment.through(stretch, read)
                passages[passage] += len(tracks)
                cycles += passage.cycles
                moment = passage.end
                if passage.barrier is not None:
                    for track in tracks:
                        usage[passage.barrier].elapsed += track.meetings.arrive(track.barriers, track.clock + cycles)
                        track.barriers += 1
                        track.clock = 0
                    cycles = 0
            for track in tracks:
                track.moment = moment
                track.clock += cycles
        if len(passages) > MOST_REMEMBERED:
            self._timer.tally_passages()

    def note(self, pc: int, shape: Shape, pattern: Pattern, offset: int) -> None:
        lanes = pattern.lanes
        if pattern.sampled is None:
            addresses = pattern.addresses
            if lanes.positions is not None:
                addresses = np.full(len(lanes.rows) * lanes.width, INACTIVE)
                addresses[lanes.positions] = pattern.addresses
            pattern.sampled = addresses.reshape(-1, lanes.width).take(self._places_in(lanes.rows), axis=0)
        if len(pattern.sampled):
            self._timer.traffic.note(pc, shape, pattern.sampled, offset)

    def _places_in(self, rows: Array) -> Array:
        if rows is not self._rows:
            self._rows, self._places = rows, self._is_followed[rows].nonzero()[0]
        return self._places
