"""The llvm.amdgcn intrinsics on one number that are more than one instruction, or are folded, against Python."""

import math
from itertools import product

import numpy as np
import pytest

from support.compiling import check, signed, to_bits, to_number
from support.float_cases import SUFFIXES, reference, special
from support.integer_cases import boundaries


def field(x, offset, count, bits, is_signed):
    offset, count = offset % bits, count % bits
    if not is_signed:
        return x >> offset & (1 << count) - 1
    return signed(signed(x, bits) >> offset & (1 << count) - 1, count) if count else 0


@pytest.mark.parametrize(("name", "bits"), list(product(("ubfe", "sbfe"), (32, 64))))
def test_bit_fields(name, bits):
    places = [(0, 0), (0, 8), (7, 1), (24, 8), (28, 8), (31, 31), (35, 4), (3, 32), (3, 40), (60, 9)]
    start = f"i{bits}: call i{bits} @llvm.amdgcn.{name}.i{bits}(i{bits} %a"
    cases = {
        f"{start}, i32 {offset}, i32 {count})": lambda a, b, c, at=(offset, count): field(a, *at, bits, name == "sbfe")
        for offset, count in places
    }
    cases[f"{start}, i32 %b, i32 %c)"] = lambda a, b, c: field(a, b, c, bits, name == "sbfe")
    check([f"i{bits}", "i32", "i32"], [(x, *place) for x, place in product(boundaries(bits), places)], cases)


def test_products_of_24_bits():
    cases = {}
    for name, extend in (("u24", lambda x: x % (1 << 24)), ("i24", lambda x: signed(x % (1 << 24), 24))):
        for type in ("i32", "i64"):
            cases[f"{type}: call {type} @llvm.amdgcn.mul.{name}.{type}(i32 %a, i32 %b)"] = lambda a, b, extend=extend: (
                extend(a) * extend(b)
            )
    check(["i32", "i32"], list(product([*boundaries(32), 1 << 23], repeat=2)), cases)


def test_sign_bits_are_counted():
    def count(a):
        return -1 if signed(a, 32) in (0, -1) else 32 - max(signed(a, 32), ~signed(a, 32)).bit_length()

    check(["i32"], [(x,) for x in boundaries(32)], {"i32: call i32 @llvm.amdgcn.sffbh.i32(i32 %a)": count})


@pytest.mark.parametrize("type", ["half", "float", "double"])
def test_a_class_mask_may_be_a_variable(type):
    smallest_normal = abs(to_number(type, special(type)[3]))

    def is_member(a, mask):
        x = to_number(type, a)
        rank = sum((abs(x) > 0, abs(x) >= smallest_normal, math.isinf(x)))
        return mask >> (1 if math.isnan(x) else 6 + rank if math.copysign(1, x) > 0 else 5 - rank) & 1

    cases = {f"i1: call i1 @llvm.amdgcn.class.{SUFFIXES[type]}({type} %a, i32 %b)": is_member}
    rows = list(product(special(type), [1 << bit for bit in range(10)]))
    check([type, "i32"], rows, cases, processors=("gfx1100", "gfx942", "gfx803"))


@pytest.mark.parametrize("type", ["float", "double"])
def test_a_clamped_reciprocal_root_stays_finite(type):
    largest = to_number(type, to_bits(type, math.inf) - 1)
    clamped = reference(type, lambda x: float(np.clip(1 / np.sqrt(x), -largest, largest)))
    cases = {f"{type}: call {type} @llvm.amdgcn.rsq.clamp.{SUFFIXES[type]}({type} %a)": clamped}
    check([type], [(to_bits(type, x),) for x in (0.0, -0.0, 0.25, 16, math.inf)], cases)
