"""LDS operations, which are ALU instructions whose results go to a queue."""

from __future__ import annotations

from typing import Final

import numpy as np

from wavesmith.emulator.arithmetic.bits import SIGNED, UNSIGNED, Array
from wavesmith.emulator.atomics import Atomic, find_atomic
from wavesmith.emulator.memory import Access
from wavesmith.emulator.r600.machine import Batch
from wavesmith.isa.r600.program import Alu

_SIZES: Final = {"BYTE": 1, "UBYTE": 1, "SHORT": 2, "USHORT": 2}
_RENAMED: Final = {"XCHG": "swap", "CMP_XCHG": "cmpst", "CMP_STORE": "cmpst", "CMPXCHG": "cmpst"}


def atomic_named(name: str, returns: bool) -> Atomic:
    """Find the atomic for an LDS or RAT operation. A comparison takes the expected value first, and MSKOR the mask."""
    stem = name.removesuffix("_INT").removesuffix("_UINT")
    atomic = find_atomic(_RENAMED.get(stem, stem.lower()), "i32" if name in ("MIN_INT", "MAX_INT") else "u32", returns)
    assert atomic is not None
    return atomic


def run_lds(batch: Batch, alu: Alu, sources: list[Array], mask: Array) -> list[Array]:
    """Run an LDS operation, and return what it adds to each queue."""
    name = alu.opcode.name.removeprefix("LDS_").removesuffix("_RET")
    size = _SIZES.get(name.partition("_")[0], 4)
    if batch.cohort.races:
        batch.cohort.races.pc = alu.offset
    accesses = [Access(batch.cohort.lds, batch.pattern(mask, each), 0) for each in sources[: 1 + (name == "READ2")]]
    if name.endswith("_REL"):
        accesses.append(accesses[0]._replace(offset=4 * alu.lds_offset))
    for access in accesses:
        access.require_alignment(size, f"an access of {size} bytes")
    if "READ" in name:
        dtype = (SIGNED if name in ("BYTE_READ", "SHORT_READ") else UNSIGNED)[size]
        return [access.load(size).view(dtype).astype(np.uint32).reshape(batch.shape) for access in accesses]
    data = [batch.flatten(each) for each in sources[1:]]
    if "WRITE" in name:
        for access, values in zip(accesses, data, strict=True):
            access.store(values.astype(UNSIGNED[size])[:, None])
        return []
    atomic = atomic_named(name, bool(alu.opcode.results))
    old = accesses[0].update(atomic, [values.view(atomic.dtype) for values in data])
    return [old.view(np.uint32).reshape(batch.shape)] * alu.opcode.results
