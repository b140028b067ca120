"""The counters of each architecture, and the instructions that wait for them."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, NamedTuple

from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import LOADS, STORES, Opcode
from wavesmith.isa.operands import NULL
from wavesmith.isa.processors import Processor
from wavesmith.isa.table import opcode_table

# For each counter that it names, the most instructions that a wait leaves outstanding.
Wait = dict[str, int]


class Stream(NamedTuple):
    """Instructions that share a counter and an order. Those of different streams overtake each other."""

    number: int
    counter: str
    is_ordered: bool = True


class WaitForm(NamedTuple):
    """An instruction that waits, with the bits of its immediate that hold each count, lowest first."""

    operation: str
    fields: dict[str, tuple[int, ...]]


class WaitRules(NamedTuple):
    limits: dict[str, int]  # By counter, the count that never waits.
    streams: dict[str, tuple[Stream, ...]]  # By what `traffic_of` says.
    forms: tuple[WaitForm, ...]  # The best first.
    store_counter: str = ""  # One that counts only stores, and so is not waited for at calls and returns.
    loads_write_in_order: bool = True  # A vector load may have the same result register as an outstanding one.
    drained_by: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Operations, and the counters that must be 0 first.


def _bits(low: int, width: int) -> tuple[int, ...]:
    return tuple(range(low, low + width))


def _alone(operation: str, counter: str) -> WaitForm:
    return WaitForm(operation, {counter: _bits(0, 6)})


def _gfx9() -> WaitRules:
    vector, lds = Stream(0, "vmcnt"), Stream(1, "lgkmcnt")
    scalar, message = Stream(2, "lgkmcnt", False), Stream(3, "lgkmcnt", False)
    # The half of a flat access that has no lanes to serve reports at once, ahead of older instructions.
    flat = (Stream(4, "vmcnt", False), Stream(5, "lgkmcnt", False))
    fields = {"vmcnt": _bits(0, 4) + _bits(14, 2), "expcnt": _bits(4, 3), "lgkmcnt": _bits(8, 4)}
    return WaitRules(
        limits={"vmcnt": 63, "expcnt": 7, "lgkmcnt": 15},
        streams={
            "load": (vector,), "store": (vector,), "write back": (Stream(6, "vmcnt", False),), "flat load": flat,
            "flat store": flat, "lds": (lds,), "scalar": (scalar,), "message": (message,),
        },
        forms=(WaitForm("s_waitcnt", fields),),
        # A load that was still on its way would put stale data back in the cache.
        drained_by=(("buffer_wbinvl1", ("vmcnt",)), ("buffer_wbinvl1_vol", ("vmcnt",))),
    )  # fmt: skip


def _gfx11() -> WaitRules:
    load, store, lds = Stream(0, "vmcnt"), Stream(1, "vscnt"), Stream(2, "lgkmcnt")
    scalar, message = Stream(3, "lgkmcnt", False), Stream(4, "lgkmcnt", False)
    limits = {"vmcnt": 63, "expcnt": 7, "lgkmcnt": 63, "vscnt": 63}
    fields = {"vmcnt": _bits(10, 6), "expcnt": _bits(0, 3), "lgkmcnt": _bits(4, 6)}
    return WaitRules(
        limits=limits,
        streams={
            "load": (load,), "store": (store,), "flat load": (load, lds), "flat store": (store, lds), "lds": (lds,),
            "scalar": (scalar,), "message": (message,),
        },
        forms=(WaitForm("s_waitcnt", fields), *(_alone(f"s_waitcnt_{counter}", counter) for counter in limits)),
        store_counter="vscnt",
        drained_by=(("buffer_gl0_inv", ("vmcnt",)), ("buffer_gl1_inv", ("vmcnt",))),
    )  # fmt: skip


def _gfx12() -> WaitRules:
    load, store, lds = Stream(0, "loadcnt"), Stream(1, "storecnt"), Stream(2, "dscnt")
    scalar, message = Stream(3, "kmcnt", False), Stream(4, "kmcnt", False)
    limits = {"loadcnt": 63, "dscnt": 63, "expcnt": 7, "samplecnt": 63, "bvhcnt": 7, "kmcnt": 31, "storecnt": 63}
    pairs = [
        WaitForm(f"s_wait_{counter}_dscnt", {counter: _bits(8, 6), "dscnt": _bits(0, 6)})
        for counter in ("loadcnt", "storecnt")
    ]
    return WaitRules(
        limits=limits,
        streams={
            "load": (load,), "store": (store,), "invalidate": (load,), "write back": (store,),
            "flat load": (load, lds), "flat store": (store, lds), "lds": (lds,), "scalar": (scalar,),
            "message": (message,), "sample": (Stream(5, "samplecnt"),), "ray": (Stream(6, "bvhcnt"),),
            "export": (Stream(7, "expcnt", False),),
        },
        forms=(*(_alone(f"s_wait_{counter}", counter) for counter in limits), *pairs),
        store_counter="storecnt",
        loads_write_in_order=False,
    )  # fmt: skip


STREAM_COUNT: Final = 8
_GFX9: Final = _gfx9()
_RULES: Final = {
    # A wave that stops at a barrier here cannot be called back to replay an access.
    "gfx9": _GFX9._replace(drained_by=(*_GFX9.drained_by, ("s_barrier", ("vmcnt", "lgkmcnt")))),
    "gfx90a": _GFX9,
    "gfx942": _GFX9,
    "gfx11": _gfx11(),
    "gfx12": _gfx12(),
}


def wait_rules(processor: Processor) -> WaitRules:
    return _RULES[processor.architecture]


_traffic: Final[dict[Opcode, str]] = {}


def traffic_of(opcode: Opcode) -> str:
    """What a memory instruction or a message counts as."""
    return _traffic.get(opcode) or _traffic.setdefault(opcode, _classify(opcode))


def _classify(opcode: Opcode) -> str:
    if opcode.unit == "smem":
        return "prefetch" if re.search("prefetch|atc_probe", opcode.operation) else "scalar"
    if opcode.unit == "lds":
        return "lds"
    if opcode.unit in ("salu", "control"):
        return "message"
    if not opcode.flags & (LOADS | STORES):
        return "write back" if re.search("_wb(l2|inv)?$", opcode.operation) else "invalidate"
    has_result = opcode.operands[0].is_result or "_load_lds_" in opcode.operation
    return ("flat " if opcode.unit == "flat" else "") + ("load" if has_result else "store")


def read_wait(rules: WaitRules, instruction: Instruction) -> Wait:
    operation = instruction.opcode.operation
    # RDNA4 keeps s_waitcnt only as another name for s_wait_idle.
    if operation == "s_wait_idle" or (operation == "s_waitcnt" and "lgkmcnt" not in rules.limits):
        return dict.fromkeys(rules.limits, 0)
    *registers, immediate = instruction.operands
    wait: Wait = {}
    if registers and registers[0] != NULL:
        return wait  # The count is only known at run time.
    for form in rules.forms:
        if form.operation == operation:
            for counter, bits in form.fields.items():
                count = sum((immediate >> bit & 1) << place for place, bit in enumerate(bits))
                if count < rules.limits[counter]:
                    wait[counter] = count
    return wait


def make_wait(processor: Processor, wait: Wait) -> list[Instruction]:
    """As few instructions as can express `wait`."""
    table = opcode_table(processor)
    instructions = []
    for operation, immediate in _immediates(processor.architecture, tuple(wait.items())):
        opcode = table[operation]
        operands = [NULL, immediate] if len(opcode.operands) == 2 else [immediate]
        instructions.append(Instruction(opcode, next(iter(opcode.encodings)), operands))
    return instructions


@lru_cache(maxsize=4096)
def _immediates(architecture: str, counts: tuple[tuple[str, int], ...]) -> list[tuple[str, int]]:
    rules = _RULES[architecture]
    left = dict(counts)
    found = []
    while left:
        form = max(rules.forms, key=lambda form: len(left.keys() & form.fields))
        immediate = 0
        for counter, bits in form.fields.items():
            count = left.pop(counter, rules.limits[counter])
            immediate |= sum((count >> place & 1) << bit for place, bit in enumerate(bits))
        found.append((form.operation, immediate))
    return found
