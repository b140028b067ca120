"""Conversions and correctly rounded operations against exact fractions, and approximations against Python's."""

import math
from fractions import Fraction
from itertools import product
from random import Random

import numpy as np
import pytest

import wavesmith
from support.compiling import FORMATS, check, evaluate, signed, to_bits, to_number, width
from support.float_cases import EITHER_WAY, IEEE_TYPES, SUFFIXES, call, exact_quotient, reference, scattered, special


@pytest.mark.parametrize(("type", "attributes"), IEEE_TYPES)
def test_division_is_correctly_rounded(type, attributes):
    rows = [*product(special(type), repeat=2), *zip(scattered(type, 250, 1), scattered(type, 250, 2), strict=True)]
    rng, precision = Random(3), FORMATS[type][1] + 1
    while len(rows) < 1000:  # Quotients as near to a tie as they come.
        divisor = rng.getrandbits(precision) | 1 << precision - 1 | 1
        rest = rng.choice((-1, 1))
        tie = rest * pow(divisor, -1, 2 << precision) % (2 << precision)
        dividend = (tie * divisor - rest) >> precision + 1
        rows.append((to_bits(type, dividend), to_bits(type, divisor)))
    cases = {f"{type}: fdiv {type} %a, %b": reference(type, exact_quotient, attributes)}
    check([type, type], rows, cases, attributes=attributes, approximate=EITHER_WAY)


@pytest.mark.parametrize(("type", "attributes"), IEEE_TYPES)
def test_square_root_is_correctly_rounded(type, attributes):
    """A double has so many more digits that rounding its root again is harmless. The hardware's half is exact."""
    one, unit = to_bits(type, 1), 1 << FORMATS[type][1]
    near_squares = [one + power * unit + step for power in (0, 1, 2) for step in range(-20, 20)]
    numbers = special(type) + near_squares + [bits >> 1 for bits in scattered(type, 700)] + list(range(2, 100))
    cases = {call("sqrt", type): reference(type, lambda x: float(np.sqrt(x)), attributes)}
    directions = ("nearest",) if type == "half" else EITHER_WAY
    check([type], [(bits,) for bits in numbers], cases, attributes=attributes, approximate=directions)


@pytest.mark.parametrize(("type", "attributes"), [*IEEE_TYPES, ("bfloat", "")])
def test_remainder_is_exact(type, attributes):
    rows = [*product(special(type), repeat=2), *zip(scattered(type, 200, 1), scattered(type, 200, 2), strict=True)]
    if attributes:  # An operand that comes back as it is need not be flushed.
        rows = [row for row in rows if row[0] & 0x7F80_0000]
    cases = {f"{type}: frem {type} %a, %b": reference(type, lambda x, y: float(np.fmod(x, y)), attributes)}
    check([type, type], rows, cases, attributes=attributes, approximate=("up",))


@pytest.mark.parametrize("type", FORMATS)
def test_rounding_to_whole_numbers(type):
    def half_away(x):
        return math.copysign(math.floor(abs(Fraction(x)) + Fraction(1, 2)), x) if math.isfinite(x) else x

    functions = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint, "round": half_away}
    cases = {call(name, type): reference(type, function) for name, function in functions.items()}
    pair = f"{{{type}, {type}}}"
    for part in range(2):
        code = f"{type}: $r = call {pair} @llvm.modf.{SUFFIXES[type]}({type} %a); extractvalue {pair} $r, {part}"
        cases[code] = reference(type, lambda x, part=part: math.modf(x)[part])
    ties = [to_bits(type, x) for x in (0.5, -0.5, 1.5, 2.5, -2.5, 2 ** FORMATS[type][1] - 0.5)]
    numbers = special(type) + [bits + step for bits in ties for step in (-1, 0, 1)]
    check([type], [(bits,) for bits in numbers], cases)


