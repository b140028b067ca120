"""Compile CLBlast's routines, run them on the emulator and compare the results with NumPy's.

usage: python -m tools.check.clblast FOLDER --mcpu gfx1100 [PROGRAM ...]

tools.corpus.sources makes FOLDER. A program has a name such as gemm_32.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wavesmith
from tools.bench.recorder import Recorder
from tools.command_line import make_parser, run_checks

Array = NDArray[Any]

PRECISIONS: dict[str, Any] = {"16": np.float16, "32": np.float32, "64": np.float64, "3232": np.complex64}
ALPHA, BETA = 1.5, -0.5


class Program:
    """One compiled file. Inputs are small integers, so that sums are exact in any order and at any precision."""

    def __init__(self, recorder: Recorder, precision: str) -> None:
        self.recorder = recorder
        self.dtype = np.dtype(PRECISIONS[precision])
        self.random = np.random.default_rng(0)

    def array(self, *shape: int) -> Array:
        real, imaginary = self.random.integers(-3, 4, (2, *shape))
        return np.asarray(real + 1j * imaginary if self.dtype.kind == "c" else real, self.dtype)

    def scalar(self, value: float) -> bytes:
        """A half is passed as a float."""
        return np.array(value, np.promote_types(self.dtype, np.float32)).tobytes()

    def group(self, kernel: str) -> tuple[int, ...]:
        size = self.recorder.code.kernels[kernel].required_group_size
        assert size is not None
        return tuple(size)

    def run(self, kernel: str, arguments: list[Any], *work_items: int) -> None:
        local_size = self.group(kernel)[: len(work_items)]
        global_size = tuple(-(-count // size) * size for count, size in zip(work_items, local_size, strict=True))
        self.recorder.launch(kernel, arguments, global_size=global_size, local_size=local_size)

    def partial_results(self, epilogue: str) -> int:
        """How many work-groups the first kernel of a reduction has."""
        return 2 * self.group(epilogue)[0]


def axpy(p: Program) -> None:
    n, alpha = 256, p.scalar(ALPHA)
    x, y = p.array(2 * n), p.array(n + 1)
    expected = np.append(y[0], y[1:] + ALPHA * x[::2])
    p.run("Xaxpy", [n, alpha, x, 0, 2, y, 1, 1], 100)
    np.testing.assert_array_equal(y, expected)
    for kernel in ("XaxpyFaster", "XaxpyFastest"):
        x, y = p.array(n), p.array(n)
        expected = y + ALPHA * x
        p.run(kernel, [n, alpha, x, y], n)
        np.testing.assert_array_equal(y, expected)
    x, y, alphas, offsets = p.array(2, n), p.array(2, n), p.array(2), np.array([0, n], np.int32)
    expected = y + alphas[:, None] * x
    p.run("XaxpyBatched", [n, alphas, x, offsets, 1, y, offsets.copy(), 1], 64, 2)
    np.testing.assert_array_equal(y, expected)


def dot(p: Program) -> None:
    n, groups = 10_000, p.partial_results("XdotEpilogue")
    x, y, sums, result = p.array(n), p.array(n), p.array(groups), p.array(1)
    p.run("Xdot", [n, x, 0, 1, y, 0, 1, sums, 0], groups * p.group("Xdot")[0])
    p.run("XdotEpilogue", [sums, result, 0], 1)
    np.testing.assert_array_equal(result, x @ y)


def nrm2(p: Program) -> None:
    n, groups = 10_000, p.partial_results("Xnrm2Epilogue")
    x, sums, result = p.array(n), p.array(groups), p.array(1)
    p.run("Xnrm2", [n, x, 0, 1, sums], groups * p.group("Xnrm2")[0])
    p.run("Xnrm2Epilogue", [sums, result, 0], 1)
    np.testing.assert_allclose(result, np.linalg.norm(x), rtol=1e-6)


def amax(p: Program) -> None:
    n, groups = 10_000, p.partial_results("XamaxEpilogue")
    x, peaks = p.random.standard_normal(n).astype(p.dtype), p.array(groups)
    places, result = np.zeros(groups, np.uint32), np.zeros(1, np.uint32)
    p.run("Xamax", [n, x, 0, 1, peaks, places], groups * p.group("Xamax")[0])
    p.run("XamaxEpilogue", [peaks, places, result, 0], 1)
    np.testing.assert_array_equal(result, np.abs(x).argmax())


def gemv(p: Program) -> None:
    cases = (("Xgemv", 70, 75, 0), ("Xgemv", 70, 75, 1), ("XgemvFast", 128, 64, 0), ("XgemvFastRot", 128, 64, 1))
    for kernel, m, n, is_rotated in cases:
        a, x, y = p.array(m, n), p.array(n), p.array(m)
        expected = ALPHA * (a @ x) + BETA * y
        stored = a if is_rotated else a.T.copy()
        matrix = [is_rotated, stored, 0, stored.shape[1]]
        p.run(kernel, [m, n, p.scalar(ALPHA), p.scalar(BETA), *matrix, x, 0, 1, y, 0, 1, 0, 0, 0, 0], m)
        np.testing.assert_array_equal(y, expected)


def ger(p: Program) -> None:
    m, n = 21, 13
    a, x, y = p.array(n, m), p.array(m), p.array(n)
    expected = a + ALPHA * np.outer(y, x)
    p.run("Xger", [m, n, p.scalar(ALPHA), x, 0, 1, y, 0, 1, a, 0, m, 0], m, n)
    np.testing.assert_array_equal(a, expected)


# A convolution of 2 x 9 x 11 pixels with 3 x 3 weights, a border of 1, a stride of 2 and no dilation.
CHANNELS, HEIGHT, WIDTH, ROWS, COLUMNS = 2, 9, 11, 5, 6
CONVOLUTION = [HEIGHT, WIDTH, CHANNELS, ROWS, COLUMNS, 3, 3, 1, 1, 2, 2, 1, 1]
FLIPS = (("Normal", 1), ("Flip", -1))


def _under_weight(padded: Array, i: int, j: int) -> Array:
    return padded[:, i : i + 2 * ROWS : 2, j : j + 2 * COLUMNS : 2]


def im2col(p: Program) -> None:
    for suffix, step in FLIPS:
        image, columns = p.array(CHANNELS, HEIGHT, WIDTH), p.array(CHANNELS, 3, 3, ROWS, COLUMNS)
        p.run(f"Xim2colKernel{suffix}", [*CONVOLUTION, image, 0, columns, 0], COLUMNS, ROWS * CHANNELS)
        padded = np.pad(image, ((0, 0), (1, 1), (1, 1)))
        for i, j in product(range(3), repeat=2):
            np.testing.assert_array_equal(columns[:, ::step, ::step][:, i, j], _under_weight(padded, i, j))


def col2im(p: Program) -> None:
    bezout = [0, 0, 1, 1, 1, 1]  # For both axes, 0 * stride + 1 * dilation is their greatest common divisor, 1.
    for suffix, step in FLIPS:
        image, columns = p.array(CHANNELS, HEIGHT, WIDTH), p.array(CHANNELS, 3, 3, ROWS, COLUMNS)
        padded = np.pad(image, ((0, 0), (1, 1), (1, 1)))
        for i, j in product(range(3), repeat=2):
            _under_weight(padded, i, j)[...] += columns[:, ::step, ::step][:, i, j]
        # The work-items start at the first pixel, so they need not cover the border.
        p.run(f"Xcol2imKernel{suffix}", [*CONVOLUTION, *bezout, columns, 0, image, 0], WIDTH, HEIGHT * CHANNELS)
        np.testing.assert_array_equal(image, padded[:, 1:-1, 1:-1])


def transpose(p: Program) -> None:
    n = 32
    source, result = p.array(n, n), p.array(n, n)
    p.run("TransposeMatrixFast", [n, source, result, p.scalar(ALPHA)], n, n)
    np.testing.assert_array_equal(result, ALPHA * source.T)


def gemm_direct(p: Program) -> None:
    m, n, k = 45, 37, 41  # One whole tile and three partial ones.
    for a_layout, b_layout in product("NT", repeat=2):
        a, b, c = p.array(k, m), p.array(k, n), p.array(n, m)
        expected = ALPHA * (b.T @ a) + BETA * c
        a, b = a.T.copy() if a_layout == "T" else a, b.T.copy() if b_layout == "T" else b
        matrices = [a, 0, a.shape[1], b, 0, b.shape[1], c, 0, m]
        p.run(
            f"XgemmDirect{a_layout}{b_layout}", [m, n, k, p.scalar(ALPHA), p.scalar(BETA), *matrices, 0, 0, 0], 16, 16
        )
        np.testing.assert_array_equal(c, expected)


def gemm(p: Program) -> None:
    m, n, k = 128, 64, 64
    a, b, c = p.array(k, m), p.array(k, n), p.array(n, m)
    expected = ALPHA * (b.T @ a) + BETA * c
    p.run("Xgemm", [m, n, k, p.scalar(ALPHA), p.scalar(BETA), a, b, c, 0, 0], m // 4, n // 4)
    np.testing.assert_array_equal(c, expected)


CHECKS: dict[str, Callable[[Program], None]] = {
    check.__name__: check for check in (axpy, dot, nrm2, amax, gemv, ger, im2col, col2im, transpose, gemm_direct, gemm)
}


def run_program(name: str, recorder: Recorder) -> None:
    routine, _, precision = name.rpartition("_")
    CHECKS[routine](Program(recorder, precision))


def check_program(folder: Path, mcpu: str, name: str) -> str:
    recorder = Recorder(wavesmith.compile(folder / f"{name}.ll", mcpu=mcpu, verify=True))
    run_program(name, recorder)
    return f"equals NumPy; {recorder}"


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("programs", nargs="*")
    args = parser.parse_intermixed_args()
    names = args.programs or sorted(path.stem for path in args.folder.glob("*.ll"))
    return run_checks(names, partial(check_program, args.folder, args.mcpu))


if __name__ == "__main__":
    sys.exit(main())
