"""Write an R600 object."""

from __future__ import annotations

from wavesmith.codeobject import elf
from wavesmith.codeobject.elf import ElfSection
from wavesmith.codeobject.objectfile import ALLOCATED, CONFIG_SECTION, EXECUTABLE, KERNEL_ALIGNMENT, Binding, SymbolKind
from wavesmith.codeobject.r600 import config, note
from wavesmith.codeobject.r600.objectfile import R600Object
from wavesmith.codeobject.shader_config import PAIR


def write_object(file: R600Object) -> bytes:
    text = ElfSection(".text", elf.SHT_PROGBITS, ALLOCATED | EXECUTABLE, KERNEL_ALIGNMENT, bytearray(file.text))
    settings = ElfSection(CONFIG_SECTION, elf.SHT_PROGBITS, 0, 1)
    described = elf.pack_note(note.OWNER, note.TYPE, note.pack_note(file.entries))
    names = elf.StringTable()
    symbols = ElfSection(".symtab", elf.SHT_SYMTAB, 0, 4, bytearray(elf.SYMBOL_32.size))
    symbols.link, symbols.info = ElfSection(".strtab", elf.SHT_STRTAB, 0, 1, names.data), 1
    sections = [text, settings, ElfSection(note.SECTION, elf.SHT_NOTE, 0, 4, described), symbols, symbols.link]
    elf.number_sections(sections)
    for entry in file.entries:
        for pair in config.registers(entry, file.chip).items():
            settings.data += PAIR.pack(*pair)
        info = (Binding.GLOBAL << 4) | SymbolKind.FUNCTION
        symbols.data += elf.SYMBOL_32.pack(names.add(entry.name), entry.offset, len(entry.code), info, 0, text.index)
    return elf.write_sections(elf.Header(elf.CLASS_32, 0, 0, elf.ET_REL, file.chip.elf_machine), sections, [])
