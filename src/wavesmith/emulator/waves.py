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
from wavesmith.emulator.fault import Divergence, Fault
from wavesmith.isa.operands import EXEC, EXEC_HI, SCC, VGPR0

if TYPE_CHECKING:
    from wavesmith.emulator.cohort import Cohort

_JUNK: Final = 0xBAD0A5A5  # A normal number as a float of any size, and no valid address.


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
        elif len(value) > 1:
            value = value.take(rows, axis=0)
        return value[:1] if code < VGPR0 and len(value) > 1 and (value == value[0, 0]).all() else value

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

    def __missing__(self, code: int) -> Array:
        value = self[code] = self._fetched[code] = self._file.read(code, self._rows)
        return value

    def save(self) -> None:
        for code, value in self.items():
            if value is not self._fetched.get(code):
                self._file.write(code, self._rows, value)


class ExecMask:
    """A value of the exec mask, in the forms that instructions need."""

    def __init__(self, low: Array, high: Array | None) -> None:
        self.low = low
        self.high = high
        self.bits = low if high is None else join(low, high)
        self.is_full = not (~self.bits).any()

    @cached_property
    def lanes(self) -> Array:
        return unpack_lanes(self.bits)

    @cached_property
    def dword_masks(self) -> Array:
        return -self.lanes.astype(np.uint32)


class Batch:
    """Waves that share a program counter and a MODE register, and so run as one. `rows` are their places in the cohort."""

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
        self._exec: ExecMask | None = None
        self._lanes: tuple[ExecMask, Lanes] | None = None

    @property
    def exec(self) -> ExecMask:
        low, high = self.registers[EXEC], self.registers[EXEC_HI] if self.wave_size == 64 else None
        mask = self._exec
        if mask is None or mask.low is not low or mask.high is not high:
            mask = self._exec = ExecMask(low, high)
        return mask

    def save(self) -> None:
        """Hand the waves back to the cohort. The batch does not run again."""
        self.registers.save()
        self.cohort.instructions[self.rows] += self.instructions
        self.cohort.back_edges[self.rows] += self.back_edges

    def write_lanes(self, code: int, value: Array) -> None:
        """Write a vector register in the active lanes."""
        mask = self.exec
        self.registers[code] = value if mask.is_full else blend(mask.dword_masks, value, self.registers[code])

    def uniform(self, value: Array) -> int:
        """A scalar that must be the same in all the waves. The batch splits if it is not."""
        if len(value) > 1 and (value != value[0, 0]).any():
            raise Divergence(value[:, 0])
        return int(value[0, 0])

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


class Lanes:
    """Some lanes of the waves in `rows`, as positions in flattened values; None stands for all of them."""

    def __init__(self, rows: Array, width: int, positions: Array | None = None) -> None:
        self.rows = rows
        self.width = width
        self.positions = positions
        self.count = len(rows) * width if positions is None else len(positions)

    def pick(self, flattened: Array) -> Array:
        return flattened if self.positions is None else flattened.take(self.positions, axis=0)

    def where(self, picked_condition: Array) -> Lanes:
        if picked_condition.all():
            return self
        chosen = np.flatnonzero(picked_condition)
        return Lanes(self.rows, self.width, chosen if self.positions is None else self.positions[chosen])

    @cached_property
    def waves(self) -> Array:
        """The cohort's row for each of these lanes."""
        return self.pick(np.repeat(self.rows, self.width))

    @cached_property
    def numbers(self) -> Array:
        """Each lane's number within its wave."""
        return (np.arange(self.count) if self.positions is None else self.positions) & (self.width - 1)

    def fault(self, index: int, message: str, other: int | None = None) -> Fault:
        return Fault(message, int(self.waves[index]), int(self.numbers[index]) if self.width > 1 else None, other)
