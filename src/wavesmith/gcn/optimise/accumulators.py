"""Put matrix accumulators in AGPRs, where the processor demands it or they would crowd the VGPRs.

The phis that carry an accumulator go with it, so that a loop does not copy it. Any other user reads a copy in VGPRs,
and so the rest of selection never meets an AGPR.
"""

from __future__ import annotations

from collections import Counter
from typing import Final

from wavesmith.gcn import ops as gcn_ops
from wavesmith.gcn.allocate.limits import register_limits
from wavesmith.gcn.machine.ir import AGPR, VGPR
from wavesmith.gcn.unit import Unit
from wavesmith.lir import ops
from wavesmith.lir.edit import record_uses, replace, with_operands
from wavesmith.lir.nodes import Node

IN_AGPRS: Final = "it is a matrix accumulator, in AGPRs"


def place_accumulators(unit: Unit) -> None:
    if not unit.processor.has_agprs:
        return
    products = [node for block in unit.procedure.blocks for node in block.body if node.op is gcn_ops.MATRIX]
    if not products:
        return
    phis = _carrying_phis(products)
    needed = max(*Counter(phi.block for phi in phis).values(), *(node.width // 32 for node in products), 0)
    limits = register_limits(unit)
    if not unit.processor.has_unified_vgprs or limits[VGPR] // 2 < needed <= limits[AGPR]:
        for node in (*products, *phis):
            node.vector_reason = IN_AGPRS
        _copy_for_other_users(unit, {*products, *phis})


def _carrying_phis(products: list[Node]) -> set[Node]:
    seen: set[Node] = set()
    pending = [node.operands[-1] for node in products]
    while pending:
        node = pending.pop()
        if node not in seen and node.vector_reason and (node.op is ops.PHI or node.op.traits & ops.RENAMES):
            seen.add(node)
            pending += node.operands
    return {node for node in seen if node.op is ops.PHI}


def _copy_for_other_users(unit: Unit, in_agprs: set[Node]) -> None:
    for block in unit.procedure.blocks:
        for phi in () if block.is_loop_header else block.phis:
            if not in_agprs.isdisjoint(phi.operands):
                phi.vector_reason = IN_AGPRS
                in_agprs.add(phi)
        body: list[Node] = []
        for node in (*block.body, block.terminator):
            if node.op.traits & ops.RENAMES and not in_agprs.isdisjoint(node.operands):
                in_agprs.add(node)
            elif node.op is not gcn_ops.MATRIX and not in_agprs.isdisjoint(node.operands):
                replace(
                    node, with_operands(node, [_copy(x, node, body) if x in in_agprs else x for x in node.operands])
                )
            body.append(node)
        block.body = body[:-1]


def _copy(value: Node, user: Node, body: list[Node]) -> Node:
    copy = Node(gcn_ops.FROM_AGPRS, value.width, [value], user.block, user.location, value.nonzero_bits)
    copy.is_divergent, copy.vector_reason = value.is_divergent, value.vector_reason
    record_uses(copy)
    body.append(copy)
    return copy
