"""How a kernel is told where its scratch memory is, where the hardware does not set that up."""

from __future__ import annotations

from typing import Final

import numpy as np

from wavesmith.emulator.arithmetic.bits import join
from wavesmith.emulator.fault import Fault
from wavesmith.emulator.memory import SCRATCH_BACKING
from wavesmith.emulator.waves import Batch
from wavesmith.isa.processors import Processor

# On gfx10 FLAT_SCRATCH is a pair of hardware registers. The emulator keeps it under operand codes that name nothing.
HIDDEN_FLAT_SCRATCH: Final = 210
_QUEUE_OFFSET: Final = 0x340000  # Before gfx9: of this queue's scratch, from the base that all queues share.
_OFFSET_UNIT: Final = 256


def scratch_descriptor(processor: Processor, wave_size: int) -> int:
    """A buffer that is swizzled by dwords, a wave to a row, and indexed by the lane's number."""
    swizzle, records, add_lane = 1 << 63, 0xFFFFFFFF << 64, 1 << 119
    index_stride = (3 if wave_size == 64 else 2) << 117
    element_size = processor.has_buffer_element_size << 115
    return SCRATCH_BACKING | swizzle | records | element_size | index_stride | add_lane


def flat_scratch_init(processor: Processor, lane_bytes: int) -> int:
    return SCRATCH_BACKING if processor.has_aperture_registers else _QUEUE_OFFSET | (lane_bytes << 32)


def check_flat_scratch(batch: Batch) -> None:
    """Check that FLAT_SCRATCH is set up: a pointer, or before gfx9 a lane's size and the wave's offset."""
    dispatch = batch.cohort.dispatch
    processor = dispatch.processor
    if processor.has_architected_scratch:
        return
    code = HIDDEN_FLAT_SCRATCH if processor.flat_scratch is None else processor.flat_scratch
    found = join(batch.registers[code], batch.registers[code + 1]).view(np.int64)
    offsets = batch.cohort.scratch_offsets(batch.rows)[:, None]
    if processor.has_aperture_registers:
        expected = SCRATCH_BACKING + offsets
    else:
        expected = (((_QUEUE_OFFSET + offsets) // _OFFSET_UNIT) << 32) | dispatch.lane_scratch_bytes
    if (found != expected).any():
        raise Fault("flat_scratch does not point to the wave's scratch memory")
