"""A program in instructions that the host computes as the GPU must: with no fast maths, bfloat or denormal modes."""

from __future__ import annotations

import re
from itertools import count

from .program import Program
from .values import BFLOAT, DOUBLE, FLOAT, HALF, Type, flush_code, literal, number_literal

_FLOATS = {str(type): type for type in (HALF, BFLOAT, FLOAT, DOUBLE)}
_FLOAT_TYPE = re.compile(r"(?:<(\d+) x )?\b(half|bfloat|float|double)\b>?")
_RELAXATIONS = re.compile(r" (?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast)\b|, !fpmath .*")
_MAY_UNDERFLOW = re.compile(r"f(?:add|sub|mul|ptrunc) |call .*@llvm\.fma\.")
_ON_NUMBERS = re.compile(r"f(?:add|sub|mul|div|rem|neg|cmp|pext|ptrunc|pto[su]i) |[su]itofp |call .*@llvm\.")
_BFLOAT_OPERANDS = re.compile(r"(?:<(\d+) x )?bfloat>? (\$\w+(?:, \$\w+)?)")


def host_text(program: Program) -> str:
    def respell(step: str) -> list[str]:
        name, _, instruction = _RELAXATIONS.sub("", step).partition(" = ")
        if not _ON_NUMBERS.match(instruction):
            return [step]
        if "bfloat" in instruction:
            return _without_bfloats(name, instruction)
        type = _float_result(instruction)
        if type and type.times(0) in program.flushed and _MAY_UNDERFLOW.match(instruction):
            *steps, last = flush_code(type, f"{name}.exact", f"{name}.")
            return [f"{name}.exact = {instruction}", *steps, f"{name} = {last}"]
        return [f"{name} = {instruction}"]

    # What is left only moves bfloats about, so integers can stand for them.
    text = re.sub(r"0xR(\w{4})", lambda match: str(int(match[1], 16)), program.text(respell))
    return text.replace("bfloat", "i16")


def _float_result(instruction: str) -> Type | None:
    if instruction.startswith("fcmp"):
        return None
    match = _FLOAT_TYPE.search(instruction.partition("@")[0].rpartition(" to ")[2])
    return match and _FLOATS[match[2]].times(int(match[1] or 0))


def _without_bfloats(name: str, instruction: str) -> list[str]:
    """Compute in doubles and round once. LLVM's own code for x86 rounds twice, and needs a newer libgcc."""
    steps: list[str] = []
    numbers, result = count(), _float_result(instruction)
    wide = FLOAT if "is.fpclass" in instruction else DOUBLE  # A float is denormal just when the bfloat is.

    def widen(match: re.Match[str]) -> str:
        type, names = wide.times(int(match[1] or 0)), []
        for operand in match[2].split(", "):
            names.append(f"{name}.x{next(numbers)}")
            steps.extend(_widening(operand, type, names[-1]))
        return f"{type} {', '.join(names)}"

    instruction = _BFLOAT_OPERANDS.sub(widen, instruction).replace("bfloat", str(wide)).replace("bf16", wide.suffix)
    if instruction.startswith(("fpext", "fptrunc")):
        source, target = (_FLOATS[element].bits for _, element in _FLOAT_TYPE.findall(instruction))
        op = "fpext" if source < target else "fptrunc" if source > target else "bitcast"
        instruction = f"{op} {instruction.partition(' ')[2]}"
    if result is None or not result.is_bfloat:
        return [*steps, f"{name} = {instruction}"]
    doubles = DOUBLE.times(result.length)
    if "@llvm.fma." in instruction:
        steps += _raising_tiny_addend(name, doubles)
        instruction = instruction.replace(f"{name}.x2", f"{name}.addend")
    return [*steps, f"{name}.exact = {instruction}", *_rounding(name, doubles)]


def _widening(operand: str, type: Type, name: str) -> list[str]:
    dwords, floats = type.integers(32), FLOAT.times(type.length)
    return [
        f"{name}.low = zext {type.integers(16)} {operand} to {dwords}",
        f"{name}.high = shl {dwords} {name}.low, {literal(dwords, 16)}",
        f"{name}.float = bitcast {dwords} {name}.high to {floats}",
        f"{name} = {'bitcast' if type == floats else 'fpext'} {floats} {name}.float to {type}",
    ]


def _call(type: Type, intrinsic: str, *operands: str) -> str:
    return f"call {type} @llvm.{intrinsic}.{type.suffix}({', '.join(f'{type} {operand}' for operand in operands)})"


def _raising_tiny_addend(name: str, type: Type) -> list[str]:
    """An addend far below the product only breaks a tie. A larger one does too, and the double does not lose it."""
    return [
        f"{name}.product = fmul {type} {name}.x0, {name}.x1",
        f"{name}.size = {_call(type, 'fabs', f'{name}.product')}",
        f"{name}.finite = {_call(type, 'minnum', f'{name}.size', number_literal(type, 2.0**300))}",
        f"{name}.least = fmul {type} {name}.finite, {number_literal(type, 2.0**-30)}",
        f"{name}.own = {_call(type, 'fabs', f'{name}.x2')}",
        f"{name}.larger = {_call(type, 'maxnum', f'{name}.own', f'{name}.least')}",
        f"{name}.raised = {_call(type, 'copysign', f'{name}.larger', f'{name}.x2')}",
        f"{name}.counts = fcmp one {type} {name}.x2, zeroinitializer",
        f"{name}.addend = select {type.integers(1)} {name}.counts, {type} {name}.raised, {type} {name}.x2",
    ]


def _rounding(name: str, type: Type) -> list[str]:
    """Adding 2^45 times the leading bit leaves room for only 8 bits."""
    words, dwords, floats = type.integers(), type.integers(32), FLOAT.times(type.length)
    return [
        f"{name}.magnitude = {_call(type, 'fabs', f'{name}.exact')}",
        f"{name}.bits = bitcast {type} {name}.magnitude to {words}",
        f"{name}.field = lshr {words} {name}.bits, {literal(words, 52)}",
        f"{name}.normal = {_call(words, 'umax', f'{name}.field', literal(words, 1023 - 126))}",
        f"{name}.held = {_call(words, 'umin', f'{name}.normal', literal(words, 1023 + 200))}",
        f"{name}.exponent = add {words} {name}.held, {literal(words, 45)}",
        f"{name}.power = shl {words} {name}.exponent, {literal(words, 52)}",
        f"{name}.shift = bitcast {words} {name}.power to {type}",
        f"{name}.sum = fadd {type} {name}.magnitude, {name}.shift",
        f"{name}.rounded = fsub {type} {name}.sum, {name}.shift",
        f"{name}.signed = {_call(type, 'copysign', f'{name}.rounded', f'{name}.exact')}",
        f"{name}.float = fptrunc {type} {name}.signed to {floats}",
        f"{name}.dword = bitcast {floats} {name}.float to {dwords}",
        f"{name}.top = lshr {dwords} {name}.dword, {literal(dwords, 16)}",
        f"{name} = trunc {dwords} {name}.top to {type.integers(16)}",
    ]
