"""What the user can ask of a compilation."""

from __future__ import annotations

from typing import NamedTuple


class Options(NamedTuple):
    opt_level: int = 3
    max_vgprs: int | None = None
    max_sgprs: int | None = None
    verify: bool = False
    print_after: tuple[str, ...] = ()
    lds_spills: bool | None = None  # None spills to LDS only where that costs no occupancy.
