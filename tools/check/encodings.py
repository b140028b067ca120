"""Check that every instruction of llc-22's code decodes, encodes, prints and parses back to the same bytes.

usage: python -m tools.check.encodings --mcpu gfx1100 [--objects] FILE.ll ...

With --objects, each of llc-22's objects is also disassembled whole, and assembled again by wavesmith and llvm-mc-22.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import wavesmith
from tools import llvm_tools
from tools.command_line import make_parser
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.errors import Error
from wavesmith.isa.decoder import Decoder
from wavesmith.isa.encoder import Encoder
from wavesmith.isa.parser import parse_instruction
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.processors import Target, find_processor
from wavesmith.location import Location


def instructions_of(source: Path, mcpu: str) -> Counter[bytes]:
    """How often each instruction occurs. LLVM says where each ends; what the linker fills in is left 0."""
    listing = llvm_tools.llc(source, mcpu, "asm", "-show-mc-encoding").decode()
    encodings = re.findall(r"; encoding: \[(.*)\]", listing)
    return Counter(bytes(0 if byte == "A" else int(byte, 0) for byte in text.split(",")) for text in encodings)


def failures(codes: list[bytes], mcpu: str) -> list[str]:
    processor = find_processor(mcpu)
    target = Target(processor, processor.wave_sizes[0])
    decoder, encoder = Decoder(target), Encoder(target)
    found = []
    texts = {}
    for code in codes:
        try:
            instruction, size = decoder.decode(code, 0)
            texts[code] = format_instruction(instruction, target)
            parsed = parse_instruction(texts[code], target, Location(mcpu, 1))
        except Error as error:
            found.append(f"{code.hex()} {texts.get(code, '')}: {error}")
            continue
        if not (size == len(code) and encoder.encode(instruction) == encoder.encode(parsed) == code):
            found.append(f"{code.hex()} {texts[code]}: the bytes change")
    if llvm_tools.sections(llvm_tools.assemble("\n".join(texts.values()), mcpu))[".text"] != b"".join(texts):
        found.append("llvm-mc assembles the printed text to other bytes")
    return found


def object_failures(source: Path, mcpu: str) -> list[str]:
    image = llvm_tools.llc(source, mcpu)
    try:
        text = wavesmith.load(image).assembly
        results = {"wavesmith": wavesmith.CodeObject(assemble(text, source.name, mcpu)).relocatable()}
        results["llvm-mc"] = llvm_tools.assemble(text, mcpu)
    except (Error, subprocess.CalledProcessError) as error:
        return [f"{source}: {error}"]
    sections = llvm_tools.sections(image)
    return [
        f"{source}: {assembler} assembles the disassembly to another {name}"
        for assembler, result in results.items()
        for name, contents in llvm_tools.sections(result).items()
        if contents != sections.get(name)
    ]


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--objects", action="store_true")
    arguments = parser.parse_args()
    found = []
    counts: Counter[bytes] = Counter()
    for source in arguments.sources:
        try:
            counts += instructions_of(source, arguments.mcpu)
            found += object_failures(source, arguments.mcpu) if arguments.objects else []
        except (subprocess.CalledProcessError, ValueError):
            print(f"LLVM cannot compile {source}")
    found += failures(list(counts), arguments.mcpu)
    print(*found, f"{counts.total()} instructions, {len(counts)} distinct, {len(found)} failures", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
