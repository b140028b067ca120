"""Multiply two matrices with matmul.ll on the emulator, and compare the product with NumPy's."""

import argparse
from pathlib import Path

import numpy as np

import wavesmith


def run_and_check(code: wavesmith.CodeObject) -> None:
    m, n, k = 64, 96, 128
    generator = np.random.default_rng(0)
    a, b = generator.random((m, k), np.float32), generator.random((k, n), np.float32)
    c = np.zeros((m, n), np.float32)

    run = wavesmith.emulate(code, "matmul", [c, a, b, n, k], global_size=(n, m), local_size=(16, 16))

    np.testing.assert_allclose(c, a @ b, rtol=1e-5)  # The two add in different orders.
    print(f"The {m} x {n} product matches NumPy's, after {run.instructions} wave-instructions.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    run_and_check(wavesmith.compile(Path(__file__).with_suffix(".ll"), mcpu=parser.parse_args().mcpu))


if __name__ == "__main__":
    main()
