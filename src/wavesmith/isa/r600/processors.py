"""The R600 family's chips, as data."""

from __future__ import annotations

from typing import Final, NamedTuple


class Chip(NamedTuple):
    name: str
    elf_machine: int  # EF_AMDGPU_MACH
    family: str  # Shares opcodes and layouts: r600, r700, evergreen or cayman.
    marketing_name: str
    wave_size: int
    max_fetches: int = 16  # In one clause.
    lds_bytes: int = 0  # For one work-group.
    reserved_subentries: int = 2  # The stack keeps these for itself, once anything is pushed.

    has_compute: bool = False  # RATs, LDS and barriers, without which it runs only shaders.
    has_trans_slot: bool = True
    has_vertex_cache: bool = False  # Without one, vertex fetches go in texture clauses.
    has_fma: bool = False
    has_end_instruction: bool = False  # CF_END ends a program, and the end-of-program bit means nothing.
    has_radian_angles: bool = False  # SIN and COS take radians in [-pi, pi], and not turns.
    has_deep_push_bug: bool = False  # ALU_PUSH_BEFORE saves a wrong mask unless the stack is shallow.
    has_nested_loop_push_bug: bool = False  # ALU_PUSH_BEFORE saves a wrong mask in a loop within a loop.


_R600: Final = Chip("r600", 0x1, "r600", "R600", 64, max_fetches=8, has_vertex_cache=True, has_radian_angles=True)
_R700: Final = Chip("rv770", 0x7, "r700", "R700", 64, has_vertex_cache=True)
_EVERGREEN: Final = Chip(
    "juniper", 0xA, "evergreen", "Evergreen", 64,
    lds_bytes=32 << 10, reserved_subentries=1, has_compute=True, has_vertex_cache=True,
)  # fmt: skip
_SMALL_EVERGREEN: Final = _EVERGREEN._replace(name="redwood", elf_machine=0xB, has_deep_push_bug=True)
_ISLANDS: Final = _SMALL_EVERGREEN._replace(name="barts", elf_machine=0xD, marketing_name="Northern Islands")

CHIPS: Final = {
    chip.name: chip
    for chip in (
        _R600,
        _R600._replace(name="r630", elf_machine=0x2, wave_size=32),
        _R600._replace(name="rs880", elf_machine=0x3, wave_size=16, has_vertex_cache=False),
        _R600._replace(name="rv670", elf_machine=0x4),
        _R700._replace(name="rv710", elf_machine=0x5, wave_size=32),
        _R700._replace(name="rv730", elf_machine=0x6, wave_size=32),
        _R700,
        _SMALL_EVERGREEN._replace(name="cedar", elf_machine=0x8, wave_size=32),
        _SMALL_EVERGREEN,
        _SMALL_EVERGREEN._replace(name="sumo", elf_machine=0xC, has_vertex_cache=False),
        _EVERGREEN,
        _EVERGREEN._replace(name="cypress", elf_machine=0x9, has_fma=True),
        _ISLANDS,
        _ISLANDS._replace(name="turks", elf_machine=0x10),
        _ISLANDS._replace(name="caicos", elf_machine=0xE, has_vertex_cache=False),
        _ISLANDS._replace(
            name="cayman", elf_machine=0xF, family="cayman", reserved_subentries=0,
            has_trans_slot=False, has_vertex_cache=False, has_fma=True, has_end_instruction=True,
            has_deep_push_bug=False, has_nested_loop_push_bug=True,
        ),
    )
}  # fmt: skip
