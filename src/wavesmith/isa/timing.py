"""Issue rates and latencies, in clock cycles. docs/cycle-model.md gives the source of each figure."""

from __future__ import annotations

import re
from functools import cache
from typing import Final, NamedTuple

from wavesmith.isa.hazards.passes import matrix_passes
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import MATRIX, TRANSCENDENTAL, Opcode
from wavesmith.isa.processors import Target

# The units that instructions occupy. Different ones work at the same time.
NO_UNIT: Final = 0
SCALAR_UNIT: Final = 1
VECTOR_UNIT: Final = 2
TRANS_UNIT: Final = 3  # RDNA only.
MATRIX_UNIT: Final = 4  # CDNA only.
LDS_UNIT: Final = 5
MEMORY_UNIT: Final = 6
UNIT_COUNT: Final = 7

SCALAR_MEMORY_LATENCY: Final = 20
LDS_LATENCY: Final = 20
MEMORY_LATENCY: Final = 320
JUMP_CYCLES: Final = 32  # From a taken branch to the instruction at its target.
BARRIER_CYCLES: Final = 32  # From the last wave's arrival.
_TRANS_LATENCY: Final = 10
_SCALAR_FLOAT_LATENCY: Final = 4


class Cost(NamedTuple):
    unit: int
    cycles: int  # For which it occupies the unit. For memory: with every lane active, and the best addresses.
    latency: int  # From its issue until another instruction can use the result.


@cache
def cost_of(opcode: Opcode, target: Target) -> Cost:
    processor = target.processor
    if opcode.unit == "valu":
        return _matrix_cost(Instruction(opcode, "", []), target) if opcode.flags & MATRIX else _alu_cost(opcode, target)
    if opcode.unit == "salu":
        latency = _SCALAR_FLOAT_LATENCY if re.search("_f(16|32)", opcode.operation) else processor.scalar_latency
        return Cost(SCALAR_UNIT, processor.issue_cycles, latency)
    if opcode.unit == "smem":
        return Cost(SCALAR_UNIT, processor.issue_cycles, SCALAR_MEMORY_LATENCY)
    if opcode.unit == "control":
        return Cost(NO_UNIT, 0, 0)
    if opcode.unit in ("lds", "ldsdir"):
        cycles = -(-target.wave_size * _data_dwords(opcode) // processor.lds_banks)
        return Cost(LDS_UNIT, cycles, cycles + LDS_LATENCY)
    cycles = 4 * target.wave_size * _data_dwords(opcode) // processor.segment_bytes
    return Cost(MEMORY_UNIT, cycles, cycles + MEMORY_LATENCY)


def instruction_cost(instruction: Instruction, target: Target) -> Cost:
    """The opcode's cost, but for what the encoding and the modifiers change."""
    if instruction.opcode.flags & MATRIX:
        return _matrix_cost(instruction, target)
    cost = cost_of(instruction.opcode, target)
    if "_DPP" in instruction.encoding and target.processor.pipeline_cycles:
        return cost._replace(latency=cost.latency + 1)
    return cost


def _alu_cost(opcode: Opcode, target: Target) -> Cost:
    processor, passes = target.processor, target.wave_size // target.processor.simd_lanes
    slowdown = next((factor for pattern, factor in processor.slowdowns if re.search(pattern, opcode.operation)), 1)
    if opcode.flags & TRANSCENDENTAL:
        if not processor.pipeline_cycles:
            slowdown *= 4
        elif slowdown == 1:
            return Cost(TRANS_UNIT, 4 * passes, _TRANS_LATENCY + 4 * (passes - 1))
    return Cost(VECTOR_UNIT, slowdown * passes, slowdown * passes + processor.pipeline_cycles)


def _matrix_cost(instruction: Instruction, target: Target) -> Cost:
    processor = target.processor
    if "ld_scale" in instruction.opcode.operation:
        return Cost(NO_UNIT, 0, 0)
    cycles = processor.issue_cycles * matrix_passes(instruction, processor)
    return Cost(MATRIX_UNIT if processor.has_agprs else VECTOR_UNIT, cycles, cycles + processor.pipeline_cycles)


def _data_dwords(opcode: Opcode) -> int:
    """What one lane sends or receives, whichever is more."""
    sent = sum(operand.dwords for operand in opcode.operands if operand.name.startswith("vdata"))
    return max(1, sent, *(operand.dwords for operand in opcode.operands if operand.name == "vdst"))
