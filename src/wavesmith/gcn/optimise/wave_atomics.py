"""Where every lane updates the same address, let one lane do it for all, and work out what each would have got back."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn import ops as gcn_ops
from wavesmith.gcn.lower.instructions import count_lower_lanes
from wavesmith.lir import ops
from wavesmith.lir.builder import Builder
from wavesmith.lir.edit import extract_for, replace
from wavesmith.lir.nodes import Block, Node, Procedure
from wavesmith.llvm import flags, types

# How the lanes' operands add up.
_REDUCTIONS: Final = {
    "add": ops.ADD, "sub": ops.ADD, "and": ops.AND, "or": ops.OR, "xor": ops.XOR,
    "min": ops.SMIN, "max": ops.SMAX, "umin": ops.UMIN, "umax": ops.UMAX,
}  # fmt: skip
_GUARDS_SEARCHED: Final = 8


def combine_atomics(procedure: Procedure, wave_size: int) -> bool:
    """Combine the atomics that can be, and say if there were any. The uses must then be recorded again."""
    has_changed = False
    for block in procedure.blocks:
        chosen = [node for node in block.body if node.op is ops.ATOMIC and _can_combine(node)]
        if not chosen or _seems_for_one_lane(block):
            continue
        b = Builder(procedure.blocks[0], chosen[0].location)
        body, block.body, b.block, has_changed = block.body, [], block, True
        for node in body:
            if node in chosen:
                _combine(b, node, wave_size)
            else:
                block.body.append(node)
    return has_changed


def _can_combine(atomic: Node) -> bool:
    """Whether one lane can act for all. Not at a flat address, which may lead to each lane's own scratch."""
    access, (address, data, *_) = atomic.access, atomic.operands
    assert access is not None
    if address.is_divergent or atomic.flags & flags.VOLATILE or access.space not in (types.GLOBAL, types.LOCAL):
        return False
    if access.operation not in _REDUCTIONS or (atomic.width == 64 and _REDUCTIONS[access.operation] is not ops.ADD):
        return False
    # Operands that differ are added up lane by lane, which LDS itself does faster.
    return not data.is_divergent or (access.space == types.GLOBAL and not atomic.use_count)


def _seems_for_one_lane(block: Block) -> bool:
    """Whether it is behind a test such as `thread == 0`."""
    for _ in range(_GUARDS_SEARCHED):
        guard = block.parent
        if guard is None:
            break
        if block.predecessors == [guard] and guard.terminator.op is ops.BRANCH:
            condition, is_true = guard.terminator.operands[0], block is guard.successors[0]
            tests = condition.operands if condition.op is (ops.AND if is_true else ops.OR) else [condition]
            if any(test.is_divergent and test.op is (ops.ICMP_EQ if is_true else ops.ICMP_NE) for test in tests):
                return True
        block = guard
    return False


def _combine(b: Builder, node: Node, wave_size: int) -> None:
    assert node.access is not None
    b.location, operation, (address, data) = node.location, node.access.operation, node.operands
    rank = b.zero
    for half, lanes in zip(("lo", "hi"), b.dwords(b.pinned(gcn_ops.BALLOT, wave_size, [b.true])), strict=False):
        rank = count_lower_lanes(b, half, lanes, rank, wave_size - 1)
    is_first = b.compare(ops.ICMP_EQ, rank, b.zero)
    total = b.pinned_with(gcn_ops.WAVE_REDUCE, _REDUCTIONS[operation], node.width, [data])
    atomic = b.pinned_with(ops.ATOMIC, ops.ATOMIC.payload_of(node), node.width, [address, total, is_first], node.flags)
    atomic.access = node.access
    if not node.use_count:
        return
    old = b.pack([b.pinned(gcn_ops.READ_LANE, 32, [dword]) for dword in b.dwords(atomic)])
    if operation in ("add", "sub"):
        before = b.mul(data, rank if node.width == 32 else b.pack([rank, b.zero]))
        result = b.add(old, before) if operation == "add" else b.sub(old, before)
    elif operation == "xor":
        result = b.xor(old, b.mul(data, b.mask(rank, 1)))
    elif operation in ("and", "or"):
        result = b.select(is_first, old, b.bitwise(_REDUCTIONS[operation], old, data))
    else:
        result = b.select(is_first, old, b.min_max(_REDUCTIONS[operation], old, data))
    replace(node, extract_for(node, result))
    b.block.body.append(node)
