"""Choose the unit that computes each value, and record why one is on the vector unit.

Uniform values start on the scalar unit. One that it cannot compute moves, and takes with it each user that would gain
nothing from v_readfirstlane. A boolean on the vector unit is a lane mask whose inactive bits mean nothing; on the
scalar unit all its bits are equal.
"""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.select import mnemonics
from wavesmith.gcn.unit import Unit
from wavesmith.isa.table import OpcodeTable
from wavesmith.lir.nodes import PER_WAVE, Node
from wavesmith.llvm import flags, types

DIVERGENT: Final = "it differs among lanes"
NO_SCALAR_FORM: Final = "the scalar unit has no instruction for it"
MAY_BE_CLOBBERED: Final = "it is loaded from memory that scalar loads cannot read or that may have been written"
VECTOR_OPERAND: Final = "an operand is on the vector unit"

_ALWAYS_SCALAR: Final = frozenset((
    *mnemonics.SCALAR_INTEGER, "phi", "pack", "extract", "escape", "input", "select", "sbfe", "funnel", "umul_wide",
    "smul_wide", "add_carry", "sub_borrow", "second_result", "fneg", "fabs", "prefer_scalar", "address", "address_slot",
    "get_stack_pointer", "loader_value", "buffer_address",
))  # fmt: skip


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
    if op in _ALWAYS_SCALAR or node.flags & PER_WAVE or op.startswith("s_"):
        return True
    if op in mnemonics.INTEGER_COMPARES:
        return node.operands[0].width == 32 or op[5] != "s"
    if op in mnemonics.FLOAT_OPS:
        return mnemonics.float_mnemonic("s", op, node.format) in opcodes
    return op == "load" and is_scalar_load(node)


def _stays_scalar(node: Node, opcodes: OpcodeTable) -> bool:
    """Whether it is better to read an operand back than to follow it."""
    if node.op == "prefer_scalar":  # A division goes on with the high halves of products.
        return "s_mul_hi_u32" in opcodes
    return node.flags & PER_WAVE != 0 or node.op == "load" or (node.op == "phi" and node.width == 1)


def choose_banks(unit: Unit) -> None:
    moved = []
    for block in unit.procedure.blocks:
        for node in (*block.phis, *block.body):
            if node.is_divergent:
                node.vector_reason = DIVERGENT
            elif node.width and not _has_scalar_form(node, unit.opcodes):
                node.vector_reason = MAY_BE_CLOBBERED if node.op == "load" else NO_SCALAR_FORM
                moved.append(node)
    while moved:
        for user in moved.pop().users:
            if user.width and not user.vector_reason and not _stays_scalar(user, unit.opcodes):
                user.vector_reason = VECTOR_OPERAND
                moved.append(user)
