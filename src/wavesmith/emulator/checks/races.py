"""Finds LDS accesses by two waves that no barrier separates.

An access happens before another wave's if a barrier that the first wave signals later is one that the second has
already waited for. That depends only on the two waves' barrier counts, not on the order in which they were emulated.
"""

from __future__ import annotations

from math import gcd
from typing import Final, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.barrier import Barriers
from wavesmith.emulator.lanes import Lanes, Pattern

# A stamp records an access. From the top: the wave's barrier signals plus 1, its number, the instruction's offset.
_EPOCH_SHIFT: Final = 36
_WAVE_SHIFT: Final = 30
_WAVE_BITS: Final = 63 << _WAVE_SHIFT
_MAX_UNRECORDED_LOADS: Final = 128
_LARGEST_CELL: Final = 16


class _Access(NamedTuple):
    pattern: Pattern
    offset: int
    size: int
    pc: int
    signals: Array  # Every wave's count at the time.
    epoch: int  # No less than that of any of its stamps.


def _repeated(values: Array, count: int) -> Array:
    return values if count == 1 else np.concatenate([values] * count)


class _Shadow:
    """For each cell, the highest-numbered and the lowest-numbered wave to touch it in the latest epoch that any did."""

    def __init__(self, cells: int) -> None:
        self.highest = np.zeros(cells, np.int64)
        self.lowest = np.zeros(cells, np.int64)  # With the wave's number inverted.
        self.epoch = 0  # The latest in any cell.

    def record(self, cells: Array, stamps: Array) -> None:
        np.maximum.at(self.highest, cells, stamps)
        np.maximum.at(self.lowest, cells, stamps ^ _WAVE_BITS)
        self.epoch = max(self.epoch, int(stamps.max()) >> _EPOCH_SHIFT)

    def rivals(self, cells: Array, stamps: Array, horizons: Array) -> Array:
        """The stamp of an access by another wave since each horizon, or 0."""
        highest = self.highest.take(cells)
        if not (highest >= horizons).any():
            return np.zeros_like(highest)
        lowest = self.lowest.take(cells) ^ _WAVE_BITS
        other = np.where((highest ^ stamps) & _WAVE_BITS != 0, highest, lowest)
        result: Array = other * (((other ^ stamps) & _WAVE_BITS != 0) & (other >= horizons))
        return result

    def has_several(self, cells: Array) -> Array:
        result: Array = (self.highest.take(cells) ^ self.lowest.take(cells)) & _WAVE_BITS != _WAVE_BITS
        return result

    def divide_cells(self, parts: int) -> None:
        if self.epoch:
            self.highest, self.lowest = np.repeat(self.highest, parts), np.repeat(self.lowest, parts)
        else:  # Fresh zeros cost nothing until they are touched.
            self.highest, self.lowest = np.zeros((2, parts * len(self.highest)), np.int64)


