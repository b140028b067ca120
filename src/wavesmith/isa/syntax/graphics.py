"""The immediates of exports and interpolation, and how image operands are written."""

from __future__ import annotations

import re
from typing import Final

from wavesmith.isa.footprint import operand_dwords
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import Opcode
from wavesmith.isa.processors import Processor
from wavesmith.isa.syntax.scanner import Scanner

_ATTRIBUTE: Final = re.compile(r"attr([0-9]{1,2})\.([xyzw])")
_CHANNELS: Final = "xyzw"
_PARAMETERS: Final = {"p10": 0, "p20": 1, "p0": 2}
_LONGEST_EXACT_TUPLE: Final = 12  # The next has 16 VGPRs.


def format_graphics_immediate(name: str, value: int, processor: Processor) -> str:
    if name == "attr":
        return f"attr{value >> 2}.{_CHANNELS[value & 3]}"
    names = _PARAMETERS if name == "param" else processor.export_targets
    return next((name for name, number in names.items() if number == value), str(value))


def parse_graphics_immediate(scanner: Scanner, opcode: Opcode, index: int, processor: Processor) -> int | None:
    """Parse an export target, an attribute or a parameter. If the operand is none of those, take nothing."""
    name = opcode.operands[index].name if index < len(opcode.operands) else ""
    if name == "param":
        return scanner.choose(_PARAMETERS, "p10, p20 or p0")
    if name == "target":
        return scanner.choose(processor.export_targets, f"an export target of {processor.name}")
    if name != "attr":
        return None
    match = _ATTRIBUTE.fullmatch(scanner.token)
    if match is None:
        raise scanner.unexpected("an attribute such as attr0.x")
    scanner.take()
    return 4 * int(match[1]) + _CHANNELS.index(match[2])


def written_image_dwords(instruction: Instruction, index: int) -> tuple[int, ...]:
    """The sizes that assembly may give an operand, the one to print first."""
    dwords = operand_dwords(instruction, index, 64)
    name = instruction.opcode.operands[index].name
    modifiers = instruction.modifiers
    if index == 0 and modifiers.get("lwe") and not modifiers.get("tfe"):
        return dwords - 1, dwords  # llvm-mc leaves out the status dword, and llc does not.
    if name.startswith("vaddr") and dwords > _LONGEST_EXACT_TUPLE:
        return (16,)
    return (dwords, 8) if name.startswith("vaddr") and 4 < dwords < 8 else (dwords,)
