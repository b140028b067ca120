"""The stack of lane masks, and its errata (Evergreen manual, 3.6.5 and the note that opens chapter 4).

A loop takes an entry, and a push a quarter of one. The manuals ask for more caution than LLVM's code shows, and that
code runs on hardware. So each rule comes twice: what a compiler should keep to, and what is known to fail.
`loops` and `pushes` count all that are open.
"""

from __future__ import annotations

from typing import Final

from wavesmith.isa.r600.processors import Chip

MAX_ENTRIES: Final = 255  # The most that the configuration can ask for.
_SUBENTRIES: Final = 4  # In an entry.
_MANUALS_RESERVE: Final = 2  # The subentries that the manuals set aside, once anything is pushed.


def entries_to_declare(loops: int, pushes: int) -> int:
    return _entries(loops, pushes, _MANUALS_RESERVE)


def entries_in_use(chip: Chip, loops: int, pushes: int) -> int:
    return _entries(loops, pushes, chip.reserved_subentries)


def _entries(loops: int, pushes: int, reserve: int) -> int:
    return loops + (-(-(pushes + reserve) // _SUBENTRIES) if pushes else 0)


def may_push_before(chip: Chip, loops: int, pushes: int) -> bool:
    """Whether ALU_PUSH_BEFORE is safe at this depth. Where it is not, use PUSH and then ALU."""
    return not (chip.has_deep_push_bug and loops) and not push_before_fails(chip, loops, pushes)


def push_before_fails(chip: Chip, loops: int, pushes: int) -> bool:
    if chip.has_deep_push_bug:
        return pushes >= (7 if chip.wave_size == 32 else 3)
    return chip.has_nested_loop_push_bug and loops > 1
