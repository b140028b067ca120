"""Stand-ins that suit any processor without saturating or half-precision arithmetic, by operation and format."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Final

from wavesmith.lir.builder import Builder
from wavesmith.lir.lower import integers
from wavesmith.lir.lower.conversions import float_of_same_class
from wavesmith.lir.lower.floats import Floats
from wavesmith.lir.nodes import Node

# It takes the builder and the operands, and gives None if the operation will do after all.
Substitute = Callable[..., Node | None]

_EXACT_OPS: Final = ("fmin", "fmax", "floor", "ceil", "ftrunc", "rint", "frexp_mant")


def _add_unsigned(b: Builder, x: Node, y: Node) -> Node:
    return b.add(b.min_max("umin", x, b.not_(y)), y)


def _subtract_unsigned(b: Builder, x: Node, y: Node) -> Node:
    return b.sub(b.min_max("umax", x, y), y)


def _saturate_signed(op: str, b: Builder, x: Node, y: Node) -> Node:
    result, overflows = integers.overflowing(b, op, x, y, 32)
    return b.select(overflows, integers.signed_limit(b, x, 32), result)


UNSIGNED_SATURATION: Final[dict[tuple[str, str], Substitute]] = {
    ("uadd_sat", ""): _add_unsigned,
    ("usub_sat", ""): _subtract_unsigned,
}
SIGNED_SATURATION: Final[dict[tuple[str, str], Substitute]] = {
    (f"{op}_sat", ""): partial(_saturate_signed, op) for op in ("sadd", "ssub")
}


def halves_as_floats(ops: Iterable[str]) -> dict[tuple[str, str], Substitute]:
    """The result serves one function."""
    halves = _Halves()
    found: dict[tuple[str, str], Substitute] = {(op, "f16"): partial(halves.compute, op) for op in ops}
    return found | {("class", "f16"): _classify_half, ("to_f32", "f16"): halves.widen}


def _classify_half(b: Builder, x: Node, classes: Node) -> Node:
    return b.pure("class", 1, [float_of_same_class(b, x), classes], 1, "f32")


class _Halves:
    """Arithmetic on halves as floats, which have so many more bits that rounding twice changes no sum or product."""

    def __init__(self) -> None:
        self.exact: dict[Node, Node] = {}  # Halves, with the floats that they came from unrounded.

    def widen(self, b: Builder, x: Node) -> Node | None:
        if x.op != "const":
            return self.exact.get(x)
        exponent, fraction = divmod(x.value & 0x7FFF, 1 << 10)
        if not 0 < exponent < 31 and (exponent or fraction):  # The mode decides about denormals.
            return None
        size = math.ldexp(fraction | 1 << 10, exponent - 25) if exponent else 0.0
        return Floats(b, "f32").number(-size if x.value & 1 << 15 else size)

    def compute(self, op: str, b: Builder, *operands: Node) -> Node:
        single = Floats(b, "f32")
        wide = [b.pure("to_f32", 32, [x], -1, "f16") for x in operands[: 1 if op == "ldexp" else None]]
        if op.startswith("fcmp."):
            return single.compare(op[5:], *wide)
        if op == "frexp_exp":
            return single.exponent(*wide)
        # The conversion has already made an operand canonical.
        result = wide[0] if op == "fmax" and wide[0] is wide[1] else single.op(op, *wide, *operands[len(wide) :])
        half = b.pure("to_f16", 32, [result], -1, "f32")
        if op in _EXACT_OPS:
            self.exact[half] = result
        return half
