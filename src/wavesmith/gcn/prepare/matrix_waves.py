"""Which functions can run in a wave that also runs matrix instructions."""

from __future__ import annotations

import re
from typing import Final

from wavesmith.llvm.analysis.references import References
from wavesmith.llvm.module import Function
from wavesmith.llvm.values import InlineAssembly, Instruction

_MATRIX_INTRINSICS: Final = ("llvm.amdgcn.mfma.", "llvm.amdgcn.smfmac.")


def functions_beside_matrices(functions: list[Function], references: References) -> set[Function]:
    """The functions with matrix instructions, their callers, and all that any of these may call."""
    callers: dict[Function, list[Function]] = {}
    for function in functions:
        for callee in references.may_call(function):
            callers.setdefault(callee, []).append(function)
    holders = [each for each in functions if any(_is_matrix(call) for block in each.blocks for call in block.body)]
    above = _closure(holders, callers)
    return set(_closure(above, {function: references.may_call(function) for function in functions}))


def _is_matrix(instruction: Instruction) -> bool:
    if instruction.op != "call":
        return False
    callee = instruction.operands[-1]
    if isinstance(callee, InlineAssembly):
        return re.search("v_s?mfma", callee.text, re.IGNORECASE) is not None
    return isinstance(callee, Function) and callee.name.startswith(_MATRIX_INTRINSICS)


def _closure(starts: list[Function], edges: dict[Function, list[Function]]) -> list[Function]:
    found, seen = list(starts), set(starts)
    for function in found:
        new = [each for each in edges.get(function, ()) if each not in seen]
        seen.update(new)
        found += new
    return found
