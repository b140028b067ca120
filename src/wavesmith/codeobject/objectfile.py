"""A code object in memory: what the compiler and the assembler make, and what the ELF writer and linker take."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, Final, NamedTuple

from wavesmith.codeobject.descriptor import DESCRIPTOR_ALIGNMENT, ENTRY_OFFSET_POSITION, KernelDescriptor
from wavesmith.errors import CompileWarning
from wavesmith.isa.processors import Target
from wavesmith.location import Location

CODE_OBJECT_VERSIONS: Final = (4, 5, 6)
MAX_IMAGE_BYTES: Final = 1 << 32
MAX_STORED_BYTES: Final = 128 << 20  # Of what is made here; linking holds several copies of it.
MAX_ALIGNMENT: Final = 1 << 24
KERNEL_ALIGNMENT: Final = 256  # The hardware keeps a kernel's address without its low eight bits.
S_NOP: Final = (0xBF800000).to_bytes(4, "little")
S_CODE_END: Final = (0xBF9F0000).to_bytes(4, "little")

# Bits of `Section.flags`, as in ELF.
WRITABLE: Final = 1
ALLOCATED: Final = 2
EXECUTABLE: Final = 4

STANDARD_SECTIONS: Final = {
    ".text": ALLOCATED | EXECUTABLE,
    ".rodata": ALLOCATED,
    ".data": ALLOCATED | WRITABLE,
    ".bss": ALLOCATED | WRITABLE,
}

CONFIG_SECTION: Final = ".AMDGPU.config"  # The registers of shaders.

# Values of `Symbol.section` that name no section.
UNDEFINED: Final = ""
ABSOLUTE: Final = "*ABS*"


class Binding(IntEnum):
    LOCAL = 0
    GLOBAL = 1
    WEAK = 2


class Visibility(IntEnum):
    DEFAULT = 0
    INTERNAL = 1
    HIDDEN = 2
    PROTECTED = 3


class SymbolKind(IntEnum):
    NONE = 0
    OBJECT = 1
    FUNCTION = 2
    SECTION = 3


class RelocationKind(IntEnum):
    """R_AMDGPU_*. The GOTPCREL kinds are relative to a slot that holds the symbol's address."""

    ABS32_LO = 1
    ABS32_HI = 2
    ABS64 = 3
    REL32 = 4
    REL64 = 5
    ABS32 = 6
    GOTPCREL = 7
    GOTPCREL32_LO = 8
    GOTPCREL32_HI = 9
    REL32_LO = 10
    REL32_HI = 11
    RELATIVE64 = 13
    REL16 = 14


# By `Reference.kind`, which is what follows the symbol's @ in assembly.
REFERENCE_KINDS: Final = {
    "abs32@lo": RelocationKind.ABS32_LO,
    "abs32@hi": RelocationKind.ABS32_HI,
    "abs64": RelocationKind.ABS64,
    "rel64": RelocationKind.REL64,
    "gotpcrel": RelocationKind.GOTPCREL,
    "gotpcrel32@lo": RelocationKind.GOTPCREL32_LO,
    "gotpcrel32@hi": RelocationKind.GOTPCREL32_HI,
    "rel32@lo": RelocationKind.REL32_LO,
    "rel32@hi": RelocationKind.REL32_HI,
}


class Relocation(NamedTuple):
    offset: int  # In its section, of the bytes to fill in: for an instruction, of its literal.
    kind: RelocationKind
    symbol: str
    addend: int = 0


class Symbol:
    __slots__ = ("binding", "kind", "name", "section", "size", "value", "visibility")

    def __init__(
        self,
        name: str,
        section: str = UNDEFINED,
        value: int = 0,
        size: int = 0,
        kind: SymbolKind = SymbolKind.NONE,
        binding: Binding = Binding.LOCAL,
        visibility: Visibility = Visibility.DEFAULT,
    ) -> None:
        self.name = name
        self.section = section  # A section's name, UNDEFINED or ABSOLUTE.
        self.value = value  # Its offset in the section, or an absolute symbol's value.
        self.size = size
        self.kind = kind
        self.binding = binding
        self.visibility = visibility

    @property
    def is_in_lds(self) -> bool:
        """Then the driver places it, and its value is its alignment."""
        return self.section == UNDEFINED and self.value > 0


