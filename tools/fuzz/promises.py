"""Promises that are often broken, which gives poison, and a `freeze` after them.

A frozen poison may be any value, but only one. So each function of it must agree with the same function of a copy
that went through memory, about which the compiler knows nothing.
"""

from __future__ import annotations

import re
from random import Random

from .program import Expression
from .values import I32, boundary_integer

_PROMISE = re.compile(r"\[\[(.*?)\]\]")
_INPUT = "$i = and i32 $0, 1016; $p = getelementptr i8, ptr addrspace(1) %in, i32 $i;"
_SPARE = "ptr addrspace(1) %spare1, align 4"
_FLOATS = "$f = bitcast i32 $0 to float; $g = sitofp i32 $1 to float;"
_NEVER = "$holds = icmp ne i32 0, 0;"
_ODD = "$holds = trunc i32 $1 to i1;"


def _range_of_load(rng: Random) -> str:
    bits = rng.choice((8, 16, 32, 32, 64))
    type, end = f"i{bits}", rng.choice((2, 16, 100, 1 << bits - 1, 1 << bits // 2))
    widening = "zext" if bits < 32 else "bitcast" if bits == 32 else "trunc"
    return (
        f"{_INPUT} $v = load {type}, ptr addrspace(1) $p[[, !range !{{{type} 0, {type} {end}}}]];"
        f"$x = {widening} {type} $v to i32; $true = load volatile {type}, ptr addrspace(1) $p;"
        f"$holds = icmp ult {type} $true, {end};"
    )


def _kept_range(rng: Random) -> str:
    """With !noundef it must not be broken, and the compiler may rely on it."""
    end = rng.choice((2, 16, 100, 1 << 20))
    return (
        f"$v = urem i32 $0, {end}; store volatile i32 $v, {_SPARE};"
        f"$x = load volatile i32, {_SPARE}[[, !range !{{i32 0, i32 {end}}}, !noundef !{{}}]];"
        "$holds = icmp eq i32 0, 0;"
    )


def _no_wrap(rng: Random) -> str:
    op, sign = rng.choice(("add", "sub", "mul")), rng.choice("su")
    return (
        f"$v = {op} [[n{sign}w]] i32 $0, $1; $w = {'sext' if sign == 's' else 'zext'} i32 $v to i64;"
        "$h = lshr i64 $w, 4; $x = trunc i64 $h to i32;"
        f"$c = call {{ i32, i1 }} @llvm.{sign}{op}.with.overflow.i32(i32 $0, i32 $1);"
        "$wraps = extractvalue { i32, i1 } $c, 1; $holds = xor i1 $wraps, true;"
    )


# Each makes $x from $0 and $1, and says in $holds whether that is surely not poison. Promises are in double brackets.
_SOURCES = (
    "$x = or [[disjoint]] i32 $0, $1; $both = and i32 $0, $1; $holds = icmp eq i32 $both, 0;",
    "$x = sdiv [[exact]] i32 $0, 4; $rest = and i32 $0, 3; $holds = icmp eq i32 $rest, 0;",
    "$x = lshr [[exact]] i32 $0, 1; $rest = and i32 $0, 1; $holds = icmp eq i32 $rest, 0;",
    "$x = shl [[nuw]] i32 $0, 8; $holds = icmp ult i32 $0, 16777216;",
    "$v = trunc i32 $0 to i16; $x = zext [[nneg]] i16 $v to i32; $holds = icmp sge i16 $v, 0;",
    "$v = trunc [[nuw]] i32 $0 to i8; $x = zext i8 $v to i32; $holds = icmp ult i32 $0, 256;",
    "$v = icmp [[samesign]] ult i32 $0, $1; $x = sext i1 $v to i32; $d = xor i32 $0, $1; $holds = icmp sge i32 $d, 0;",
    "$x = call [[range(i32 0, 8)]] i32 @llvm.umin.i32(i32 $0, i32 $1); $holds = icmp ult i32 $0, 8;",
    "$x = call i32 @llvm.ctlz.i32(i32 $0, i1 true); $holds = icmp ne i32 $0, 0;",
    "$v = trunc i32 $0 to i8; $c = call i8 @llvm.cttz.i8(i8 $v, i1 true); $x = zext i8 $c to i32;"
    "$holds = icmp ne i8 $v, 0;",
    "$x = call i32 @llvm.abs.i32(i32 $0, i1 true); $holds = icmp ne i32 $0, -2147483648;",
    "$x = lshr i32 $0, $1; $holds = icmp ult i32 $1, 32;",
    "$f = sitofp i32 $0 to float; $v = fptoui float $f to i8; $x = zext i8 $v to i32; $holds = icmp ult i32 $0, 256;",
    f"{_FLOATS} $v = call [[nnan]] float @llvm.minnum.f32(float $f, float $g); $x = bitcast float $v to i32; {_NEVER}",
    f"{_FLOATS} $v = fmul [[nnan ninf]] float $f, $g; $x = bitcast float $v to i32; {_NEVER}",
    f"{_FLOATS} $v = call [[nofpclass(nan)]] float @llvm.fabs.f32(float $f); $x = bitcast float $v to i32; {_NEVER}",
    "$i = add [[nsw]] i32 $0, 7; $p = getelementptr [[inbounds nuw]] i32, ptr addrspace(1) %in, i32 $i;"
    f"$x = ptrtoint ptr addrspace(1) $p to i32; {_NEVER}",
    f"{_INPUT} $q = load ptr addrspace(1), ptr addrspace(1) $p[[, !nonnull !{{}}, !align !{{i64 64}}]];"
    f"$x = ptrtoint ptr addrspace(1) $q to i32; {_NEVER}",
    "$v = insertelement <8 x i32> splat (i32 5), i32 $0, i32 1; $x = extractelement <8 x i32> $v, i32 $1;"
    "$holds = icmp ult i32 $1, 8;",
    "$v = insertelement <2 x i32> poison, i32 $0, i32 0; $i = and i32 $1, 1; $x = extractelement <2 x i32> $v, i32 $i;"
    "$holds = icmp eq i32 $i, 0;",
    f"{_ODD} $x = select i1 $holds, i32 $0, i32 poison;",
    f"{_ODD} br label $test; $test:; br i1 $holds, label $set, label $join; $set:; store volatile i32 0, {_SPARE};"
    "br label $join; $join:; $x = phi i32 [$0, $set], [poison, $test];",
    f"$x = bitcast i32 poison to i32; {_NEVER}",
    "$x = and i32 $0, 255; $holds = icmp ult i32 $x, 256; call void @llvm.assume(i1 $holds);",
)
_CARRIERS = ("add i32 $x, 0", "add i32 $x, 1", "shl i32 $x, 3", "mul i32 $x, 5", "udiv i32 $x, 3", "xor i32 $x, 1")


def _probe(rng: Random) -> str:
    """Code that makes $@ from $#, and whose result depends on what is known of that."""
    number = rng.choice((15, 31, 255, 65535, boundary_integer(rng, 31) or 1))
    return rng.choice((
        f"$@ = {rng.choice(('and', 'udiv', 'urem', 'mul', 'sdiv'))} i32 $#, {number};",
        f"$@ = {rng.choice(('lshr', 'ashr'))} i32 $#, {rng.choice((1, 4, 8, 16, 31))};",
        f"$@c = icmp {rng.choice(('ult', 'slt', 'eq'))} i32 $#, {number}; $@ = zext i1 $@c to i32;",
        "$@f = uitofp i32 $# to float; $@ = bitcast float $@f to i32;",
        "$@b = add i32 $#, -1; $@c = trunc i32 %lane to i1; $@ = select i1 $@c, i32 $@b, i32 $1;",
        f"$@c = trunc i32 $# to i1; br label $@t; $@t:; br i1 $@c, label $@y, label $@n; $@y:;"
        f"store volatile i32 0, {_SPARE}; br label $@n; $@n:; $@ = phi i32 [1, $@y], [0, $@t];",
    ))  # fmt: skip


def frozen(rng: Random, operands: list[Expression]) -> Expression:
    """The value if the promise holds, or else zero, plus whatever the probes disagree by."""
    makers = (_range_of_load, _range_of_load, _kept_range, _no_wrap)
    source = rng.choice(makers)(rng) if rng.random() < 0.4 else rng.choice(_SOURCES)
    source += f"$y = {rng.choice(_CARRIERS)};"
    code, oracle_code = _PROMISE.sub(r"\1", source), _PROMISE.sub("", source)
    if rng.random() < 0.15:
        return Expression(I32, code + _beside_poison(rng), operands, "bitcast i32 $1 to i32;")
    code += f"$frozen = freeze i32 $y; store volatile i32 $frozen, {_SPARE}; $copy = load volatile i32, {_SPARE};"
    code += "$sum0 = select i1 $holds, i32 $frozen, i32 0;"
    for at in range(3):
        probe = _probe(rng)
        code += "".join(probe.replace("@", f"of{name}{at}").replace("#", name) for name in ("frozen", "copy"))
        code += f"$gap{at} = xor i32 $offrozen{at}, $ofcopy{at}; $sum{at + 1} = add i32 $sum{at}, $gap{at};"
    return Expression(
        I32, f"{code} bitcast i32 $sum3 to i32;", operands, f"{oracle_code} select i1 $holds, i32 $y, i32 0;"
    )


def _beside_poison(rng: Random) -> str:
    """Code that gives $1, after its low bits have shared a dword with $y."""
    bits = rng.choice((8, 16))
    part, vector = f"i{bits}", f"<{32 // bits} x i{bits}>"
    return (
        f"$first = trunc i32 $y to {part}; $second = trunc i32 $1 to {part};"
        f"$one = insertelement {vector} zeroinitializer, {part} $first, i32 0;"
        f"$two = insertelement {vector} $one, {part} $second, i32 1; store volatile {vector} $two, {_SPARE};"
        f"$next = getelementptr {part}, ptr addrspace(1) %spare1, i32 1;"
        f"$read = load volatile {part}, ptr addrspace(1) $next;"
        f"$gap = xor {part} $read, $second; $wide = zext {part} $gap to i32; xor i32 $1, $wide;"
    )
