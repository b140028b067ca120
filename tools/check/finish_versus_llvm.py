"""Strip the waits, nops and hints from LLVM's code, put wavesmith's in, and compare the two.

usage: python -m tools.check.finish_versus_llvm OBJECT... [--show KIND]

Waits that only order memory cannot be told from the bytes, so they count for LLVM alone. The result must pass the
static checker, and so must LLVM's own code. Functions that cannot be decoded are left out.
"""

from __future__ import annotations

import argparse
import gc
import sys
import time
from collections import Counter
from pathlib import Path

from wavesmith.checker.findings import check_function
from wavesmith.checker.functions import Function, Site, read_functions
from wavesmith.codeobject.objectfile import ObjectFile, Symbol, SymbolKind
from wavesmith.codeobject.reader import read_object
from wavesmith.gcn.finish.code import Code, CodeBlock, Step
from wavesmith.gcn.finish.encode import encode_code
from wavesmith.gcn.finish.hazards import resolve_hazards
from wavesmith.gcn.finish.hints import add_issue_hints
from wavesmith.gcn.finish.memory_model import apply_memory_model
from wavesmith.gcn.finish.waits import insert_waits
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.kind import ALU_WAIT, NOP, VECTOR_NOP, WAIT
from wavesmith.isa.operands import INLINE_ZERO, NULL, VCC
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.traits import Traits
from wavesmith.location import Location

PASSES = (apply_memory_model, insert_waits, resolve_hazards, add_issue_hints)
SPARE_SGPRS = 100
CURES_ALONE = "hazard cures, given LLVM's waits"


def category(traits: Traits) -> str | None:
    """Of an instruction that the last stage inserts."""
    operation = traits.instruction.opcode.operation
    if traits.kinds & WAIT:
        return "waits"
    if traits.kinds & (NOP | VECTOR_NOP | ALU_WAIT):
        return "hazard cures"
    if (operation, traits.instruction.operands[:2]) in (("s_mov_b32", [NULL, INLINE_ZERO]), ("s_mov_b64", [VCC, VCC])):
        return "hazard cures"
    return operation if operation in ("s_delay_alu", "s_clause") else None


def stripped(function: Function, categories: set[str]) -> Code:
    """Each instruction's line is its offset in the original."""
    blocks = {sites[0].offset: CodeBlock() for sites in function.blocks}

    def step(site: Site) -> Step:
        instruction = site.instruction
        instruction.location = Location(function.symbol.name, site.offset)
        if site.destination is not None and instruction.opcode.operation == "s_setpc_b64":
            branch = Code("", function.target, True, []).new_step(Step(instruction), "s_branch", 0)
            return Step(branch.instruction, blocks[site.destination])
        return Step(instruction, None if site.destination is None else blocks[site.destination])

    for sites in function.blocks:
        blocks[sites[0].offset].steps = [step(site) for site in sites if category(site) not in categories]
    return Code(function.symbol.name, function.target, function.is_kernel, list(blocks.values()), SPARE_SGPRS)


def reread(code: Code, data: bytes) -> Function:
    file = ObjectFile(code.target)
    file.define(Symbol(code.name, ".text", kind=SymbolKind.FUNCTION), data, 4)
    return read_functions(file)[0]._replace(is_kernel=code.is_kernel)


def before_each(blocks: list[list[Traits]], wanted: str) -> dict[Instruction, list[Instruction]]:
    """By ordinary instruction, those of a category that come just before it."""
    found: dict[Instruction, list[Instruction]] = {}
    run: list[Instruction] = []
    for block in blocks:
        for traits in block:
            if category(traits) == wanted:
                run.append(traits.instruction)
            elif category(traits) is None:
                found[traits.instruction], run = run, []
    return found


def show_differences(function: Function, code: Code, wanted: str) -> None:
    def text(instructions: list[Instruction]) -> str:
        return "; ".join(format_instruction(instruction, function.target) for instruction in instructions)

    theirs = before_each([list(block) for block in function.blocks], wanted)
    ours = before_each([list(block.steps) for block in code.blocks], wanted)
    for instruction, run in ours.items():
        if instruction in theirs and text(run) != text(theirs[instruction]):
            print(
                f"{instruction.location}: LLVM [{text(theirs[instruction])}] ours [{text(run)}] {text([instruction])}"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("objects", type=Path, nargs="+")
    parser.add_argument("--show", choices=("waits", "hazard cures"), help="list the places where the two differ")
    options = parser.parse_args()
    gc.disable()  # As the compiler does.
    theirs: Counter[str | None] = Counter()
    ours: Counter[str | None] = Counter()
    seconds: Counter[str] = Counter()
    alarms: Counter[str] = Counter()
    for path in options.objects:
        for function in read_functions(read_object(path.read_bytes())):
            if function.unreadable:
                continue
            code = stripped(function, {"waits", "hazard cures", "s_delay_alu", "s_clause"})
            for run in (*PASSES, encode_code):
                start = time.process_time_ns()
                encoded = run(code)
                seconds[run.__name__] += time.process_time_ns() - start
            assert encoded is not None
            result = reread(code, encoded.data)
            for name, counts, checked in (("LLVM", theirs, function), ("wavesmith", ours, result)):
                counts.update(category(site) for block in checked.blocks for site in block)
                for finding in check_function(checked):
                    alarms[name] += 1
                    print(f"{path}: {name}: {function.symbol.name}: {finding.offset:#x}: {finding.message}")
            if options.show == "waits":
                show_differences(function, code, "waits")
            # A wait is a wait state too, so cures are compared with LLVM's waits left in.
            code = stripped(function, {"hazard cures", "s_delay_alu", "s_clause"})
            resolve_hazards(code)
            ours.update(
                CURES_ALONE for block in code.blocks for step in block.steps if category(step) == "hazard cures"
            )
            if options.show == "hazard cures":
                show_differences(function, code, "hazard cures")
        gc.collect()
    print(f"{theirs[None]} instructions; findings: {alarms['LLVM']} in LLVM's code, {alarms['wavesmith']} in ours")
    theirs[CURES_ALONE] = theirs["hazard cures"]
    for name in sorted(filter(None, theirs | ours)):
        print(f"{name}: {ours[name]} against LLVM's {theirs[name]}")
    times = ", ".join(f"{name} {spent / theirs[None] / 1000:.1f}" for name, spent in seconds.items())
    print(f"microseconds an instruction: {seconds.total() / theirs[None] / 1000:.1f} ({times})")
    return bool(alarms)


if __name__ == "__main__":
    sys.exit(main())
