"""The parts of division and of powers that are the same wherever a reciprocal, exp2 and log2 are approximated."""

from __future__ import annotations

import math
from typing import Final

from wavesmith.lir import ops
from wavesmith.lir.lower.floats import Floats
from wavesmith.lir.nodes import Node

LOG2_OF: Final = {"exp": math.log2(math.e), "exp10": math.log2(10)}
LOG_OF_2: Final = {"log": math.log(2), "log10": math.log10(2)}
_NEGATIVE_NUMBER: Final = 0b11000  # The classes of negative normal and denormal numbers.


def divide_without_denormals(r: Floats, x: Node, y: Node) -> Node:
    """Within 2.5 ulp. A huge divisor is scaled down, or its reciprocal would be flushed."""
    r = Floats(r.b, r.format)  # Without the flags that would let the steps be fused.
    scale = r.b.select(r.compare(ops.FCMP_OGT, r.abs(y), r.number(2.0**96)), r.number(2.0**-32), r.number(1.0))
    return r.mul(scale, r.mul(x, r.op(ops.RCP, r.mul(y, scale))))


def signed_power(single: Floats, x: Node, y: Node, magnitude: Node) -> Node:
    """C's pow, given that of the base's absolute value."""
    b = single.b
    if not x.nonzero_bits & single.sign_bit:
        return magnitude
    half = single.mul(y, single.number(0.5))
    is_whole = single.compare(ops.FCMP_OEQ, single.op(ops.FTRUNC, y), y)
    is_odd = b.and_(is_whole, single.compare(ops.FCMP_ONE, single.op(ops.FTRUNC, half), half))
    is_complex = b.and_(single.is_class(x, _NEGATIVE_NUMBER), b.not_(is_whole))
    return b.select(is_complex, single.number(math.nan), single.copy_sign(magnitude, b.select(is_odd, x, b.zero)))
