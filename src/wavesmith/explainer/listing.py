"""The finished instructions, each with its block and its pressure, and the graph of the blocks."""

from __future__ import annotations

from wavesmith.explainer.facts import FlowBlock, Row
from wavesmith.explainer.pressure import Point, Pressure
from wavesmith.gcn.machine.ir import SPILL_OPS, SPLITS_LANES, Block
from wavesmith.gcn.unit import Unit
from wavesmith.isa.encoder import instruction_size
from wavesmith.isa.instruction import DualInstruction, Instruction


def _lane_numbers(unit: Unit) -> dict[Block, int]:
    """A gate, which no lane passes through, counts as part of the block behind it."""
    numbers, count = {}, 0
    for block in unit.machine.blocks:
        numbers[block] = count
        count += not _is_gate(block)
    return numbers


def _is_gate(block: Block) -> bool:
    return block.index > 0 and not block.logical_predecessors and bool(block.linear_successors)


def list_blocks(unit: Unit) -> list[FlowBlock]:
    numbers = _lane_numbers(unit)
    return [
        FlowBlock(
            block.location,
            [numbers[successor] for successor in block.logical_successors],
            any(instr.flags & SPLITS_LANES for instr in block.body),
            block.depth,
        )
        for block in unit.machine.blocks
        if not _is_gate(block)
    ]


def list_rows(unit: Unit, pressure: Pressure) -> list[Row]:
    """A wait, a branch or a copy between blocks counts with the instruction before it."""
    assert unit.transcript is not None
    numbers = _lane_numbers(unit)
    purposes: dict[Instruction, tuple[Block, Point, bool]] = {}
    for block in unit.machine.blocks:
        point: Point = block
        for instr in block.body:
            point = instr if instr in pressure.live else point
            purposes |= dict.fromkeys(unit.transcript.written.get(instr, ()), (block, point, instr.op in SPILL_OPS))
    first_rows, count = {}, 0
    for code_block in unit.code.blocks:
        first_rows[code_block] = count
        count += len(code_block.steps)
    rows = []
    offset, block = -len(unit.encoded.data), unit.machine.blocks[0]
    point = block
    for step in (step for code_block in unit.code.blocks for step in code_block.steps):
        instruction = step.instruction
        known = instruction.x if isinstance(instruction, DualInstruction) else instruction
        block, point, is_spill = purposes.get(known, (block, point, False))
        target = None if step.target_block is None else first_rows[step.target_block]
        location = instruction.location or unit.function.location
        rows.append(Row(offset, instruction, location, numbers[block], target, is_spill, pressure.live[point]))
        offset += instruction_size(instruction)
    return rows
