"""`tl.dot_scaled` on gfx950 against NumPy. The code of Triton's own LLVM judges the emulator, and then that ours."""

import numpy as np
import pytest
from triton import knobs

from integrations.triton_kernels import scaled_matmul
from support.small_floats import packed, random_floats, scaled
from wavesmith.integrations.triton import emulate

NAMES = {"fp8": "e4m3", "bf8": "e5m2", "fp4": "e2m1"}
# From a row for each n to bytes with a row for each k. Triton needs a transposing load for the last two.
STORAGE = {
    "by column": lambda b: packed(b).T,
    "by row": lambda b: packed(b).T.copy(),
    "packed by row": lambda b: packed(b.T.copy()).copy(),
}


def check(compiler, formats, storage, has_scales=(True, True), shape=(32, 64, 512), step=256, **options):
    """Gives the assembly."""
    (m, n, k), random = shape, np.random.default_rng(0)
    a, b = random_floats(random, formats[0], m, k), random_floats(random, formats[1], n, k)
    a_scales, b_scales = (
        random.integers(124, 131, (rows, k // 32), np.uint8) if has else None
        for rows, has in zip((m, n), has_scales, strict=True)
    )
    stored, c = STORAGE[storage](b), np.zeros((m, n), np.float32)
    with emulate("gfx950"):
        if compiler == "llvm":
            knobs.runtime.add_stages_inspection_hook = None
        assembly = scaled_matmul[(1,)](
            c, packed(a), a_scales, stored, b_scales, k, *stored.strides, *map(NAMES.get, formats),
            storage != "packed by row", m, n, step, **options,
        ).asm["amdgcn"]  # fmt: skip
    assert ("; -- Begin function" in assembly) == (compiler == "llvm")
    left, right = (x.astype(np.float64) if by is None else scaled(x, by) for x, by in ((a, a_scales), (b, b_scales)))
    # Each instruction rounds its sum to a single.
    assert (np.abs(c - left @ right.T) <= k // 64 * 2.0**-24 * (np.abs(left) @ np.abs(right.T))).all()
    return assembly


@pytest.mark.parametrize("compiler", ["llvm", "wavesmith"])
@pytest.mark.parametrize(
    ("a_format", "b_format", "tile", "storage", "load"),
    [
        ("fp8", "bf8", 16, "by column", "ds_read_b128"),
        ("fp8", "fp8", 32, "by row", "ds_read_b64_tr_b8"),
        ("fp4", "fp4", 16, "packed by row", "ds_read_b64_tr_b4"),
        ("fp4", "fp4", 32, "by column", "ds_read_b128"),
        ("bf8", "fp4", 16, "by row", "ds_read_b64_tr_b8"),
    ],
)
def test_scaled_dot(compiler, a_format, b_format, tile, storage, load):
    assembly = check(compiler, (a_format, b_format), storage, matrix_instr_nonkdim=tile)
    assert f"v_mfma_scale_f32_{tile}x{tile}x" in assembly
    assert load in assembly