@pytest.mark.parametrize("source", FORMATS)
def test_conversions_among_floats_round_once(source):
    cases, numbers = {}, special(source) + scattered(source, 50)
    for target in FORMATS:
        if width(target) == width(source):
            continue
        op = "fpext" if width(target) > width(source) else "fptrunc"
        cases[f"{target}: {op} {source} %a to {target}"] = lambda a, t=target: to_bits(t, to_number(source, a))
        if op == "fpext":
            continue
        for mode in ("tonearest", "towardzero", "upward", "downward"):
            name = f"llvm.fptrunc.round.{SUFFIXES[target]}.{SUFFIXES[source]}"
            code = f'{target}: call {target} @{name}({source} %a, metadata !"round.{mode}")'
            cases[code] = lambda a, t=target, mode=mode: to_bits(t, to_number(source, a), mode)
        for bits in special(target) + scattered(target, 10):
            low, high = to_number(target, bits), to_number(target, bits ^ 1)
            if low and math.isfinite(low + high):
                numbers += [to_bits(source, x) + step for x in (low, (low + high) / 2) for step in (-1, 0, 1)]
    if width(source) > 16:
        suffix = SUFFIXES[source]
        there = f"$h = call i16 @llvm.convert.to.fp16.{suffix}({source} %a)"
        cases[f"{source}: {there}; call {source} @llvm.convert.from.fp16.{suffix}(i16 $h)"] = reference(
            source, lambda x: to_number("half", to_bits("half", x))
        )
    check([source], [(bits,) for bits in numbers], cases)


@pytest.mark.parametrize("bits", [1, 8, 25, 32, 40, 64, 128])
def test_integers_to_floats_round_once(bits):
    numbers = {0, 1, (1 << bits) - 1, 65519, 65520}
    for top, precision in product((bits - 1, bits - 2, 31, 53, 63), (8, 11, 24, 53)):
        if precision <= top < bits:
            ties = [(1 << top) + (odd << top - precision) for odd in (1, 3)]
            numbers.update(sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1))
    cases = {}
    for type in FORMATS:
        cases[f"{type}: uitofp i{bits} %a to {type}"] = lambda a, t=type: to_bits(t, a)
        cases[f"{type}: sitofp i{bits} %a to {type}"] = lambda a, t=type: to_bits(t, signed(a, bits))
    check([f"i{bits}"], [(number % (1 << bits),) for number in sorted(numbers)], cases)


@pytest.mark.parametrize("type", FORMATS)
def test_floats_to_integers(type):
    def convert(low, high, saturates):
        def function(bits):
            x = to_number(type, bits)
            whole = int(x) if math.isfinite(x) else x
            if saturates:
                return 0 if math.isnan(x) else max(low, min(whole, high))
            return whole if low <= whole <= high else None

        return function

    cases = {}
    for bits, sign in product((1, 8, 32, 33, 64, 128), "su"):
        limits = (-(1 << bits - 1), (1 << bits - 1) - 1) if sign == "s" else (0, (1 << bits) - 1)
        cases[f"i{bits}: fpto{sign}i {type} %a to i{bits}"] = convert(*limits, False)
        cases[f"i{bits}: call i{bits} @llvm.fpto{sign}i.sat.i{bits}.{SUFFIXES[type]}({type} %a)"] = convert(
            *limits, True
        )
    powers = [to_bits(type, sign << power) for power in (0, 7, 8, 31, 32, 33, 63, 64, 96, 127, 128) for sign in (1, -1)]
    check([type], [(bits,) for bits in special(type) + [x + step for x in powers for step in (-1, 0, 1)]], cases)


def test_pairs_of_halves_take_the_number_and_not_the_nan():
    def on_pairs(function):
        half = reference("half", function)
        return lambda a, b: half(a & 0xFFFF, b & 0xFFFF) | half(a >> 16, b >> 16) << 16

    t, numbers = "<2 x half>", [0x3C00, 0xC000, 0x0001, 0x7C00, 0xFBFF]
    cases = {
        f"{t}: call {t} @llvm.minnum.v2f16({t} %a, {t} %b)": on_pairs(lambda x, y: float(np.fmin(x, y))),
        f"{t}: call {t} @llvm.maximumnum.v2f16({t} %a, {t} %b)": on_pairs(lambda x, y: float(np.fmax(x, y))),
        f"{t}: $m = call {t} @llvm.maxnum.v2f16({t} %a, {t} zeroinitializer); "
        f"call {t} @llvm.minnum.v2f16({t} $m, {t} <half 1.0, half 0.0>)": lambda a, b: reference(
            "half", lambda x: float(np.fmin(np.fmax(x, 0), 1))
        )(a & 0xFFFF),
    }
    rows = [(x | y << 16, z | z << 16) for x, y in product([*numbers, 0x7E00, 0x7D00], repeat=2) for z in numbers]
    check([t, t], rows, cases)


