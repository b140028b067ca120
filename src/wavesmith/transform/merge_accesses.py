"""Merge loads, and stores, that are near each other in one block and share a base address."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from wavesmith.analysis.aliasing import may_alias
from wavesmith.ir import flags, types
from wavesmith.ir.lowered import HAS_EFFECT, SYNCHRONIZES, WRITES_MEMORY, Block, MemoryAccess, Node, Procedure

_WIDEST_VECTOR_ACCESS: Final = 16
_WIDEST_SCALAR_LOAD: Final = 64
_PAIR_REACH: Final = 255  # Of each offset in a paired LDS access, in elements or in strides of 64 elements.
_MOST_OPEN_GROUPS: Final = 32
_LARGEST_GROUP: Final = 64
_FURTHEST_MOVE: Final = 96  # In nodes. A vector access that moves keeps its data in registers for that much longer.

_Member = tuple[Node, MemoryAccess, int]  # With its position in the block.


def merge_accesses(procedure: Procedure, is_scalar_load: Callable[[Node], bool], merges_private: bool) -> None:
    for block in procedure.blocks:
        _BlockMerger(block, is_scalar_load, merges_private).run()


def pair_unit(size: int, first: int, second: int) -> int:
    """The unit in which a paired access can state both offsets from a base at or below the first, or 0."""
    distance = second - first
    return next((unit for unit in (size, 64 * size) if distance % unit == 0 and distance // unit <= _PAIR_REACH), 0)


class _BlockMerger:
    """A merged load stands where the first of its parts did, and a merged store where the last did."""

    def __init__(self, block: Block, is_scalar_load: Callable[[Node], bool], merges_private: bool) -> None:
        self.merges_private = merges_private
        self.block = block
        self.is_scalar_load = is_scalar_load
        self.groups: dict[tuple[Node, str, int, int, bool], list[_Member]] = {}
        self.replacements: dict[Node, list[Node]] = {}

    def run(self) -> None:
        groups = self.groups
        for position, node in enumerate(self.block.body):
            access = node.access
            if node.flags & (SYNCHRONIZES | WRITES_MEMORY) or (access is None and node.flags & HAS_EFFECT):
                for key in [key for key in groups if not key[3] & flags.INVARIANT]:
                    self.close(groups.pop(key))
            elif access is not None:
                self.visit(node, access, position)
        for group in groups.values():
            self.close(group)
        if self.replacements:
            self.block.body = [new for node in self.block.body for new in self.replacements.get(node, (node,))]

    def visit(self, node: Node, access: MemoryAccess, position: int) -> None:
        groups, base = self.groups, node.operands[0]
        for key, group in list(groups.items()):
            if key[1] == "store":
                conflicts = any(may_alias(member, access, key[0] is base) for _, member, _ in group)
            else:  # Any load that joins later would move above this access.
                conflicts = node.op != "load" and not key[3] & flags.INVARIANT and may_alias(group[0][1], access, False)
            if conflicts:
                self.close(groups.pop(key))
        if node.op not in ("load", "store") or node.flags & flags.VOLATILE or access.ordering:
            return
        if access.size % 4 or access.align < 4 or (access.space == types.PRIVATE and not self.merges_private):
            return
        is_scalar = self.is_scalar_load(node)
        key = (base, node.op, access.space, node.flags, is_scalar)
        if key in groups:
            _, first, start = groups[key][0]
            is_far = not is_scalar and position - start > _FURTHEST_MOVE
            if (
                is_far
                or len(groups[key]) == _LARGEST_GROUP
                or (first.origin is not access.origin and node.op == "load")
            ):
                self.close(groups.pop(key))
        elif len(groups) == _MOST_OPEN_GROUPS:
            self.close(groups.pop(next(iter(groups))))
        groups.setdefault(key, []).append((node, access, position))

    def close(self, group: list[_Member]) -> None:
        if len(group) == 1:
            return
        group.sort(key=lambda member: (member[1].offset, -member[1].size))
        is_scalar = self.is_scalar_load(group[0][0])
        unmerged: list[_Member] = []
        while group:
            count, size = _scalar_run(group) if is_scalar else _vector_run(group)
            run, group = group[:count], group[count:]
            if count > 1:
                start = run[0][1].offset
                self.merge(run, [(access.offset - start) // 4 for _, access, _ in run], size)
            else:
                unmerged += run
        for size in (4, 8):
            self.pair([member for member in unmerged if member[1].space == types.LOCAL and member[1].size == size])

    def pair(self, members: list[_Member]) -> None:
        while len(members) > 1:
            first, second = members[0][1], members[1][1]
            if min(first.align, second.align) >= first.size and pair_unit(first.size, first.offset, second.offset):
                self.merge(members[:2], [0, first.size // 4], first.size, second.offset)
                members = members[1:]
            members = members[1:]

    def merge(self, run: list[_Member], dwords: list[int], size: int, second_offset: int | None = None) -> None:
        """`dwords` says where in the merged data each part begins."""
        first = run[0][1]
        origin = first.origin if all(access.origin is first.origin for _, access, _ in run) else None
        access = MemoryAccess(first.space, size, first.align, first.offset, origin)
        access.second_offset = second_offset
        parts = [node for node, _, _ in run]
        width = 8 * size * (1 if second_offset is None else 2)
        if parts[0].op == "load":
            self.merge_loads(parts, dwords, min(run, key=lambda member: member[2])[0], access, width)
        else:
            self.merge_stores(parts, max(run, key=lambda member: member[2])[0], access, width)

    def merge_loads(self, parts: list[Node], dwords: list[int], first: Node, access: MemoryAccess, width: int) -> None:
        merged = Node("load", width, first.operands, self.block, first.location, (1 << width) - 1, flags=first.flags)
        merged.access, merged.is_divergent = access, first.is_divergent
        merged.users, merged.use_count = parts, len(parts)
        first.operands[0].users.append(merged)
        for part, dword in zip(parts, dwords, strict=True):
            merged.demanded |= (part.demanded or 1) << dword
            part.op, part.operands, part.value, part.access, part.flags = "extract", [merged], dword, None, 0
        self.replacements[first] = [merged, first]

    def merge_stores(self, parts: list[Node], last: Node, access: MemoryAccess, width: int) -> None:
        pieces = [part.operands[1] for part in parts]
        data = Node("pack", width, pieces, self.block, last.location, (1 << width) - 1)
        data.is_divergent, data.users, data.use_count = any(piece.is_divergent for piece in pieces), [last], 1
        for part, piece in zip(parts, pieces, strict=True):
            piece.users.append(data)
            self.replacements[part] = []
        last.operands, last.access = [last.operands[0], data], access
        self.replacements[last] = [data, last]


def _vector_run(group: list[_Member]) -> tuple[int, int]:
    """How many of the first members make one access with no gap, and its size."""
    first = group[0][1]
    limit = min(first.align, _WIDEST_VECTOR_ACCESS) if first.space == types.LOCAL else _WIDEST_VECTOR_ACCESS
    count, size = 1, first.size
    for _, access, _ in group[1:]:
        end = max(size, access.offset - first.offset + access.size)
        if access.offset > first.offset + size or end > max(limit, first.size) or (access.offset - first.offset) % 4:
            break
        count, size = count + 1, end
    return count, size


def _scalar_run(group: list[_Member]) -> tuple[int, int]:
    """The longest run that fills more than half of a load whose size is a power of two.

    The load may take in gaps, but reads past its last part only where a later member or its alignment shows that the
    memory is there.
    """
    first = group[0][1]
    known_end = max(access.offset + access.size for _, access, _ in group) - first.offset
    best = 1, first.size
    end = used = first.size
    for count, (_, access, _) in enumerate(group[1:], 2):
        start = access.offset - first.offset
        used += max(0, start + access.size - max(start, end))
        end = max(end, start + access.size)
        size = 1 << (end - 1).bit_length()
        # A pair of SGPRs must start at an even one.
        if size > _WIDEST_SCALAR_LOAD or start % min(access.size, 8):
            break
        is_readable = size == end or size <= first.align or size <= known_end <= 4 * _WIDEST_SCALAR_LOAD
        if is_readable and 2 * used >= size:
            best = count, size
    return best
