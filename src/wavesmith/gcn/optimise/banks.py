"""Choose the unit that computes each value, and record why one is on the vector unit.

Uniform values start on the scalar unit. One that it cannot compute moves, and takes with it each user that would gain
nothing from v_readfirstlane. A boolean on the vector unit is a lane mask whose inactive bits mean nothing; on the
scalar unit all its bits are equal.
"""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine import mnemonics
from wavesmith.gcn.unit import Unit
from wavesmith.isa.table import OpcodeTable
from wavesmith.lir import ops
from wavesmith.lir.edit import users_of
from wavesmith.lir.nodes import PER_WAVE, Node
from wavesmith.lir.ops import Comparison
from wavesmith.llvm import flags, types

DIVERGENT: Final = "it differs among lanes"
NO_SCALAR_FORM: Final = "the scalar unit has no instruction for it"
MAY_BE_CLOBBERED: Final = "it is loaded from memory that scalar loads cannot read or that may have been written"
VECTOR_OPERAND: Final = "an operand is on the vector unit"


def is_scalar_load(node: Node) -> bool:
    access = node.access
    return (
        node.flags & (flags.INVARIANT | flags.NO_CLOBBER) != 0
        and not node.is_divergent
        and access is not None
        and access.space in (types.GLOBAL, types.CONSTANT)
        and access.size % 4 == 0
        and access.align >= 4
    )


def _has_scalar_form(node: Node, opcodes: OpcodeTable) -> bool:
    op = node.op
    if op.traits & ops.SCALAR_FORM or node.flags & PER_WAVE:
        return True
    if op.traits & ops.FLOAT:
        return mnemonics.float_mnemonic("s", op, node.format) in opcodes
    if isinstance(op, Comparison):
        return node.operands[0].width == 32 or not op.traits & ops.SIGNED
    return op is ops.LOAD and is_scalar_load(node)


def _stays_scalar(node: Node, opcodes: OpcodeTable) -> bool:
    """Whether it is better to read an operand back than to follow it."""
    if node.op is ops.PREFER_SCALAR:  # A division goes on with the high halves of products.
        return "s_mul_hi_u32" in opcodes
    return node.flags & PER_WAVE != 0 or node.op is ops.LOAD or (node.op is ops.PHI and node.width == 1)


def choose_banks(unit: Unit) -> None:
    moved = []
    for block in unit.procedure.blocks:
        for node in (*block.phis, *block.body):
            if node.is_divergent:
                node.vector_reason = DIVERGENT
            elif node.width and not _has_scalar_form(node, unit.opcodes):
                node.vector_reason = MAY_BE_CLOBBERED if node.op is ops.LOAD else NO_SCALAR_FORM
                moved.append(node)
    while moved:
        for user in users_of(moved.pop()):
            if user.width and not user.vector_reason and not _stays_scalar(user, unit.opcodes):
                user.vector_reason = VECTOR_OPERAND
                moved.append(user)
