"""RDNA3's GDS serves only the first active lane (its manual, section 13.4.2), so the lanes take turns."""

from __future__ import annotations

from wavesmith.llvm import types
from wavesmith.llvm.expansion import Expansion, expand_instructions
from wavesmith.llvm.module import Function
from wavesmith.llvm.passes.waterfall import serve_in_rounds
from wavesmith.llvm.values import Access, Constant, Instruction, Value


def serialize_gds_accesses(function: Function) -> None:
    accesses: set[Instruction] = {
        each
        for block in function.blocks
        for each in block.body
        if isinstance(each, Access) and each.operands and each.operands[0].type.address_space == types.REGION
    }
    if accesses:
        expand_instructions(function, accesses, _take_turns)


def _take_turns(code: Expansion, access: Instruction) -> Value:
    lane: Value = Constant(types.I32, 0)
    for half in ("lo", "hi"):
        lane = code.intrinsic(f"amdgcn.mbcnt.{half}", types.I32, Constant(types.I32, -1), lane)
    return serve_in_rounds(code, access, [], lane)
