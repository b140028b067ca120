"""What the instructions of a launch work on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

import numpy as np

from wavesmith.codeobject.r600.objectfile import Entry
from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.arithmetic.mode import Mode
from wavesmith.emulator.barrier import Barriers
from wavesmith.emulator.checks.races import RaceDetector
from wavesmith.emulator.lanes import Lanes, Pattern
from wavesmith.emulator.memory import JUNK_BYTE, SegmentedMemory, Space, padded
from wavesmith.emulator.waves import RegisterFile, Registers
from wavesmith.errors import Error
from wavesmith.isa.operands import VGPR0
from wavesmith.isa.r600 import abi
from wavesmith.isa.r600.operands import GPRS
from wavesmith.isa.r600.processors import Chip
from wavesmith.isa.r600.program import Alu, Control, Fetch

if TYPE_CHECKING:
    from wavesmith.emulator.r600.textures import Bindings

# All of a wave's state is kept as registers, so that it splits and merges with them.
PREVIOUS: Final = VGPR0 + 4 * GPRS  # Five: PV and PS.
ADDRESS: Final = PREVIOUS + 5
# These hold booleans.
ACTIVE: Final = ADDRESS + 1
VALID: Final = ACTIVE + 1  # Not killed.
PARKED: Final = ACTIVE + 2  # Waits for the end of the loop's body, after a break or a continue.
BROKEN: Final = ACTIVE + 3  # Has left the loop by a break.
PREDICATE: Final = ACTIVE + 4
ACTIVE_AFTER_CLAUSE: Final = ACTIVE + 5
AWAITS_RETURN: Final = ACTIVE + 6  # An atomic's old value has not been waited for.
AWAITS_SCRATCH: Final = ACTIVE + 7
STACK: Final = ACTIVE + 8  # One for each mask on it.

CYCLES_PER_ISSUE: Final = 4  # A SIMD is a quarter as wide as its waves.
MAX_COHORT_WAVES: Final = abi.ENGINES * abi.WAVES_PER_ENGINE  # So each has hardware ids of its own.
_MAX_SCRATCH_BYTES: Final = 16 << 12  # For one work-item: as many vectors as an index can reach.


def register(gpr: int, channel: int) -> int:
    return VGPR0 + 4 * gpr + channel


@dataclass
class Machine:
    """What all the waves of a launch share."""

    chip: Chip
    entry: Entry
    mode: Mode
    check: bool
    max_instructions: int | None
    bindings: Bindings
    constants: dict[int, Array]  # Dwords, by bank.
    buffers: dict[int, tuple[Space, int]]  # For vertex fetches: by number, the memory and its stride.
    global_memory: Space | None = None
    export: Callable[[str, int, Array, Array], None] | None = None  # Takes a target, a channel, values and a mask.
    lds_bytes: int = 0
    random: np.random.Generator | None = None

    def __post_init__(self) -> None:
        if self.entry.gprs > GPRS:
            raise Error(f"'{self.entry.name}' asks for {self.entry.gprs} GPRs, but there are {GPRS}")
        limits = ("LDS", self.lds_bytes, self.chip.lds_bytes), ("scratch", self.entry.scratch_bytes, _MAX_SCRATCH_BYTES)
        for what, needed, most in limits:
            if needed > most:
                raise Error(f"'{self.entry.name}' needs {needed} bytes of {what}, but {self.chip.name} has {most}")


class Cohort:
    """Whole work-groups that run together. `launched` is waves x lanes."""

    def __init__(self, machine: Machine, launched: Array, waves_per_group: int, gprs: dict[int, Array]) -> None:
        waves, width = launched.shape
        self.machine = machine
        self.rows = np.arange(waves)
        self.waves_per_group = waves_per_group
        flags = dict.fromkeys((PARKED, BROKEN, AWAITS_RETURN, AWAITS_SCRATCH), np.zeros((1, 1), np.bool_))
        self.registers = RegisterFile(waves, width, gprs | flags | {ACTIVE: launched, VALID: launched})
        groups = waves // waves_per_group
        self.barriers = Barriers(groups, waves_per_group)
        size = machine.lds_bytes
        self.races = (
            RaceDetector(self.barriers, self.rows % waves_per_group, groups * padded(size))
            if machine.check and size and waves_per_group > 1
            else None
        )
        self.lds = SegmentedMemory("LDS", size, groups, lambda lanes: lanes.waves // waves_per_group, self.races)
        self.scratch = SegmentedMemory(
            "scratch", machine.entry.scratch_bytes, launched.size, lambda lanes: lanes.waves * width + lanes.numbers
        )
        self.returned = np.full(4 * MAX_COHORT_WAVES * abi.RETURN_LANES, JUNK_BYTE, np.uint8)


class Batch:
    """Waves that are at the same instruction, and so run as one. `rows` are their places in the cohort."""

    def __init__(self, cohort: Cohort, rows: Array) -> None:
        self.cohort = cohort
        self.machine = cohort.machine
        self.rows = rows
        self.shape = (len(rows), cohort.machine.chip.wave_size)
        self.registers = Registers(cohort.registers, None if rows is cohort.rows else rows)
        self.current: Control | Fetch | Alu | None = None  # To blame for a fault.
        self.instructions = 0
        self.issues = 0  # Bundles, fetches and control-flow instructions.

    def flatten(self, value: Array) -> Array:
        return (value if value.shape == self.shape else np.broadcast_to(value, self.shape)).reshape(-1)

    def lanes(self, mask: Array) -> Lanes:
        return Lanes(self.rows, self.shape[1], None if mask.all() else np.flatnonzero(self.flatten(mask)))

    def pattern(self, mask: Array, addresses: Array) -> Pattern:
        lanes = self.lanes(mask)
        return Pattern(lanes, lanes.pick(self.flatten(addresses)).astype(np.int64))

    def write(self, code: int, value: Array, mask: Array | None) -> None:
        """Write a register in the lanes of `mask`; None stands for all of them."""
        self.registers[code] = value if mask is None else np.where(mask, value, self.registers[code])

    def executing(self, control: Control) -> Array:
        """Return the lanes that run an instruction which does not write memory."""
        active = self.registers[ACTIVE]
        if control.whole_quad:
            return self.flatten(active).reshape(-1, 4).any(axis=1).repeat(4).reshape(self.shape)
        return active & self.registers[VALID] if control.valid_pixels else active
