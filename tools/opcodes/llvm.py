"""Many instructions at a time through llvm-mc and llvm-objdump."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_TRIPLE = "-triple=amdgcn-amd-amdhsa"


@dataclass(frozen=True)
class Llvm:
    processor: str
    features: str = ""

    def disassemble(self, codes: list[bytes]) -> list[str | None]:
        """The text of the first instruction of each. As functions, they are neither joined nor named as targets."""
        source = "".join(
            f".type l{index},@function\nl{index}: .byte {','.join(map(str, code))}\n"
            for index, code in enumerate(codes)
        )
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "probes.o"
            assemble = ["llvm-mc-22", _TRIPLE, f"-mcpu={self.processor}", "-filetype=obj", "-o", str(path)]
            subprocess.run(assemble, input=source, text=True, check=True)
            dump = ["llvm-objdump-22", "-dz", f"--mcpu={self.processor}", f"--mattr={self.features}", str(path)]
            run = subprocess.run(dump, capture_output=True, text=True, check=False)
        if run.returncode < 0:  # A few illegal operands crash the disassembler.
            middle = len(codes) // 2
            return self.disassemble(codes[:middle]) + self.disassemble(codes[middle:]) if middle else [None]
        run.check_returncode()
        listing = run.stdout
        texts = {int(index): text.strip() for index, text in re.findall(r"^\w+ <l(\d+)>:\n(.*?)//", listing, re.M)}
        return [None if texts.get(index, ".")[0] == "." else texts[index] for index in range(len(codes))]

    def _run_assembler(self, lines: Sequence[str | None]) -> subprocess.CompletedProcess[str]:
        command = ["llvm-mc-22", _TRIPLE, f"-mcpu={self.processor}", f"-mattr={self.features}", "-show-encoding"]
        source = "".join(f"l{index}:\n{line or ''}\n" for index, line in enumerate(lines))
        listing = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if listing.returncode not in (0, 1):
            raise RuntimeError(f"llvm-mc-22 failed: {listing.stderr[-2000:]}")
        return listing

    def mnemonics(self, lines: Sequence[str | None]) -> list[str]:
        """The name under which it prints each line, or an empty string."""
        printed = dict(re.findall(r"^l(\d+):\n\s+(\w+)", self._run_assembler(lines).stdout, re.M))
        return [printed.get(str(index), "") for index in range(len(lines))]

    def assemble(self, lines: Sequence[str | None]) -> list[bytes | None]:
        """None for each line that is refused."""
        listing = self._run_assembler(lines)
        codes = {
            int(index): bytes.fromhex(digits.replace("0x", "").replace(",", ""))
            for index, digits in re.findall(r"^l(\d+):\n.*; encoding: \[([0-9a-fx,]*)\]", listing.stdout, re.M)
        }
        for line_number in re.findall(r"^<stdin>:(\d+):\d+: error", listing.stderr, re.M):
            codes.pop(int(line_number) // 2 - 1, None)  # Some errors do not stop it from printing an encoding.
        return [codes.get(index) for index in range(len(lines))]

    def round_trip(self, codes: list[bytes]) -> list[tuple[str, bytes] | None]:
        """The text of each and what that assembles to, since the disassembler prints some illegal operands."""
        texts = [None if text is None or "/*" in text else text for text in self.disassemble(codes)]
        return [(text, code) if text and code else None for text, code in zip(texts, self.assemble(texts), strict=True)]
