"""Assemble each instruction in LLVM's MC/AMDGPU tests, and compare the bytes with llvm-mc-22's.

usage: python -m tools.check.assembler FOLDER [--family gfx900 | --mcpu gfx950] [--list]

A file is tried with each processor, wave size and register syntax of its RUN lines. An instruction counts once for each
of those, if llvm-mc turns it into bytes that need no relocation. LLVM 22 has no gfx940 or gfx941; gfx942 stands in.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tools.opcodes.llvm import Llvm
from wavesmith.errors import CompileError, Error
from wavesmith.isa.encoder import Encoder
from wavesmith.isa.parser import evaluate_expression, parse_instruction
from wavesmith.isa.processors import Target, find_processor
from wavesmith.location import Location

REQUIRED_SHARE = 0.95
_FEATURE = re.compile(r"[-+]?(?:wavefrontsize\d\d|real-true16|xnack)", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"(?:\.set\s+([\w.$]+)\s*,|([\w.$]+)\s*=)\s*(.*)")
_HERE = Location("test", 1)


def _assemblers(text: str, mcpu: str | None) -> Iterator[Llvm]:
    for command in re.findall(r"RUN:.*llvm-mc([^|\n]*)", text):
        name = re.search(r"-mcpu[= ](\S+)", command)
        try:
            processor = find_processor(mcpu or re.sub("gfx94[01]", "gfx942", name[1] if name else "gfx600"))
        except Error:
            continue
        if "r600" not in command and "-disassemble" not in command:
            features = (each.lower() if each[0] in "+-" else f"+{each.lower()}" for each in _FEATURE.findall(command))
            if mcpu:  # The file's features may not be this processor's.
                features = (each for each in features if each == "+wavefrontsize64")
            yield Llvm(processor.name, ",".join(sorted(features)))


def _statements(text: str) -> Iterator[str]:
    """The instructions, and the assignments that they may depend on."""
    for line in re.sub(r"(?s)/\*.*?\*/|//[^\n]*|[;#][^\n]*", "", text).splitlines():
        if re.match(r"[a-z]\w*(_\w+|xp|xport)(\s|$)", line.strip(), re.IGNORECASE) or _ASSIGNMENT.match(line.strip()):
            yield line.strip()


def outcomes(llvm: Llvm, lines: list[str], seen: set[str]) -> Iterator[str | None]:
    """For each instruction that llvm-mc takes and that is not in `seen`, None or what went wrong."""
    processor = find_processor(llvm.processor)
    sizes = [size for size in processor.wave_sizes if f"+wavefrontsize{size}" in llvm.features]
    targets = [Target(processor, size) for size in sizes or processor.wave_sizes[:1]]
    symbols: dict[str, int] = {}
    for line, expected in zip(lines, llvm.assemble(lines), strict=True):
        if assignment := _ASSIGNMENT.match(line):
            with suppress(CompileError):  # It is no constant.
                symbols[assignment[1] or assignment[2]] = evaluate_expression(assignment[3], _HERE, symbols)
        elif expected is not None and line not in seen:
            seen.add(line)
            # Given both wave sizes, llvm-mc takes the instructions of either.
            results = [_assemble(line, target, symbols) for target in targets]
            yield None if expected.hex() in results else f"{line}  // {results[0]}, not {expected.hex()}"


def _assemble(line: str, target: Target, symbols: dict[str, int]) -> str:
    try:
        return Encoder(target).encode(parse_instruction(line, target, _HERE, symbols)).hex()
    except CompileError as error:
        return error.message


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--family", action="append", help="only this family of processors")
    parser.add_argument("--mcpu", help="try every file on this processor instead")
    parser.add_argument("--list", action="store_true", help="print each instruction that differs")
    arguments = parser.parse_args()
    seen: dict[Llvm, set[str]] = {}
    tried: Counter[str] = Counter()
    equal: Counter[str] = Counter()
    for path in sorted(arguments.folder.glob("*.s")):
        text = path.read_text(errors="replace")
        lines = list(_statements(text))
        for llvm in dict.fromkeys(_assemblers(text, arguments.mcpu)):
            family = find_processor(llvm.processor).model.family
            if arguments.family and family not in arguments.family:
                continue
            for problem in outcomes(llvm, lines, seen.setdefault(llvm, set())):
                tried[family] += 1
                equal[family] += problem is None
                if problem and arguments.list:
                    print(f"{llvm.processor} {llvm.features} {path.name}: {problem}")
    for family in sorted(tried, key=lambda name: int(name[3:], 16)):
        print(f"{family:8} {equal[family]:7} of {tried[family]:7} {equal[family] / tried[family]:8.2%}")
    print(f"{'all':8} {equal.total():7} of {tried.total():7} {equal.total() / max(tried.total(), 1):8.2%}")
    return not tried or any(equal[family] < REQUIRED_SHARE * tried[family] for family in tried)


if __name__ == "__main__":
    sys.exit(main())
