"""A model of the cycles for which an instruction occupies its SIMD. It knows nothing of latency or overlap."""

from __future__ import annotations

from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import MATRIX, TRANSCENDENTAL
from wavesmith.isa.processors import Target

_QUARTER_RATE = ("v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mad_u64_u32", "v_mad_i64_i32")


def issue_cycles(instruction: Instruction, target: Target) -> int:
    opcode = instruction.opcode
    if opcode.unit in ("salu", "control", "smem"):
        return 0 if opcode.operation in ("s_delay_alu", "s_clause") else 1
    passes = target.wave_size // target.processor.simd_lanes
    if opcode.unit != "valu":
        return passes * max([1, *(operand.dwords for operand in opcode.operands if "vd" in operand.name)])
    if opcode.flags & MATRIX:
        return 32
    if target.processor.has_slow_doubles and opcode.operation.endswith("_f64"):
        return 16 * passes
    return 4 * passes if opcode.flags & TRANSCENDENTAL or opcode.operation in _QUARTER_RATE else passes
