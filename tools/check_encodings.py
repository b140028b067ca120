"""Check that every instruction of llc-22's code decodes, encodes, prints and parses back to the same bytes.

Usage: python tools/check_encodings.py --mcpu gfx1100 FILE.ll ...
"""

from __future__ import annotations

import subprocess
import sys
from collections import Counter
from pathlib import Path

import llvm_tools
from command_line import make_parser
from wavesmith.errors import Error
from wavesmith.isa.decoder import Decoder
from wavesmith.isa.encoder import Encoder
from wavesmith.isa.parser import parse_instruction
from wavesmith.isa.printer import format_instruction
from wavesmith.isa.processors import Target, find_processor
from wavesmith.location import Location


def instructions_of(source: Path, mcpu: str) -> Counter[bytes]:
    """How often each instruction occurs. LLVM says where each ends; image instructions are left out."""
    return Counter(
        b"".join(bytes.fromhex(word)[::-1] for word in words.split())
        for mnemonic, words in llvm_tools.disassemble(llvm_tools.llc(source, mcpu))
        if not mnemonic.startswith("image_")
    )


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


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    arguments = parser.parse_args()
    counts: Counter[bytes] = Counter()
    for source in arguments.sources:
        try:
            counts += instructions_of(source, arguments.mcpu)
        except (subprocess.CalledProcessError, ValueError):
            print(f"LLVM cannot compile or disassemble {source}")
    found = failures(list(counts), arguments.mcpu)
    print(*found, f"{counts.total()} instructions, {len(counts)} distinct, {len(found)} failures", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
