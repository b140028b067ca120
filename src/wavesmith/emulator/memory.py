"""The address spaces.

Addresses are flattened arrays of int64 with an element for every lane, active or not. Data has a row for every lane:
of dwords, or of one byte or short.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import UNSIGNED, Array
from wavesmith.emulator.waves import Lanes
from wavesmith.errors import Error

if TYPE_CHECKING:
    from wavesmith.emulator.atomics import Atomic
    from wavesmith.emulator.checks.races import RaceDetector

JUNK_BYTE: Final = 0xA5
# The high dwords of the flat addresses that lead to LDS and to scratch.
SHARED_APERTURE: Final = 0x10000
PRIVATE_APERTURE: Final = 0x20000
SCRATCH_BACKING: Final = 0xF00 << 36  # Where descriptors and FLAT_SCRATCH say that scratch lies.

_WINDOW_BITS: Final = 36  # Each buffer has a window of its own, so that no overrun lands in another.
_MAX_WINDOWS: Final = SCRATCH_BACKING >> _WINDOW_BITS


class Storage:
    """Bytes, moved in the widest units that the offsets' alignment allows."""

    def __init__(self, data: Array) -> None:
        self.data = data
        self._views: dict[int, Array] = {}

    def load(self, lanes: Lanes, offsets: Array, size: int) -> Array:
        view, index = self._index(offsets, size)
        if index.max() >= len(view):  # A widened load that overhangs the end.
            view, index = self.data, offsets[:, None] + np.arange(size)
        return view.take(index, mode="clip").view(UNSIGNED[min(size, 4)])

    def store(self, lanes: Lanes, offsets: Array, data: Array) -> None:
        view, index = self._index(offsets, data.shape[1] * data.itemsize)
        view[index.reshape(-1)] = data.view(view.dtype).reshape(-1)

    def update(self, lanes: Lanes, offsets: Array, atomic: Atomic, operands: list[Array]) -> Array:
        size = atomic.dtype.itemsize
        return atomic.apply(self._view(size).view(atomic.dtype), offsets // size, operands)

    def _index(self, offsets: Array, size: int) -> tuple[Array, Array]:
        unit = gcd(int(np.bitwise_or.reduce(offsets)), size & -size)
        index = (offsets >> (unit.bit_length() - 1))[:, None]
        return self._view(unit), index if unit == size else index + np.arange(size // unit)

    def _view(self, unit: int) -> Array:
        if unit not in self._views:
            whole_units = self.data[: len(self.data) // unit * unit]
            self._views[unit] = whole_units.view(UNSIGNED.get(unit) or np.dtype(f"V{unit}"))
        return self._views[unit]


class WatchedStorage(Storage):
    """LDS whose accesses are shown to a race detector."""

    def __init__(self, data: Array, detector: RaceDetector) -> None:
        super().__init__(data)
        self._detector = detector

    def load(self, lanes: Lanes, offsets: Array, size: int) -> Array:
        self._detector.load(lanes, offsets, size)
        return super().load(lanes, offsets, size)

    def store(self, lanes: Lanes, offsets: Array, data: Array) -> None:
        size = data.shape[1] * data.itemsize
        before = super().load(lanes, offsets, size)
        super().store(lanes, offsets, data)
        self._detector.store(lanes, offsets, before, data, super().load(lanes, offsets, size))

    def update(self, lanes: Lanes, offsets: Array, atomic: Atomic, operands: list[Array]) -> Array:
        self._detector.update(lanes, atomic.returns)
        return super().update(lanes, offsets, atomic, operands)


class Piece(NamedTuple):
    """The part of an access that falls into one storage."""

    storage: Storage
    lanes: Lanes
    offsets: Array


class Space:
    def locate(self, lanes: Lanes, addresses: Array, size: int, writes: bool) -> Iterator[Piece]:
        """Find where the lanes' addresses lead, or fault. There is at least one lane."""
        raise NotImplementedError

    def load(self, lanes: Lanes, addresses: Array, size: int) -> Array:
        """The other lanes read zeros."""
        pieces = self.locate(lanes, addresses, size, writes=False) if lanes.count else ()
        parts = [(piece.lanes, piece.storage.load(piece.lanes, piece.offsets, size)) for piece in pieces]
        return _assemble(parts, (len(addresses), max(size // 4, 1)), UNSIGNED[min(size, 4)])

    def store(self, lanes: Lanes, addresses: Array, data: Array) -> None:
        if lanes.count:
            for piece in self.locate(lanes, addresses, data.shape[1] * data.itemsize, writes=True):
                piece.storage.store(piece.lanes, piece.offsets, piece.lanes.pick(data))

    def update(self, lanes: Lanes, addresses: Array, atomic: Atomic, operands: list[Array]) -> Array:
        """Apply an atomic operation one lane after another, and return the value that each found."""
        size = atomic.dtype.itemsize
        misaligned = lanes.pick(addresses) & (size - 1) != 0
        if misaligned.any():
            index = int(misaligned.argmax())
            raise lanes.fault(index, f"an atomic of {size} bytes at {lanes.pick(addresses)[index]:#x} is misaligned")
        parts = [
            (part, storage.update(part, offsets, atomic, [part.pick(operand) for operand in operands]))
            for storage, part, offsets in (self.locate(lanes, addresses, size, writes=True) if lanes.count else ())
        ]
        return _assemble(parts, (len(addresses),), atomic.dtype)


def _assemble(parts: list[tuple[Lanes, Array]], shape: tuple[int, ...], dtype: Any) -> Array:
    if len(parts) == 1 and parts[0][0].positions is None:
        return parts[0][1]
    whole = np.zeros(shape, dtype)
    for lanes, values in parts:
        whole[lanes.positions] = values
    return whole


def _check_bounds(lanes: Lanes, offsets: Array, size: int, writes: bool, length: int, name: str) -> None:
    if length >= size and offsets.view(np.uint64).max() <= length - size:
        return
    outside = (offsets < 0) | (offsets > length - size)
    if not writes:  # Compilers widen an aligned load up to its alignment.
        alignment = 1 << (size - 1).bit_length()
        outside &= (offsets < 0) | (offsets >= length) | (offsets % alignment != 0)
    if outside.any():
        index = int(outside.argmax())
        message = f"{_describe(size, writes)} at offset {offsets[index]} is outside {name}, which has {length} bytes"
        raise lanes.fault(index, message)


def _describe(size: int, writes: bool) -> str:
    return f"a {'store' if writes else 'load'} of {size} byte{'s' * (size > 1)}"


class Buffer(NamedTuple):
    name: str
    address: int
    storage: Storage
    writable: list[range]  # Of offsets.


class GlobalMemory(Space):
    def __init__(self) -> None:
        self._windows: dict[int, Buffer] = {}

    def reserve(self, size: int) -> int:
        """The address for the next buffer. Its middle lies at a multiple of 4 GiB, so that a lost carry shows."""
        window = len(self._windows) + 1
        if window >= _MAX_WINDOWS or size > 1 << (_WINDOW_BITS - 1):
            raise Error(f"the emulator holds at most {_MAX_WINDOWS - 1} buffers of {1 << (_WINDOW_BITS - 31)} GiB each")
        return (window << _WINDOW_BITS) + (1 << (_WINDOW_BITS - 1)) - (size // 2 & -256)

    def add(self, name: str, data: Array, writable: list[range], address: int | None = None) -> int:
        address = address or self.reserve(len(data))
        self._windows[address >> _WINDOW_BITS] = Buffer(name, address, Storage(data), writable)
        return address

    def contents(self) -> list[Array]:
        return [buffer.storage.data for buffer in self._windows.values()]

    def locate(self, lanes: Lanes, addresses: Array, size: int, writes: bool) -> Iterator[Piece]:
        picked = lanes.pick(addresses)
        window = int(picked.min()) >> _WINDOW_BITS
        if int(picked.max()) >> _WINDOW_BITS != window:
            windows = picked >> _WINDOW_BITS
            for each in np.unique(windows):
                yield from self.locate(lanes.where(windows == each), addresses, size, writes)
            return
        buffer = self._windows.get(window)
        if buffer is None:
            raise lanes.fault(
                0, f"{_describe(size, writes)} at {int(picked[0]) % (1 << 64):#x} is outside every buffer"
            )
        offsets = picked - buffer.address
        length = len(buffer.storage.data)
        _check_bounds(lanes, offsets, size, writes, length, buffer.name)
        if writes and buffer.writable != [range(length)]:
            allowed = np.zeros(len(offsets), np.bool_)
            for span in buffer.writable:
                allowed |= (offsets >= span.start) & (offsets + size <= span.stop)
            if not allowed.all():
                index = int(allowed.argmin())
                message = f"{_describe(size, writes)} at offset {offsets[index]} of {buffer.name} hits read-only memory"
                raise lanes.fault(index, message)
        yield Piece(buffer.storage, lanes, offsets)


def padded(size: int) -> int:
    """The distance between the segments of two work-groups or lanes, which keeps every access's alignment."""
    return (size + 15) & -16


class SharedMemory(Space):
    """The LDS of each of a cohort's work-groups."""

    def __init__(self, size: int, groups: int, waves_per_group: int, detector: RaceDetector | None) -> None:
        self._size = size
        self._starts = np.repeat(np.arange(groups) * padded(size), waves_per_group)
        self._last: tuple[Lanes, Array] | None = None
        data = np.full(groups * padded(size), JUNK_BYTE, np.uint8)
        self.storage = WatchedStorage(data, detector) if detector else Storage(data)

    def locate(self, lanes: Lanes, addresses: Array, size: int, writes: bool) -> Iterator[Piece]:
        offsets = lanes.pick(addresses)
        _check_bounds(lanes, offsets, size, writes, self._size, "the work-group's LDS")
        if self._last is None or self._last[0] is not lanes:
            self._last = lanes, self._starts.take(lanes.waves)
        yield Piece(self.storage, lanes, offsets + self._last[1])


class PrivateMemory(Space):
    """The scratch memory of each of a cohort's lanes."""

    def __init__(self, size: int, lanes: int) -> None:
        self._size = size
        self.storage = Storage(np.full(lanes * padded(size), JUNK_BYTE, np.uint8))

    def locate(self, lanes: Lanes, addresses: Array, size: int, writes: bool) -> Iterator[Piece]:
        offsets = lanes.pick(addresses)
        _check_bounds(lanes, offsets, size, writes, self._size, "the work-item's scratch memory")
        yield Piece(self.storage, lanes, offsets + (lanes.waves * lanes.width + lanes.numbers) * padded(self._size))


class FlatMemory(Space):
    """The generic address space for one instruction. The hardware picks the aperture before it adds the `offset`."""

    def __init__(self, memory: Space, shared: Space, private: Space, offset: int) -> None:
        self._memory = memory
        self._apertures = ((SHARED_APERTURE, shared), (PRIVATE_APERTURE, private))
        self._offset = offset

    def locate(self, lanes: Lanes, addresses: Array, size: int, writes: bool) -> Iterator[Piece]:
        high = (lanes.pick(addresses) - self._offset) >> 32
        for aperture, space in self._apertures:
            if (high == aperture).any():
                yield from space.locate(lanes.where(high == aperture), addresses - (aperture << 32), size, writes)
        elsewhere = (high != SHARED_APERTURE) & (high != PRIVATE_APERTURE)
        if elsewhere.any():
            yield from self._memory.locate(lanes.where(elsewhere), addresses, size, writes)
