"""Launches the kernels of one code object, and adds up what each one costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import wavesmith


class Recorder:
    def __init__(self, code: wavesmith.CodeObject) -> None:
        self.code = code
        self.instructions: Counter[str] = Counter()  # By kernel, as are the cycles.
        self.cycles: Counter[str] = Counter()

    def launch(self, kernel: str, arguments: Sequence[Any], **options: Any) -> None:
        run = self.emulate(kernel, arguments, **options)
        self.instructions[kernel] += run.instructions
        self.cycles[kernel] += run.cycles

    def emulate(self, kernel: str, arguments: Sequence[Any], **options: Any) -> wavesmith.Run:
        return wavesmith.emulate(self.code, kernel, arguments, **options)

    def __str__(self) -> str:
        return f"{self.instructions.total()} instructions, {self.cycles.total()} cycles"
