"""Atomic instructions."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine import Operand
from wavesmith.gcn.select.memory import SEGMENTS, emit_access
from wavesmith.gcn.select.selector import Rule, Selector
from wavesmith.ir import types
from wavesmith.ir.lowered import Node

# Each is followed by the width.
_ATOMICS: Final = {
    "xchg": "swap_b", "cmpxchg": "cmpswap_b", "add": "add_u", "sub": "sub_u", "and": "and_b", "or": "or_b",
    "xor": "xor_b", "max": "max_i", "min": "min_i", "umax": "max_u", "umin": "min_u", "uinc_wrap": "inc_u",
    "udec_wrap": "dec_u",
}  # fmt: skip


def _atomic(s: Selector, node: Node) -> Operand:
    access = node.access
    assert access is not None
    stem, data = _ATOMICS.get(access.operation, ""), s.operands(node)[1:]
    returns = node.use_count > 0
    if access.space != types.LOCAL:
        operation = f"{SEGMENTS[access.space]}_atomic_{stem}{node.width}{'_rtn' * returns}"
        data = [sum(data, ())]
    else:
        returns = returns or stem == "swap_b"
        stem = {"swap_b": "storexchg_b", "cmpswap_b": "cmpstore_b"}.get(stem, stem)
        if stem == "cmpstore_b" and "ds_cmpstore_b32" not in s.unit.opcodes:
            stem, data = "cmpst_b", data[::-1]
        operation = f"ds_{stem[:-1]}{'rtn_' * returns}{stem[-1:]}{node.width}"
    if operation not in s.unit.opcodes:
        raise s.error(f"atomicrmw {access.operation} on {node.format} in address space {access.space}")
    return emit_access(s, node, access, operation, node.width // 32 * returns, data)


RULES: Final[dict[str, Rule]] = {"atomic": _atomic}
