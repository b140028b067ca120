"""Compare the cycle model's time for a wave alone with llvm-mca-22's, on the branch-free loops of LLVM's code.

usage: python -m tools.bench.cycles_versus_mca DIR... --mcpu gfx942

Neither side is given a loop's branch or its barriers, which llvm-mca does not time.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import wavesmith
from tools import llvm_tools
from tools.command_line import is_chosen, make_parser
from wavesmith.emulator.checks.scoreboard import PlacedTraits
from wavesmith.emulator.cycles.timeline import Moment
from wavesmith.isa.decoder import Decoder
from wavesmith.isa.processors import Target

ITERATIONS = 50


def loops_in(assembly: str) -> Iterator[str]:
    for block in assembly.split("\n.LBB")[1:]:
        body, *after = re.split(r"\ts_(?:c?branch|swappc|setpc)\w* (\S+)", block, maxsplit=1)
        if after and after[0] == ".LBB" + block.partition(":")[0]:
            yield "".join(re.findall(r"^\t(?!s_barrier)([a-z].*\n)", body, re.MULTILINE))


def modelled_cycles(body: str, target: Target) -> int:
    code, offset, run = llvm_tools.sections(llvm_tools.assemble(body, target.processor.name))[".text"], 0, []
    while offset < len(code):
        instruction, size = Decoder(target).decode(code, offset)
        run.append(PlacedTraits(instruction, offset, target))
        offset += size
    return Moment.at_entry(target).through((0, offset, False), lambda start, stop: run * ITERATIONS).cycles


def mca_cycles(body: str, target: Target) -> int:
    command = "llvm-mca-22", "-mtriple=amdgcn", f"-mcpu={target.processor.name}", f"-iterations={ITERATIONS}"
    total = llvm_tools.run_on(body.encode(), *command).partition(b"Total Cycles:")[2].split()[0]
    return int(total) * target.processor.issue_cycles


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path, nargs="+")
    args = parser.parse_args()
    target = wavesmith.compile("", mcpu=args.mcpu).target
    sources = [path for folder in args.corpus for path in sorted(folder.glob("*.ll")) if is_chosen(path.name, args)]
    loops = {body: path.stem for path in sources for body in loops_in(llvm_tools.llc(path, args.mcpu, "asm").decode())}
    ratios: dict[str, list[float]] = {}
    for body, name in loops.items():
        ours, theirs = modelled_cycles(body, target), mca_cycles(body, target)
        kind = (
            "vector memory" if re.search("global_|buffer_|flat_|scratch_", body) else "LDS" if "ds_" in body else "ALU"
        )
        ratios.setdefault(kind, []).append(ours / theirs)
        cycles = f"{ours / ITERATIONS:.0f} cycles against {theirs / ITERATIONS:.0f}"
        print(f"{name}: {len(body.splitlines())} instructions, {kind}, {cycles}, {ours / theirs:.2f}x")
    for kind, found in ratios.items():
        print(f"{kind}: {len(found)} loops, median {median(found):.2f}x, from {min(found):.2f}x to {max(found):.2f}x")
    return 0 if ratios else 1


if __name__ == "__main__":
    sys.exit(main())