class RaceDetector:
    """A cell is the largest unit that every access so far has covered whole."""

    def __init__(self, barriers: Barriers, wave_numbers: Array, size: int) -> None:
        self.pc = 0  # Of the instruction that is running.
        self._barriers = barriers
        self._wave_stamps = wave_numbers << _WAVE_SHIFT
        self._cell_size = _LARGEST_CELL
        self._loads, self._stores = _Shadow(size // _LARGEST_CELL), _Shadow(size // _LARGEST_CELL)
        # Most loads are followed by a barrier before any store, and never need recording.
        self._unrecorded: list[_Access] = []
        self._locked_in = np.full(len(wave_numbers), -1)  # The barrier count at each wave's last returning atomic.

    def load(self, pattern: Pattern, offset: int, size: int) -> None:
        access = self._access(pattern, offset, size)
        if self._stores.epoch > self._barriers.fewest_waits:
            cells, stamps = self._touches(access)
            rivals = self._stores.rivals(cells, stamps, self._horizons(pattern.lanes, cells))
            if rivals.any():  # Where several waves stored the same value, this one may be among them.
                self._report(pattern.lanes, rivals * ~self._stores.has_several(cells), "loads", "stores")
        self._unrecorded.append(access)
        if len(self._unrecorded) > _MAX_UNRECORDED_LOADS:
            self._record_loads()

    def store(self, pattern: Pattern, offset: int, before: Array, data: Array, after: Array) -> None:
        self._record_loads()
        lanes = pattern.lanes
        cells, stamps = self._touches(self._access(pattern, offset, data.shape[1] * data.itemsize))
        for shadow, verb in ((self._stores, "stores"), (self._loads, "loads")):
            if shadow.epoch > self._barriers.fewest_waits:
                rivals = shadow.rivals(cells, stamps, self._horizons(lanes, cells))
                if rivals.any():
                    self._report(lanes, rivals * self._differing_cells(before, data), "stores", verb)
        self._stores.record(cells, stamps)
        if (after != data).any():  # Another lane of this very instruction won.
            rivals = self._stores.rivals(cells, stamps, self._horizons(lanes, cells))
            self._report(lanes, rivals * self._differing_cells(after, data), "stores", "stores")

    def update(self, lanes: Lanes, returns: bool) -> None:
        """Atomics race with nothing, since atomic loads and stores look like plain ones. One may take a lock."""
        if returns:
            self._locked_in[lanes.waves] = self._barriers.waits[lanes.waves]

    def _access(self, pattern: Pattern, offset: int, size: int) -> _Access:
        return _Access(pattern, offset, size, self.pc, self._barriers.signals, self._barriers.most_signals + 1)

    def _touches(self, access: _Access) -> tuple[Array, Array]:
        """The cells and their stamps: every lane's first, then every lane's second, and so on."""
        pattern, lanes = access.pattern, access.pattern.lanes
        start = pattern.low + access.offset
        parts = self._cell_size // gcd(self._cell_size, pattern.distance_bits, start, access.size)
        if parts > 1:
            self._cell_size //= parts
            self._loads.divide_cells(parts)
            self._stores.divide_cells(parts)
        count = access.size // self._cell_size
        cells = pattern.indices(self._cell_size, count).reshape(-1) + start // self._cell_size
        epochs = access.signals[lanes.rows] + 1
        stamps = (epochs << _EPOCH_SHIFT) | self._wave_stamps[lanes.rows] | access.pc % (1 << _WAVE_SHIFT)
        return cells, _repeated(lanes.spread(stamps), count)

    def _differing_cells(self, one: Array, other: Array) -> Array:
        by_byte = one.view(np.uint8) != other.view(np.uint8)
        result: Array = by_byte.reshape(len(one), -1, self._cell_size).any(axis=2).T.reshape(-1)
        return result

    def _horizons(self, lanes: Lanes, cells: Array) -> Array:
        """For each cell of an access, the least stamp of another that may not have come before it."""
        return _repeated(
            lanes.spread((self._barriers.waits[lanes.rows] + 1) << _EPOCH_SHIFT), len(cells) // lanes.count
        )

    def _record_loads(self) -> None:
        for load in self._unrecorded:
            if load.epoch > self._barriers.fewest_waits:
                self._loads.record(*self._touches(load))
        self._unrecorded.clear()

    def _report(self, lanes: Lanes, rivals: Array, verb: str, rival_verb: str) -> None:
        if not rivals.any():
            return
        by_lane = rivals.reshape(-1, lanes.count).max(axis=0)
        by_lane[self._locked_in[lanes.waves] == self._barriers.waits[lanes.waves]] = 0
        if by_lane.any():
            index = int(np.flatnonzero(by_lane)[0])
            rival = int(by_lane[index])
            wave = (rival & _WAVE_BITS) >> _WAVE_SHIFT
            message = f"LDS race: this wave {verb} where wave {wave} {rival_verb}, with no barrier between them"
            other = (self.pc & -(1 << _WAVE_SHIFT)) + rival % (1 << _WAVE_SHIFT)
            raise lanes.fault(index, f"{message}; that wave's instruction is", other)
