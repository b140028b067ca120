"""Write an ObjectFile as a relocatable ELF file, for a linker to combine with others."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject import elf
from wavesmith.codeobject.elf import ElfSection
from wavesmith.codeobject.objectfile import ABSOLUTE, UNDEFINED, Binding, ObjectFile, Section, Symbol
from wavesmith.codeobject.relocate import relocation_width
from wavesmith.errors import Error

_SHF_INFO_LINK: Final = 0x40


def write_relocatable(file: ObjectFile) -> bytes:
    if 2 * len(file.sections) + 5 >= elf.SHN_LORESERVE:
        raise Error(f"{len(file.sections)} sections are more than an object file can number")
    sections = []
    for section in file.sections.values():
        written = ElfSection(section.name, elf.section_type(section), section.flags, section.alignment, section.data)
        if file.system != "amdhsa":
            written.data = _with_addends(section)
        written.zero_bytes = section.zero_bytes
        sections.append(written)
    section_indices = {name: index for index, name in enumerate(file.sections, 1)}
    section_indices |= {UNDEFINED: elf.SHN_UNDEF, ABSOLUTE: elf.SHN_ABS}

    names = elf.StringTable()
    string_table = ElfSection(".strtab", elf.SHT_STRTAB, 0, 1, names.data)
    symbol_table = ElfSection(".symtab", elf.SHT_SYMTAB, 0, 8, bytearray(elf.SYMBOL.size))
    symbol_table.link = string_table
    symbols = _listed_symbols(file)
    symbol_table.info = 1 + sum(_binding(symbol) == Binding.LOCAL for symbol in symbols)
    for symbol in symbols:
        index = elf.SHN_AMDGPU_LDS if symbol.is_in_lds else section_indices[symbol.section]
        symbol_table.data += elf.pack_symbol(symbol, names.add(symbol.name), _binding(symbol), index, symbol.value)

    symbol_indices = {symbol.name: index for index, symbol in enumerate(symbols, 1)}
    for section in file.sections.values():
        if section.relocations:
            prefix, type = (".rela", elf.SHT_RELA) if file.system == "amdhsa" else (".rel", elf.SHT_REL)
            table = ElfSection(prefix + section.name, type, _SHF_INFO_LINK, 8)
            table.link, table.info = symbol_table, section_indices[section.name]
            for offset, kind, name, addend in section.relocations:
                entry = elf.RELA.pack(offset, kind, symbol_indices[name], addend)
                table.data += entry if type == elf.SHT_RELA else entry[: elf.REL.size]
            sections.append(table)

    if file.metadata:
        sections.append(elf.metadata_note(file))
    sections += [symbol_table, string_table]
    elf.number_sections(sections)
    return elf.write_file(file, elf.ET_REL, sections, [])


def _with_addends(section: Section) -> bytearray:
    data = section.data.copy()
    for offset, kind, _, addend in section.relocations:
        width = relocation_width(kind)
        data[offset : offset + width] = (addend % (1 << (8 * width))).to_bytes(width, "little")
    return data


def _listed_symbols(file: ObjectFile) -> list[Symbol]:
    """ELF wants the local symbols first."""
    used = {relocation.symbol for section in file.sections.values() for relocation in section.relocations}
    symbols = [symbol for symbol in file.symbols.values() if symbol.name in used or not elf.is_temporary(symbol)]
    return sorted(symbols, key=lambda symbol: _binding(symbol) != Binding.LOCAL)


def _binding(symbol: Symbol) -> Binding:
    return Binding.GLOBAL if symbol.section == UNDEFINED and symbol.binding == Binding.LOCAL else symbol.binding
