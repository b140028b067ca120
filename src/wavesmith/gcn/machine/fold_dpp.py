"""Let an instruction fetch its operand from another lane itself, in place of a move with DPP."""

from __future__ import annotations

from wavesmith.gcn.machine.ir import IS_ORDERED, TIED, VGPR, Instr, MachineFunction, Value
from wavesmith.isa.dpp import permutes_second_source
from wavesmith.isa.processors import Processor
from wavesmith.isa.semantics import COMMUTED
from wavesmith.isa.table import OpcodeTable


def fold_dpp(function: MachineFunction, opcodes: OpcodeTable, processor: Processor) -> None:
    """Fold each move into its users. It stays behind, and is dead once all its users have changed."""
    for block in function.blocks:
        moves: dict[Value, Instr] = {}
        for instr in block.body:
            if instr.encoding == "VOP1_DPP":
                if _writes_every_lane(instr.modifiers):
                    moves[instr.writes[0]] = instr
            elif moves and instr.flags & IS_ORDERED:  # It may change exec.
                moves = {}
            elif moves and len(instr.sources) == 2 and _is_plain(instr):
                _fold(opcodes, processor, instr, moves)


def _writes_every_lane(modifiers: dict[str, int]) -> bool:
    return modifiers["bound_ctrl"] == 1 and modifiers["row_mask"] == modifiers["bank_mask"] == 15


def _is_plain(instr: Instr) -> bool:
    """Whether it works on whole VGPRs alone."""
    if instr.opcode is None or instr.modifiers or instr.flags & TIED or instr.encoding:
        return False
    in_vgprs = all(len(operand) == 1 and operand[0].file == VGPR for operand in instr.results + instr.sources)
    return in_vgprs and not any(operand.is_half for operand in instr.opcode.operands)


def _permutes_first_source(opcodes: OpcodeTable, processor: Processor, operation: str) -> bool:
    if operation not in opcodes or "VOP2_DPP" not in opcodes[operation].encodings:
        return False
    return not permutes_second_source(opcodes[operation], processor, with_precautions=True)


def _fold(opcodes: OpcodeTable, processor: Processor, instr: Instr, moves: dict[Value, Instr]) -> None:
    first, second = instr.sources
    for operation, moved, other in ((instr.op, first, second), (COMMUTED.get(instr.op, ""), second, first)):
        if moved[0] in moves and _permutes_first_source(opcodes, processor, operation):
            move = moves[moved[0]]
            instr.op, instr.opcode, instr.encoding = operation, opcodes[operation], "VOP2_DPP"
            instr.modifiers, instr.sources[1] = move.modifiers, other
            instr.replace_source(0, move.sources[0])
            return
