"""Compile the IR of five Triton kernels as Triton wrote it, run them on the emulator and compare with NumPy.

usage: python -m tools.check.triton_kernels FOLDER --mcpu gfx942 [KERNEL ...]

tools.corpus.triton_kernels makes FOLDER, for that processor.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wavesmith
from tools.bench.recorder import Recorder
from tools.command_line import make_parser, run_checks

Array = NDArray[Any]


class Kernel:
    """Every size that it is given must be a multiple of 16, as Triton was promised."""

    def __init__(self, folder: Path, name: str, recorder: Recorder) -> None:
        self.name = name
        self.recorder = recorder
        self.launch = json.loads((folder / "stats.json").read_text())[name]
        self.random = np.random.default_rng(0)

    def array(self, dtype: type, *shape: int) -> Array:
        return self.random.standard_normal(shape).astype(dtype)

    def run(self, arguments: list[Any], columns: int, rows: int = 1) -> None:
        group = self.launch["num_warps"] * self.recorder.code.target.wave_size
        unused_scratch = [np.zeros(1), np.zeros(1)]
        self.recorder.launch(
            self.name,
            arguments + unused_scratch,
            global_size=(columns * group, rows),
            local_size=(group, 1),
            dynamic_lds=self.launch["lds_bytes"],
        )


def _softmax(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def vector_add(k: Kernel) -> None:
    n = 2000
    x, y, out = k.array(np.float32, n), k.array(np.float32, n), k.array(np.float32, 2048)
    expected = np.append(x + y, out[n:])
    k.run([x, y, out, n], 2)
    np.testing.assert_array_equal(out, expected)


def softmax(k: Kernel) -> None:
    x, out = k.array(np.float32, 3, 784), k.array(np.float32, 3, 784)
    k.run([x, out, 784], 3)
    np.testing.assert_allclose(out, _softmax(x.astype(np.float64)), rtol=1e-5)


def layernorm(k: Kernel) -> None:
    n, epsilon = 784, np.float32(1e-5)
    x, out = k.array(np.float16, 3, n), k.array(np.float16, 3, n)
    weight, bias = k.array(np.float16, n), k.array(np.float16, n)
    k.run([x, weight, bias, out, n, epsilon], 3)
    wide = x.astype(np.float64)
    normal = (wide - wide.mean(axis=1, keepdims=True)) / np.sqrt(wide.var(axis=1, keepdims=True) + epsilon)
    np.testing.assert_allclose(out, normal * weight + bias, rtol=1e-3, atol=1e-5)


def matmul(k: Kernel) -> None:
    m, n, depth = 144, 176, 112  # No tile divides any of them.
    a, b, c = k.array(np.float16, m, depth), k.array(np.float16, depth, n), k.array(np.float16, m, n)
    k.run([a, b, c, m, n, depth], 2, 2)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b, rtol=1e-3, atol=1e-4)


def flash_attention(k: Kernel) -> None:
    heads, n, scale = 2, 256, np.float32(0.125)
    query, key, value, out = (k.array(np.float16, heads, n, 64) for _ in range(4))
    k.run([query, key, value, out, n, scale], n // 128, heads)
    weights = _softmax(query.astype(np.float64) @ key.swapaxes(1, 2) * scale)
    np.testing.assert_allclose(out, weights @ value, rtol=1e-3, atol=5e-4)  # The weights are rounded to halves.


CHECKS: dict[str, Callable[[Kernel], None]] = {
    check.__name__: check for check in (vector_add, softmax, layernorm, matmul, flash_attention)
}


def run_kernel(folder: Path, name: str, recorder: Recorder) -> None:
    CHECKS[name](Kernel(folder, name, recorder))


def check_kernel(folder: Path, mcpu: str, name: str) -> str:
    recorder = Recorder(wavesmith.compile(folder / f"{name}.llir", mcpu=mcpu, verify=True))
    run_kernel(folder, name, recorder)
    kernel = recorder.code.kernels[name]
    resources = f"{kernel.vgprs} VGPRs, {kernel.agprs} AGPRs, {kernel.scratch_bytes} bytes of scratch"
    return f"equals NumPy; {recorder}, {resources}"


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kernels", nargs="*")
    args = parser.parse_intermixed_args()
    return run_checks(args.kernels or list(CHECKS), partial(check_kernel, args.folder, args.mcpu))


if __name__ == "__main__":
    sys.exit(main())
