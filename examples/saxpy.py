"""Compile saxpy.ll, run it on the emulator and compare the result with NumPy's."""

import argparse
from pathlib import Path

import numpy as np

import wavesmith


def run_and_check(code: wavesmith.CodeObject) -> None:
    kernel = code.kernels["saxpy"]
    print(f"Compiled saxpy to {kernel.vgprs} VGPRs and {kernel.sgprs} SGPRs: {kernel.occupancy} waves fit on a SIMD.")

    n, a = 1000, np.float32(2.5)
    x, y = np.random.default_rng(0).random((2, n), np.float32)
    expected = a * x + y

    run = wavesmith.emulate(code, "saxpy", [y, x, a, n], global_size=(1024,), local_size=(256,))

    np.testing.assert_allclose(y, expected, rtol=1e-6)  # The kernel's fma rounds once, and NumPy twice.
    print(f"Ran {run.instructions} wave-instructions: all {n} results match NumPy's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    run_and_check(wavesmith.compile(Path(__file__).with_suffix(".ll"), mcpu=parser.parse_args().mcpu))


if __name__ == "__main__":
    main()
