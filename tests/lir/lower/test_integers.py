"""Integer instructions and intrinsics against Python's integers."""

import operator
from itertools import product
from random import Random

import pytest

from support.compiling import check, signed
from support.integer_cases import boundaries

WIDTHS = [1, 3, 8, 16, 24, 32, 33, 64, 65, 128]
EITHER_WAY = ("up", "down")


def binary_operations(bits):
    """By instruction, or by intrinsic with an @."""
    top, half = (1 << bits) - 1, 1 << bits - 1

    def s(x):
        return signed(x, bits)

    def clamp(x):
        return max(-half, min(x, half - 1))

    def shift(function):
        return lambda a, b: function(a, b) if b < bits else None

    return {
        "add": operator.add, "sub": operator.sub, "mul": operator.mul,
        "and": operator.and_, "or": operator.or_, "xor": operator.xor,
        "shl": shift(operator.lshift), "lshr": shift(operator.rshift), "ashr": shift(lambda a, b: s(a) >> b),
        "@umin": min, "@umax": max, "@smin": lambda a, b: min(s(a), s(b)), "@smax": lambda a, b: max(s(a), s(b)),
        "@uadd.sat": lambda a, b: min(a + b, top), "@usub.sat": lambda a, b: max(a - b, 0),
        "@sadd.sat": lambda a, b: clamp(s(a) + s(b)), "@ssub.sat": lambda a, b: clamp(s(a) - s(b)),
        "@ushl.sat": shift(lambda a, b: min(a << b, top)), "@sshl.sat": shift(lambda a, b: clamp(s(a) << b)),
    }  # fmt: skip


def binary_case(name, type, suffix, second="%b"):
    if name[0] == "@":
        return f"{type}: call {type} @llvm.{name[1:]}.{suffix}({type} %a, {type} {second})"
    return f"{type}: {name} {type} %a, {second}"


@pytest.mark.parametrize("bits", WIDTHS)
def test_binary_operations_and_comparisons(bits):
    t = f"i{bits}"
    cases = {binary_case(name, t, t): function for name, function in binary_operations(bits).items()}
    for sign, read in (("u", int), ("s", lambda x: signed(x, bits))):
        for relation in ("lt", "le", "gt", "ge", "eq" if sign == "u" else "ne"):
            compare = getattr(operator, relation)
            predicate = relation if relation in ("eq", "ne") else sign + relation
            cases[f"i1: icmp {predicate} {t} %a, %b"] = lambda a, b, f=compare, r=read: f(r(a), r(b))
        cases[f"i8: call i8 @llvm.{sign}cmp.i8.{t}({t} %a, {t} %b)"] = lambda a, b, r=read: (
            (r(a) > r(b)) - (r(a) < r(b))
        )
        for name, function in (("add", operator.add), ("sub", operator.sub), ("mul", operator.mul)):
            call = f"$r = call {{{t}, i1}} @llvm.{sign}{name}.with.overflow.{t}({t} %a, {t} %b)"
            cases[f"i1: {call}; extractvalue {{{t}, i1}} $r, 1"] = lambda a, b, f=function, r=read: (
                (exact := f(r(a), r(b))) != r(exact % (1 << bits))
            )
    amounts = [amount for amount in (5, 31, 32, 33, 63, 64, bits - 1) if amount < bits]
    check([t, t], list(product(boundaries(bits), boundaries(bits) + amounts)), cases)


