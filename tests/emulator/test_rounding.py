"""Compares rounded arithmetic with exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from wavesmith.emulator.arithmetic.rounding import DOWN, NEAREST, TOWARD_ZERO, UP, fma


def rounded(exact, dtype, direction):
    limits, magnitude = np.finfo(dtype), abs(exact)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > magnitude
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    outward = direction == (UP if exact > 0 else DOWN)
    result = unit * (
        round(magnitude / unit) if direction == NEAREST else -(-magnitude // unit) if outward else magnitude // unit
    )
    if result > float(limits.max):
        result = np.inf if outward or direction == NEAREST else limits.max
    return dtype(float(result) if exact > 0 else -float(result))


def awkward_operands(dtype, count):
    """Few bits set, so that ties are common, with exponents that bring the product near the addend."""
    random, limits = np.random.default_rng(1), np.finfo(dtype)

    def numbers(exponents):
        fractions = 1 + (
            random.choice([-1, 0, 1], (2, count)) * 2.0 ** -random.integers(2, limits.nmant + 1, (2, count))
        )
        fractions = np.where(random.random(count) < 0.2, 1 + random.random(count), fractions.sum(axis=0) / 2)
        exponents = np.clip(exponents, limits.minexp - limits.nmant, limits.maxexp - 2)
        return (np.ldexp(fractions, exponents) * random.choice([-1, 1], count)).astype(dtype)

    ends = random.choice([limits.minexp - limits.nmant, limits.minexp, 0, limits.maxexp], count)
    product = ends + random.integers(-4, 5, count)
    first = product // 2 + random.integers(-8, 9, count)
    gaps = random.integers(-4, 5, count) * (limits.nmant + 1) + random.integers(-1, 2, count)
    return numbers(first), numbers(product - first), numbers(product + gaps)


@pytest.mark.parametrize("direction", [NEAREST, UP, DOWN, TOWARD_ZERO])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_fma_rounds_once(dtype, direction):
    with np.errstate(all="ignore"):
        a, b, c = awkward_operands(dtype, 2000)
        found = np.concatenate([fma(direction, *(part[i : i + 4] for part in (a, b, c))) for i in range(0, 2000, 4)])
        for x, y, z, result in zip(a.tolist(), b.tolist(), c.tolist(), found, strict=True):
            exact = Fraction(x) * Fraction(y) + Fraction(z)
            zero = dtype(-0.0 if direction == DOWN else 0.0)
            assert result.tobytes() == (rounded(exact, dtype, direction) if exact else zero).tobytes(), (x, y, z)


@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        (2.0**-24 * (1 + 2.0**-20), 1 - 2.0**-20, 1 + 2.0**-23, 1 + 2.0**-23),
        (2.0**-75 * (1 + 2.0**-20), 2.0**-75 * (1 - 2.0**-20), 2.0**-127 + 2.0**-149, 2.0**-127 + 2.0**-149),
    ],
)
def test_a_sum_just_short_of_a_tie_is_not_rounded_twice(a, b, c, expected):
    with np.errstate(all="ignore"):
        assert fma(NEAREST, *(np.full((1, 1), part, np.float32) for part in (a, b, c))).item() == expected


@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        (1e300, 1e300, -np.inf, -np.inf),
        (-0.0, 1e300, -0.0, -0.0),
        (0.0, 1e300, 5e-324, 5e-324),
        (1e308, 2.0, -1e308, 1e308),
    ],
)
def test_fma_of_extreme_doubles(a, b, c, expected):
    with np.errstate(all="ignore"):
        found = fma(NEAREST, *(np.full((1, 1), part) for part in (a, b, c)))
    assert found.tobytes() == np.float64(expected).tobytes()
