"""Whether two accesses may touch the same memory."""

from __future__ import annotations

from typing import Final

from wavesmith.lir.nodes import MemoryAccess
from wavesmith.llvm import types
from wavesmith.llvm.values import Argument, ConstantExpression, Value

_SEARCH_LIMIT: Final = 64

# Spaces with different numbers here are different memories. A flat pointer reaches all of them.
_MEMORY: Final = {types.FLAT: 0, types.REGION: 2, types.LOCAL: 3, types.PRIVATE: 5}


def find_origin(pointer: Value, known: dict[Value, Value | None]) -> Value | None:
    """The one argument, alloca or global variable that the pointer is derived from, if there is only one."""
    origin: Value | None = None
    seen = {pointer}
    pending = [pointer]
    while pending:
        value = pending.pop()
        if isinstance(value, ConstantExpression):
            value = value.instruction
        found = value if value.op in ("argument", "alloca", "variable") else known.get(value)
        if found is not None and origin in (None, found):
            origin = found
            continue
        if value.op not in ("getelementptr", "addrspacecast", "bitcast", "phi", "select") or len(seen) > _SEARCH_LIMIT:
            origin = None
            break
        operands = value.operands
        for operand in operands if value.op == "phi" else operands[1:] if value.op == "select" else operands[:1]:
            if operand not in seen:
                seen.add(operand)
                pending.append(operand)
    known[pointer] = origin
    return origin


def is_never_written(origin: Value | None) -> bool:
    if isinstance(origin, Argument):
        return "noalias" in origin.attributes and "readonly" in origin.attributes
    return False


def are_distinct(a: Value | None, b: Value | None) -> bool:
    """Whether two origins are known not to overlap."""
    if a is None or b is None or a is b:
        return False
    if isinstance(a, Argument) or isinstance(b, Argument):
        return any(v.op == "alloca" or (isinstance(v, Argument) and "noalias" in v.attributes) for v in (a, b))
    # Variables with no size all start where the dynamic part of LDS does.
    return not (a.type is b.type and a.type.address_space == types.LOCAL and _is_external(a) and _is_external(b))


def _is_external(value: Value) -> bool:
    return getattr(value, "initializer", True) is None


def may_alias(a: MemoryAccess, b: MemoryAccess, same_base: bool) -> bool:
    if _MEMORY.get(a.space, 1) != _MEMORY.get(b.space, 1) and types.FLAT not in (a.space, b.space):
        return False
    if same_base and a.space == b.space and a.second_offset is None and b.second_offset is None:
        return a.offset < b.offset + b.size and b.offset < a.offset + a.size
    return not are_distinct(a.origin, b.origin)
