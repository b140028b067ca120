"""Set M0 to all ones for the accesses to LDS, on the processors where it bounds their addresses."""

from __future__ import annotations

from wavesmith.gcn.finish.code import Step, make_instruction
from wavesmith.gcn.unit import Unit
from wavesmith.isa.footprint import register_masks
from wavesmith.isa.opcode import READS_OTHER_LANES
from wavesmith.isa.operands import M0, inline_constant
from wavesmith.isa.traits import M0_ALONE


def lift_lds_limit(unit: Unit) -> None:
    """Set M0 once at the start if nothing else writes it, and otherwise in each block."""
    blocks = unit.code.blocks
    uses = [[_use_of_m0(unit, step) for step in block.steps] for block in blocks]
    if not any(writes for block_uses in uses for _, writes in block_uses):
        blocks[0].steps.insert(0, _lift(unit, blocks[0].steps[0] if blocks[0].steps else None))
        return
    for block, block_uses in zip(blocks, uses, strict=True):
        block.steps = _lift_in_block(unit, block.steps, block_uses)


def _use_of_m0(unit: Unit, step: Step) -> tuple[bool, bool]:
    """Whether it reads M0 for another purpose, and whether it may write it."""
    opcode = step.instruction.opcode
    if step in unit.emitted.lds_accesses or (opcode.unit == "lds" and opcode.flags & READS_OTHER_LANES):
        return False, False
    reads, writes = register_masks(step.instruction, unit.target.wave_size)
    return reads & M0_ALONE != 0, writes & M0_ALONE != 0 or opcode.operation == "s_swappc_b64"


def _lift_in_block(unit: Unit, steps: list[Step], uses: list[tuple[bool, bool]]) -> list[Step]:
    """Set M0 before the block's accesses. One between another setting of M0 and its use gives the value back."""
    is_needed = [False]
    for reads, writes in reversed(uses):
        is_needed.append(reads or (is_needed[-1] and not writes))
    spare, is_lifted = unit.code.spare_sgprs + 2, False
    written = []
    for step, (_, writes), is_live in zip(steps, uses, reversed(is_needed), strict=False):
        if step not in unit.emitted.lds_accesses or is_lifted:
            written.append(step)
            is_lifted = is_lifted and not writes
        elif is_live:
            written += [_move(unit, spare, M0, step), _lift(unit, step), step, _move(unit, M0, spare, step)]
        else:
            written += [_lift(unit, step), step]
            is_lifted = True
    return written


def _lift(unit: Unit, beside: Step | None) -> Step:
    all_ones = inline_constant(-1, "i32")
    assert all_ones is not None
    return _move(unit, M0, all_ones, beside)


def _move(unit: Unit, target: int, source: int, beside: Step | None) -> Step:
    instruction = make_instruction(unit.target, "s_mov_b32", target, source)
    instruction.location = unit.function.location if beside is None else beside.instruction.location
    return Step(instruction)
