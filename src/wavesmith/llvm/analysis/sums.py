"""An integer or an address as a sum of scaled terms and a constant."""

from __future__ import annotations

from typing import Final

from wavesmith.llvm import flags
from wavesmith.llvm.values import Constant, GetElementPointer, Value

_DEEPEST: Final = 8  # How far into an expression the search goes.
_MOST_TERMS: Final = 8

# A value, a second factor or None, and the flag that lets sums of it be extended: NSW, NUW, or 0 at full width.
Term = tuple[Value, Value | None, int]


class Sum:
    __slots__ = ("constant", "terms")

    def __init__(self) -> None:
        self.terms: dict[Term, int] = {}  # With their scales.
        self.constant = 0

    def add_term(self, term: Term, scale: int) -> None:
        self.terms[term] = self.terms.get(term, 0) + scale

    def add_pointer(self, pointer: Value) -> Value:
        """Add its offsets, and give the pointer that they start from."""
        for _ in range(_DEEPEST):
            if not isinstance(pointer, GetElementPointer) or any(x.type.bits > 64 for x in pointer.operands):
                break
            type = pointer.source_type
            for depth, index in enumerate(pointer.operands[1:]):
                if depth and type.kind == "struct" and isinstance(index, Constant):
                    self.constant, type = self.constant + type.offsets[index.bits], type.fields[index.bits]
                else:
                    type = type.element if depth else type
                    self.add(index, type.size, 0 if index.type.bits == 64 else flags.NSW, 0)
            pointer = pointer.operands[0]
        return pointer

    def add(self, value: Value, scale: int, promise: int, depth: int) -> None:
        op, operands = value.op, value.operands
        if isinstance(value, Constant):
            self.constant += scale * _extended(value, promise)
        elif depth == _DEEPEST or len(self.terms) > _MOST_TERMS:
            self.add_term((value, None, promise), scale)
        elif op in ("sext", "zext") and not promise:
            is_signed = op == "sext" or value.flags & flags.NNEG != 0
            self.add(operands[0], scale, flags.NSW if is_signed else flags.NUW, depth + 1)
        elif is_sum(value, promise) or (op == "sub" and value.flags & promise == promise):
            self.add(operands[0], scale, promise, depth + 1)
            self.add(operands[1], -scale if op == "sub" else scale, promise, depth + 1)
        elif op == "mul" and value.flags & promise == promise:
            self.add_product(operands[0], operands[1], scale, promise, depth)
        elif op == "shl" and value.flags & promise == promise and isinstance(amount := operands[1], Constant):
            self.add(operands[0], scale << min(amount.bits, 64), promise, depth + 1)
        else:
            self.add_term((value, None, promise), scale)

    def add_product(self, x: Value, y: Value, scale: int, promise: int, depth: int) -> None:
        if isinstance(y, Constant):
            self.add(x, scale * _extended(y, promise), promise, depth + 1)
            return
        x, y = (x, y) if is_sum(x, promise) and x.operands[1].op == "const" else (y, x)
        if is_sum(x, promise) and isinstance(step := x.operands[1], Constant):
            x = x.operands[0]
            self.add_term((y, None, promise), scale * _extended(step, promise))
        self.add_term((y, x, promise) if (y, x, promise) in self.terms else (x, y, promise), scale)

    def difference(self, other: Sum) -> list[tuple[Term, int]]:
        changes = self.terms.copy()
        for term, scale in other.terms.items():
            swapped = (term[1] or term[0], term[1] and term[0], term[2])
            key = swapped if swapped in changes else term
            changes[key] = changes.get(key, 0) - scale
        return [(term, scale) for term, scale in changes.items() if scale]


def _extended(constant: Constant, promise: int) -> int:
    return constant.bits if promise == flags.NUW else constant.signed


def is_sum(value: Value, promise: int) -> bool:
    """Whether it adds its operands, with the flags in `promise` if it could wrap."""
    if value.op == "add":
        return value.flags & promise == promise
    return value.op == "or" and value.flags & flags.DISJOINT != 0
