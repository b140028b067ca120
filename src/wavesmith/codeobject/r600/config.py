"""The section .AMDGPU.config: for each entry in turn, pairs of a register's address and its value."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.r600.objectfile import Entry
from wavesmith.codeobject.shader_config import PAIR
from wavesmith.errors import Error
from wavesmith.isa.r600.processors import Chip

# SQ_PGM_RESOURCES, by stage. It has the number of GPRs, and above it that of stack entries.
_OLD_RESOURCES: Final = {"ps": 0x28850, "vs": 0x28868}
_RESOURCES: Final = {"ps": 0x28844, "vs": 0x28860, "gs": 0x28878, "kernel": 0x288D4}
_DB_SHADER_CONTROL: Final = 0x2880C
_KILL_ENABLE: Final = 1 << 6
_SQ_LDS_ALLOC: Final = 0x288E8  # In dwords. Only compute has it.


def registers(entry: Entry, chip: Chip) -> dict[int, int]:
    is_compute = entry.stage in ("kernel", "cs")
    if chip.has_compute:
        resources = _RESOURCES["kernel" if is_compute else entry.stage]
    else:
        resources = _OLD_RESOURCES["ps" if entry.stage == "ps" else "vs"]
    if entry.gprs >> 8 or entry.stack_entries >> 8:
        raise ValueError(f"'{entry.name}' cannot have {entry.gprs} GPRs and {entry.stack_entries} stack entries")
    values = {resources: entry.gprs | (entry.stack_entries << 8), _DB_SHADER_CONTROL: _KILL_ENABLE * entry.uses_kill}
    return values | {_SQ_LDS_ALLOC: -(-entry.lds_bytes // 4)} if is_compute else values


def read_config(data: bytes, chip: Chip) -> list[Entry]:
    """Entries that have no name or code yet."""
    stages = {address: stage for stage, address in (_RESOURCES if chip.has_compute else _OLD_RESOURCES).items()}
    entries = []
    for address, value in PAIR.iter_unpack(data):
        if address in stages:
            entries.append(Entry("", stages[address], b"", value & 255, (value >> 8) & 255))
        elif address == _DB_SHADER_CONTROL and entries:
            entries[-1].uses_kill = bool(value & _KILL_ENABLE)
        elif address == _SQ_LDS_ALLOC and entries:
            entries[-1].stage, entries[-1].lds_bytes = "kernel", 4 * value
        else:
            raise Error(f"the configuration sets the unknown register {address:#x}")
    return entries
