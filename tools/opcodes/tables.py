"""Turns a sweep into the text of a table."""

from __future__ import annotations

import json
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from wavesmith.isa.opcode import LANE_MASK, VARIABLE
from wavesmith.isa.processors import PROCESSORS, Processor
from wavesmith.isa.table import TABLE_DIRECTORY, read_table

from . import behaviour
from .names import old_mnemonics
from .probe import Probe
from .sweep import llvm_for, sweep

# The families whose tables hold only their differences from an earlier one's.
_BASES = {
    "gfx700": "gfx600", "gfx810": "gfx803", "gfx904": "gfx900", "gfx906": "gfx904", "gfx1011": "gfx1010",
    "gfx1013": "gfx1010", "gfx1030": "gfx1011",
}  # fmt: skip


class _TableBuilder:
    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self.base = read_table(_BASES[processor.family]) if processor.family in _BASES else {}
        self.pools = {name: list(self.base.get(name, ())) for name in ("operands", "modifiers", "forms", "shapes")}
        self.opcodes: dict[str, list[Any]] = {}

    def add(self, probes: list[Probe]) -> None:
        first = probes[0]
        operation = first.operation
        if operation in self.opcodes:
            raise ValueError(f"two opcodes are both {operation}")
        unit = behaviour.unit_of(first.layout.name)
        widest = next((probe for probe in probes if probe.layout.name == "VOP3"), first)
        if unit in ("smem", "image"):  # Some kinds of operand have forms of their own.
            kinds = [reduce(or_, column) for column in zip(*(probe.accepts for probe in probes), strict=True)]
            widest = replace(first, accepts=kinds)
        operands = [
            self._intern("operands", _operand(operation, unit, widest, index)) for index in range(len(first.keys))
        ]
        forms = [self._intern("forms", self._form(probe)) for probe in probes]
        shape = self._intern("shapes", [unit, behaviour.flags_of(operation, unit, self.processor), operands, forms])
        numbers = {probe.layout.name.partition("_")[0]: probe.number for probe in probes}
        self.opcodes[operation] = ["" if first.name == operation else first.name, shape, numbers]

    def _form(self, probe: Probe) -> list[Any]:
        modifiers = self._intern("modifiers", probe.modifiers)
        return [probe.layout.name, f"{probe.base():x}", probe.accepts, modifiers, probe.implied]

    def _intern(self, pool: str, entry: Any) -> int:
        if entry not in self.pools[pool]:
            self.pools[pool].append(entry)
        return self.pools[pool].index(entry)

    def text(self, aliases: dict[str, str]) -> str:
        """JSON with one entry a line, so that a change reads well as a diff."""
        sections = [f'"base":"{_BASES[self.processor.family]}"'] if self.base else []
        for name, pool in self.pools.items():
            sections.append(f'"{name}":[\n' + ",\n".join(map(_json, pool[len(self.base.get(name, ())) :])) + "\n]")
        for name, entries in (("opcodes", self.opcodes), ("aliases", aliases)):
            inherited = self.base.get(name, {})
            changes = (dict.fromkeys(inherited) | entries).items()
            rows = ",\n".join(f'"{key}":{_json(entry)}' for key, entry in changes if entry != inherited.get(key))
            sections.append(f'"{name}":{{\n{rows}\n}}')
        return "{" + ",\n".join(sections) + "}\n"


def _json(entry: Any) -> str:
    return json.dumps(entry, separators=(",", ":"))


def _operand(operation: str, unit: str, probe: Probe, index: int) -> list[Any]:
    key = behaviour.role_of(operation, probe.keys[index])
    name = key.partition(":")[0]
    size = probe.dwords[index]
    type_name = behaviour.type_of(operation, unit, key, size)
    wave64_size = probe.wave64_dwords[index] if probe.wave64_dwords else size
    if behaviour.is_lane_mask(operation, key):
        sizes, type_name = [LANE_MASK, 1, 2], "i32"
    elif behaviour.has_variable_size(operation, name):
        sizes = [VARIABLE] * 3
    else:
        sizes = [size if size == wave64_size else VARIABLE, size, wave64_size]
    return [key, behaviour.is_result(operation, name), *sizes, type_name, probe.accepts[index]]


def _aliases(family: str, opcodes: list[list[Probe]]) -> dict[str, str]:
    """The other families' mnemonics that LLVM also takes for this one's."""
    spellings: dict[str, set[str]] = {}
    for path in TABLE_DIRECTORY.glob("*.json"):
        for operation, row in read_table(path.stem)["opcodes"].items():
            spellings.setdefault(operation, {operation}).add(row[0] or operation)
    own = {probes[0].name for probes in opcodes}
    trials = []
    for probe in (probe for probes in opcodes for probe in probes[:2] if probe.text):
        operation = probe.operation
        candidates = spellings.get(operation, {operation}) | old_mnemonics(operation)
        trials += [(probe, alias) for alias in sorted(candidates - own)]
    codes = llvm_for(PROCESSORS[family]).assemble([probe.text.replace(probe.name, alias) for probe, alias in trials])
    return {
        alias: probe.name
        for (probe, alias), code in zip(trials, codes, strict=True)
        if code == probe.bytes_of(probe.word, "literal" in probe.keys)
    }


def table_text(family: str) -> str:
    opcodes = sweep(PROCESSORS[family])
    table = _TableBuilder(PROCESSORS[family])
    for probes in opcodes:
        table.add(probes)
    return table.text(_aliases(family, opcodes))
