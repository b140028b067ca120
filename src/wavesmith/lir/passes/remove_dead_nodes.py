"""Drop the nodes that nothing needs, and record how the others are used."""

from __future__ import annotations

from wavesmith.lir import ops
from wavesmith.lir.edit import demanded_by
from wavesmith.lir.nodes import HAS_EFFECT, NO_USERS, Procedure


def remove_dead_nodes(procedure: Procedure) -> None:
    """Keep what the terminators and the effects need, and set `users`, `use_count` and `demanded`."""
    assert not procedure.has_uses, "forget_uses must come first"
    procedure.has_uses = True
    pending = [block.terminator for block in procedure.blocks]
    pending += [node for block in procedure.blocks for node in block.body if node.flags & HAS_EFFECT]
    while pending:
        node = pending.pop()
        for operand in node.operands:
            operand.use_count += 1
            if operand.users:
                operand.users.append(node)
            elif operand.op is not ops.CONST:
                operand.users = [node]
                if not operand.flags & HAS_EFFECT:
                    pending.append(operand)
    for block in reversed(procedure.blocks):
        block.phis = [phi for phi in block.phis if phi.use_count]
        block.body = [node for node in block.body if node.use_count or node.flags & HAS_EFFECT]
        for node in reversed(block.body):
            if node.width > 32:
                for user in node.users:
                    node.demanded |= demanded_by(user, node)


def forget_uses(procedure: Procedure) -> None:
    """Undo this pass's records and those of the uniformity analysis, so that both can run again."""
    procedure.has_uses = False
    for block in procedure.blocks:
        for node in block.nodes():
            for each in (node, *node.operands):
                each.users, each.use_count, each.demanded, each.is_divergent = NO_USERS, 0, 0, False
    for loop in procedure.loops:
        loop.is_divergent = False
