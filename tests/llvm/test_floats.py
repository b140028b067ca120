import random
from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest

from wavesmith.llvm import types
from wavesmith.llvm.floats import float_bits, widened

FORMATS = [
    (types.HALF, np.float16),
    (types.BFLOAT, ml_dtypes.bfloat16),
    (types.FLOAT, np.float32),
    (types.DOUBLE, np.float64),
]


def patterns(type):
    rng = random.Random(type.name)
    return [0, 1, 2, type.mask, 1 << (type.bits - 1), *(rng.getrandbits(type.bits) for _ in range(500))]


def value_of(bits, dtype):
    with np.errstate(invalid="ignore"):
        return float(np.array(bits, f"u{np.dtype(dtype).itemsize}").view(dtype))


@pytest.mark.parametrize(("type", "dtype"), FORMATS)
def test_every_spelling_of_a_value_gives_its_bits(type, dtype):
    for bits in patterns(type):
        value = value_of(bits, dtype)
        spellings = [f"f0x{bits:0{type.bits // 4}X}", f"0x{widened(bits, type):016X}"]
        if np.isfinite(value):
            assert widened(bits, type) == np.float64(value).view(np.uint64)
            spellings += [f"{value:.17e}", value.hex()]
        assert [float_bits(spelling, type) for spelling in spellings] == [bits] * len(spellings)


@pytest.mark.parametrize(("type", "dtype"), FORMATS[:3])
def test_a_decimal_is_rounded_once_with_ties_to_even(type, dtype):
    for bits in patterns(type):
        middle = (value_of(bits, dtype) + value_of((bits + 1) & type.mask, dtype)) / 2
        if np.isfinite(middle):
            digits, exponent = f"{Decimal(middle):.150e}".split("e")
            assert float_bits(f"{digits}e{exponent}", type) == bits + bits % 2
            assert float_bits(f"{digits}1e{exponent}", type) == bits + 1


@pytest.mark.parametrize("literal", ["1.0e39", "0x3FB999999999999A", "0xH3C00", "f0x3C00", "1", "+snan(0x0)", "1.0.0"])
def test_what_a_float_cannot_hold_is_refused(literal):
    assert float_bits(literal, types.FLOAT) is None
