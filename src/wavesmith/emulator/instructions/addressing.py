"""Where the memory instructions' addresses lead."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array, join
from wavesmith.emulator.fault import Fault, Unsupported
from wavesmith.emulator.instructions.operands import constant, read_dwords, read_named, read_register, then
from wavesmith.emulator.instructions.site import Reader, Site
from wavesmith.emulator.memory import PRIVATE_APERTURE, SCRATCH_BACKING, FlatMemory, Space
from wavesmith.emulator.waves import Batch, Lanes
from wavesmith.isa.operands import M0

_FLAT_SCRATCH: Final = 102  # The SGPR pair that stands for it where software sets up scratch.


class Access(NamedTuple):
    space: Space
    lanes: Lanes  # Of a buffer, those that are in range.
    addresses: Array


# An instruction's data is divided evenly among the accesses that it makes.
Addressing: TypeAlias = Callable[[Batch], list[Access]]


def bind_addressing(site: Site, size: int, is_atomic: bool = False) -> Addressing:
    """`size` is in bytes, for one lane and one address."""
    unit = site.instruction.opcode.unit
    if unit == "buffer":
        return _buffer(site, size, is_atomic)
    if unit == "lds":
        return _lds(site, size)
    return {"global": _global, "scratch": _scratch, "flat": _flat}[unit](site)


def _offset_operand(site: Site, name: str, kind: str = "u32") -> Reader:
    """As a 64-bit integer; zero if it is absent."""
    read = read_named(site, name) if site.has(name) else constant(0)
    return then(read, lambda bits: (bits.view(np.int32) if kind == "i32" else bits).astype(np.int64))


def _pointer_operand(site: Site, name: str) -> Reader:
    return then(read_named(site, name, "u64"), lambda bits: bits.view(np.int64))


def dword_per_lane(site: Site, stride: int = 4) -> Array:
    return stride * np.arange(site.wave_size)[None]


def _global(site: Site) -> Addressing:
    offset = site.modifier("offset") + (dword_per_lane(site) if "addtid" in site.operation else 0)
    base = _pointer_operand(site, "saddr" if site.has("saddr") else "vaddr")
    index = _offset_operand(site, "vaddr") if site.has("saddr") else None

    def accesses(batch: Batch) -> list[Access]:
        addresses = base(batch) + offset + index(batch) if index else base(batch) + offset
        return [Access(batch.cohort.dispatch.memory, batch.active_lanes(), batch.flatten(addresses))]

    return accesses


def _check_flat_scratch(batch: Batch) -> None:
    if not batch.cohort.dispatch.processor.has_architected_scratch:
        expected = SCRATCH_BACKING + batch.cohort.scratch_offsets(batch.rows)[:, None]
        if (read_register(_FLAT_SCRATCH, 8)(batch).view(np.int64) != expected).any():
            raise Fault("flat_scratch does not point to the wave's scratch memory")


def _scratch(site: Site) -> Addressing:
    kind = "i32" if site.processor.has_signed_flat_offset else "u32"
    base, index = _offset_operand(site, "saddr", kind), _offset_operand(site, "vaddr", kind)
    offset = site.modifier("offset")

    def accesses(batch: Batch) -> list[Access]:
        _check_flat_scratch(batch)
        return [Access(batch.cohort.private, batch.active_lanes(), batch.flatten(base(batch) + offset + index(batch)))]

    return accesses


def _flat(site: Site) -> Addressing:
    base, offset = _pointer_operand(site, "vaddr"), site.modifier("offset")

    def accesses(batch: Batch) -> list[Access]:
        cohort, lanes, bases = batch.cohort, batch.active_lanes(), batch.flatten(base(batch))
        if not site.processor.has_architected_scratch and (lanes.pick(bases) >> 32 == PRIVATE_APERTURE).any():
            _check_flat_scratch(batch)
        return [
            Access(FlatMemory(cohort.dispatch.memory, cohort.shared, cohort.private, offset), lanes, bases + offset)
        ]

    return accesses


def _lds(site: Site, size: int) -> Addressing:
    if site.modifier("gds"):
        raise Unsupported("the global data share")
    offsets = [site.modifier("offset")]
    if "_2addr" in site.operation:
        unit = size * (64 if "stride64" in site.operation else 1)
        offsets = [unit * site.modifier("offset0"), unit * site.modifier("offset1")]
    if site.has("vaddr"):
        base = read_named(site, "vaddr")
    else:
        steps = dword_per_lane(site, 4 if "addtid" in site.operation else 0).astype(np.uint32)
        base = then(read_register(M0), lambda m0: (m0 & 0xFFFF) + steps)

    def accesses(batch: Batch) -> list[Access]:
        shared, lanes, bases = batch.cohort.shared, batch.active_lanes(), batch.flatten(base(batch))
        return [Access(shared, lanes, (bases + offset).astype(np.int64)) for offset in offsets]  # Wraps at 32 bits.

    return accesses


class _Descriptor:
    """A buffer resource. Waves may differ in its base and size; a batch splits if they differ in anything else."""

    def __init__(self, site: Site, batch: Batch, words: list[Array]) -> None:
        self.base = join(words[0], words[1] & 0xFFFF).view(np.int64)
        self.records = words[2].astype(np.int64)
        layout, flags = batch.uniform(words[1] >> 16), batch.uniform(words[3])
        self.is_scratch = batch.uniform(self.base >= SCRATCH_BACKING)
        self.stride = layout & 0x3FFF
        self.adds_lane = flags >> 23 & 1
        self.index_stride = 8 << (flags >> 21 & 3)
        self._is_rdna = site.processor.has_wgp_mode
        self._has_index = site.modifier("idxen")
        self._range_mode = flags >> 28 & 3
        self.element_size = (0, 4, 8, 16)[layout >> 14] if self._is_rdna else 4 * (layout >> 15)  # 0 if not swizzled.
        self._is_bound = self.adds_lane or flags & (0x3F000 if self._is_rdna else 0x78000)  # A format other than 0.

    def holds(self, index: Array, offset: Array, scalar_offset: Array, size: int) -> Array:
        """The hardware's range check, from the "Range Checking" section of each manual."""
        in_records, in_record = index < self.records, offset + size <= self.stride
        result: Array
        if not self._is_bound:
            result = np.zeros((1, 1), np.bool_)
        elif not self._is_rdna:
            is_structured = self._has_index and self.stride
            result = in_records if is_structured else (offset < self.records) | bool(self.adds_lane)
        elif self._range_mode == 3 and not (self.element_size and self.stride):
            result = offset + size <= self.records - scalar_offset
        else:
            result = {1: in_records, 2: self.records != 0}.get(self._range_mode, in_records & in_record)
        return result

    def position(self, index: Array, offset: Array) -> Array:
        if not self.element_size:
            return index * self.stride + offset
        row, column = np.divmod(index, self.index_stride)
        element, byte = np.divmod(offset, self.element_size)
        result: Array = (row * self.stride + element * self.element_size) * self.index_stride
        return result + column * self.element_size + byte  # type: ignore[no-any-return]


