"""LLVM 22 as the outside reference: compile with it, and read any code object with it."""

from __future__ import annotations

import re
import subprocess
import tempfile
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from elftools.elf.elffile import ELFFile

import wavesmith
from wavesmith.isa.generations.gcn import GCN1, GCN2
from wavesmith.isa.r600.processors import CHIPS

SHF_ALLOC = 2
HINTS = ("s_delay_alu", "s_clause")  # Not counted, so that leaving them out gains nothing.
NOT_DISASSEMBLED = (GCN1, GCN2)
NO_FALL_THROUGH = ("s_endpgm", "s_branch", "s_setpc_b64")


class Resources(NamedTuple):
    vgpr_count: int  # AGPRs included
    private_segment_fixed_size: int
    group_segment_fixed_size: int
    max_flat_workgroup_size: int
    wavefront_size: int


def llc(source: Path, mcpu: str, filetype: str = "obj", *flags: str) -> bytes:
    triple = (
        []
        if "target triple" in source.read_text()
        else ["-mtriple=" + ("r600--" if mcpu in CHIPS else "amdgcn-amd-amdhsa")]
    )
    command = ["llc-22", "-O3", *triple, f"-mcpu={mcpu}", f"-filetype={filetype}", *flags, str(source), "-o", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def compiles(source: Path, mcpu: str) -> bool:
    try:
        llc(source, mcpu)
    except subprocess.CalledProcessError:
        return False
    return True


def run_on(image: bytes, *command: str) -> bytes:
    with tempfile.NamedTemporaryFile() as file:
        file.write(image)
        file.flush()
        return subprocess.run([*command, file.name], capture_output=True, check=True).stdout


def link(relocatable: bytes) -> bytes:
    return run_on(relocatable, "ld.lld-22", "-shared", "--no-undefined", "-o", "-")


def assemble(text: str, mcpu: str, *flags: str) -> bytes:
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", *flags, "-filetype=obj", "-o", "-"]
    return run_on(text.encode("utf-8", "surrogateescape"), *command)


def sections(image: bytes) -> dict[str, bytes]:
    """Return the code, data and notes by section name; a zero-filled section gives its zeros."""
    found = ELFFile(BytesIO(image)).iter_sections()
    return {section.name: section.data() for section in found if section["sh_flags"] & SHF_ALLOC and section["sh_size"]}


def metadata(image: bytes) -> Any:
    """Return the metadata as LLVM reads it; LLVM prints none that breaks its schema."""
    notes = run_on(image, "llvm-readelf-22", "--notes").decode()
    document = re.search(r"^ *---\n(.*?)^\.\.\.$", notes, re.MULTILINE | re.DOTALL)
    if not document or "Invalid" in notes.partition("---")[0]:
        raise ValueError("llvm-readelf finds no valid metadata")
    return yaml.load(document[1], yaml.BaseLoader)


def disassemble(image: bytes) -> list[tuple[str, str]]:
    """Return each instruction's mnemonic and encoding, without alignment padding."""
    listing = run_on(image, "llvm-objdump-22", "-d").decode()
    instructions: list[tuple[str, str]] = []
    for mnemonic, encoding in re.findall(r"^\s+(\S+).*// [0-9A-F]+:((?: [0-9A-F]{8})+)", listing, re.MULTILINE):
        if mnemonic in (".long", "<unknown>"):
            raise ValueError(f"llvm-objdump cannot decode{encoding}")
        unreachable = not instructions or instructions[-1][0] in NO_FALL_THROUGH
        if mnemonic != "s_code_end" and not (mnemonic == "s_nop" and unreachable):
            instructions.append((mnemonic, encoding))
    return instructions


def count_instructions(image: bytes) -> int:
    code = wavesmith.load(image)
    if code.target.processor.generation in NOT_DISASSEMBLED:  # wavesmith's listing has no padding either.
        return len(re.findall(r"^\t[a-z]+_", code.assembly, re.MULTILINE))
    return sum(mnemonic not in HINTS for mnemonic, _ in disassemble(image))


def kernel_resources(image: bytes) -> dict[str, Resources]:
    notes = run_on(image, "llvm-readelf-22", "--notes").decode()
    columns = (re.findall(rf"^[ -]+\.{key}:\s+(\S+)", notes, re.MULTILINE) for key in ("symbol", *Resources._fields))
    return {name: Resources(*map(int, values)) for name, *values in zip(*columns, strict=True)}
