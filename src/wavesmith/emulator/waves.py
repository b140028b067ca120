"""The state of running waves.

A register's value is an array of waves x lanes, or one that broadcasts to it: an SGPR has one column, and a value that
all the waves share has one row. Values are never changed in place, so registers can share them.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Final

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array, blend, join, unpack_lanes
from wavesmith.emulator.arithmetic.mode import Mode
from wavesmith.emulator.checks.scoreboard import Scoreboard
from wavesmith.emulator.cycles.timeline import Stretch
from wavesmith.emulator.fault import Divergence
from wavesmith.emulator.lanes import Lanes, Pattern
from wavesmith.isa.operands import EXEC, SCC, VGPR0

if TYPE_CHECKING:
    from wavesmith.emulator.cohort import Cohort

_JUNK: Final = 0xBAD0A5A5  # A normal number as a float of any size, and no valid address.
_FEW_WAVES: Final = 16  # Up to here, one slow NumPy call beats three fast ones.


def _is_uniform(column: Array) -> bool:
    return not np.count_nonzero(column != column[:1])


class RegisterFile:
    """The registers of all the waves of a cohort, by operand code, while they are not running."""

    def __init__(self, waves: int, wave_size: int, initial: dict[int, Array]) -> None:
        self._waves = waves
        self._wave_size = wave_size
        self._values = initial
        self._unshared: set[int] = set()  # Those whose arrays are full-sized and may be changed in place.

    def read(self, code: int, rows: Array | None) -> Array:
        value = self._values.get(code)
        if value is None:
            return np.ones((1, 1), np.bool_) if code == SCC else np.array([[_JUNK + 0x10101 * code]], np.uint32)
        if rows is None:
            self._unshared.discard(code)
        elif len(value) > 1 or code in self._unshared:  # A lone wave's row would otherwise change under its reader.
            value = value.take(rows, axis=0)
        return value[:1] if code < VGPR0 and len(value) > 1 and _is_uniform(value) else value

    def write(self, code: int, rows: Array | None, value: Array) -> None:
        if rows is None:
            self._values[code] = value
            self._unshared.discard(code)
            return
        if code not in self._unshared:
            whole = np.empty((self._waves, 1 if code < VGPR0 else self._wave_size), value.dtype)
            whole[...] = self.read(code, None)
            self._values[code] = whole
            self._unshared.add(code)
        self._values[code][rows] = value

    def contents(self) -> list[Array]:
        return list(self._values.values())


class Registers(dict[int, Array]):
    """The registers that a batch has touched. Splitting and merging batches costs nothing for the others."""

    def __init__(self, file: RegisterFile, rows: Array | None) -> None:
        self._file = file
        self._rows = rows
        self._fetched: dict[int, Array] = {}
        self._pairs: dict[int, tuple[Array, Array, Array]] = {}  # Two registers' values, and the two joined.

    def __missing__(self, code: int) -> Array:
        value = self[code] = self._fetched[code] = self._file.read(code, self._rows)
        return value

    def read_pair(self, code: int) -> Array:
        low, high, known = self[code], self[code + 1], self._pairs.get(code)
        if known is None or known[0] is not low or known[1] is not high:
            known = self._pairs[code] = low, high, join(low, high)
        return known[2]

    def write_pair(self, code: int, value: Array) -> None:
        low, high = value.astype(np.uint32), np.ascontiguousarray(value).view(np.uint32)[:, 1::2]
        self[code], self[code + 1], _ = self._pairs[code] = low, high, value

    def save(self) -> None:
        for code, value in self.items():
            if value is not self._fetched.get(code):
                self._file.write(code, self._rows, value)


class ExecMask:
    """A value of the exec mask, in the forms that instructions need."""

    def __init__(self, bits: Array) -> None:
        self.bits = bits
        self.is_full = not np.count_nonzero(~bits)
        self._lane_bits: dict[int, Array] = {}  # By size in bytes: all ones in each active lane.

    @cached_property
    def lanes(self) -> Array:
        return unpack_lanes(self.bits)

    def merge(self, new: Array, old: Array) -> Array:
        """`new` in the active lanes and `old` in the others."""
        if len(self.bits) == 1 and len(old) <= _FEW_WAVES:
            return np.where(self.lanes, new, old)
        if new.itemsize not in self._lane_bits:
            self._lane_bits[new.itemsize] = -self.lanes.astype(new.dtype)
        return blend(self._lane_bits[new.itemsize], new, old)


class Batch:
    """Waves that share a program counter and a MODE, and so run as one. `rows` are their places in the cohort."""

    def __init__(self, cohort: Cohort, rows: Array, pc: int, mode: Mode, scoreboard: Scoreboard) -> None:
        self.cohort = cohort
        self.rows = rows
        self.pc = pc
        self.mode = mode
        self.scoreboard = scoreboard
        self.wave_size = cohort.dispatch.wave_size
        self.shape = (len(rows), self.wave_size)
        self.registers = Registers(cohort.registers, None if rows is cohort.rows else rows)
        self.instructions = 0  # Since the batch was formed, as are the back edges.
        self.back_edges = 0
        self.path: list[Stretch] = []
        self.stretch_start = pc
        self._exec: ExecMask | None = None
        self.patterns: dict[int, tuple[Array, Pattern]] = {}  # By address register, with the value that each is of.
        self._lanes: tuple[ExecMask, Lanes] | None = None

    @property
    def exec(self) -> ExecMask:
        bits = self.registers[EXEC] if self.wave_size == 32 else self.registers.read_pair(EXEC)
        mask = self._exec
        if mask is None or mask.bits is not bits:
            mask = self._exec = ExecMask(bits)
        return mask

    def save(self) -> None:
        """Hand the waves back to the cohort. The batch does not run again."""
        self.registers.save()
        self.cohort.instructions[self.rows] += self.instructions
        self.cohort.back_edges[self.rows] += self.back_edges

    def end_path(self) -> None:
        if self.pc != self.stretch_start:
            self.path.append((self.stretch_start, self.pc, False))
        self.cohort.sample.follow(self.rows, self.path)

    def write_lanes(self, code: int, value: Array) -> None:
        """Write a vector register in the active lanes."""
        mask = self.exec
        self.registers[code] = value if mask.is_full else mask.merge(value, self.registers[code])

    def write_lane_pairs(self, code: int, value: Array) -> None:
        mask = self.exec
        whole = value if mask.is_full else mask.merge(value, self.registers.read_pair(code))
        self.registers.write_pair(code, whole)

    def uniform(self, value: Array) -> int:
        """A scalar that must be the same in all the waves. The batch splits if it is not."""
        if len(value) > 1 and not _is_uniform(value):
            raise Divergence(value[:, 0])
        return int(value.item(0))

    def flatten(self, value: Array) -> Array:
        """One element for each lane of each wave."""
        if value.shape == self.shape:
            return value.reshape(-1)
        whole = np.empty(self.shape, value.dtype)
        whole[...] = value
        return whole.reshape(-1)

    def active_lanes(self) -> Lanes:
        mask = self.exec
        if self._lanes is None or self._lanes[0] is not mask:
            positions = None if mask.is_full else np.flatnonzero(self.flatten(mask.lanes))
            self._lanes = mask, Lanes(self.rows, self.wave_size, positions)
        return self._lanes[1]

    def pattern_of(self, addresses: Array) -> Pattern:
        """The addresses of the active lanes."""
        lanes = self.active_lanes()
        return Pattern(lanes, lanes.pick(self.flatten(addresses)))
