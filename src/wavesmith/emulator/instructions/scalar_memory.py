"""Scalar loads, stores and atomics. A wave takes part as a single lane, whatever its exec mask."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

import numpy as np

from wavesmith.emulator.arithmetic.bits import SIGNED, Array, bits_of
from wavesmith.emulator.fault import Unsupported
from wavesmith.emulator.instructions.operands import constant, read_dwords, read_named, read_register, write_register
from wavesmith.emulator.instructions.site import Action, Site
from wavesmith.emulator.instructions.vector_memory import atomic_of
from wavesmith.emulator.waves import Batch, Lanes

_TRANSFER: Final = re.compile(r"s_(buffer_)?(?P<verb>load|store)_(?P<sign>[biu])(?P<bits>\d+)")

# Given the bytes past the instruction's address, the waves that are in range and an address for each wave.
_Addressing = Callable[[Batch, int], tuple[Lanes, Array]]


def bind_scalar_memory(site: Site) -> Action:
    transfer = _TRANSFER.fullmatch(site.operation)
    if transfer is None:
        return _atomic(site)
    size = int(transfer["bits"]) // 8
    return _load(site, size, transfer["sign"] == "i") if transfer["verb"] == "load" else _store(site)


def _addressing(site: Site, size: int) -> _Addressing:
    """A load whose address is the same in all the waves is made once."""
    read_base, words = read_named(site, "sbase", "u64"), read_dwords(site, "sbase")
    read_offset = read_named(site, "soffset") if site.has("soffset") else constant(0)
    is_buffer, is_load, alignment = "_buffer_" in site.operation, "_load_" in site.operation, min(size, 4)

    def locate(batch: Batch, step: int) -> tuple[Lanes, Array]:
        base = read_base(batch).view(np.int64)
        offset = read_offset(batch).astype(np.int64) + (site.modifier("offset") + step)
        in_range = np.ones((1, 1), np.bool_)
        if is_buffer:
            stride, records = base >> 48 & 0x3FFF, words(batch)[2]
            base, in_range = base & ((1 << 48) - 1), offset < np.maximum(stride, 1) * records
        addresses = base + offset
        rows = batch.rows[:1] if is_load and len(addresses) == len(in_range) == 1 else batch.rows
        lanes, addresses = Lanes(rows, 1), np.broadcast_to(addresses[:, 0], rows.shape)
        if batch.cohort.dispatch.options.check and (addresses % alignment).any():
            index = int((addresses % alignment).argmax())
            raise lanes.fault(
                index, f"the address {addresses[index]:#x} is misaligned, and the hardware would round it"
            )
        return lanes.where(np.broadcast_to(in_range[:, 0], rows.shape)), addresses & -alignment

    return locate


def _load(site: Site, size: int, is_signed: bool) -> Action:
    locate = _addressing(site, size)
    part_size = min(size, 4) if "_buffer_" in site.operation else size  # A buffer checks each dword's range.
    first = site.code("sdst")

    def run(batch: Batch) -> None:
        memory = batch.cohort.dispatch.memory
        parts = [memory.load(*locate(batch, step), part_size) for step in range(0, size, part_size)]
        if size < 4:
            parts = [bits_of((parts[0].view(SIGNED[size]) if is_signed else parts[0]).astype(np.int32))]
        for code, dword in enumerate((dword for part in parts for dword in part.T), first):
            write_register(code)(batch, dword[:, None])

    return run


def _per_wave(batch: Batch, value: Array) -> Array:
    return np.broadcast_to(value, (len(batch.rows), 1)).copy()


def _store(site: Site) -> Action:
    locate, read = _addressing(site, 4), read_dwords(site, "sdata")

    def run(batch: Batch) -> None:
        for index, dword in enumerate(read(batch)):
            batch.cohort.dispatch.memory.store(*locate(batch, 4 * index), _per_wave(batch, dword))

    return run


def _atomic(site: Site) -> Action:
    if "_atomic_" not in site.operation:
        raise Unsupported
    atomic, first = atomic_of(site.operation.replace("_buffer", "")), site.code("sdata")
    size = atomic.dtype.itemsize
    locate, write = _addressing(site, size), write_register(first, size)
    readers = [read_register(first + index, size) for index in range(0, site.dwords("sdata"), size // 4)]

    def run(batch: Batch) -> None:
        operands = [_per_wave(batch, read(batch))[:, 0].view(atomic.dtype) for read in readers]
        found = batch.cohort.dispatch.memory.update(*locate(batch, 0), atomic, operands)
        if atomic.returns:
            write(batch, bits_of(found)[:, None])

    return run
