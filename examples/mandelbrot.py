"""Draw the Mandelbrot set with mandelbrot.ll on the emulator, check it against NumPy and save it. Needs Pillow."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import wavesmith

WIDTH, HEIGHT, LIMIT = 480, 384, 64
LEFT, TOP, PIXEL_SIZE = np.float32(-2.2), np.float32(1.2), np.float32(3 / WIDTH)


def count_with_numpy() -> NDArray[np.int32]:
    y, x = np.indices((HEIGHT, WIDTH), np.float32)
    c_re, c_im = LEFT + x * PIXEL_SIZE, TOP - y * PIXEL_SIZE
    re, im, counts = np.zeros_like(x), np.zeros_like(x), np.zeros(x.shape, np.int32)
    for _ in range(LIMIT):
        is_near = re * re + im * im <= 4
        re, im = np.where(is_near, re * re - im * im + c_re, re), np.where(is_near, 2 * re * im + c_im, im)
        counts += is_near
    return counts


def run_and_check(code: wavesmith.CodeObject) -> NDArray[np.int32]:
    counts = np.zeros((HEIGHT, WIDTH), np.int32)
    arguments = [counts, WIDTH, LEFT, TOP, PIXEL_SIZE, LIMIT]

    wavesmith.emulate(code, "mandelbrot", arguments, global_size=(WIDTH, HEIGHT), local_size=(16, 16))

    np.testing.assert_array_equal(counts, count_with_numpy())
    print(f"Each of the {counts.size} pixels matches NumPy's.")
    return counts


def paint(counts: NDArray[np.int32]) -> Image.Image:
    """Points that escape go from blue to white as they take longer; the set itself is black."""
    slowness = np.where(counts < LIMIT, counts / LIMIT, 0)
    red_green_blue = slowness[..., np.newaxis] ** [1.0, 0.7, 0.35]
    return Image.fromarray((255 * red_green_blue).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    parser.add_argument("-o", "--output", type=Path, default=Path("mandelbrot.png"))
    args = parser.parse_args()
    code = wavesmith.compile(Path(__file__).with_suffix(".ll"), mcpu=args.mcpu)
    paint(run_and_check(code)).save(args.output)
    print(f"Saved {args.output}.")


if __name__ == "__main__":
    main()
