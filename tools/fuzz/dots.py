"""Random dot products. The oracle multiplies and adds integers."""

from __future__ import annotations

from random import Random

from .program import Expression, has_operation
from .values import BFLOAT, FLOAT, HALF, I16, I32, I64, Type, list_literal, literal

# The intrinsic, and an instruction that shows that a processor has it.
_OF_INTEGERS = (
    ("sdot2", "v_dot2_i32_i16"), ("udot2", "v_dot2_u32_u16"), ("sdot4", "v_dot4_u32_u8"), ("udot4", "v_dot4_u32_u8"),
    ("sdot8", "v_dot8_u32_u4"), ("udot8", "v_dot8_u32_u4"), ("sudot4", "v_dot4_i32_iu8"), ("sudot8", "v_dot8_i32_iu4"),
)  # fmt: skip
# The same, and the types of a factor's elements and of the total.
_OF_FLOATS = (
    ("fdot2", "v_dot2_f32_f16", HALF, FLOAT),
    ("fdot2.f32.bf16", "v_dot2_f32_bf16", BFLOAT, FLOAT),
    ("fdot2.f16.f16", "v_dot2_f16_f16", HALF, HALF),
    ("fdot2.bf16.bf16", "v_dot2_bf16_bf16", BFLOAT, BFLOAT),
)


def has_dots(mcpu: str) -> bool:
    return has_operation(mcpu, "v_dot2_f32_f16")


def dot_product(rng: Random, mcpu: str, operands: list[Expression]) -> Expression:
    """Of two dwords, added to the third."""
    if rng.random() < 0.6:
        return _of_integers(rng, rng.choice([name for name, op in _OF_INTEGERS if has_operation(mcpu, op)]), operands)
    name, _, element, total = rng.choice([row for row in _OF_FLOATS if has_operation(mcpu, row[1])])
    return _of_floats(rng, name, element.times(2), total, operands)


def _fields(name: str, source: str, count: int, bits: int, is_signed: bool) -> str:
    """Code that makes a vector of i64 from the top `bits` bits of each of the `count` parts of a dword."""
    type = I64.times(count)
    distances = list_literal(type, [64 - 32 // count * (at + 1) for at in range(count)])
    return (
        f"{name}wide = zext i32 {source} to i64; {name}one = insertelement {type} poison, i64 {name}wide, i32 0;"
        f"{name}same = shufflevector {type} {name}one, {type} poison, {type.integers(32)} zeroinitializer;"
        f"{name}top = shl {type} {name}same, {distances};"
        f"{name} = {'ashr' if is_signed else 'lshr'} {type} {name}top, {literal(type, 64 - bits)};"
    )


def _total(count: int) -> str:
    """Code that makes $total from $a, $b and $c."""
    type = I64.times(count)
    return (
        f"$products = mul {type} $a, $b; $dot = call i64 @llvm.vector.reduce.add.{type.suffix}({type} $products);"
        "$total = add i64 $dot, $c;"
    )


def _of_integers(rng: Random, name: str, operands: list[Expression]) -> Expression:
    count, is_signed, clamps = int(name[-1]), name[0] == "s", rng.random() < 0.5
    signs = [rng.random() < 0.5 if name.startswith("su") else is_signed for _ in range(2)]
    type = I16.times(2) if count == 2 else I32
    factors = ", ".join(f"i1 {int(sign)}, " * name.startswith("su") + f"{type} $x{at}" for at, sign in enumerate(signs))
    code = f"$x0 = bitcast i32 $0 to {type}; $x1 = bitcast i32 $1 to {type};"
    code += f"call i32 @llvm.amdgcn.{name}({factors}, i32 $2, i1 {int(clamps)});"
    lowest, highest = (-(1 << 31), (1 << 31) - 1) if is_signed else (0, (1 << 32) - 1)
    oracle_code = (
        f"{_fields('$a', '$0', count, 32 // count, signs[0])} {_fields('$b', '$1', count, 32 // count, signs[1])}"
        f"$c = {'sext' if is_signed else 'zext'} i32 $2 to i64; {_total(count)}"
        f"$above = call i64 @llvm.smax.i64(i64 $total, i64 {lowest});"
        f"$held = call i64 @llvm.smin.i64(i64 $above, i64 {highest});"
        f"trunc i64 {'$held' if clamps else '$total'} to i32;"
    )
    return Expression(I32, code, operands, oracle_code)


def _of_floats(rng: Random, name: str, factor: Type, total: Type, operands: list[Expression]) -> Expression:
    """The numbers have three bits, so that every format holds the result."""
    start = _fields("$a", "$0", 2, 3, True) + _fields("$b", "$1", 2, 3, True) + "$k = ashr i32 $2, 29;"
    sign = rng.choice(("bitcast", "fneg"))
    code = (
        f"{start} $x = sitofp <2 x i64> $a to {factor}; $y = sitofp <2 x i64> $b to {factor};"
        f"$s = {sign} {factor} $y{f' to {factor}' * (sign == 'bitcast')}; $z = sitofp i32 $k to {total};"
        f"$r = call {total} @llvm.amdgcn.{name}({factor} $x, {factor} $s, {total} $z{', i1 false' * (total == FLOAT)});"
        f"fptosi {total} $r to i32;"
    )
    last = "sub i64 $c, $dot" if sign == "fneg" else "add i64 $total, 0"
    return Expression(
        I32, code, operands, f"{start} $c = sext i32 $k to i64; {_total(2)} $r = {last}; trunc i64 $r to i32;"
    )
