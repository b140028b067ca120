"""The arithmetic of each kind of relocation (AMDGPUUsage, Relocation Records)."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.objectfile import Relocation
from wavesmith.codeobject.objectfile import RelocationKind as Kind
from wavesmith.errors import Error

THROUGH_GOT: Final = frozenset((Kind.GOTPCREL, Kind.GOTPCREL32_LO, Kind.GOTPCREL32_HI))
PC_RELATIVE: Final = THROUGH_GOT | {Kind.REL16, Kind.REL32, Kind.REL64, Kind.REL32_LO, Kind.REL32_HI}
_HIGH_HALF: Final = frozenset((Kind.ABS32_HI, Kind.REL32_HI, Kind.GOTPCREL32_HI))
_WIDTHS: Final = {Kind.ABS64: 8, Kind.REL64: 8, Kind.RELATIVE64: 8, Kind.REL16: 2}
_RANGES: Final = {
    Kind.REL16: (-(1 << 15), 1 << 15),
    Kind.REL32: (-(1 << 31), 1 << 31),
    Kind.GOTPCREL: (-(1 << 31), 1 << 31),
    Kind.ABS32: (-(1 << 31), 1 << 32),
}


def relocation_width(kind: Kind) -> int:
    return _WIDTHS.get(kind, 4)


def relocate(data: bytearray, position: int, relocation: Relocation, destination: int, place: int) -> None:
    """Fill in `data` at `position`, whose address is `place`; `destination` is the symbol's address or its slot's."""
    kind = relocation.kind
    value = destination + relocation.addend
    if kind in PC_RELATIVE:
        value -= place
    if kind in _HIGH_HALF:
        value >>= 32
    elif kind == Kind.REL16:
        value = (value - 4) // 4
    if kind in _RANGES and not _RANGES[kind][0] <= value < _RANGES[kind][1]:
        raise Error(f"'{relocation.symbol}' is out of reach of an R_AMDGPU_{kind.name} relocation")
    width = relocation_width(kind)
    data[position : position + width] = (value % (1 << (8 * width))).to_bytes(width, "little")
