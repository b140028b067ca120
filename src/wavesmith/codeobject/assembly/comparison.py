"""Compares an object with what its disassembly assembles to."""

from __future__ import annotations

from collections.abc import Iterator

from wavesmith.codeobject import objectfile
from wavesmith.codeobject.elf import is_temporary
from wavesmith.codeobject.metadata import pack_metadata
from wavesmith.codeobject.objectfile import Binding, ObjectFile, Section, Symbol, SymbolKind
from wavesmith.codeobject.relocate import PC_RELATIVE, relocate
from wavesmith.isa.instruction import as_signed


def find_differences(original: ObjectFile, rebuilt: ObjectFile) -> Iterator[str]:
    """A phrase for each part of `original` that `rebuilt` does not have as it is. Neither is linked."""
    if original.system != rebuilt.system or (original.system == "amdhsa" and original.version != rebuilt.version):
        yield "the version of the code object"
    if pack_metadata(original.metadata) != pack_metadata(rebuilt.metadata):
        yield "the metadata"
    for name, section in original.sections.items():
        if section.size and (section.flags & objectfile.ALLOCATED or name == objectfile.CONFIG_SECTION):
            other = rebuilt.sections.get(name)
            if other is None or _shape(other) != _shape(section) or other.alignment < _needed_alignment(section):
                yield f"the flags, size or alignment of the section {name}"
            elif _content(original, section) != _content(rebuilt, other):
                yield f"the bytes or relocations of the section {name}"
    for name, symbol in original.symbols.items():
        if _is_visible(symbol) and (name not in rebuilt.symbols or _meaning(rebuilt.symbols[name]) != _meaning(symbol)):
            yield f"the symbol '{name}'"


def _shape(section: Section) -> tuple[int, int, bool]:
    return section.flags, section.size, section.is_zero_filled


def _needed_alignment(section: Section) -> int:
    return section.alignment if section.flags & objectfile.ALLOCATED else 1


def _content(file: ObjectFile, section: Section) -> tuple[bytearray, list[tuple[int, int, str, str, int]]]:
    """The bytes and the relocations, in a form that does not depend on which symbol stands for a place."""
    data, relocations = section.data.copy(), []
    for relocation in section.relocations:
        offset, kind, name, addend = relocation
        symbol = file.symbols[name]
        if symbol.section == objectfile.ABSOLUTE and kind not in PC_RELATIVE:  # The assembler fills these in itself.
            relocate(data, offset, relocation, symbol.value, 0)
        elif symbol.section == objectfile.UNDEFINED:
            relocations.append((offset, int(kind), objectfile.UNDEFINED, name, addend))
        else:
            relocations.append((offset, int(kind), symbol.section, "", as_signed(symbol.value + addend)))
    return data, sorted(relocations)


def _is_visible(symbol: Symbol) -> bool:
    """Whether a linker or a loader could look it up. Loaders find even local kernels by their descriptors."""
    if symbol.kind == SymbolKind.SECTION or is_temporary(symbol):
        return False
    return symbol.binding != Binding.LOCAL or symbol.name.endswith(".kd")


def _meaning(symbol: Symbol) -> tuple[object, ...]:
    has_size = symbol.is_in_lds or symbol.section not in (objectfile.UNDEFINED, objectfile.ABSOLUTE)
    return symbol.section, as_signed(symbol.value), symbol.size * has_size, symbol.binding, symbol.visibility