@pytest.mark.parametrize("bits", WIDTHS)
def test_counts_reversals_funnels_and_extensions(bits):
    t = f"i{bits}"

    def call(name, rest=""):
        return f"{t}: call {t} @llvm.{name}.{t}({t} %a{rest})"

    cases = {
        call("ctpop"): lambda a, b: a.bit_count(),
        call("ctlz", ", i1 false"): lambda a, b: bits - a.bit_length(),
        call("cttz", ", i1 false"): lambda a, b: (a & -a).bit_length() - 1 if a else bits,
        call("ctlz", ", i1 true"): lambda a, b: bits - a.bit_length() if a else None,
        call("cttz", ", i1 true"): lambda a, b: (a & -a).bit_length() - 1 if a else None,
        call("abs", ", i1 false"): lambda a, b: abs(signed(a, bits)),
        call("bitreverse"): lambda a, b: int(f"{a:0{bits}b}"[::-1], 2),
        call("fshl", f", {t} %b, {t} %b"): lambda a, b: (a << bits | b) << b % bits >> bits,
        call("fshr", f", {t} %b, {t} %b"): lambda a, b: (a << bits | b) >> b % bits,
        call("fshl", f", {t} %a, {t} %b"): lambda a, b: (a << bits | a) << b % bits >> bits,
        f"i160: zext {t} %a to i160": lambda a, b: a,
        f"i160: sext {t} %a to i160": lambda a, b: signed(a, bits),
    }
    if bits % 16 == 0:
        cases[call("bswap")] = lambda a, b: int.from_bytes(a.to_bytes(bits // 8, "little"), "big")
    check([t, t], list(product(boundaries(bits), repeat=2)), cases)


@pytest.mark.parametrize("second", [None, (3, 3), (0xFFFF, 0xFFFF), (0x3C00, 0), (1, 0), (0xFFF0, 0xFFFF)])
def test_pairs_of_shorts(second):
    t = "<2 x i16>"
    constant = "%b" if second is None else f"<i16 {second[0]}, i16 {second[1]}>"

    def on_pairs(function):
        def both(a, b):
            halves = list(map(function, (a & 0xFFFF, a >> 16), second or (b & 0xFFFF, b >> 16)))
            return None if None in halves else halves[0] & 0xFFFF | halves[1] << 16

        return both

    cases = {binary_case(name, t, "v2i16", constant): on_pairs(f) for name, f in binary_operations(16).items()}
    cases[f"{t}: $s = call {t} @llvm.vector.reverse.v2i16({t} %a); sub {t} %a, $s"] = lambda a, b: (
        (a - (a >> 16)) & 0xFFFF | (a >> 16) - (a & 0xFFFF) << 16
    )
    rng, numbers = Random(0), [*boundaries(16), 3, 15]
    check([t, t], [[rng.choice(numbers) | rng.choice(numbers) << 16 for _ in "ab"] for _ in range(200)], cases)


def test_subvectors():
    whole, part = "<6 x i8>", "<2 x i8>"
    cases = {
        f"{part}: call {part} @llvm.vector.extract.v2i8.v6i8({whole} %a, i64 4)": lambda a, b: 0x0605,
        f"{whole}: call {whole} @llvm.vector.insert.v6i8.v2i8({whole} %a, {part} %b, i64 2)": lambda a, b: (
            0x0605BBAA0201
        ),
        f"{whole}: call {whole} @llvm.vector.reverse.v6i8({whole} %a)": lambda a, b: 0x010203040506,
    }
    check([whole, part], [(0x060504030201, 0xBBAA)], cases)


def division_cases(bits, divisor=None):
    def divide(is_signed, part):
        def function(a, b=divisor):
            a, b = (signed(a, bits), signed(b, bits)) if is_signed else (a, b)
            if b == 0 or (b == -1 and a == -(1 << bits - 1)):
                return None
            quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
            return (quotient, a - quotient * b)[part]

        return function

    second = "%b" if divisor is None else divisor
    names = ("udiv", "urem", "sdiv", "srem")
    return {f"i{bits}: {name} i{bits} %a, {second}": divide(name[0] == "s", name.endswith("rem")) for name in names}


def near_multiples(rng, bits, divisor):
    """Where an estimate that is slightly off gives another quotient."""
    limits = [1 << power for power in (20, 23, 24, bits - 1, bits, rng.randint(1, bits)) if power <= bits]
    multiples = [(limit - 1) // divisor * divisor for limit in limits]
    return [number % (1 << bits) for multiple in multiples for number in (multiple, multiple - 1, -multiple)]


@pytest.mark.parametrize("bits", [8, 16, 20, 21, 23, 24, 25, 32, 48, 64, 96, 128])
def test_division_with_the_reciprocal_a_ulp_off_either_way(bits):
    rng = Random(bits)
    divisors = [1, 2, 3, 7, (1 << bits) - 1, (1 << bits) - 3]
    divisors += [
        ((1 << power) + step) % (1 << bits) or 1 for power in (12, 23, 24, 32, bits - 1) for step in (-1, 0, 1)
    ]
    divisors += [rng.getrandbits(rng.randint(1, bits)) | 1 for _ in range(30)]
    rows = [(dividend, divisor) for divisor in divisors for dividend in near_multiples(rng, bits, divisor)]
    check([f"i{bits}"] * 2, rows, division_cases(bits), approximate=EITHER_WAY)


@pytest.mark.parametrize(("narrow", "wide"), [(16, 64), (32, 64), (32, 128), (64, 128)])
def test_a_narrow_dividend_and_a_wide_divisor(narrow, wide):
    divisors = [1, 7, (1 << narrow) - 1, 1 << narrow, (1 << narrow) + 3, 1 << wide - 1, (1 << wide - 1) + 1]
    cases = {
        f"i{wide}: $x = zext i{narrow} %a to i{wide}; {op} i{wide} $x, %b": function
        for op, function in (("udiv", lambda a, b: a // b), ("urem", lambda a, b: a % b))
    }
    check([f"i{narrow}", f"i{wide}"], [(a, b) for a in boundaries(narrow) for b in divisors], cases)


@pytest.mark.parametrize("bits", [8, 16, 24, 32, 64, 128])
def test_division_by_constants(bits):
    rng, top = Random(bits), 1 << bits
    divisors = (
        [7, 10, top - 7] if bits > 64 else [1, 2, 3, 7, 14, 64, 641 % top, top // 2 - 1, top // 2, top - 7, top - 4]
    )
    cases = {case: function for divisor in divisors for case, function in division_cases(bits, divisor).items()}
    dividends = {number for divisor in divisors for number in near_multiples(rng, bits, divisor)}
    check([f"i{bits}"], [(number,) for number in sorted(dividends.union(boundaries(bits)))], cases)


def test_sliding_sums_of_differences():
    def sums(size, is_masked):
        def compute(window, reference, total):
            bytes_, wanted, result = window.to_bytes(8, "little"), reference.to_bytes(4, "little"), 0
            for at in range(4):
                pairs = zip(bytes_[at : at + 4], wanted, strict=True)
                distance = sum(abs(x - y) for x, y in pairs if y or not is_masked)
                result |= ((total >> size * at) + distance) % (1 << size) << size * at
            return result

        return compute

    narrow = "i64: $s = trunc i128 %c to i64; call i64 @llvm.amdgcn.{}.pk.u16.u8(i64 %a, i32 %b, i64 $s)"
    wide = "V: $s = bitcast i128 %c to V; call V @llvm.amdgcn.mqsad.u32.u8(i64 %a, i32 %b, V $s)"
    wide = wide.replace("V", "<4 x i32>")
    cases = {narrow.format("qsad"): sums(16, False), narrow.format("mqsad"): sums(16, True), wide: sums(32, True)}
    rows = [(0x80FF_0102_7F00_C310, reference, 7 << 96 | 5 << 48 | 3) for reference in (0, 0x00FE_0081, 0x1234_5678)]
    check(["i64", "i32", "i128"], rows, cases, processors=("gfx700", "gfx942", "gfx1100"))


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_exact_division_by_a_power_of_two(bits):
    cases = {
        f"i{bits}: udiv exact i{bits} %a, 8": lambda a: a // 8,
        f"i{bits}: sdiv exact i{bits} %a, 8": lambda a: signed(a, bits) // 8,
    }
    check([f"i{bits}"], [(x & -8,) for x in boundaries(bits)], cases)
