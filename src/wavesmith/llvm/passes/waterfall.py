"""Waterfall loops, for instructions that need one value for the whole wave where the lanes have several.

Each round serves the first lane that is left, and all that agree with it.
"""

from __future__ import annotations

from functools import reduce

from wavesmith.llvm import types
from wavesmith.llvm.copying import copy_instruction
from wavesmith.llvm.expansion import Expansion, expand_instructions
from wavesmith.llvm.module import Function
from wavesmith.llvm.values import Instruction, Undefined, Value


def add_waterfall_loops(function: Function, positions: dict[Instruction, list[int]]) -> None:
    """Make the operands at these positions uniform."""
    expand_instructions(function, set(positions), lambda code, each: serve_in_rounds(code, each, positions[each]))


def serve_in_rounds(code: Expansion, instruction: Instruction, positions: list[int], *keys: Value) -> Value:
    """The lanes of a round agree on the integer `keys` too."""
    header, serve, latch, end = (code.new_block(f"waterfall.{part}") for part in ("pick", "serve", "latch", "end"))
    code.jump(header)
    code.enter(header)
    served, agreements = copy_instruction(instruction, list(instruction.operands), instruction.location), []
    for position in positions:
        operand = instruction.operands[position]
        bits = code.to_integer(operand)
        first = code.intrinsic("amdgcn.readfirstlane", bits.type, bits)
        agreements.append(code.compare("eq", bits, first))
        served.operands[position] = code.from_integer(first, operand.type)
    agreements += [code.compare("eq", key, code.intrinsic("amdgcn.readfirstlane", key.type, key)) for key in keys]
    is_served = reduce(lambda a, b: code.emit("and", types.I1, a, b), agreements)
    code.branch(is_served, serve, latch)

    # The instruction stays inside the loop: after it, the lanes of all rounds are together again.
    code.enter(serve)
    code.add(served)
    code.jump(latch)
    code.enter(latch)
    result = served if served.type is types.VOID else code.phi({header: Undefined(served.type), serve: served})
    code.branch(is_served, end, header)
    code.enter(end)
    return result
