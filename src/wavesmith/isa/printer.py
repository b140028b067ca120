"""One instruction, as assembly in LLVM's syntax."""

from __future__ import annotations

import struct

from wavesmith.isa.encoder import Encoder
from wavesmith.isa.footprint import operand_dwords
from wavesmith.isa.images import address_indices
from wavesmith.isa.instruction import DualInstruction, Instruction
from wavesmith.isa.opcode import ACCEPTS_INLINE, BRANCHES, IMMEDIATE, LANE_MASK, MATRIX
from wavesmith.isa.operands import LITERAL, OFF, VGPR0, is_inline_constant
from wavesmith.isa.processors import Target
from wavesmith.isa.syntax.constants import format_constant, format_double
from wavesmith.isa.syntax.expressions import format_reference
from wavesmith.isa.syntax.graphics import format_graphics_immediate, written_image_dwords
from wavesmith.isa.syntax.immediates import format_immediate
from wavesmith.isa.syntax.modifiers import RESULT_BIT, format_modifiers, source_indices
from wavesmith.isa.syntax.quirks import is_beyond_llvm
from wavesmith.isa.syntax.registers import format_register


def format_instruction(instruction: Instruction, target: Target, branch_label: str | None = None) -> str:
    """Text that llvm-mc turns into the same bytes. A branch is printed with `branch_label`, as it is, if given.

    What llvm-mc has no words for becomes a .long directive, with the instruction in a comment.
    """
    if isinstance(instruction, DualInstruction):
        return f"{_format_half(instruction.x, target)} :: {_format_half(instruction.y, target)}"
    has_halves = target.processor.llvm_reads_halves
    if is_beyond_llvm(instruction, target.processor):
        words = struct.iter_unpack("<I", Encoder(target).encode(instruction))
        return f".long {', '.join(f'{word:#010x}' for (word,) in words)} /* {_format(instruction, target, True)} */"
    return _format(instruction, target, has_halves, branch_label if instruction.opcode.flags & BRANCHES else None)


def _format(instruction: Instruction, target: Target, has_halves: bool, branch_label: str | None = None) -> str:
    opcode = instruction.opcode
    modifiers = instruction.modifiers
    operands = [_format_operand(instruction, index, target, has_halves) for index in range(len(opcode.operands))]
    if branch_label is not None:
        operands[-1] = branch_label
    if has_halves and "op_sel" in modifiers and modifiers["op_sel"].bit_count() == sum(map(_has_high_half, operands)):
        modifiers = modifiers | {"op_sel": 0}
    trailing = []
    mnemonic = _mnemonic(instruction)
    if opcode.unit == "export":
        mnemonic += f" {operands.pop(0)}"
        if modifiers.get("compr"):
            operands = [operands[0], operands[0], operands[1], operands[1]]
    elif modifiers.get("code"):
        operands.append(str(modifiers["code"]))
    elif opcode.unit == "image":
        places = address_indices(opcode)
        used = [operands[index] for index in places if instruction.operands[index] != OFF]
        operands[places.start : places.stop] = used if len(used) == 1 else [f"[{', '.join(used)}]"]
    if opcode.unit == "smem":
        trailing = _place_scalar_offset(instruction, operands)
        modifiers = modifiers | {"offset": 0}
    trailing += format_modifiers(opcode, opcode.forms[instruction.encoding], modifiers, target.processor)
    return " ".join(filter(None, (mnemonic, ", ".join(operands), *trailing)))


def _has_high_half(text: str) -> bool:
    return "@" not in text and ".h" in text


def _mnemonic(instruction: Instruction) -> str:
    opcode = instruction.opcode
    if opcode.unit != "valu":
        return opcode.name
    base, _, extension = instruction.encoding.partition("_")
    is_long = base.startswith("VOP3")
    if extension:
        return opcode.name + ("_sdwa" if extension == "SDWA" else "_e64_dpp" if is_long else "_dpp")
    encodings = opcode.encodings
    has_both = ("VOP3" in encodings or "VOP3I" in encodings) and not next(iter(encodings)).startswith("VOP3")
    return opcode.name + ("" if not has_both else "_e64" if is_long else "_e32" * bool(opcode.operands))


def _format_half(half: Instruction, target: Target) -> str:
    shown = [index for index, operand in enumerate(half.opcode.operands) if operand.dwords != LANE_MASK]
    operands = ", ".join(_format_operand(half, index, target, False) for index in shown)
    return f"v_dual_{half.opcode.name.removeprefix('v_')} {operands}"


def _place_scalar_offset(instruction: Instruction, operands: list[str]) -> list[str]:
    """Puts SMEM's immediate offset among the operands where it belongs there, or else gives it as a modifier."""
    opcode = instruction.opcode
    names = [operand.name for operand in opcode.operands]
    if "soffset" not in names:
        return []
    index = names.index("soffset")
    field = opcode.forms[instruction.encoding].modifiers.get("offset")
    offset = instruction.modifiers.get("offset", 0) // field.scale if field else 0
    is_off = instruction.operands[index] == OFF
    if "prefetch" in opcode.operation:
        operands[index : index + 1] = [hex(offset), "null" if is_off else operands[index]]
    elif is_off:
        operands[index] = hex(offset)
    elif offset or (instruction.encoding == "SMEM" and "SMEM_SOFFSET" in opcode.encodings):
        return [f"offset:{offset:#x}"]
    return []


def _format_operand(instruction: Instruction, index: int, target: Target, has_halves: bool) -> str:
    opcode = instruction.opcode
    operand = opcode.operands[index]
    code = instruction.operands[index]
    reference = instruction.reference
    if operand.accepts & IMMEDIATE:
        if reference is not None and opcode.flags & BRANCHES:
            return format_reference(reference)
        if operand.name not in ("simm16", "imm"):
            return format_graphics_immediate(operand.name, code, target.processor)
        return format_immediate(opcode, code, target.processor)
    modifiers = instruction.modifiers
    is_source = operand.name.startswith("src")
    bit = 1 << (source_indices(opcode).index(index) if is_source else RESULT_BIT) if modifiers else 0
    is_number = code == LITERAL or is_inline_constant(code)
    if code == LITERAL and reference is not None:
        text = format_reference(reference)
    elif is_number:
        text = format_constant(code, instruction.literal, operand.type, bool(operand.accepts & ACCEPTS_INLINE))
    elif opcode.unit == "image":
        text = format_register(code, written_image_dwords(instruction, index)[0], target.processor)
    else:
        text = format_register(code, operand_dwords(instruction, index, target.wave_size), target.processor)
        if has_halves and operand.is_half and code >= VGPR0:
            text += ".h" if modifiers.get("op_sel", 0) & bit else ".l"
    if not modifiers or opcode.flags & MATRIX:
        return text
    if modifiers.get("sext", 0) & bit:
        return f"sext({text})"
    if operand.type == "f64" and text.startswith("0x") and (modifiers.get("abs", 0) | modifiers.get("neg", 0)) & bit:
        text = format_double(instruction.literal) or text  # LLVM allows no modifier on the bits of a double.
    if modifiers.get("abs", 0) & bit:
        text, is_number = f"|{text}|", False
    if modifiers.get("neg", 0) & bit:
        return f"neg({text})" if is_number else f"-{text}"
    return text
