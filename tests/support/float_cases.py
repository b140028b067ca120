"""Operands for float operations, and their exact results."""

import math
from fractions import Fraction
from random import Random

import numpy as np

from support.compiling import FLUSHING, FORMATS, to_bits, to_number, width

SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
EITHER_WAY = ("up", "down")
IEEE_TYPES = [("half", ""), ("float", ""), ("float", FLUSHING), ("double", "")]


def special(type):
    unit, infinity = 1 << FORMATS[type][1], to_bits(type, math.inf)
    sizes = [0, 1, unit - 1, unit, infinity - 1, infinity, *(to_bits(type, x) for x in (0.5, 1, 2, 3))]
    return [*sizes, *(size | 1 << width(type) - 1 for size in sizes), to_bits(type, math.nan)]


def scattered(type, count, seed=0):
    rng = Random(seed)
    return [rng.getrandbits(width(type)) for _ in range(count)]


def call(name, type, *more):
    return f"{type}: call {type} @llvm.{name}.{SUFFIXES[type]}({', '.join((f'{type} %a', *more))})"


def reference(type, function, attributes=""):
    """`function` takes and gives numbers, and its result is rounded once."""

    def flush(bits):
        return bits & 1 << 31 if attributes == FLUSHING and not bits & 0x7F80_0000 else bits

    def on_bits(*row):
        with np.errstate(all="ignore"):
            number = function(*(to_number(type, flush(bits)) for bits in row))
        return None if number is None else flush(to_bits(type, number))

    return on_bits


def exact_quotient(x, y):
    is_ordinary = x and y and math.isfinite(x) and math.isfinite(y)
    return Fraction(x) / Fraction(y) if is_ordinary else float(np.float64(x) / y)
