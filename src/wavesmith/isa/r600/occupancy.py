"""How many waves a SIMD holds at a time."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.r600.processors import Chip

MAX_WAVES: Final = 32
SIMD_GPRS: Final = 248  # Of 256, after the temporaries of the two waves that run at a time.


def waves_for_gprs(gprs: int) -> int:
    return min(MAX_WAVES, SIMD_GPRS // max(gprs, 1))


def waves_for_lds(chip: Chip, group_size: int, lds_bytes: int) -> int:
    groups = chip.lds_bytes // lds_bytes if lds_bytes else MAX_WAVES
    return min(MAX_WAVES, groups * -(-group_size // chip.wave_size))
