"""Find the loads of a block whose 32-bit indices are evenly spaced, but are not promised not to wrap."""

from __future__ import annotations

from itertools import groupby, pairwise
from typing import Final, NamedTuple

from wavesmith.llvm import flags, types
from wavesmith.llvm.analysis.effects import may_change_memory
from wavesmith.llvm.analysis.sums import Sum
from wavesmith.llvm.module import Block
from wavesmith.llvm.types import I32, Type
from wavesmith.llvm.values import Access, Constant, GetElementPointer, Value

# Fewer would not pay for the branches.
_FEWEST_NEIGHBOURS: Final = 8
_FEWEST_STRIDED: Final = 16


class Array(NamedTuple):
    base: Value
    element: Type
    extension: str  # Of its indices.
    flags: int  # Of its loads.


class Run(NamedTuple):
    """The loads' indices are `start + distance`, and then a stride more each."""

    array: Array
    start: Value
    distance: int
    stride: Value | None  # None for 1.
    loads: list[Access]


_Loads = list[tuple[Access, Value]]  # With their indices.


def find_runs(block: Block, most_bytes: int) -> list[Run]:
    """All that a run loads is in registers at once."""
    if len(block.body) <= 3 * _FEWEST_NEIGHBOURS:
        return []
    groups: list[dict[Array, _Loads]] = [{}]
    for instruction in block.body:
        if isinstance(instruction, Access) and instruction.op == "load" and (described := _describe(instruction)):
            groups[-1].setdefault(described[0], []).append((instruction, described[1]))
        elif groups[-1] and may_change_memory(instruction, types.GLOBAL):
            groups.append({})
    runs: list[Run] = []
    for array, loads in (pair for group in groups for pair in group.items()):
        if len(loads) >= _FEWEST_NEIGHBOURS:
            runs += _neighbours(array, loads, most_bytes) or _strided(array, loads, block, most_bytes // 4)
    return runs


def _describe(load: Access) -> tuple[Array, Value] | None:
    pointer, type = load.operands[0], load.type
    if not isinstance(pointer, GetElementPointer) or pointer.source_type is not type or len(pointer.operands) != 2:
        return None
    if load.ordering or load.flags & flags.VOLATILE or pointer.type.address_space not in (types.GLOBAL, types.CONSTANT):
        return None
    base, index = pointer.operands
    extension = "sext"
    if index.op in ("sext", "zext") and index.type.bits == 64:
        extension, index = index.op, index.operands[0]
    if index.type is not I32 or type.element.kind not in ("int", "float") or type.bits != 8 * type.size:
        return None
    return Array(base, type, extension, load.flags), index


def _is_promised(array: Array, index: Value) -> bool:
    return index.flags & (flags.DISJOINT | (flags.NSW if array.extension == "sext" else flags.NUW)) != 0


def _neighbours(array: Array, loads: _Loads, most_bytes: int) -> list[Run]:
    """They may come in any order."""
    rows: dict[Value, dict[int, Access]] = {}
    for load, index in loads:
        if index.op != "add" or not isinstance(addend := index.operands[1], Constant):
            rows.setdefault(index, {}).setdefault(0, load)
        elif not _is_promised(array, index):
            rows.setdefault(index.operands[0], {}).setdefault(addend.signed, load)
    runs = []
    for start, row in rows.items():
        distances = sorted(row)
        while distances:
            longest = distances[: max(most_bytes // array.element.size, 1)]
            count = sum(distance - at == distances[0] for at, distance in enumerate(longest))
            if count >= _FEWEST_NEIGHBOURS:
                runs.append(Run(array, start, distances[0], None, [row[distance] for distance in distances[:count]]))
            distances = distances[count:]
    return runs


def _strided(array: Array, loads: _Loads, block: Block, longest: int) -> list[Run]:
    """They must come in order, and the stride from another block. Wider loads take longer than their addresses."""
    if len(loads) < _FEWEST_STRIDED or array.element.size > 4 or all(_is_promised(array, index) for _, index in loads):
        return []
    sums = [Sum() for _ in loads]
    for total, (_, index) in zip(sums, loads, strict=True):
        total.add(index, 1, 0, 0)
    runs, position = [], 0
    for stride, steps in groupby(_stride(before, after) for before, after in pairwise(sums)):
        end = position + len(list(steps))
        if stride is not None and end - position >= _FEWEST_STRIDED - 1 and stride not in block.body:
            last = end + (end == len(loads) - 1)  # Otherwise that load may begin the next run.
            for first in range(position, last - _FEWEST_STRIDED + 1, longest):
                members = [load for load, _ in loads[first : min(first + longest, last)]]
                runs.append(Run(array, loads[first][1], 0, stride, members))
        position = end
    return runs


def _stride(before: Sum, after: Sum) -> Value | None:
    changes = after.difference(before)
    if len(changes) != 1 or after.constant != before.constant:
        return None
    (((value, factor, promise), scale),) = changes
    return value if factor is None and scale == 1 and not promise else None
