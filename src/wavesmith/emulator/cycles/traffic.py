"""What addresses cost: LDS bank conflicts, and the segments of memory that an access touches.

Accesses are put aside and measured many at a time, since NumPy's cost for each call would outweigh the work.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Final, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.isa.processors import Processor

INACTIVE: Final = -1 << 62  # In place of a lane's address. It stays negative when an offset is added.
_MOST_WAITING_WAVES: Final = 2048


class Shape(NamedTuple):
    """Accesses of one shape are measured together."""

    space: str  # lds, scratch or global.
    size: int  # In bytes, for each lane.
    is_atomic: bool


class Traffic:
    """The counts are by the address of the instruction."""

    def __init__(self, processor: Processor) -> None:
        self.bank_conflicts: Counter[int] = Counter()
        self.segments: Counter[int] = Counter()
        self.fewest_segments: Counter[int] = Counter()
        self._processor = processor
        self._waiting: defaultdict[Shape, list[tuple[int, Array, int]]] = defaultdict(list)
        self._waiting_waves = 0

    def note(self, pc: int, shape: Shape, addresses: Array, offset: int) -> None:
        """Queue an access to be measured. `addresses` is waves x lanes."""
        self._waiting[shape].append((pc, addresses, offset))
        self._waiting_waves += len(addresses)
        if self._waiting_waves > _MOST_WAITING_WAVES:
            self.measure()

    def measure(self) -> None:
        for shape, accesses in self._waiting.items():
            (self._measure_lds if shape.space == "lds" else self._measure_memory)(shape, accesses)
        self._waiting.clear()
        self._waiting_waves = 0

    def _measure_lds(self, shape: Shape, accesses: list[tuple[int, Array, int]]) -> None:
        """An offset moves all the lanes by as many banks, so addresses that are used again are measured once."""
        distinct = {id(addresses): addresses for _, addresses, _ in accesses}
        by_wave = _bank_conflicts(np.concatenate(list(distinct.values())), shape, self._processor.lds_banks)
        conflicts = dict(zip(distinct, _totals(by_wave, list(distinct.values())), strict=True))
        for pc, addresses, _ in accesses:
            self.bank_conflicts[pc] += conflicts[id(addresses)]

    def _measure_memory(self, shape: Shape, accesses: list[tuple[int, Array, int]]) -> None:
        pcs, parts, offsets = zip(*accesses, strict=True)
        addresses = np.concatenate(parts) + np.repeat(offsets, [len(part) for part in parts])[:, None]
        size, repeats = shape.size, 1
        if shape.space == "scratch":  # The lanes' dwords alternate in memory.
            lanes = addresses.shape[1]
            addresses = np.where(addresses < 0, INACTIVE, 4 * (lanes * (addresses >> 2) + np.arange(lanes)))
            size, repeats = 4, -(-size // 4)
        touched, fewest = _segments(addresses, size, self._processor.segment_bytes)
        for counts, by_wave in ((self.segments, touched), (self.fewest_segments, fewest)):
            for pc, total in zip(pcs, _totals(by_wave, list(parts)), strict=True):
                counts[pc] += repeats * total


def _totals(by_wave: Array, parts: list[Array]) -> list[int]:
    totals: list[int] = np.add.reduceat(by_wave, np.cumsum([0, *map(len, parts[:-1])])).tolist()
    return totals


def _bank_conflicts(addresses: Array, shape: Shape, banks: int) -> Array:
    """For each wave, the cycles beyond the fewest. As many neighbouring lanes as fill the banks are served together."""
    shift = max((shape.size - 1).bit_length(), 2)
    together = min((4 * banks) >> shift, addresses.shape[1])
    words = np.maximum(addresses >> shift, -1).astype(np.int32).reshape(-1, together)
    words.sort()
    counts = words >= 0
    if not shape.is_atomic:  # Lanes that name the same word share one access.
        counts[:, 1:] &= words[:, 1:] != words[:, :-1]
    cells = (words & (together - 1)) * len(words) + np.arange(len(words))[:, None]
    busiest = np.bincount(cells[counts], minlength=words.size).reshape(together, -1).max(axis=0)
    conflicts: Array = np.maximum(busiest - 1, 0).reshape(len(addresses), -1).sum(axis=1)
    return conflicts


def _segments(addresses: Array, size: int, segment_bytes: int) -> tuple[Array, Array]:
    """For each wave, the segments that it touches, and how many the same number of bytes would fill."""
    addresses.sort()
    shift = segment_bytes.bit_length() - 1
    is_active, ends = addresses >= 0, addresses + size
    starts = addresses.copy()  # Of what no lower lane has covered.
    np.maximum(addresses[:, 1:], ends[:, :-1], out=starts[:, 1:])
    last, before = (ends - 1) >> shift, (addresses >> shift) - 1
    np.maximum(before[:, 1:], last[:, :-1], out=before[:, 1:])
    return ((last - before) * is_active).sum(axis=1), -(-((ends - starts) * is_active).sum(axis=1) >> shift)
