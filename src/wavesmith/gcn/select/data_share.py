"""Counters in LDS and GDS, and global wave synchronisation."""

from __future__ import annotations

from typing import Any, Final

from wavesmith.gcn import ops as gcn_ops
from wavesmith.gcn.machine import pseudo
from wavesmith.gcn.machine.ir import IS_ORDERED, UNDEFINED, VGPR, Operand
from wavesmith.gcn.select.control import keep_in_m0
from wavesmith.gcn.select.selector import Rule, Selector
from wavesmith.isa.opcode import SIDE_EFFECTS, UNSAFE_WITH_EMPTY_EXEC
from wavesmith.lir.nodes import Node
from wavesmith.lir.ops import Op


def _count_lanes(s: Selector, node: Node) -> Operand:
    mnemonic, modifiers, _ = gcn_ops.COUNT_LANES.payload_of(node)
    keep_in_m0(s, s.of(node.operands[0]))
    result = s.fresh(VGPR)
    s.emit(mnemonic, [result], [], dict(modifiers)).flags |= SIDE_EFFECTS | UNSAFE_WITH_EMPTY_EXEC | IS_ORDERED
    return result


def _synchronize(s: Selector, node: Node) -> Operand:
    """The instruction may be replayed, so its result must not overwrite its source."""
    m0, *data = s.operands(node)
    padding = (UNDEFINED,) * s.unit.processor.needs_aligned_vgprs  # There even one dword must be in an even VGPR.
    result, sources = s.fresh(VGPR, node.width // 32), [s.vgprs(operand + padding) for operand in data]
    sources.append(s.sgprs(m0))
    s.pseudo_with(pseudo.SYNCHRONIZE, gcn_ops.SYNCHRONIZE.payload_of(node), [result] if result else [], sources)
    return result


RULES: Final[dict[Op[Any], Rule]] = {gcn_ops.COUNT_LANES: _count_lanes, gcn_ops.SYNCHRONIZE: _synchronize}
