"""Scratch memory, for private memory and values that do not fit in registers. Only the x of each vector is used."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.r600.program import MemoryWrite, ScratchFetch
from wavesmith.location import Location
from wavesmith.r600.machine.ir import ADDRESS, IN_PLACE, PRIVATE_MEMORY, UNUSED, Transfer, Value

MOST_VECTORS: Final = 4096  # As many as the 12 bits of `array_size` can index.


def read_scratch(result: Value, base: int, index: Value | None, location: Location) -> Transfer:
    transfer = Transfer([] if index is None else [index], ADDRESS, location)
    transfer.fetches = [ScratchFetch(gpr=0, source_gpr=0, base=base, is_indexed=index is not None)]
    transfer.results, transfer.memory = [result, UNUSED, UNUSED, UNUSED], PRIVATE_MEMORY
    return transfer


def write_scratch(data: Value, base: int, index: Value | None, location: Location) -> Transfer:
    transfer = Transfer([data] if index is None else [data, UNUSED, UNUSED, UNUSED, index], IN_PLACE, location)
    transfer.control = MemoryWrite(
        "MEM_SCRATCH", gpr=0, base=base, mask=1, element_size=3, is_indexed=index is not None, wants_ack=True,
        whole_quad=True,
    )  # fmt: skip
    transfer.memory, transfer.changes_memory = PRIVATE_MEMORY, True
    return transfer
