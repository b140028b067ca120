"""Drop the nodes that nothing needs, and record how the others are used."""

from __future__ import annotations

from typing import Final

from wavesmith.lir.nodes import HAS_EFFECT, Procedure

# The low dword of the result depends on no other dword of the operands.
NARROWABLE: Final = frozenset(("add", "sub"))


def remove_dead_nodes(procedure: Procedure) -> None:
    """Sets `users`, `use_count` and `demanded`, which must not have been set before."""
    pending = [block.terminator for block in procedure.blocks]
    pending += [node for block in procedure.blocks for node in block.body if node.flags & HAS_EFFECT]
    while pending:
        node = pending.pop()
        for operand in node.operands:
            if not operand.use_count and not operand.flags & HAS_EFFECT:
                pending.append(operand)
            operand.use_count += 1
            operand.users.append(node)
    for block in reversed(procedure.blocks):
        block.phis = [phi for phi in block.phis if phi.use_count]
        block.body = [node for node in block.body if node.use_count or node.flags & HAS_EFFECT]
        for node in reversed(block.body):
            if node.width <= 32:
                continue
            for user in node.users:
                if user.op == "extract":
                    node.demanded |= (1 << user.width // 32) - 1 << user.value
                elif user.demanded == 1 and user.op in NARROWABLE:
                    node.demanded |= 1
                else:
                    node.demanded = (1 << node.width // 32) - 1


def forget_uses(procedure: Procedure) -> None:
    """Undo this pass's records and those of the uniformity analysis, so that both can run again."""
    for block in procedure.blocks:
        for node in (*block.phis, *block.body, block.terminator):
            for each in (node, *node.operands):
                each.users, each.use_count, each.demanded, each.is_divergent = [], 0, 0, False
    for loop in procedure.loops:
        loop.is_divergent = False
