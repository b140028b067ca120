"""What an IR instruction may do besides giving its result."""

from __future__ import annotations

from typing import Final

from wavesmith.llvm import flags, types
from wavesmith.llvm.edit import intrinsic_of
from wavesmith.llvm.values import Access, Instruction

CHEAP_INTRINSICS: Final = frozenset(
    ("smin", "smax", "umin", "umax", "abs", "fabs", "fma", "fmuladd", "minnum", "maxnum")
)
_PURE_INTRINSICS: Final = CHEAP_INTRINSICS | {"sqrt", "exp2", "log2", "sin", "cos", "fshl", "fshr", "ctpop", "bswap"}


def may_change_memory(instruction: Instruction, space: int) -> bool:
    """Whether it may write that space, make other lanes' writes visible, or keep what follows from running."""
    if not isinstance(instruction, Access):
        return instruction.op == "call" and intrinsic_of(instruction) not in _PURE_INTRINSICS
    if instruction.ordering or instruction.flags & flags.VOLATILE:
        return True
    written = instruction.operands[0].type.address_space
    return instruction.op != "load" and (written == space or written not in (types.LOCAL, types.PRIVATE))
