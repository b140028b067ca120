"""Time `wavesmith compile` on saxpy as a whole process, beside llc-22 followed by ld.lld-22.

usage: python -m tools.bench.start_up --mcpu gfx1100

The two take turns, and each figure is the median of the CPU times, user and system.
"""

from __future__ import annotations

import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Final

from tools.bench.versus_llvm import timed
from tools.command_line import make_parser

SAXPY: Final = Path(__file__).resolve().parents[2] / "examples" / "saxpy.ll"


def milliseconds(commands: list[list[str]], folder: str) -> float:
    run = partial(subprocess.run, cwd=folder, check=True)
    return 1000 * sum(timed(partial(run, command), resource.RUSAGE_CHILDREN)[0] for command in commands)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--max-ratio", type=float, default=float("inf"))
    args = parser.parse_args()
    sides = (
        [[sys.executable, "-m", "wavesmith", "compile", str(SAXPY), "--mcpu", args.mcpu, "-o", "x.hsaco"]],
        [
            ["llc-22", "-O3", f"-mcpu={args.mcpu}", "-filetype=obj", str(SAXPY), "-o", "x.o"],
            ["ld.lld-22", "-shared", "x.o", "-o", "x.hsaco"],
        ],
    )
    with TemporaryDirectory() as folder:
        runs = [[milliseconds(commands, folder) for commands in sides] for _ in range(args.runs)]
    ours, theirs = map(median, zip(*runs, strict=True))
    print(f"wavesmith {ours:.0f} ms, llc and ld.lld {theirs:.0f} ms: {ours / theirs:.2f}x")
    return 0 if ours / theirs <= args.max_ratio else 1


if __name__ == "__main__":
    sys.exit(main())
