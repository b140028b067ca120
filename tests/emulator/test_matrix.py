"""Matrix instructions against NumPy's product, with each element placed as AMD's manuals say."""

import ml_dtypes
import numpy as np
import pytest

from support.emulating import CDNA2, CDNA3, RDNA3, RDNA4, execute
from support.matrix_places import in_blocks, repeated, spread, square, tall

F16, F32, F64, I8, I32, BF16 = np.float16, np.float32, np.float64, np.int8, np.int32, ml_dtypes.bfloat16


def multiply(instruction, mcpu, lanes, shape, types, factor_place, result_place, modifiers=""):
    """A place maps a lane and an item to a block, a row of A (or column of B) and k, or to a block, row and column."""
    (blocks, size, depth, factor_items), random = shape, np.random.default_rng(0)
    a, b = random.integers(-4, 5, (2, blocks, size, depth))
    c = random.integers(-9, 10, (blocks, size, size))
    factors = factor_place(*np.mgrid[:lanes, :factor_items])
    results = result_place(*np.mgrid[:lanes, : c.size // lanes])
    inputs, operands = {}, []
    for first, matrix, dtype in ((2, a[factors], types[0]), (10, b[factors], types[0]), (18, c[results], types[1])):
        dwords = np.ascontiguousarray(matrix).astype(dtype).view(np.uint32).T
        inputs |= {f"v{first + index}": dword for index, dword in enumerate(dwords)}
        operands.append(f"v[{first}:{first + len(dwords) - 1}]")
    outputs = [f"v{18 + index}" for index in range(len(dwords))]
    found = execute(f"{instruction} {', '.join([operands[2], *operands])} {modifiers}", inputs, outputs, mcpu, lanes)
    return np.stack(list(found.values()), axis=1).view(types[1]).astype(float), a, b.swapaxes(1, 2), c, results


@pytest.mark.parametrize(
    "case",
    [
        ("v_mfma_f32_32x32x8_f16", CDNA3, 64, (1, 32, 8, 4), (F16, F32), spread(32, 4), tall),
        ("v_mfma_f32_16x16x16bf16_1k", CDNA2, 64, (1, 16, 16, 4), (BF16, F32), spread(16, 4), square),
        ("v_mfma_f32_16x16x4_f32", CDNA3, 64, (1, 16, 4, 1), (F32, F32), spread(16, 1), square),
        ("v_mfma_i32_16x16x32_i8", CDNA3, 64, (1, 16, 32, 8), (I8, I32), spread(16, 8), square),
        ("v_mfma_f32_16x16x32_fp8_fp8", CDNA3, 64, (1, 16, 32, 8), (ml_dtypes.float8_e4m3fnuz, F32), spread(16, 8),
         square),
        ("v_mfma_f32_32x32x1_2b_f32", CDNA3, 64, (2, 32, 1, 1), (F32, F32), in_blocks(32), tall),
        ("v_mfma_f32_16x16x4_4b_f16", CDNA3, 64, (4, 16, 4, 4), (F16, F32), in_blocks(16), square),
        ("v_mfma_f32_4x4x4_16b_f16", CDNA3, 64, (16, 4, 4, 4), (F16, F32), in_blocks(4),
         lambda n, i: (n // 4, i, n % 4)),
        ("v_mfma_f64_16x16x4_f64", CDNA3, 64, (1, 16, 4, 1), (F64, F64), spread(16, 1),
         lambda n, i: (0, 4 * i + n // 16, n % 16)),
        ("v_wmma_f32_16x16x16_f16", RDNA3, 32, (1, 16, 16, 16), (F16, F32), repeated,
         lambda n, i: (0, 2 * i + n // 16, n % 16)),
        ("v_wmma_i32_16x16x16_iu8", RDNA3, 64, (1, 16, 16, 16), (I8, I32), repeated,
         lambda n, i: (0, 4 * i + n // 16, n % 16), "neg_lo:[1,1,0]"),
        ("v_wmma_f16_16x16x16_f16", RDNA4, 32, (1, 16, 16, 8), (F16, F16), spread(16, 8),
         lambda n, i: (0, n // 16 * 8 + i, n % 16)),
        ("v_wmma_f32_16x16x16_bf16", RDNA4, 64, (1, 16, 16, 4), (BF16, F32), spread(16, 4),
         lambda n, i: (0, n // 32 * 4 + n // 16 % 2 * 8 + i, n % 16)),
    ],
    ids=lambda case: case[0],
)  # fmt: skip
def test_product(case):
    found, a, b, c, results = multiply(*case)
    np.testing.assert_array_equal(found, (a @ b + c)[results])


def test_blocks_can_be_broadcast():
    case = ("v_mfma_f32_32x32x1_2b_f32", CDNA3, 64, (2, 32, 1, 1), (F32, F32), in_blocks(32), tall)
    found, a, b, c, results = multiply(*case, "cbsz:1 abid:1 blgp:1")
    np.testing.assert_array_equal(found, (a[1] @ b[0] + c)[results])


@pytest.mark.parametrize(
    ("instruction", "size", "types", "place", "modifiers", "first_bit"),
    [
        ("v_smfmac_f32_16x16x32_f16 v[18:21]", 16, (F16, F32), square, "abid:3", 24),
        ("v_smfmac_f32_32x32x16_bf16 v[18:33]", 32, (BF16, F32), tall, "cbsz:1 abid:2", 0),
        ("v_smfmac_i32_16x16x64_i8 v[18:21]", 16, (I8, I32), square, "abid:3", 16),
        ("v_smfmac_f32_32x32x32_bf8_bf8 v[18:33]", 32, (ml_dtypes.float8_e5m2fnuz, F32), tall, "", 0),
    ],
)
def test_sparse_product(instruction, size, types, place, modifiers, first_bit):
    random, items = np.random.default_rng(0), 16 // np.dtype(types[0]).itemsize
    a, b = random.integers(1, 5, (2, 1, size, items * 64 // size))
    c = random.integers(-9, 10, (1, size, size))
    a *= random.permuted(np.tile([0, 0, 1, 1], (a.size // 4, 1)), axis=1).reshape(a.shape)
    factors, results = spread(size, items)(*np.mgrid[:64, :items]), place(*np.mgrid[:64, : c.size // 64])
    dense = a[factors]
    places = np.nonzero(dense)[1].reshape(64, -1) % 4
    inputs = {"v1": (places << first_bit + 2 * np.arange(items // 2)).sum(axis=1)}
    for first, matrix, dtype in (
        (2, dense[dense != 0], types[0]),
        (10, b[factors], types[0]),
        (18, c[results], types[1]),
    ):
        dwords = matrix.reshape(64, -1).astype(dtype).view(np.uint32).T
        inputs |= {f"v{first + index}": dword for index, dword in enumerate(dwords)}
    outputs = [f"v{18 + index}" for index in range(len(dwords))]
    found = execute(f"{instruction}, v[2:3], v[10:13], v1 {modifiers}", inputs, outputs, CDNA3)
    np.testing.assert_array_equal(np.stack(list(found.values()), 1).view(types[1]), (a @ b.swapaxes(1, 2) + c)[results])


def test_rdna3_writes_halves_where_op_sel_says():
    ones = {f"v{2 + index}": 0x3C003C00 for index in range(8)}
    totals = {f"v{10 + index}": 0x40000007 for index in range(8)}
    body = "v_wmma_f16_16x16x16_f16 v[10:17], v[2:9], v[2:9], v[10:17] op_sel:[0,0,1]"
    assert (execute(body, ones | totals, ["v17"])["v17"] == 0x4C800007).all()


@pytest.mark.parametrize(
    ("mcpu", "instruction", "factors", "mode", "expected"),
    [
        ("gfx908", "v_mfma_f32_4x4x4f16 a[0:3], v[2:3], v[4:5]", (1, 0x3C00), 0, 2.0**-24),
        (CDNA2, "v_mfma_f32_4x4x4f16 a[0:3], v[2:3], v[4:5]", (1, 0x3C00), 3, 0),
        (CDNA2, "v_mfma_f32_4x4x4f16 a[0:3], v[2:3], v[4:5]", (0x3C00, 1), 3, 0),
        (CDNA2, "v_mfma_f32_4x4x2bf16 a[0:3], v2, v4", (0x40, 0x4100), 3, 0),
        (CDNA2, "v_mfma_f32_4x4x4bf16_1k a[0:3], v[2:3], v[4:5]", (0x80, 0x3F00), 3, 0),  # The result is denormal.
        (CDNA3, "v_mfma_f32_4x4x4_16b_bf16 a[0:3], v[2:3], v[4:5]", (0x40, 0x3F00), 0, 2.0**-128),
        (CDNA3, "v_mfma_f32_4x4x4_16b_f16 a[0:3], v[2:3], v[4:5]", (1, 0x3C00), 0, 2.0**-24),
        (CDNA2, "v_mfma_f32_4x4x1f32 a[0:3], v2, v4", (0x400000, 0x41000000), 3, 2.0**-124),
        (CDNA3, "v_mfma_f32_4x4x1_16b_f32 a[0:3], v2, v4", (0x400000, 0x41000000), 0, 0),
    ],
)
def test_denormal_factors(mcpu, instruction, factors, mode, expected):
    inputs = {"v2": factors[0], "v3": 0, "v4": factors[1], "v5": 0}
    body = " ; ".join([*(f"v_accvgpr_write_b32 a{n}, 0" for n in range(4)), f"{instruction}, a[0:3]"])
    found = execute(f"{body} ; v_accvgpr_read_b32 v1, a0", inputs, ["v1"], mcpu, float_denorm_mode_32=mode)
    assert set(found["v1"].view(F32).tolist()) == {expected}


@pytest.mark.parametrize(("signs", "ab", "c"), [("1,0,0", -1, 1), ("1,1,0", 1, 1), ("0,1,1", -1, -1)])
def test_matrices_of_doubles_can_be_negated(signs, ab, c):
    case = ("v_mfma_f64_16x16x4_f64", CDNA3, 64, (1, 16, 4, 1), (F64, F64), spread(16, 1))
    found, a, b, addend, results = multiply(*case, lambda n, i: (0, 4 * i + n // 16, n % 16), f"neg:[{signs}]")
    np.testing.assert_array_equal(found, (ab * a @ b + c * addend)[results])
