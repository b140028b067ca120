"""The lane patterns of ds_swizzle_b32, which its offset holds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final

from wavesmith.isa.syntax.expressions import parse_bounded
from wavesmith.isa.syntax.scanner import Scanner

_QUAD_PERM: Final = 0x8000
_ROTATE: Final = 0xC000
_FFT: Final = 0xE000
# What each letter of BITMASK_PERM does to one bit of the lane number, as bits of the and, or and xor masks.
_BIT_ACTIONS: Final = {"0": 0, "1": 1 << 5, "p": 1, "i": 1 | (1 << 10)}
_ONE_LANE_BIT: Final = 1 | (1 << 5) | (1 << 10)


def format_swizzle(offset: int) -> str:
    if offset >> 8 == _QUAD_PERM >> 8:
        return f"swizzle(QUAD_PERM,{','.join(str((offset >> (2 * lane)) & 3) for lane in range(4))})"
    letters = {bits: letter for letter, bits in _BIT_ACTIONS.items()}
    mask = "".join(letters.get((offset >> bit) & _ONE_LANE_BIT, "?") for bit in range(4, -1, -1))
    if offset >= _QUAD_PERM or "?" in mask:
        return str(offset)
    if re.fullmatch("p*ip*", mask):
        return f"swizzle(SWAP,{offset >> 10})"
    if re.fullmatch("p*i+", mask):
        return f"swizzle(REVERSE,{(offset >> 10) + 1})"
    if re.fullmatch("p*[01]+", mask):
        return f"swizzle(BROADCAST,{32 - (offset & 31)},{offset >> 5})"
    return f'swizzle(BITMASK_PERM,"{mask}")'


def parse_swizzle(scanner: Scanner, symbols: Mapping[str, int]) -> int:
    def argument(low: int, high: int) -> int:
        scanner.expect(",")
        return parse_bounded(scanner, symbols, low, high, "this argument")

    def group_size(low: int, high: int) -> int:
        start = scanner.position + 1
        size = argument(low, high)
        if size & (size - 1):
            raise scanner.error("the group size must be a power of two", start)
        return size

    scanner.expect("swizzle")
    scanner.expect("(")
    if scanner.accept("QUAD_PERM"):
        offset = _QUAD_PERM | sum(argument(0, 3) << (2 * lane) for lane in range(4))
    elif scanner.accept("BITMASK_PERM"):
        scanner.expect(",")
        if not re.fullmatch('"[01pi]{5}"', scanner.token):
            raise scanner.unexpected("five of the letters 0, 1, p and i in quotes")
        offset = sum(_BIT_ACTIONS[letter] << bit for bit, letter in enumerate(scanner.take()[5:0:-1]))
    elif scanner.accept("BROADCAST"):
        size = group_size(2, 32)
        offset = (32 - size) | (argument(0, size - 1) << 5)
    elif scanner.accept("SWAP"):
        offset = 31 | (group_size(1, 16) << 10)
    elif scanner.accept("REVERSE"):
        offset = 31 | ((group_size(2, 32) - 1) << 10)
    elif scanner.accept("ROTATE"):
        offset = _ROTATE | (argument(0, 1) << 10) | (argument(0, 31) << 5)
    elif scanner.accept("FFT"):
        offset = _FFT | argument(0, 31)
    else:
        raise scanner.unexpected("a swizzle mode")
    scanner.expect(")")
    return offset
