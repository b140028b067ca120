"""Find the operands that must be in SGPRs but differ among lanes: descriptors, scalar offsets and call targets."""

from __future__ import annotations

from wavesmith.gcn import ops as gcn_ops
from wavesmith.gcn.lower import buffers
from wavesmith.gcn.unit import Unit
from wavesmith.lir import ops
from wavesmith.llvm.edit import intrinsic_of
from wavesmith.llvm.image_intrinsics import image_intrinsic
from wavesmith.llvm.values import Instruction


def find_divergent_operands(unit: Unit) -> dict[Instruction, list[int]]:
    """Their positions, by IR instruction. A node names its instruction only by location, which may find a few more."""
    locations = {
        node.location
        for block in unit.procedure.blocks
        for node in block.body
        if (node.op is gcn_ops.CALL and node.operands[0].is_divergent)
        or (node.op.traits & ops.TAKES_DESCRIPTOR and (node.operands[0].is_divergent or node.operands[1].is_divergent))
    }
    if not locations:
        return {}
    calls = [each for block in unit.function.blocks for each in block.body if each.op == "call"]
    return {call: positions for call in calls if call.location in locations and (positions := _scalar_operands(call))}


def _scalar_operands(call: Instruction) -> list[int]:
    intrinsic = intrinsic_of(call)
    positions = buffers.scalar_operands(intrinsic) if intrinsic else [len(call.operands) - 1]
    if image := image_intrinsic(intrinsic):
        positions = [at for at, role in enumerate(image.roles) if role in ("image", "sampler")]
    return [at for at in positions if call.operands[at].op not in ("const", "undef", "function", "asm")]