@pytest.mark.parametrize(("type", "attributes"), IEEE_TYPES[:3])
def test_exponentials_and_logarithms_are_within_three_ulps(type, attributes):
    functions = {
        "exp": np.exp, "exp2": np.exp2, "exp10": lambda x: np.power(10.0, x),
        "log": np.log, "log2": np.log2, "log10": np.log10,
    }  # fmt: skip
    cases = {call(name, type): reference(type, function, attributes) for name, function in functions.items()}
    rng = Random(0)
    numbers = [to_bits(type, rng.uniform(-reach, reach)) for reach in (1, 20, 50, 160) for _ in range(120)]
    numbers += special(type) + scattered(type, 300) + [to_bits(type, 1) + step for step in range(-9, 9)]
    check([type], [(bits,) for bits in numbers], cases, ulps=3, attributes=attributes, approximate=EITHER_WAY)


@pytest.mark.parametrize("type", ["half", "float"])
def test_powers_have_the_special_values_and_signs_of_c(type):
    """The error of exp2(y log2 x) grows with the exponent of the result, which is small or out of range here."""
    ordinary = [to_bits(type, x) for x in (0.0, 0.5, 1, 1.5, 2, 3, math.inf, math.nan)]
    ordinary += [bits | 1 << width(type) - 1 for bits in ordinary]
    cases = {call("pow", type, f"{type} %b"): reference(type, np.float_power)}
    check([type, type], list(product(ordinary, repeat=2)), cases, ulps=8)

    def power(a, exponent):
        return reference(type, lambda x: np.power(x, signed(exponent, 16)))(a)

    name = f"{type}: call {type} @llvm.powi.{SUFFIXES[type]}.i16({type} %a, i16"
    cases = {f"{name} %b)": power, f"{name} -3)": lambda a, b: power(a, 0xFFFD), f"{name} 0)": lambda a, b: power(a, 0)}
    check([type, "i16"], list(product(ordinary, (0, 1, 2, 3, 0xFFFF, 0xFFFC))), cases, ulps=8)


@pytest.mark.parametrize(("type", "error"), [("half", 2.0**-8), ("float", 2.0**-20)])
def test_sine_and_cosine_have_a_small_absolute_error(type, error):
    pair = f"{{{type}, {type}}}"
    both = f"{type}: $r = call {pair} @llvm.sincos.{SUFFIXES[type]}({type} %a); extractvalue {pair} $r"
    numbers = [to_bits(type, x) for x in (*np.linspace(-6.3, 6.3, 301).tolist(), math.inf, math.nan)]
    cases = [call("sin", type), call("cos", type), f"{both}, 0", f"{both}, 1"]
    with np.errstate(invalid="ignore"):
        wanted = [function([to_number(type, bits) for bits in numbers]) for function in (np.sin, np.cos) * 2]
    for label, columns in evaluate([type], [(bits,) for bits in numbers], cases):
        found = [[to_number(type, bits) for bits in column] for column in columns]
        np.testing.assert_allclose(found, wanted, rtol=0, atol=error, err_msg=label)


@pytest.mark.parametrize(
    "instruction",
    [
        "call double @llvm.sin.f64(double %x)",
        "call float @llvm.powi.f32.i64(float 2.0, i64 4294967296)",
        'call half @llvm.fptrunc.round.f16.f64(double %x, metadata !"round.dynamic")',
        "call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> zeroinitializer, i64 4)",
    ],
)
def test_what_cannot_be_computed_is_a_located_error(instruction):
    with pytest.raises(wavesmith.CompileError, match=r":2:1: error: .* is not supported"):
        wavesmith.compile(f"define void @f(double %x) {{\n%r = {instruction}\nret void\n}}", mcpu="gfx1100")


