"""What stands in for the operations that a processor lacks or gets wrong.

The builder looks each node up here as it makes it, so the rules for instructions and intrinsics need not know.
"""

from __future__ import annotations

import math
from functools import partial

from wavesmith.gcn.select.mnemonics import FLOAT_OPS
from wavesmith.gcn.unit import Unit
from wavesmith.isa import errata
from wavesmith.lir.builder import Builder
from wavesmith.lir.lower.conversions import convert_float
from wavesmith.lir.lower.floats import Floats
from wavesmith.lir.lower.substitutes import SIGNED_SATURATION, UNSIGNED_SATURATION, Substitute, halves_as_floats
from wavesmith.lir.nodes import Node
from wavesmith.llvm.types import DOUBLE, HALF


def substitutes_for(unit: Unit) -> dict[tuple[str, str], Substitute]:
    """By operation and format."""
    processor, opcodes, settings = unit.processor, unit.opcodes, unit.settings
    found: dict[tuple[str, str], Substitute] = {}
    if "v_add_nc_u32" not in opcodes:
        found |= UNSIGNED_SATURATION
    if "v_add_nc_i32" not in opcodes:
        found |= SIGNED_SATURATION
    if "v_trunc_f64" not in opcodes:
        found |= {(op, "f64"): partial(_round_double, op) for op in ("floor", "ceil", "ftrunc", "rint")}
    for format in ("f16", "f32", "f64"):
        may_flush = settings.may_flush_32 if format == "f32" else settings.may_flush_16_64
        if may_flush and not processor.has_flushing_min_max:
            found["fmax", format] = partial(_canonicalize, format)
        if not processor.has_full_trig_range:
            found |= {(op, format): partial(_within_one_turn, op, format) for op in ("sin", "cos")}
        if errata.DOUBLE_FRACTIONS.affects(processor):
            found |= {(op, format): partial(_split_finite, op, format) for op in ("frexp_mant", "frexp_exp")}
    if "v_add_f16" not in opcodes:
        found |= halves_as_floats([op for op in sorted(FLOAT_OPS) if not op.startswith("to_")])
        found |= {("fma", "f16"): _fuse_halves, ("to_f16", "f32"): _narrow_and_clear}
    return found


def _round_double(op: str, b: Builder, x: Node) -> Node:
    """From 2^52 on every double is whole, so adding that much and taking it away again rounds."""
    r = Floats(b, "f64")
    size, shift = r.abs(x), r.number(2.0**52)
    whole = r.sub(r.add(size, shift), shift)
    if op != "rint":
        wanted, whole = (size, whole) if op == "ftrunc" else (x, r.copy_sign(whole, x))
        is_beyond = r.compare("olt" if op == "ceil" else "ogt", whole, wanted)
        whole = r.add(whole, b.select(is_beyond, r.number(1.0 if op == "ceil" else -1.0), r.number(0.0)))
    return b.select(r.compare("olt", size, shift), r.copy_sign(whole, x), x)


def _canonicalize(format: str, b: Builder, x: Node, y: Node) -> Node | None:
    r = Floats(b, format)
    return r.op("fmul", x, r.number(1.0)) if x is y else None


def _within_one_turn(op: str, format: str, b: Builder, x: Node) -> Node:
    """The whole turns go exactly. v_fract would lose the low bits of a small negative angle."""
    r = Floats(b, format)
    return r.op(f"v_{op}_{format}", r.sub(x, r.op("ftrunc", x)))


def _split_finite(op: str, format: str, b: Builder, x: Node) -> Node:
    r = Floats(b, format)
    is_finite = r.compare("olt", r.abs(x), r.number(math.inf))
    if op == "frexp_mant":
        return b.select(is_finite, r.op(f"v_frexp_mant_{format}", x), x)
    return b.select(is_finite, b.pure(f"v_frexp_exp_i32_{format}", 32, [x]), b.zero)


def _narrow_and_clear(b: Builder, x: Node) -> Node:
    """With no arithmetic on halves, the conversion writes the whole register."""
    return Builder.pure(b, "to_f16", 32, [x], 0xFFFF, "f32")


def _fuse_halves(b: Builder, *operands: Node) -> Node:
    """A double holds the result exactly, or else it is nowhere near the middle between two halves."""
    wide = Floats(b, "f64").fma(*(convert_float(b, x, HALF, DOUBLE) for x in operands))
    return convert_float(b, wide, DOUBLE, HALF)