class Section:
    __slots__ = ("address", "alignment", "data", "flags", "is_zero_filled", "name", "relocations", "zero_bytes")

    def __init__(self, name: str, flags: int, is_zero_filled: bool = False) -> None:
        self.name = name
        self.flags = flags
        self.is_zero_filled = is_zero_filled  # As .bss is: it has `zero_bytes` and no `data`.
        self.alignment = 1
        self.data = bytearray()
        self.zero_bytes = 0
        self.relocations: list[Relocation] = []
        self.address = 0  # Only in a linked object.

    @property
    def size(self) -> int:
        return self.zero_bytes if self.is_zero_filled else len(self.data)

    def reserve(self, size: int) -> None:
        """Append zeros."""
        if self.is_zero_filled:
            self.zero_bytes += size
        else:
            self.data += bytes(size)

    def align(self, alignment: int) -> None:
        """Pad to a multiple of `alignment`: code with s_nop, data with zeros."""
        self.alignment = max(self.alignment, alignment)
        padding = -self.size % alignment
        if self.flags & EXECUTABLE:
            self.data += bytes(padding % 4) + S_NOP * (padding // 4)
        else:
            self.reserve(padding)


class ObjectFile:
    """Every symbol that a relocation names is in `symbols`, as UNDEFINED if it is defined elsewhere."""

    __slots__ = (
        "is_linked",
        "lines",
        "metadata",
        "sections",
        "symbols",
        "system",
        "target",
        "unresolved",
        "unshareable",
        "version",
        "warnings",
    )

    def __init__(self, target: Target, version: int = 5) -> None:
        self.target = target
        self.version = 6 if target.processor.is_generic else version
        self.system = "amdhsa"  # As in the triple: or mesa3d, amdpal or "", whose objects the driver links.
        self.sections: dict[str, Section] = {}
        self.symbols: dict[str, Symbol] = {}
        self.metadata: dict[str, Any] = {}  # The AMDGPU note: amdhsa.kernels, amdhsa.target, amdhsa.version.
        self.lines: list[tuple[int, Location]] = []  # Sorted offsets in .text; each holds until the next.
        self.warnings: list[CompileWarning] = []
        self.unresolved: dict[str, Location] = {}  # The declarations of functions that are used but not defined.
        self.unshareable: dict[str, Location] = {}  # Functions that a kernel in another object could not call.
        self.is_linked = False  # Then sections have addresses, and the relocations are the loader's.

    def section(self, name: str) -> Section:
        """Return one of the STANDARD_SECTIONS, adding it on first use."""
        if name not in self.sections:
            self.sections[name] = Section(name, STANDARD_SECTIONS[name], is_zero_filled=name == ".bss")
        return self.sections[name]

    def define(self, symbol: Symbol, content: bytes | bytearray | int, alignment: int) -> Symbol:
        """Append `content`, or that many zeros, to the symbol's section, and set the symbol's value and size."""
        section = self.section(symbol.section)
        section.align(alignment)
        symbol.value = section.size
        if isinstance(content, int):
            section.reserve(content)
        else:
            section.data += content
        symbol.size = section.size - symbol.value
        self.symbols[symbol.name] = symbol
        return symbol

    def add_descriptor(self, kernel: Symbol, descriptor: KernelDescriptor, section: Section | None = None) -> Symbol:
        """Append `kernel`.kd to .rodata. Add descriptors before constants: some loaders look at the very start."""
        section = section or self.section(".rodata")
        section.align(DESCRIPTOR_ALIGNMENT)
        offset = section.size
        section.data += descriptor.pack(self.target.processor)
        symbol = Symbol(f"{kernel.name}.kd", section.name, offset, section.size - offset, SymbolKind.OBJECT)
        symbol.binding, symbol.visibility = kernel.binding, kernel.visibility
        self.symbols[symbol.name] = symbol
        # A linker takes no fixed distance to a symbol that can be replaced.
        if kernel.visibility == Visibility.DEFAULT:
            kernel.visibility = Visibility.PROTECTED
        position = ENTRY_OFFSET_POSITION
        section.relocations.append(Relocation(offset + position, RelocationKind.REL64, kernel.name, position))
        return symbol

    def pad_text(self) -> None:
        """End .text with enough harmless instructions that the prefetcher stays in mapped memory."""
        text = self.section(".text")
        if self.target.processor.has_wgp_mode:
            filler, cache_line, lines = S_CODE_END, 128, 3
        else:
            filler, cache_line, lines = S_NOP, 64, 16
        text.alignment = max(text.alignment, cache_line)
        text.data += filler * ((-text.size % cache_line + lines * cache_line) // 4)

    def address_of(self, symbol: Symbol) -> int:
        """The distance of a symbol in a section from the start of the image, once the object is linked."""
        return self.sections[symbol.section].address + symbol.value
