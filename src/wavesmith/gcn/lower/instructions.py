"""Makes the nodes that are one vector instruction, for what no operation of the lowered IR describes."""

from __future__ import annotations

from wavesmith.gcn.ops import VECTOR_INSTRUCTION, HardwareOp
from wavesmith.lir.builder import Builder
from wavesmith.lir.lower.floats import Floats
from wavesmith.lir.nodes import PER_LANE, Node


def vector_instruction(b: Builder, mnemonic: str, width: int, operands: list[Node]) -> Node:
    return b.pure_with(VECTOR_INSTRUCTION, HardwareOp(mnemonic), width, operands)


def float_instruction(floats: Floats, mnemonic: str, *operands: Node) -> Node:
    return floats.op_with(VECTOR_INSTRUCTION, HardwareOp(mnemonic), *operands)


def count_lower_lanes(b: Builder, half: str, mask: Node, base: Node, nonzero_bits: int) -> Node:
    """`base` plus the bits of the lo or hi half of a mask that belong to the lanes below each lane."""
    instruction = HardwareOp(f"v_mbcnt_{half}_u32_b32")
    return b.pure_with(VECTOR_INSTRUCTION, instruction, 32, [mask, base], nonzero_bits, flags=PER_LANE)
