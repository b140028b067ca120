"""Finds LDS accesses by two waves that no barrier separates.

An access happens before another wave's if a barrier that the first wave signals later is one that the second has
already waited for. That depends only on the two waves' barrier counts, not on the order in which they were emulated.
"""

from __future__ import annotations

from typing import Final, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.barrier import Barriers
from wavesmith.emulator.waves import Lanes

# A stamp records an access. From the top: the wave's barrier signals plus 1, its number, the instruction's offset.
_EPOCH_SHIFT: Final = 36
_WAVE_SHIFT: Final = 30
_WAVE_BITS: Final = 63 << _WAVE_SHIFT
_MAX_UNRECORDED_LOADS: Final = 128


class _Load(NamedTuple):
    lanes: Lanes
    offsets: Array
    size: int
    stamps: Array  # By wave.
    epoch: int  # The latest of the waves'.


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
        highest, lowest = self.highest.take(cells), self.lowest.take(cells) ^ _WAVE_BITS
        other = np.where((highest ^ stamps) & _WAVE_BITS != 0, highest, lowest)
        result: Array = other * (((other ^ stamps) & _WAVE_BITS != 0) & (other >= horizons))
        return result

    def has_several(self, cells: Array) -> Array:
        result: Array = (self.highest.take(cells) ^ self.lowest.take(cells)) & _WAVE_BITS != _WAVE_BITS
        return result

    def divide_cells(self, parts: int) -> None:
        self.highest, self.lowest = np.repeat(self.highest, parts), np.repeat(self.lowest, parts)


class RaceDetector:
    """Cells are dwords until an access is not aligned to them, and bytes from then on."""

    def __init__(self, barriers: Barriers, wave_numbers: Array, size: int) -> None:
        self.pc = 0  # Of the instruction that is running.
        self._barriers = barriers
        self._wave_stamps = wave_numbers << _WAVE_SHIFT
        self._cell_size = 4
        self._loads, self._stores = _Shadow(size // 4), _Shadow(size // 4)
        # Most loads are followed by a barrier before any store, and never need recording.
        self._unrecorded: list[_Load] = []
        self._locked_in = np.full(len(wave_numbers), -1)  # The barrier count at each wave's last returning atomic.

    def load(self, lanes: Lanes, offsets: Array, size: int) -> None:
        stamps = self._stamps()
        if self._stores.epoch > self._barriers.waits[lanes.rows].min():
            cells, per_lane = self._cells(offsets, size)
            rivals = self._stores.rivals(cells, *self._views(lanes, stamps, per_lane))
            if rivals.any():  # Where several waves stored the same value, this one may be among them.
                self._report(lanes, offsets, rivals * ~self._stores.has_several(cells), "loads", "stores")
        self._unrecorded.append(_Load(lanes, offsets, size, stamps, int(stamps[lanes.rows].max()) >> _EPOCH_SHIFT))
        if len(self._unrecorded) > _MAX_UNRECORDED_LOADS:
            self._record_loads()

    def store(self, lanes: Lanes, offsets: Array, before: Array, data: Array, after: Array) -> None:
        self._record_loads()
        cells, per_lane = self._cells(offsets, data.shape[1] * data.itemsize)
        stamps, horizons = self._views(lanes, self._stamps(), per_lane)
        before, data, after = (part.view(f"u{self._cell_size}").reshape(-1) for part in (before, data, after))
        waited = self._barriers.waits[lanes.rows].min()
        for shadow, verb in ((self._stores, "stores"), (self._loads, "loads")):
            if shadow.epoch > waited:
                self._report(lanes, offsets, shadow.rivals(cells, stamps, horizons) * (before != data), "stores", verb)
        self._stores.record(cells, stamps)
        if (after != data).any():  # Another lane of this very instruction won.
            rivals = self._stores.rivals(cells, stamps, horizons) * (after != data)
            self._report(lanes, offsets, rivals, "stores", "stores")

    def update(self, lanes: Lanes, returns: bool) -> None:
        """Atomics race with nothing, since atomic loads and stores look like plain ones. One may take a lock, though."""
        if returns:
            self._locked_in[lanes.waves] = self._barriers.waits[lanes.waves]

    def _stamps(self) -> Array:
        result: Array = (self._barriers.signals + 1) << _EPOCH_SHIFT | self._wave_stamps | self.pc % (1 << _WAVE_SHIFT)
        return result

    def _views(self, lanes: Lanes, stamps: Array, per_lane: int) -> tuple[Array, Array]:
        """For each cell of an access: its stamp, and the least stamp of an access that may not have come before it."""
        horizons = (self._barriers.waits + 1) << _EPOCH_SHIFT
        return np.repeat(stamps.take(lanes.waves), per_lane), np.repeat(horizons.take(lanes.waves), per_lane)

    def _cells(self, offsets: Array, size: int) -> tuple[Array, int]:
        if self._cell_size == 4 and (int(np.bitwise_or.reduce(offsets)) | size) & 3:
            self._cell_size = 1
            self._loads.divide_cells(4)
            self._stores.divide_cells(4)
        per_lane = size // self._cell_size
        cells = (offsets // self._cell_size)[:, None] + np.arange(per_lane)
        return np.minimum(cells.reshape(-1), len(self._loads.highest) - 1), per_lane

    def _record_loads(self) -> None:
        waited = self._barriers.waits.min()
        for load in self._unrecorded:
            if load.epoch > waited:
                cells, per_lane = self._cells(load.offsets, load.size)
                self._loads.record(cells, np.repeat(load.stamps.take(load.lanes.waves), per_lane))
        self._unrecorded.clear()

    def _report(self, lanes: Lanes, offsets: Array, rivals: Array, verb: str, rival_verb: str) -> None:
        if not rivals.any():
            return
        by_lane = rivals.reshape(len(offsets), -1).max(axis=1)
        by_lane[self._locked_in[lanes.waves] == self._barriers.waits[lanes.waves]] = 0
        if by_lane.any():
            index = int(np.flatnonzero(by_lane)[0])
            rival = int(by_lane[index])
            wave = (rival & _WAVE_BITS) >> _WAVE_SHIFT
            message = f"LDS race: this wave {verb} where wave {wave} {rival_verb}, with no barrier between them"
            other = (self.pc & -(1 << _WAVE_SHIFT)) + rival % (1 << _WAVE_SHIFT)
            raise lanes.fault(index, f"{message}; that wave's instruction is", other)
