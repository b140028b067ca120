"""Loads to LDS that go where inline assembly has pointed M0.

Hand-tuned kernels set M0 in assembly and then give the intrinsic a null LDS pointer. That works with llc only because
it merges its own writes of the constant into one, ahead of the assembly. Here such a load leaves M0 alone.
"""

from __future__ import annotations

import re
from typing import Final

from wavesmith.errors import CompileError
from wavesmith.gcn.lower.context import GcnLowering
from wavesmith.gcn.unit import Unit
from wavesmith.isa.kind import CALL
from wavesmith.isa.paths import PathState, Walk
from wavesmith.isa.traits import M0_ALONE
from wavesmith.lir import ops
from wavesmith.lir.nodes import Node
from wavesmith.llvm.module import Function
from wavesmith.llvm.values import Constant, InlineAssembly, Value

_LDS_NULL: Final = 0xFFFF_FFFF  # Address 0 is a valid one.
_NAMES_M0: Final = r"(?i)\bm0\b"
_ENDS_BY_SETTING_M0: Final = r"(?i)\bs_\w+\s+m0\s*,[^\n]*(\s+s_nop\s+\w+)*\s*$"


def lds_target(b: GcnLowering, pointer: Value, excess: int) -> list[Node]:
    """Where a load to LDS goes, which is `excess` bytes past its pointer; no node if M0 is to stay as it is."""
    target = b.scalar(pointer)
    if target.op is ops.CONST and target.value == _LDS_NULL and _has_assembly(b.function, _NAMES_M0):
        if excess:
            raise CompileError("this offset is too large for a load to LDS that takes M0 from assembly", b.location)
        return []
    if isinstance(pointer, Constant) and not target.value and _has_assembly(b.function, _ENDS_BY_SETTING_M0):
        raise CompileError(
            "inline assembly sets M0, but this load to LDS would set it to 0; pass the address to the load itself",
            b.location,
        )
    return [b.offset(target, excess)]


def _has_assembly(function: Function, pattern: str) -> bool:
    callees = (each.operands[-1] for block in function.blocks for each in block.body if each.op == "call")
    return any(isinstance(callee, InlineAssembly) and re.search(pattern, callee.text) for callee in callees)


class _Owner(PathState):
    """Whether, on some path, the latest write of M0 is not the assembly's."""

    def __init__(self, may_be_other: bool) -> None:
        self.may_be_other = may_be_other

    def copy(self) -> _Owner:
        return _Owner(self.may_be_other)

    def absorb(self, other: _Owner) -> bool:
        is_new = other.may_be_other and not self.may_be_other
        self.may_be_other |= other.may_be_other
        return is_new


def check_inherited_m0(unit: Unit) -> None:
    """Refuse a function whose own code needs M0 between the assembly that sets it and a load that relies on it."""
    if not unit.heirs_of_m0:
        return
    code = unit.code
    code.describe()
    numbers = code.block_numbers()
    walk = Walk(_Owner(False))
    while not walk.is_done:
        number, owner = walk.take()
        for step in code.blocks[number].steps:
            if step.kinds & CALL or step.writes & M0_ALONE:
                owner.may_be_other = step not in unit.assembly_steps
            elif owner.may_be_other and step in unit.heirs_of_m0:
                assert step.instruction.location is not None
                problem = "this load to LDS takes M0 from inline assembly, but other code between the two needs M0"
                raise CompileError(problem, step.instruction.location)
            if step.target_block is not None:
                walk.reach(numbers[step.target_block], owner)
        if code.blocks[number].falls_through and number + 1 < len(code.blocks):
            walk.reach(number + 1, owner)
