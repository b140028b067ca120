"""Issue rates and latencies, in clock cycles. docs/cycle-model.md gives the source of each figure."""

from __future__ import annotations

import re
from functools import cache
from typing import Final, NamedTuple

from wavesmith.isa.hazards.passes import matrix_passes
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import MATRIX, TRANSCENDENTAL, Opcode
from wavesmith.isa.processors import Processor, Target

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


class Rates(NamedTuple):
    issue_cycles: int  # Between two instructions of one wave. Also a wait state, and a pass of a matrix instruction.
    pipeline_cycles: int  # From the end of a vector instruction's last pass until its result can be read.
    scalar_latency: int
    sharing_simds: int  # Those that share a set of LDS banks and a vector cache.
    lds_banks: int
    segment_bytes: int  # What the vector cache delivers in a cycle.
    slowdowns: tuple[tuple[str, int], ...]  # Against the full rate. The first pattern found in the operation decides.
    stalls_in_alu: bool = False  # The scheduler issues a vector instruction too soon unless a hint holds it back.


_MULTIPLY: Final = r"v_mul_(lo|hi)_.32$|v_mad_.64_.32|sad_.*u8"
_SHIFT_OR_COMPARE_64: Final = r"_[biu]64$"
_CDNA2: Final = Rates(4, 0, 4, 4, 32, 64, ())
_RDNA3: Final = Rates(1, 4, 2, 2, 32, 128, (("_f64", 32), (_MULTIPLY, 4), (_SHIFT_OR_COMPARE_64, 2)), True)
_RDNA1: Final = Rates(1, 4, 2, 2, 32, 128, (("_f64", 16), *_RDNA3.slowdowns[1:]))
_RATES: Final = {
    "gfx908": _CDNA2._replace(slowdowns=((_MULTIPLY, 4), ("_[bfiu]64", 2))),
    "gfx90a": _CDNA2,
    "gfx942": _CDNA2,
    "gfx950": _CDNA2._replace(lds_banks=64),
    "gfx1100": _RDNA3,
    "gfx1150": _RDNA3,
    "gfx1200": _RDNA3,
}


class Cost(NamedTuple):
    unit: int
    cycles: int  # For which it occupies the unit. For memory: with every lane active, and the best addresses.
    latency: int  # From its issue until another instruction can use the result.


@cache
def rates_of(processor: Processor) -> Rates:
    if processor.model.family in _RATES:
        return _RATES[processor.model.family]
    if processor.has_wgp_mode:
        return _RDNA1
    wide = 8 if processor.has_slow_doubles else 2
    fused = () if processor.has_fast_fma else (("v_fma_f32|v_div_(scale|fmas|fixup)_f32", 4),)
    slowdowns = (("v_(fma|mul|div_fmas)_f64", 2 * wide if processor.has_slow_doubles else wide), ("_f64", wide))
    return _CDNA2._replace(
        lds_banks=processor.lds_banks, slowdowns=((_MULTIPLY, 4), *fused, *slowdowns, (_SHIFT_OR_COMPARE_64, 2))
    )


@cache
def cost_of(opcode: Opcode, target: Target) -> Cost:
    rates = rates_of(target.processor)
    if opcode.unit == "valu":
        return _matrix_cost(Instruction(opcode, "", []), target) if opcode.flags & MATRIX else _alu_cost(opcode, target)
    if opcode.unit == "salu":
        latency = _SCALAR_FLOAT_LATENCY if re.search("_f(16|32)", opcode.operation) else rates.scalar_latency
        return Cost(SCALAR_UNIT, rates.issue_cycles, latency)
    if opcode.unit == "smem":
        return Cost(SCALAR_UNIT, rates.issue_cycles, SCALAR_MEMORY_LATENCY)
    if opcode.unit == "control":
        return Cost(NO_UNIT, 0, 0)
    if opcode.unit in ("lds", "ldsdir"):
        cycles = -(-target.wave_size * _data_dwords(opcode) // rates.lds_banks)
        return Cost(LDS_UNIT, cycles, cycles + LDS_LATENCY)
    cycles = 4 * target.wave_size * _data_dwords(opcode) // rates.segment_bytes
    return Cost(MEMORY_UNIT, cycles, cycles + MEMORY_LATENCY)


def instruction_cost(instruction: Instruction, target: Target) -> Cost:
    """The opcode's cost, but for what the encoding and the modifiers change."""
    if instruction.opcode.flags & MATRIX:
        return _matrix_cost(instruction, target)
    cost = cost_of(instruction.opcode, target)
    if "_DPP" in instruction.encoding and rates_of(target.processor).pipeline_cycles:
        return cost._replace(latency=cost.latency + 1)
    return cost


def _alu_cost(opcode: Opcode, target: Target) -> Cost:
    rates, passes = rates_of(target.processor), target.wave_size // target.processor.simd_lanes
    slowdown = next((factor for pattern, factor in rates.slowdowns if re.search(pattern, opcode.operation)), 1)
    if opcode.flags & TRANSCENDENTAL:
        if not rates.pipeline_cycles:
            slowdown *= 4
        elif slowdown == 1:
            return Cost(TRANS_UNIT, 4 * passes, _TRANS_LATENCY + 4 * (passes - 1))
    return Cost(VECTOR_UNIT, slowdown * passes, slowdown * passes + rates.pipeline_cycles)


def _matrix_cost(instruction: Instruction, target: Target) -> Cost:
    processor, operation = target.processor, instruction.opcode.operation
    rates = rates_of(processor)
    if "ld_scale" in operation:
        return Cost(NO_UNIT, 0, 0)
    if processor.has_agprs:
        cycles = rates.issue_cycles * matrix_passes(instruction, processor)
        return Cost(MATRIX_UNIT, cycles, cycles)
    is_narrow = "iu4" in operation if processor.has_repeated_wmma_inputs else "f16" not in operation
    cycles = (32 if processor.has_repeated_wmma_inputs else 16) // (2 if is_narrow else 1)
    return Cost(VECTOR_UNIT, cycles, cycles + rates.pipeline_cycles)


def _data_dwords(opcode: Opcode) -> int:
    """What one lane sends or receives, whichever is more."""
    sent = sum(operand.dwords for operand in opcode.operands if operand.name.startswith("vdata"))
    return max(1, sent, *(operand.dwords for operand in opcode.operands if operand.name == "vdst"))