def _buffer(site: Site, size: int, is_atomic: bool) -> Addressing:
    words, scalar_offset = read_dwords(site, "srsrc"), _offset_operand(site, "soffset")
    vaddr, has_index = site.code("vaddr"), site.modifier("idxen")
    read_index = read_register(vaddr) if has_index else constant(0)
    read_offset = read_register(vaddr + has_index) if site.modifier("offen") else constant(0)
    numbers, part_size = dword_per_lane(site, 1), size if is_atomic else min(size, 4)

    def accesses(batch: Batch) -> list[Access]:
        descriptor, extra, lanes = _Descriptor(site, batch, words(batch)), scalar_offset(batch), batch.active_lanes()
        index = read_index(batch).astype(np.int64) + (numbers if descriptor.adds_lane else 0)
        start = (read_offset(batch) + site.modifier("offset")).astype(np.int64)

        def access(offset: Array, in_range: Array) -> Access:
            addresses = descriptor.base + extra + descriptor.position(index, offset)
            chosen = lanes.where(lanes.pick(batch.flatten(in_range)))
            if descriptor.is_scratch:
                return Access(batch.cohort.private, chosen, _unswizzle(batch, chosen, addresses))
            return Access(batch.cohort.dispatch.memory, chosen, batch.flatten(addresses))

        offsets = [start + step for step in range(0, size, part_size)]  # Each dword is checked on its own.
        checks = [descriptor.holds(index, offset, extra, part_size) for offset in offsets]
        if not descriptor.element_size and (checks[0] == checks[-1]).all():
            return [access(start, checks[0])]
        return list(map(access, offsets, checks))

    return accesses


def _unswizzle(batch: Batch, lanes: Lanes, addresses: Array) -> Array:
    """From an address in the backing memory, where the lanes' dwords alternate, to an offset in a lane's own scratch."""
    within_wave = batch.flatten(addresses - SCRATCH_BACKING - batch.cohort.scratch_offsets(batch.rows)[:, None])
    dword, lane = np.divmod(within_wave >> 2, batch.wave_size)
    strayed = lanes.pick(lane) != lanes.numbers
    if strayed.any():
        raise lanes.fault(int(strayed.argmax()), "the access leads into another lane's scratch memory")
    result: Array = 4 * dword + (within_wave & 3)
    return result
