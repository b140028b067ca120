"""Sum integers with reduce.ll on the emulator, and compare the total with NumPy's."""

import argparse
from pathlib import Path

import numpy as np

import wavesmith


def run_and_check(code: wavesmith.CodeObject) -> None:
    values = np.random.default_rng(0).integers(-1000, 1000, 100_000, np.int32)
    total = np.zeros(1, np.int32)
    groups = (values.size + 255) // 256

    wavesmith.emulate(code, "reduce", [total, values, values.size], global_size=(groups * 256,), local_size=(256,))

    np.testing.assert_equal(total[0], values.sum())
    print(f"{groups} work-groups summed {values.size} integers to {total[0]}, which matches NumPy's sum.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    run_and_check(wavesmith.compile(Path(__file__).with_suffix(".ll"), mcpu=parser.parse_args().mcpu))


if __name__ == "__main__":
    main()
