"""Counters in LDS and GDS, and global wave synchronisation."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine.ir import EARLY_CLOBBER, IS_ORDERED, UNDEFINED, VGPR, Operand
from wavesmith.gcn.select.control import keep_in_m0
from wavesmith.gcn.select.selector import Rule, Selector
from wavesmith.isa.opcode import SIDE_EFFECTS, UNSAFE_WITH_EMPTY_EXEC, WRITES_SCC
from wavesmith.lir.nodes import Node

_ORDERED: Final = SIDE_EFFECTS | UNSAFE_WITH_EMPTY_EXEC | IS_ORDERED


def _count_lanes(s: Selector, node: Node) -> Operand:
    assert isinstance(node.detail, dict)
    keep_in_m0(s, s.of(node.operands[0]))
    result = s.fresh(VGPR)
    s.emit(node.format, [result], [], node.detail).flags |= _ORDERED
    return result


def _synchronize(s: Selector, node: Node) -> Operand:
    """The instruction may be replayed, so its result must not overwrite its source."""
    m0, *data = s.operands(node)
    padding = (UNDEFINED,) * s.unit.processor.needs_aligned_vgprs  # There even one dword must be in an even VGPR.
    result, sources = s.fresh(VGPR, node.width // 32), [s.vgprs(operand + padding) for operand in data]
    sources.append(s.sgprs(m0))
    instr = s.pseudo("synchronize", [result] if result else [], sources, _ORDERED | EARLY_CLOBBER | WRITES_SCC)
    instr.detail = node.format, node.value
    return result


RULES: Final[dict[str, Rule]] = {"count_lanes": _count_lanes, "synchronize": _synchronize}
