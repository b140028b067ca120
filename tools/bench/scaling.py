"""Measure how compile time and memory grow when the input grows tenfold, for each shape in scaling_kernels.py.

usage: python -m tools.bench.scaling --mcpu gfx1100 [--only SHAPE]

Each compilation has a process of its own, warmed on a small input of the same shape. Time is CPU time, and memory is
the growth of the peak resident size. A last line gives the whole peak for a straight-line kernel of --largest
instructions.
"""

from __future__ import annotations

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Final, NamedTuple

import wavesmith
from tools.bench.scaling_kernels import SHAPES
from tools.command_line import is_chosen, make_parser

GROWTH: Final = 10
ROUNDS: Final = 3  # The quickest counts, since a shared core can be half as fast for seconds at a time.
WARM_UP_SIZE: Final = 128


class Cost(NamedTuple):
    seconds: float
    added_megabytes: float
    peak_megabytes: float


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def compile_shape(name: str, size: int, mcpu: str, repeats: int) -> Cost:
    """The time is the mean of `repeats` compilations, so that both sizes run equally long and meet equal noise."""
    bytes(wavesmith.compile(SHAPES[name](WARM_UP_SIZE), mcpu=mcpu))
    source, before, start = SHAPES[name](size), peak_megabytes(), time.process_time()
    for _ in range(repeats):
        bytes(wavesmith.compile(source, mcpu=mcpu))
    return Cost((time.process_time() - start) / repeats, peak_megabytes() - before, peak_megabytes())


def measure(name: str, size: int, mcpu: str, repeats: int = 1) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(compile_shape, name, size, mcpu, repeats).result()


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("--size", type=int, default=3000, help="IR instructions in the smaller input")
    parser.add_argument("--largest", type=int, default=200_000, help="0 leaves it out")
    parser.add_argument("--max-growth", type=float, default=float("inf"))
    args = parser.parse_args()
    worst = 0.0
    for name in [name for name in SHAPES if is_chosen(name, args)]:
        rounds = [
            (measure(name, args.size, args.mcpu, GROWTH), measure(name, GROWTH * args.size, args.mcpu))
            for _ in range(ROUNDS)
        ]
        small, large = map(min, zip(*rounds, strict=True))
        time_growth, memory_growth = large.seconds / small.seconds, large.added_megabytes / small.added_megabytes
        worst = max(worst, time_growth, memory_growth)
        print(
            f"{name:16} time {time_growth:5.1f}x to {large.seconds:5.2f} s, "
            f"memory {memory_growth:5.1f}x to {large.added_megabytes:4.0f} MB",
            flush=True,
        )
    if args.largest:
        cost = measure("straight-line", args.largest, args.mcpu)
        print(f"{args.largest} instructions: {cost.seconds:.1f} s, {cost.peak_megabytes:.0f} MB")
    return 0 if worst <= args.max_growth else 1


if __name__ == "__main__":
    sys.exit(main())
