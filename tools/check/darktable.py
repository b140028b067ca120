"""Run some of darktable's filters on a generated picture, and compare the emulator's results with PoCL's.

usage: python -m tools.check.darktable DIR --mcpu gfx1100 [--compiler llvm] [--only NAME]

tools.corpus.sources makes DIR.

PoCL compiles the OpenCL source for the CPU, so it shares nothing with the IR under test. It needs Debian's
pocl-opencl-icd.
"""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

import wavesmith
from tools.check.waits_and_hazards import build
from tools.command_line import is_chosen, make_parser, run_checks
from wavesmith import Image, Local

WIDTH, HEIGHT = 75, 53  # Neither fills its last work-group.
SIZE = (np.int32(WIDTH), np.int32(HEIGHT))

# It takes a kernel's name, its arguments and the size of a work-group.
Launch = Callable[[str, list[Any], tuple[int, int]], None]


def picture() -> Image:
    """Ramps, rings, a hard-edged disc and some noise, between 0 and 1."""
    y, x = np.mgrid[:HEIGHT, :WIDTH] / WIDTH
    radius = np.hypot(x - 0.4, y - 0.3)
    channels = np.stack([0.5 + 0.4 * np.sin(60 * radius**2), 0.9 * x, 0.1 + 0.8 * (radius < 0.2), y], axis=-1)
    return Image((channels + np.random.default_rng(0).random(channels.shape) / 20).astype(np.float32))


def blank() -> Image:
    return Image(np.full((HEIGHT, WIDTH, 4), -1, np.float32))


def sharpen(launch: Launch) -> Image:
    """An unsharp mask, whose blurs go through LDS."""
    original, across, blurred, result, radius, block = picture(), blank(), blank(), blank(), 5, 32
    weights = np.exp(-(np.linspace(-2, 2, 2 * radius + 1, dtype=np.float32) ** 2))
    rest = [weights / weights.sum(), np.int32(radius), *SIZE, np.int32(block), Local(4 * (block + 2 * radius))]
    launch("sharpen_hblur", [original, across, *rest], (block, 1))
    launch("sharpen_vblur", [across, blurred, *rest], (1, block))
    launch("sharpen_mix", [original, blurred, result, *SIZE, np.float32(1.5), np.float32(0.01)], (8, 8))
    return result


def equalizer(launch: Launch) -> Image:
    """Two scales of edge-avoiding wavelets, with their details boosted."""
    image, details = picture(), [blank(), blank()]
    spline = np.array([1, 4, 6, 4, 1], np.float32) / 16
    for scale, detail in enumerate(details):
        finer, image = image, blank()
        rest = [np.int32(scale), np.float32(8), np.outer(spline, spline)]
        launch("eaw_decompose", [finer, image, detail, *SIZE, *rest], (16, 4))
    for detail in reversed(details):
        coarser, image = image, blank()
        gains = np.array([0.01, 0.02, 0, 0, 2, 1.5, 0.5, 1], np.float32)
        launch("eaw_synthesize", [image, coarser, detail, *SIZE, *gains], (16, 4))
    return image


def vignette(launch: Launch) -> Image:
    """With powers, a cosine and dithering."""
    shape = np.array([(2 / WIDTH, 2 / HEIGHT), (1, 1), (2.5, 0.4)], np.float32)
    result, settings = blank(), np.array([0.4, 0.7, -0.6, -0.4, 0.02], np.float32)
    vectors = [row.tobytes() for row in shape]
    launch("vignette", [picture(), result, *SIZE, *vectors, *settings, np.int32(0)], (8, 8))
    return result


def rotate(launch: Launch) -> Image:
    """With the sampler's linear filter."""

    def reals(*numbers: float) -> bytes:
        return np.array(numbers, np.float32).tobytes()

    result, cosine, sine = blank(), np.cos(0.3), np.sin(0.3)
    regions = [bytes(8), reals(0, 0), np.float32(1), np.float32(1), np.int32(0), reals(WIDTH / 2, HEIGHT / 2)]
    turn = [reals(0, 0), reals(cosine, sine, -sine, cosine), bytes(16), bytes(8), bytes(16), bytes(8)]
    launch("clip_rotate_bilinear", [picture(), result, *SIZE, *SIZE, *regions, *turn], (8, 8))
    return result


class Filter(NamedTuple):
    file: str
    apply: Callable[[Launch], Image]
    tolerance: float = 1e-5


FILTERS = {
    "sharpen": Filter("sharpen", sharpen),
    "equalizer": Filter("atrous", equalizer),
    "vignette": Filter("extended", vignette),
    # PoCL's weights are floats. Each of the emulator's two is up to 1/512 from them.
    "rotate": Filter("basic", rotate, tolerance=2 / 512),
}


def grid_for(group: tuple[int, int]) -> tuple[int, ...]:
    return tuple(size + -size % step for size, step in zip((WIDTH, HEIGHT), group, strict=True))


def emulate(code: wavesmith.CodeObject, kernel: str, args: list[Any], group: tuple[int, int]) -> None:
    wavesmith.emulate(code, kernel, args, global_size=grid_for(group), local_size=group)


class Pocl:
    def __init__(self, source: Path) -> None:
        (platform,) = (each for each in cl.get_platforms() if each.name == "Portable Computing Language")
        self.context = cl.Context(platform.get_devices()[:1])
        self.queue = cl.CommandQueue(self.context)
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            self.program = cl.Program(self.context, source.read_text()).build(["-I", str(source.parent)])

    def launch(self, kernel: str, args: list[Any], group: tuple[int, int]) -> None:
        passed = list(map(self._convert, args))
        cl.Kernel(self.program, kernel)(self.queue, grid_for(group), group, *passed)
        for value, image in zip(args, passed, strict=True):
            if isinstance(value, Image):
                cl.enqueue_copy(self.queue, value.array, image, origin=(0, 0), region=(WIDTH, HEIGHT))

    def _convert(self, value: Any) -> Any:
        if isinstance(value, Image):
            format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
            return cl.create_image(
                self.context, cl.mem_flags.COPY_HOST_PTR, format, (WIDTH, HEIGHT), hostbuf=value.array
            )
        if isinstance(value, np.ndarray):
            return cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        return cl.LocalMemory(value.nbytes) if isinstance(value, Local) else value


def check(corpus: Path, mcpu: str, compiler: str, name: str) -> str:
    file, apply, tolerance = FILTERS[name]
    origin = json.loads((corpus / "manifest.json").read_text())[file]["origin"]
    wanted = apply(Pocl(Path(origin)).launch).array
    found = apply(partial(emulate, wavesmith.load(build(corpus / f"{file}.ll", mcpu, compiler)))).array
    change, difference = (float(np.abs(wanted - other).max()) for other in (picture().array, found))
    assert change > 0.1 and not (wanted == blank().array).any(), "the filter does not do its work under PoCL"
    assert difference <= tolerance, f"it differs from PoCL's result by {difference:.2g}"
    return f"within {difference:.2g} of PoCL"


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--compiler", choices=("wavesmith", "llvm"), default="wavesmith")
    args = parser.parse_args()
    names = [name for name in FILTERS if is_chosen(name, args)]
    return run_checks(names, partial(check, args.corpus, args.mcpu, args.compiler))


if __name__ == "__main__":
    sys.exit(main())
