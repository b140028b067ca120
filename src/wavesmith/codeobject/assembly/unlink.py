"""Recover the relocations of a linked object, so that its disassembly still works when it is laid out anew.

Distances between sections are found where compilers put them: in kernel descriptors, and in the literals that are
added to the result of s_getpc_b64.
"""

from __future__ import annotations

from copy import copy, deepcopy
from typing import Final

from wavesmith.codeobject.assembly.sweep import sweep
from wavesmith.codeobject.descriptor import DESCRIPTOR_SIZE, ENTRY_OFFSET_POSITION
from wavesmith.codeobject.objectfile import (
    ALLOCATED,
    CONFIG_SECTION,
    EXECUTABLE,
    ObjectFile,
    Relocation,
    RelocationKind,
    Section,
    Symbol,
    SymbolKind,
)
from wavesmith.codeobject.relocate import as_signed, relocation_width
from wavesmith.errors import Error
from wavesmith.isa.opcode import BRANCHES, NO_FALL_THROUGH
from wavesmith.isa.operands import LITERAL

_LINKER_SECTIONS: Final = (".got", ".relro_padding")


def unlink(linked: ObjectFile) -> ObjectFile:
    return _Unlinker(linked).unlink()


class _Unlinker:
    def __init__(self, linked: ObjectFile) -> None:
        self.linked = linked
        self.file = ObjectFile(linked.target, linked.version)
        self.file.metadata, self.file.system = linked.metadata, linked.system
        for section in linked.sections.values():
            if (section.flags & ALLOCATED and section.name not in _LINKER_SECTIONS) or section.name == CONFIG_SECTION:
                self.file.sections[section.name] = deepcopy(section)
        for symbol in linked.symbols.values():
            if symbol.section in self.file.sections or symbol.section not in linked.sections:
                self.file.symbols[symbol.name] = copy(symbol)
        got = linked.sections.get(".got")
        self.got_slots = {got.address + slot.offset: slot for slot in got.relocations} if got else {}

    def unlink(self) -> ObjectFile:
        for section in self.file.sections.values():
            dynamic, section.relocations = section.relocations, []
            for offset, kind, name, addend in dynamic:
                if kind == RelocationKind.RELATIVE64:
                    self.refer(section, offset, RelocationKind.ABS64, addend, 0)
                else:
                    _add(section, Relocation(offset, kind, name, addend))
            if section.flags & EXECUTABLE:
                self.recover_code_references(section)
        for symbol in list(self.file.symbols.values()):
            if symbol.name.endswith(".kd") and symbol.size == DESCRIPTOR_SIZE:
                section, offset = self.file.sections[symbol.section], symbol.value + ENTRY_OFFSET_POSITION
                distance = int.from_bytes(section.data[offset : offset + 8], "little", signed=True)
                entry = self.file.address_of(symbol) + distance
                self.refer(section, offset, RelocationKind.REL64, entry, ENTRY_OFFSET_POSITION)
        return self.file

    def recover_code_references(self, section: Section) -> None:
        program_counters: dict[int, int] = {}  # What s_getpc_b64 left in the pair that starts at each SGPR.
        low_halves: dict[int, tuple[int, int, int]] = {}  # By the pair's second SGPR: the pc, a literal, its offset.
        for offset, size, instruction in sweep(self.file, section):
            if instruction is None or instruction.opcode.flags & (BRANCHES | NO_FALL_THROUGH):
                program_counters.clear()
                low_halves.clear()
                continue
            operation, operands = instruction.opcode.operation, instruction.operands
            if operation == "s_getpc_b64":
                program_counters[operands[0]] = offset + size
            elif operation == "s_add_u32" and operands[1] in program_counters:
                pc = program_counters.pop(operands[1])
                if operands[2] == LITERAL:
                    low_halves[operands[1] + 1] = (pc, instruction.literal, offset + 4)
            elif operation == "s_addc_u32" and operands[1] in low_halves:
                pc, low, low_offset = low_halves.pop(operands[1])
                if operands[2] == LITERAL:
                    distance = as_signed(instruction.literal << 32 | low)
                    self.refer_from_code(section, pc, low_offset, offset + 4, section.address + pc + distance)
            elif operands and instruction.opcode.operands[0].is_result and instruction.opcode.unit != "valu":
                program_counters.pop(operands[0], None)

    def refer_from_code(self, section: Section, pc: int, low: int, high: int, address: int) -> None:
        if address in self.got_slots:
            name = self.slot_symbol(self.got_slots[address])
            _add(section, Relocation(low, RelocationKind.GOTPCREL32_LO, name, low - pc))
            _add(section, Relocation(high, RelocationKind.GOTPCREL32_HI, name, high - pc))
        else:
            self.refer(section, low, RelocationKind.REL32_LO, address, low - pc)
            self.refer(section, high, RelocationKind.REL32_HI, address, high - pc)

    def slot_symbol(self, slot: Relocation) -> str:
        if slot.kind != RelocationKind.RELATIVE64:
            return slot.symbol
        for symbol in self.file.symbols.values():
            is_named = symbol.section in self.file.sections and symbol.kind != SymbolKind.SECTION
            if is_named and self.file.address_of(symbol) == slot.addend:
                return symbol.name
        raise Error(f"the GOT holds the address {slot.addend:#x}, which has no symbol")

    def refer(self, section: Section, offset: int, kind: RelocationKind, address: int, bias: int) -> None:
        """An address can lie outside its own section, when a constant index was folded into it."""
        home = min(
            (other for other in self.file.sections.values() if other.flags & ALLOCATED),
            key=lambda other: max(other.address - address, address - (other.address + other.size - 1), 0),
        )
        name = f".Lsection{home.name}"
        self.file.symbols.setdefault(name, Symbol(name, home.name, kind=SymbolKind.SECTION))
        _add(section, Relocation(offset, kind, name, address - home.address + bias))


def _add(section: Section, relocation: Relocation) -> None:
    width = relocation_width(relocation.kind)
    section.data[relocation.offset : relocation.offset + width] = bytes(width)
    section.relocations.append(relocation)
