"""CDNA4's conversions of 4-bit and 8-bit floats that stand for their own value times a power of two."""

from __future__ import annotations

from functools import partial
from typing import Final

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array, bits_of, choose
from wavesmith.emulator.arithmetic.conversion import (
    from_bfloat,
    from_eight_bits,
    insert_byte,
    pair_to_eight_bits,
    to_bfloat,
)
from wavesmith.emulator.arithmetic.mode import Mode
from wavesmith.emulator.arithmetic.table import Function, define

_FP4_MAGNITUDES: Final = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
_FP4_VALUES: Final = np.concatenate((_FP4_MAGNITUDES, -_FP4_MAGNITUDES))
_FP4_MIDPOINTS: Final = (_FP4_MAGNITUDES[:-1] + _FP4_MAGNITUDES[1:]) / 2


def _factor(scale: Array) -> Array:
    """Only the exponent of the scale counts, and its largest value is a NaN."""
    exponent = (bits_of(scale) >> 23 & 0xFF).astype(np.int32)
    return choose(exponent == 0xFF, np.nan, np.ldexp(1.0, exponent - 127))


def _to_fp4(value: Array) -> Array:
    """Ties go to the even code, and anything too large to the largest."""
    below, above = (np.searchsorted(_FP4_MIDPOINTS, np.abs(value), side) for side in ("left", "right"))
    return choose(below & 1, above, below).astype(np.uint8) | np.signbit(value).astype(np.uint8) << 3


def _widen(name: str, store: Function, mode: Mode, bits: Array, scale: Array, op_sel: int) -> Array:
    result: Array = store(from_eight_bits(name, mode, bits, op_sel & 3) * _factor(scale))
    return result


def _widen_pair(name: str, store: Function, mode: Mode, bits: Array, scale: Array, op_sel: int) -> list[Array]:
    if name == "fp4":
        return [store(_FP4_VALUES[bits >> (8 * (op_sel & 3) + shift) & 0xF] * _factor(scale)) for shift in (0, 4)]
    return [_widen(name, store, mode, bits, scale, 2 * (op_sel & 1) + byte) for byte in (0, 1)]


def _narrow_pair(
    name: str, load: Function, mode: Mode, pair: list[Array], scale: Array, old: Array, op_sel: int
) -> Array:
    low, high = (load(value) / _factor(scale) for value in pair)
    if name == "fp4":
        return insert_byte(_to_fp4(low) | _to_fp4(high) << 4, op_sel >> 2, old)
    return pair_to_eight_bits(name, mode, low, high)


def _narrow_singles(name: str, mode: Mode, low: Array, high: Array, scale: Array, old: Array, op_sel: int) -> Array:
    return _narrow_pair(name, np.asarray, mode, [low, high], scale, old, op_sel)


def _to_half(value: Array) -> Array:
    return bits_of(value.astype(np.float16))


_define = partial(define, denormals="kept")  # MODE flushes only singles that are narrowed.
for _name in ("fp8", "bf8", "fp4"):
    for _wide, _kind, _store in (("f32", "f32", np.asarray), ("f16", "u16", _to_half), ("bf16", "u16", to_bfloat)):
        _stem, _sources = f"{_wide}_{_name}", "mode u32 f32 .op_sel"
        _define(f"v_cvt_scalef32_pk_{_stem}", f"{_sources} -> {_kind}[2]", partial(_widen_pair, _name, _store))
        if _name != "fp4" and _wide != "bf16":
            _define(f"v_cvt_scalef32_{_stem}", f"{_sources} -> {_kind}", partial(_widen, _name, _store))
    _stem, _rest = f"v_cvt_scalef32_pk_{_name}", f"f32 dst .op_sel -> {'u32' if _name == 'fp4' else 'u16'}"
    define(f"{_stem}_f32", f"mode f32 f32 {_rest}", partial(_narrow_singles, _name))
    _define(f"{_stem}_f16", f"mode f16[2] {_rest}", partial(_narrow_pair, _name, np.asarray))
    _define(f"{_stem}_bf16", f"mode u16[2] {_rest}", partial(_narrow_pair, _name, from_bfloat))
