"""The element formats of typed buffer instructions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final

from wavesmith.isa.syntax.expressions import parse_bounded
from wavesmith.isa.syntax.scanner import Scanner

_INTEGERS: Final = "UNORM SNORM USCALED SSCALED UINT SINT"
_ALL: Final = _INTEGERS + " FLOAT"
_WIDE: Final = "UINT SINT FLOAT"
# The sizes of the components, in the order of their numbers, with the kinds of number that RDNA3 has for each.
_COMPONENTS: Final = {
    "8": _INTEGERS, "16": _ALL, "8_8": _INTEGERS, "32": _WIDE, "16_16": _ALL, "10_11_11": "FLOAT", "11_11_10": "FLOAT",
    "10_10_10_2": "UNORM SNORM UINT SINT", "2_10_10_10": _INTEGERS, "8_8_8_8": _INTEGERS, "32_32": _WIDE,
    "16_16_16_16": _ALL, "32_32_32": _WIDE, "32_32_32_32": _WIDE,
}  # fmt: skip
_UNIFIED: Final = [
    "BUF_FMT_INVALID",
    *(f"BUF_FMT_{sizes}_{kind}" for sizes, kinds in _COMPONENTS.items() for kind in kinds.split()),
]
_DATA: Final = [f"BUF_DATA_FORMAT_{sizes}" for sizes in ("INVALID", *_COMPONENTS, "RESERVED_15")]
_NUMBER: Final = [f"BUF_NUM_FORMAT_{kind}" for kind in (*_INTEGERS.split(), "RESERVED_6", "FLOAT")]
_HAS_UNIFIED_FORMATS: Final = ("gfx11", "gfx12")


def format_buffer_format(value: int, architecture: str) -> str:
    if architecture not in _HAS_UNIFIED_FORMATS:
        return f"[{_DATA[value & 15]},{_NUMBER[value >> 4]}]"
    return f"[{_UNIFIED[value]}]" if value < len(_UNIFIED) else str(value)


def parse_buffer_format(scanner: Scanner, architecture: str, symbols: Mapping[str, int]) -> int:
    if scanner.token != "[":
        return parse_bounded(scanner, symbols, 0, 127, "the format")
    start = scanner.position + 1
    names: list[str] = []
    while scanner.accept("," if names else "["):
        names.append(scanner.take())
    scanner.expect("]")
    data = [_DATA.index(name) for name in names if name in _DATA]
    number = [_NUMBER.index(name) for name in names if name in _NUMBER]
    if len(data) <= 1 and len(number) <= 1 and len(data + number) == len(names):
        sizes, kind = data[0] if data else 1, number[0] if number else 0
        if architecture not in _HAS_UNIFIED_FORMATS:
            return sizes | kind << 4
        names = [_DATA[sizes].replace("DATA_FORMAT", "FMT") + _NUMBER[kind].removeprefix("BUF_NUM_FORMAT")]
    if architecture not in _HAS_UNIFIED_FORMATS or len(names) > 1 or names[0] not in _UNIFIED:
        raise scanner.error("this processor has no such buffer format", start)
    return _UNIFIED.index(names[0])