@pytest.mark.parametrize(("type", "bits"), [("half", 32), ("float", 64), ("double", 64)])
def test_an_exponent_wider_than_the_hardwares_saturates(type, bits):
    def scaled(a, exponent):
        return reference(type, lambda x: float(np.ldexp(x, max(min(signed(exponent, bits), 5000), -5000))))(a)

    exponents = [number % (1 << bits) for size in (0, 3, 1 << bits // 2, 1 << bits - 2) for number in (size, -size)]
    cases = {f"{type}: call {type} @llvm.ldexp.{SUFFIXES[type]}.i{bits}({type} %a, i{bits} %b)": scaled}
    check([type, f"i{bits}"], list(product(special(type), exponents)), cases)


@pytest.mark.parametrize("type", ["half", "bfloat", "float", "double"])
def test_two_tests_for_nan_are_joined(type):
    def has_nan(*row):
        return any(math.isnan(to_number(type, bits)) for bits in row)

    tests = "i1: $a = fcmp {0} {1} %a, 0.0; $b = fcmp {0} {1} %b, 0.0; {2} i1 $a, $b"
    cases = {tests.format("uno", type, "or"): has_nan, tests.format("ord", type, "and"): lambda *row: not has_nan(*row)}
    check([type, type], list(product(special(type), repeat=2)), cases)


@pytest.mark.parametrize("type", ["half", "float"])
def test_pairs_with_negated_swapped_and_repeated_halves(type):
    pair, bits = f"<2 x {type}>", width(type)

    def case(first, second, use="bitcast {0} $m to {0}"):
        steps = f"$x = fneg {type} %a; $y = fneg {type} %b; $p = insertelement {pair} poison, {type} {first}, i32 0"
        steps += f"; $q = insertelement {pair} $p, {type} {second}, i32 1; $m = fmul {pair} $q, %c"
        return f"{steps}; {use.format(pair)}"

    def halves(c):
        return to_number(type, c % (1 << bits)), to_number(type, c >> bits)

    def product_of(choose):
        def function(a, b, c):
            low, high = choose(to_number(type, a), to_number(type, b), *halves(c))
            return to_bits(type, low * halves(c)[0]) | to_bits(type, high * halves(c)[1]) << bits

        return function

    swapped = f"{pair}: $s = shufflevector {pair} %c, {pair} poison, <2 x i32> <i32 1, i32 0>; fmul {pair} $s, %c"
    cases = {
        f"{pair}: {case('$x', '$y')}": product_of(lambda a, b, c, d: (-a, -b)),
        f"{pair}: {case('$x', '%a')}": product_of(lambda a, b, c, d: (-a, a)),
        f"{pair}: {case('%b', '%b')}": product_of(lambda a, b, c, d: (b, b)),
        swapped: product_of(lambda a, b, c, d: (d, c)),
        f"{type}: {case('$y', '$x', 'extractelement {0} $m, i32 1')}": lambda *row: (
            product_of(lambda a, b, c, d: (-b, -a))(*row) >> bits
        ),
    }
    rows = [(to_bits(type, n), to_bits(type, 7 - 2 * n), to_bits(type, 3) | to_bits(type, -n) << bits) for n in (1, 5)]
    check([type, type, pair], rows, cases)


def test_a_fused_bfloat_product_rounds_once():
    """Each product lies halfway between two bfloats, and the addend is too small for a float to keep."""
    factors = [(17.0, 17.0), (19.0, 17.0), (-17.0, 17.0), (17 * 2.0**-40, -19.0), (17 * 2.0**100, 17 * 2.0**19)]
    addends = [0.0, 2.0**-100, -(2.0**-100), 2.0**-133, 1.0, -3 * 2.0**-17, 2.0**40, -1.5 * 2.0**127]
    rows = [tuple(to_bits("bfloat", each) for each in (x, y, z)) for x, y in factors for z in addends]

    def fused(*row):
        x, y, z = (Fraction(to_number("bfloat", bits)) for bits in row)
        return to_bits("bfloat", x * y + z)

    check(["bfloat"] * 3, rows, {"bfloat: call bfloat @llvm.fma.bf16(bfloat %a, bfloat %b, bfloat %c)": fused})
