"""Float expressions with fast-math flags and approximate functions.

They have one right answer where every step is exact in any order: on small numbers, with powers of two for divisors,
roots and logarithms. On other numbers they are compiled, checked and run, but their results are not compared.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from .program import VOID, Expression, has_operation
from .values import DOUBLE, FLOAT, HALF, Type, literal, number_bits, number_literal

_FLAGS = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc")
_ACCURACIES = ("", "", ", !fpmath !{float 1.0}", ", !fpmath !{float 2.5}")
_REACH = 2.0**12  # Numbers stay this near to 1, so that halves are finite and normal.


class _Number(NamedTuple):
    """A value that is a multiple of `unit`, and no further from zero than `largest`."""

    name: str
    largest: float
    unit: float


class FastMaths:
    """Makes one expression. It is a single node, since its parts could not be shrunk without losing exactness."""

    def __init__(self, rng: Random, mcpu: str, type: Type, operand: Callable[[Type], Expression]) -> None:
        self.rng, self.mcpu, self.type, self.operand = rng, mcpu, type, operand
        self.usual_flags = rng.choice(("fast", "afn", "contract", "nsz contract", "nnan", None, None))
        self.is_judged = True
        self.operands: list[Expression] = []
        self.code: list[str] = []
        self.oracle_code: list[str] = []

    def exact(self) -> Expression:
        type, result = self.type, self.number(3).name
        is_zero = self.emit(f"fcmp oeq {type} {result}, zeroinitializer")  # With nsz it may have either sign.
        last = f"select {type.integers(1)} {is_zero}, {type} zeroinitializer, {type} {result};"
        return Expression(type, "".join(self.code) + last, self.operands, "".join(self.oracle_code) + last)

    def unjudged(self) -> Expression:
        """A statement, which stores where nothing is compared. The oracle leaves it out."""
        self.is_judged = False
        result = self.number(4).name
        value = Expression(
            self.type, f"{''.join(self.code)} bitcast {self.type} {result} to {self.type};", self.operands
        )
        code = f"evaluate $0; store volatile {self.type} $0, ptr addrspace(1) %spare1, align 4;"
        return Expression(VOID, code, [value], "$nothing = add i32 0, 0;")

    # Instructions

    def emit(self, instruction: str, for_oracle: str = "") -> str:
        name = f"$e{len(self.code)}"
        self.code.append(f"{name} = {instruction};")
        self.oracle_code.append(f"{name} = {for_oracle or instruction};")
        return name

    def flags(self) -> str:
        return self.usual_flags or " ".join(flag for flag in _FLAGS if self.rng.random() < 0.5)

    def call(self, intrinsic: str, *operands: str, flags: str = "") -> str:
        arguments = ", ".join(f"{self.type} {operand}" for operand in operands)
        return f"call {flags} {self.type} @llvm.{intrinsic}.{self.type.suffix}({arguments})"

    def binary(self, op: str, x: str, y: str, flags: str = "") -> str:
        return f"{op} {flags} {self.type} {x}, {y}"

    def accuracy(self) -> str:
        return self.rng.choice(_ACCURACIES)

    def has_instruction(self, stem: str) -> bool:
        return self.type in (HALF, FLOAT, DOUBLE) and has_operation(self.mcpu, f"v_{stem}_{self.type.suffix}")

    # Leaves

    def input(self, type: Type) -> str:
        self.operands.append(self.operand(type))
        return f"${len(self.operands) - 1}"

    def constant(self, value: float) -> _Number:
        self.operands.append(Expression(self.type, number_literal(self.type, value)))
        return _Number(f"${len(self.operands) - 1}", abs(value), 1 / value.as_integer_ratio()[1])

    def whole(self) -> _Number:
        if not self.is_judged:
            return _Number(self.input(self.type), 1, 1)
        small = self.type.integers(3)
        return _Number(self.emit(f"sitofp {small} {self.input(small)} to {self.type}"), 4, 1)

    def power_of_four(self, depth: int, may_be_negative: bool = False) -> str:
        """From 1/16 to 4."""
        if not self.is_judged:
            return self.number(depth - 1).name
        type, words = self.type, self.type.integers()
        bits = self.emit(f"and {words} {self.input(words)}, {literal(words, 3 | may_be_negative << type.bits - 1)}")
        steps = self.emit(f"shl {words} {bits}, {literal(words, type.fraction_bits + 1)}")
        sign = self.emit(f"and {words} {bits}, {literal(words, 1 << type.bits - 1)}")
        least = number_bits(32, 1 / 16) >> 16 if type.is_bfloat else number_bits(type.bits, 1 / 16)
        magnitude = self.emit(f"add {words} {steps}, {literal(words, least)}")
        return self.emit(f"bitcast {words} {self.emit(f'or {words} {magnitude}, {sign}')} to {type}")

    # Operations

    def number(self, depth: int) -> _Number:
        if depth <= 0:
            if self.rng.random() < 0.25:
                return self.constant(self.rng.choice((0.0, 0.5, 1.0, -1.0, 2.0, 3.0, 4.0)))
            return self.whole()
        kinds = (
            self.sum, self.sum, self.product, self.scaled, self.fused, self.quotient, self.sign, self.extreme,
            self.median, self.saturated, self.saturated, self.approximation, self.approximation,
        )  # fmt: skip
        return self.rng.choice(kinds)(depth)

    def below(self, depth: int) -> _Number:
        return self.number(depth - self.rng.choice((1, 1, 2)))

    def if_exact(self, instruction: str, largest: float, unit: float, otherwise: _Number) -> _Number:
        fits = largest <= min(_REACH, unit * 2**self.type.fraction_bits) and unit * _REACH >= 1
        return _Number(self.emit(instruction), largest, unit) if fits or not self.is_judged else otherwise

    def sum(self, depth: int) -> _Number:
        x, y = self.rng.choice((self.below, self.product))(depth - 1), self.below(depth)
        op, (left, right) = self.rng.choice(("fadd", "fsub")), self.rng.sample([x.name, y.name], 2)
        instruction = self.binary(op, left, right, self.flags())
        return self.if_exact(instruction, x.largest + y.largest, min(x.unit, y.unit), x)

    def times(self, x: _Number, y: _Number) -> _Number:
        instruction = self.binary("fmul", x.name, y.name, self.flags())
        return self.if_exact(instruction, x.largest * y.largest, x.unit * y.unit, x)

    def product(self, depth: int) -> _Number:
        return self.times(self.below(depth), self.below(depth))

    def scaled(self, depth: int) -> _Number:
        """By the factors that an output modifier has, or by -1."""
        return self.times(self.below(depth), self.constant(self.rng.choice((0.5, 2.0, 4.0, -1.0))))

    def fused(self, depth: int) -> _Number:
        x, y, z = (self.below(depth) for _ in range(3))
        instruction = self.call(self.rng.choice(("fma", "fmuladd")), x.name, y.name, z.name, flags=self.flags())
        return self.if_exact(instruction, x.largest * y.largest + z.largest, min(x.unit * y.unit, z.unit), x)

    def quotient(self, depth: int) -> _Number:
        x = self.below(depth) if self.rng.random() < 0.5 else self.constant(self.rng.choice((1.0, -1.0)))
        divisor = self.power_of_four(depth, may_be_negative=True)
        if self.rng.random() < 0.4:
            divisor = self.emit(self.call("sqrt", self.power_of_four(depth), flags=self.flags()) + self.accuracy())
        instruction = self.binary("fdiv", x.name, divisor, self.flags()) + self.accuracy()
        return self.if_exact(instruction, 16 * x.largest, x.unit / 4, x)

    def sign(self, depth: int) -> _Number:
        x = self.below(depth)
        instruction = self.rng.choice((f"fneg {self.flags()} {self.type} {x.name}", self.call("fabs", x.name)))
        return x._replace(name=self.emit(instruction))

    def extreme(self, depth: int) -> _Number:
        x, y = self.below(depth), self.below(depth)
        name = self.rng.choice(("min", "max")) + self.rng.choice(("num", "num", "imum", "imumnum"))
        instruction = self.call(name, x.name, y.name, flags=self.flags())
        return self.if_exact(instruction, max(x.largest, y.largest), min(x.unit, y.unit), x)

    def median(self, depth: int) -> _Number:
        if not self.has_instruction("med3"):
            return self.extreme(depth)
        x, y, z = three = [self.below(depth) for _ in range(3)]
        low, high = (self.emit(self.call(name, x.name, y.name)) for name in ("minnum", "maxnum"))
        plainly = self.call("maxnum", low, self.emit(self.call("minnum", high, z.name)))
        name = self.emit(self.call("amdgcn.fmed3", x.name, y.name, z.name, flags=self.flags()), plainly)
        return _Number(name, max(each.largest for each in three), min(each.unit for each in three))

    def saturated(self, depth: int) -> _Number:
        """Held within [0, 1], as the clamp modifier does. NaN becomes 0."""
        may_be_nan = self.rng.random() < 0.3
        x = self.approximation(depth, may_be_nan) if may_be_nan or self.rng.random() < 0.3 else self.below(depth)
        zero, one, flags = self.constant(0.0).name, self.constant(1.0).name, "" if may_be_nan else self.flags()
        positive = self.emit(self.call("maxnum", x.name, zero, flags=flags))
        instruction = self.call("minnum", positive, one, flags=flags)
        if self.has_instruction("med3") and self.rng.random() < 0.3:
            return _Number(self.emit(self.call("amdgcn.fmed3", x.name, zero, one), instruction), 1, min(x.unit, 1))
        return _Number(self.emit(instruction), 1, min(x.unit, 1))

    def approximation(self, depth: int, may_be_nan: bool = False) -> _Number:
        rng, flags = self.rng, self.rng.choice(("", "afn")) if may_be_nan else self.flags()
        functions = ("sqrt", "rsq", "rcp") + ("exp", "log", "sin", "cos") * (self.type.bits < 64)
        function = rng.choice(functions)
        is_native = self.has_instruction(function) and rng.random() < 0.4
        if function in ("sin", "cos"):
            return self.circular(function, is_native, flags, depth)
        if function == "exp":
            x = self.whole() if self.is_judged else self.below(depth)
            plainly = self.call(self.kin("exp2", "exp", "exp10"), x.name, flags=flags)
            return _Number(self.emit(self.call("amdgcn.exp2", x.name) if is_native else plainly, plainly), 8, 1 / 16)
        power = self.power_of_four(depth, may_be_nan or function == "rcp")
        if function in ("sqrt", "log"):
            plainly = self.call("sqrt" if function == "sqrt" else self.kin("log2", "log", "log10"), power, flags=flags)
        else:
            divisor = power if function == "rcp" else self.emit(self.call("sqrt", power, flags=flags))
            plainly = self.binary("fdiv", self.constant(1.0).name, divisor, flags)
        instruction = self.call(f"amdgcn.{function}", power, flags=flags) if is_native else plainly + self.accuracy()
        return _Number(self.emit(instruction, plainly), 16 if function == "rcp" else 4, 1 / 4)

    def kin(self, exact: str, *inexact: str) -> str:
        return exact if self.is_judged else self.rng.choice((exact, *inexact))

    def circular(self, function: str, is_native: bool, flags: str, depth: int) -> _Number:
        """The hardware's is exact on quarter turns, and LLVM's on an angle of zero."""
        angle = self.whole() if self.is_judged else self.below(depth)
        if self.is_judged:
            angle = angle._replace(
                name=self.emit(self.binary("fmul", angle.name, self.constant(0.25 * is_native).name))
            )
        if not is_native:
            return _Number(self.emit(self.call(function, angle.name, flags=flags)), 1, 1)
        radians = self.emit(self.binary("fmul", angle.name, self.constant(round(2 * math.pi * 32) / 32).name))
        nearly = self.emit(self.call(function, radians))
        return _Number(self.emit(self.call(f"amdgcn.{function}", angle.name), self.call("rint", nearly)), 1, 1)
