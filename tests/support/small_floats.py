"""Random matrices of CDNA4's small floats, and their bits, by ml_dtypes."""

import ml_dtypes
import numpy as np

# In the order of their numbers in a matrix instruction.
FORMATS = {
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
}


def random_floats(random, name, *shape):
    """Multiples of 1/16 below 32, so that a double holds any sum of their products. That is every fp4, fp6 and bf6."""
    values = np.arange(1 << ml_dtypes.finfo(FORMATS[name]).bits, dtype=np.uint8).view(FORMATS[name])
    values = values[np.abs(values.astype(np.float64)) < 32]
    return random.choice(values[values.astype(np.float64) * 16 % 1 == 0], shape)


def packed(values):
    """The last axis as bytes, with the first value in the lowest bits."""
    bits = values.view(np.uint8)[..., None] >> np.arange(ml_dtypes.finfo(values.dtype).bits, dtype=np.uint8) & 1
    return np.packbits(bits.reshape(*values.shape[:-1], -1), axis=-1, bitorder="little")


def scaled(values, exponents):
    """As doubles. Each biased exponent is for 32 values along the last axis."""
    return values.astype(np.float64) * np.repeat(2.0 ** (exponents.astype(np.int64) - 127), 32, axis=-1)
