"""Have LLVM's tools judge the debug information that wavesmith writes for folders of LLVM IR.

usage: python -m tools.check.debug_info DIR... --mcpu gfx1100

For each file, which must have debug information: llvm-dwarfdump-22 verifies the code object, the relocatable object
and what ld.lld-22 links from it; llvm-symbolizer-22 gives every instruction the line and the inlined calls that the
compiler meant; llvm-mc-22 and wavesmith make the same lines from the assembly; and the code is the same without it.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import wavesmith
from tools import llvm_tools
from tools.command_line import is_chosen, make_parser
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.location import Location

Chain = list[tuple[str, int, int]]


def instruction_addresses(image: bytes) -> list[int]:
    listing = llvm_tools.run_on(image, "llvm-objdump-22", "-d").decode(errors="replace")
    return [int(address, 16) for address in re.findall(r"// ([0-9A-F]+):", listing)]


def function_spans(image: bytes) -> list[range]:
    symbols = llvm_tools.run_on(image, "llvm-nm-22", "-S").decode(errors="replace")
    spans = re.findall(r"^(\w+) (\w+) [TtW] ", symbols, re.MULTILINE)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in spans]


def symbolize(image: bytes, addresses: list[int]) -> list[Chain]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(image)
        file.flush()
        command = ["llvm-symbolizer-22", "--output-style=JSON", f"--obj={file.name}"]
        questions = "\n".join(map(hex, addresses)).encode()
        answers = subprocess.run(command, input=questions, capture_output=True, check=True).stdout.splitlines()
    return [[(f["FileName"], f["Line"], f["Column"] or 1) for f in json.loads(answer)["Symbol"]] for answer in answers]


def chain(location: Location | None) -> Chain:
    return [] if location is None else [(link.file, link.line, link.column) for link in location.chain()]


def line_rows(image: bytes) -> list[tuple[str, ...]]:
    """The address, line and column wherever a relocatable object's line or column changes."""
    listing = llvm_tools.run_on(image, "llvm-dwarfdump-22", "--debug-line").decode(errors="replace")
    rows = re.findall(r"^(0x\w{16}) +(\d+) +(\d+) (?!.*end_sequence)", listing, re.MULTILINE)
    return [row for index, row in enumerate(rows) if not index or row[1:] != rows[index - 1][1:]]


def dwarf_problems(code: wavesmith.CodeObject) -> Iterator[str]:
    image, relinked = bytes(code), llvm_tools.link(code.relocatable())
    for each in (image, code.relocatable(), relinked):
        verdict = llvm_tools.run_on(each, "sh", "-c", 'llvm-dwarfdump-22 --verify "$0" 2>&1 || true').decode()
        if "No errors" not in verdict or "warning" in verdict:
            yield f"llvm-dwarfdump: {verdict}"
    addresses, loaded = instruction_addresses(image), wavesmith.load(image)
    chains, functions = symbolize(image, addresses), function_spans(image)
    if symbolize(relinked, instruction_addresses(relinked)) != chains:
        yield "the lines differ once ld.lld has linked the object"
    for address, theirs in zip(addresses, chains, strict=True):
        meant = chain(code.location_at(address))
        if not all(line for _, line, _ in theirs) or theirs != chain(loaded.location_at(address)):
            yield f"llvm-symbolizer has {theirs} at {address:#x}, and wavesmith reads {loaded.location_at(address)}"
        elif theirs != meant and any(address in span for span in functions):  # Padding is part of no call.
            yield f"llvm-symbolizer has {theirs} at {address:#x}, and the compiler meant {meant}"


def assembly_problems(code: wavesmith.CodeObject) -> Iterator[str]:
    rows = line_rows(code.relocatable())
    if rows != line_rows(llvm_tools.assemble(code.assembly, code.target.processor.name)):
        yield "llvm-mc makes other lines from the assembly"
    if rows != line_rows(wavesmith.CodeObject(assemble(code.assembly, "again.s")).relocatable()):
        yield "wavesmith makes other lines from the assembly"


def find_problems(text: bytes, mcpu: str) -> list[str]:
    code = wavesmith.compile(text, mcpu=mcpu, verify=True)
    stripped = wavesmith.compile(llvm_tools.run_on(text, "opt-22", "-S", "--strip-debug"), mcpu=mcpu)
    problems = [*dwarf_problems(code), *assembly_problems(code)]
    if llvm_tools.sections(bytes(code)) != llvm_tools.sections(bytes(stripped)):
        problems.append("the code differs without debug information")
    return problems


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path, nargs="+")
    args = parser.parse_args()
    sources = sorted(path for folder in args.corpus for path in folder.glob("*.ll") if is_chosen(path.name, args))
    failed = 0
    for source in sources:
        problems = find_problems(source.read_bytes(), args.mcpu)
        failed += bool(problems)
        for problem in problems[:5]:
            print(f"{source.name}: {problem[:600]}")
    print(f"{len(sources) - failed} passed, {failed} failed")
    return 0 if sources and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
