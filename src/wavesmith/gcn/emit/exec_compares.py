"""Let a comparison narrow exec itself (v_cmpx), where its mask serves nothing else.

On RDNA that spares the scalar unit from waiting for the vector unit's result.
"""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.finish.code import GIVEN, Code, Step, make_instruction
from wavesmith.gcn.unit import Unit
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.operands import EXEC, VGPR0
from wavesmith.isa.semantics import COMPARISONS
from wavesmith.isa.traits import EXEC_PAIR

_REACH: Final = 16  # How far back a comparison is looked for.


def compare_into_exec(unit: Unit) -> None:
    code = unit.code
    if not unit.emitted.mask_killers or not unit.processor.has_fast_cmpx:
        return
    code.describe()  # The passes that follow need it anyway.
    for block in code.blocks:
        for at in range(max(len(block.steps) - 3, 0), len(block.steps)):  # Only branches follow.
            if block.steps[at] in unit.emitted.mask_killers:
                _fuse(unit, code, block.steps, at)
                break


def _fuse(unit: Unit, code: Code, steps: list[Step], at: int) -> None:
    """Replace the narrowing of exec at `at`, and the comparison that made its mask, with a v_cmpx if it is safe."""
    split = steps[at]
    mask, written = split.reads & ~EXEC_PAIR, 0
    for earlier in range(at - 1, max(at - _REACH, 0) - 1, -1):
        step = steps[earlier]
        if (step.reads | step.writes) & mask:
            break
        written |= step.writes
    else:
        return
    compare = step.instruction
    if compare.opcode.operation not in COMPARISONS or step.writes != mask or step.reads & written:
        return
    if compare.encoding.endswith("_SDWA"):  # Its selectors have no place in the forms that are made below.
        return
    opcode, sources = unit.opcodes[compare.opcode.operation.replace("cmp", "cmpx")], compare.operands[1:]
    is_short = not compare.modifiers and sources[1] >= VGPR0 and not opcode.operands[1].is_half
    fused = [Instruction(opcode, "VOPC" if is_short else "VOP3", sources, compare.modifiers, compare.literal)]
    if (saved := split.instruction.operands[0]) != EXEC:
        if step.reads & split.writes & ~EXEC_PAIR:
            return
        fused.insert(0, make_instruction(unit.target, f"s_mov_b{unit.target.wave_size}", saved, EXEC))
    steps[at : at + 1] = [code.step_for(step, instruction, GIVEN) for instruction in fused]
    del steps[earlier]
