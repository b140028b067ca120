"""What the user can ask of a compilation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, NamedTuple

SOURCE_SUFFIXES: Final = (".cl", ".hip")  # Of the inputs that go through clang.


class Options(NamedTuple):
    opt_level: int = 3
    max_vgprs: int | None = None
    max_sgprs: int | None = None
    verify: bool = False
    print_after: tuple[str, ...] = ()
    lds_spills: bool | None = None  # None spills to LDS only where that costs no occupancy.
    disable: frozenset[str] = frozenset()  # Optional passes, and optimisations inside lowering.
    observer: Callable[[str, Any], None] | None = None  # Called with each pass's name and the unit that it has left.


class TargetChoices(NamedTuple):
    """None leaves a choice to the IR, or else to the processor."""

    mcpu: str | None = None
    wave_size: int | None = None
    cu_mode: bool | None = None
    code_object_version: int | None = None
    xnack: bool | None = None
    sramecc: bool | None = None
    triple: str | None = None
    features: str = ""  # As in target-features; they follow each function's own.
    default_version: int = 5  # Of the code object, where neither the caller nor the IR has chosen.
