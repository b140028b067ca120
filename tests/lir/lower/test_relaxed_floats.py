"""What fast-math flags and `!fpmath` allow has no one right answer on most numbers, so bounds judge it here."""

import math
from itertools import product
from random import Random

import numpy as np
import pytest

from support.compiling import FLUSHING, check, to_bits
from support.float_cases import EITHER_WAY, IEEE_TYPES, SUFFIXES, call, exact_quotient, reference, special

ONE_ULP, OPENCL = ", !fpmath !{float 1.0}", ", !fpmath !{float 2.5}"


def moderate(type, count, seed):
    rng = Random(seed)
    return [to_bits(type, rng.choice((-1, 1)) * 2 ** rng.uniform(-6, 6)) for _ in range(count)]


@pytest.mark.parametrize(("type", "attributes"), IEEE_TYPES)
@pytest.mark.parametrize(
    ("flags", "accuracy"), [("afn", ""), ("arcp", ""), ("fast", ""), ("", ONE_ULP), ("", OPENCL), ("arcp", ONE_ULP)]
)
def test_relaxed_division(type, attributes, flags, accuracy):
    functions = {
        "%a, %b": exact_quotient,
        "1.0, %b": lambda x, y: 1 / y,
        "-1.0, %b": lambda x, y: -1 / y,
        "%a, 3.0": lambda x, y: x / 3,
    }
    cases = {
        f"{type}: fdiv {flags} {type} {operands}{accuracy}": reference(type, function)
        for operands, function in functions.items()
    }
    rows = list(zip(moderate(type, 200, 1), moderate(type, 200, 2), strict=True))
    check([type, type], rows, cases, ulps=3, attributes=attributes, approximate=EITHER_WAY)


@pytest.mark.parametrize(("accuracy", "ulps"), [(ONE_ULP, 1), (OPENCL, 3)])
def test_a_bound_on_the_error_holds_for_denormals_too(accuracy, ulps):
    numbers = [*special("float"), *(to_bits("float", x) for x in (3e-39, -7e-39, 1e-42, 1e38, -3e38))]
    cases = {
        f"float: fdiv float %a, %b{accuracy}": reference("float", exact_quotient),
        f"float: fdiv float 1.0, %b{accuracy}": reference("float", lambda x, y: exact_quotient(1.0, y)),
        f"{call('sqrt', 'float')}{accuracy}": reference("float", lambda x, y: float(np.sqrt(x))),
    }
    check(["float", "float"], list(product(numbers, repeat=2)), cases, ulps=ulps)


@pytest.mark.parametrize(("type", "attributes"), IEEE_TYPES)
def test_division_by_a_power_of_two_is_exact(type, attributes):
    cases = {
        f"{type}: fdiv {type} %a, {divisor}": reference(type, lambda x, divisor=divisor: x / divisor, attributes)
        for divisor in (0.25, -2.0, 1024.0)
    }
    check([type], [(bits,) for bits in special(type) + moderate(type, 50, 0)], cases, attributes=attributes)


@pytest.mark.parametrize(("type", "attributes"), IEEE_TYPES)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_reciprocal_of_a_root(type, attributes, sign):
    root = f"$r = call contract afn {type} @llvm.sqrt.{SUFFIXES[type]}({type} %a)"
    cases = {
        f"{type}: {root}; fdiv contract afn {type} {sign}, $r": reference(type, lambda x: sign / np.sqrt(x)),
    }
    check([type], [(bits,) for bits in moderate(type, 200, 3)], cases, ulps=4, attributes=attributes)


@pytest.mark.parametrize("attributes", ["", FLUSHING])
@pytest.mark.parametrize(("flags", "ulps"), [("afn", 16), ("ninf", 3)])
def test_relaxed_exponentials_and_logarithms(attributes, flags, ulps):
    functions = {"exp": math.exp, "exp10": lambda x: 10**x, "log": math.log, "log10": math.log10}
    cases = {
        call(name, "float").replace("call", f"call {flags}"): reference("float", function)
        for name, function in functions.items()
    }
    rows = [(to_bits("float", x),) for x in np.linspace(0.01, 4, 200).tolist()]
    check(["float"], rows, cases, ulps=ulps, attributes=attributes)


@pytest.mark.parametrize("type", ["half", "float", "double"])
def test_signs_fold(type):
    fabs = f"call {type} @llvm.fabs.{SUFFIXES[type]}({type} $n)"
    cases = {
        f"{type}: fmul nsz {type} %a, -1.0": reference(type, lambda x: -x),
        f"{type}: $n = fneg {type} %a; fneg {type} $n": reference(type, lambda x: x),
        f"{type}: $n = fneg {type} %a; {fabs}": reference(type, abs),
    }
    check([type], [(bits,) for bits in moderate(type, 20, 4)], cases)


@pytest.mark.parametrize("mcpu", ["gfx600", "gfx700"])
@pytest.mark.parametrize(
    ("name", "type", "of_zero", "of_minus_four", "of_four"),
    [
        ("rsq.clamp.f32", "float", float(np.finfo(np.float32).max), math.nan, 0.5),
        ("rsq.clamp.f64", "double", float(np.finfo(np.float64).max), math.nan, 0.5),
        ("log.clamp.f32", "float", float(np.finfo(np.float32).min), math.nan, 2.0),
        ("rsq.legacy", "float", 0.0, math.nan, 0.5),
        ("rcp.legacy", "float", 0.0, -0.25, 0.25),
    ],
)
def test_clamped_and_legacy_approximations_lose_infinity_but_not_nan(mcpu, name, type, of_zero, of_minus_four, of_four):
    rows = [(to_bits(type, x),) for x in (0.0, -4.0, 4.0, math.nan)]
    results = dict(zip(rows, (to_bits(type, y) for y in (of_zero, of_minus_four, of_four, math.nan)), strict=True))
    cases = {f"{type}: call {type} @llvm.amdgcn.{name}({type} %a)": lambda *row: results[row]}
    check([type], rows, cases, processors=(mcpu,))
