"""The MODE register, as far as it steers arithmetic."""

from __future__ import annotations

from typing import Final

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.isa.processors import Processor

DX10_CLAMP: Final = 1 << 8
IEEE: Final = 1 << 9
FP16_OVERFLOW: Final = 1 << 23
GPR_INDEXING: Final = 1 << 27


class Mode:
    """Singles have one set of controls, and halves share the other with doubles; the tables are by size in bytes."""

    def __init__(self, bits: int, processor: Processor, approximate_rounding: int) -> None:
        self.bits = bits
        self.approximate_rounding = approximate_rounding  # For v_rcp and its kin, which may err either way.
        self.roundings = {4: bits & 3, 2: (bits >> 2) & 3, 8: (bits >> 2) & 3}
        self.flushes_inputs = {4: not bits & 0x10, 2: not bits & 0x40, 8: not bits & 0x40}
        self.flushes_results = {4: not bits & 0x20, 2: not bits & 0x80, 8: not bits & 0x80}
        self.ieee = processor.has_ieee_mode and bool(bits & IEEE)
        self.applies_omod = {  # Otherwise the hardware ignores it.
            size: processor.has_ungated_omod or (flushes and not self.ieee)
            for size, flushes in self.flushes_results.items()
        }
        self.clamps_nan = not processor.has_ieee_mode or bool(bits & DX10_CLAMP)
        self.saturates_halves = bool(bits & FP16_OVERFLOW)
        self.has_ocp_fp8 = processor.has_ocp_fp8

    def rounding(self, value: Array) -> int:
        return self.roundings[value.itemsize]
