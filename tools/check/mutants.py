"""Delete one wait or hazard cure at a time from LLVM's code, and count the mutants that `wavesmith check` catches.

usage: python -m tools.check.mutants SOURCE.ll... --mcpu gfx942 [--count 500] [--cures] [--min-caught 0.95]

A wait that only orders memory cannot be told from the bytes, so fences, orderings and volatile are taken out of the
IR first. Every wait and cure that llc still inserts may be drawn: the checker has no say.
"""

from __future__ import annotations

import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tools import llvm_tools
from tools.command_line import make_parser
from wavesmith.checker.findings import check_function
from wavesmith.checker.functions import read_functions
from wavesmith.codeobject.reader import read_object

WAIT = re.compile(r"\s+s_wait(cnt|_\w+cnt)\b|\s+s_waitcnt_(vs|vm|lgkm)cnt\b")
CURE = re.compile(r"\s+(s_nop|v_nop|s_waitcnt_depctr|s_wait_alu|s_mov_b32 null, 0|s_mov_b64 vcc, vcc)\b")
INSTRUCTION = re.compile(r"\s+[a-z]")


class Mutant(NamedTuple):
    source: Path
    lines: list[str]
    deleted: int


def without_memory_model(source: Path, mcpu: str) -> list[str]:
    """LLVM's assembly, with only the waits that registers and the calling convention need."""
    text = re.sub(r"(?m)^\s*fence .*$", "", source.read_text())
    text = re.sub(r"\b(load|store|atomicrmw|cmpxchg|atomic|weak) volatile\b", r"\1", text)
    text = re.sub(r" (acquire|release|acq_rel|seq_cst)\b", " monotonic", text)
    command = ["llc-22", "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}"]
    return subprocess.run(command, input=text, capture_output=True, check=True, text=True).stdout.splitlines()


def mutants_of(source: Path, mcpu: str) -> list[Mutant]:
    lines = without_memory_model(source, mcpu)
    if findings(lines, mcpu):
        sys.exit(f"{source}: the checker objects to LLVM's own code")
    is_inline = False
    mutants = []
    for number, line in enumerate(lines):
        is_inline = "ASMSTART" in line or (is_inline and "ASMEND" not in line)
        if not is_inline and (WAIT.match(line) or CURE.match(line)):
            mutants.append(Mutant(source, lines, number))
    return mutants


def findings(lines: list[str], mcpu: str, within: str | None = None) -> int:
    functions = read_functions(read_object(llvm_tools.assemble("\n".join(lines) + "\n", mcpu)))
    return sum(len(check_function(function)) for function in functions if within in (None, function.symbol.name))


def function_of(mutant: Mutant) -> str:
    headers = (re.match(r"\s+\.type\s+(\S+),@function", line) for line in reversed(mutant.lines[: mutant.deleted]))
    return next(match[1] for match in headers if match)


def neighbours(mutant: Mutant, reach: int = 4) -> str:
    def instructions(lines: list[str]) -> list[str]:
        return [
            line.split(";")[0].strip() or line.strip() for line in lines if INSTRUCTION.match(line) or "ASM" in line
        ]

    before = instructions(mutant.lines[: mutant.deleted])[-reach:]
    deleted, *after = instructions(mutant.lines[mutant.deleted :])[:reach]
    return f"{' | '.join(before)} | >>> {deleted} <<< | {' | '.join(after)}"


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--cures", action="store_true", help="draw no waits, where cures are too rare to come up")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--min-caught", type=float, default=0.95)
    options = parser.parse_args()
    population = [mutant for source in options.sources for mutant in mutants_of(source, options.mcpu)]
    population = [each for each in population if not options.cures or CURE.match(each.lines[each.deleted])]
    chosen = random.Random(options.seed).sample(population, min(options.count, len(population)))
    tried: Counter[str] = Counter()
    caught: Counter[str] = Counter()
    for mutant in chosen:
        lines, deleted = mutant.lines, mutant.deleted
        kind = "waits" if WAIT.match(lines[deleted]) else "cures"
        tried[kind] += 1
        if findings(lines[:deleted] + lines[deleted + 1 :], options.mcpu, function_of(mutant)):
            caught[kind] += 1
        else:
            print(f"survived in {mutant.source.name}: {neighbours(mutant)}")
    share = caught.total() / tried.total()
    details = ", ".join(f"{caught[kind]} of {tried[kind]} {kind}" for kind in sorted(tried))
    print(f"caught {caught.total()} of {tried.total()} ({share:.1%}) drawn from {len(population)}: {details}")
    return int(share < options.min_caught)


if __name__ == "__main__":
    sys.exit(main())
