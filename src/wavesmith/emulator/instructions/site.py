"""An instruction in its place, and the forms that it takes once it is bound to its operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, NamedTuple, TypeAlias

from wavesmith.emulator.waves import Batch
from wavesmith.isa.footprint import operand_dwords
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.operands import OFF
from wavesmith.isa.processors import Processor, Target

# An action returns None to go on to the next instruction, an address to jump to, or one of the three signals.
Action: TypeAlias = Callable[[Batch], int | None]
END: Final = -1
WAIT_AT_BARRIER: Final = -2
SLEEP: Final = -3

Reader: TypeAlias = Callable[[Batch], Any]
Writer: TypeAlias = Callable[[Batch, Any], None]


class Site(NamedTuple):
    instruction: Instruction
    next_pc: int
    target: Target  # With the kernel's wave size.
    unallocated: int  # The registers beyond the kernel's descriptor, as a bit set indexed by operand code.

    @property
    def operation(self) -> str:
        return self.instruction.opcode.operation

    @property
    def processor(self) -> Processor:
        return self.target.processor

    @property
    def wave_size(self) -> int:
        return self.target.wave_size

    def modifier(self, name: str, default: int = 0) -> int:
        return self.instruction.modifiers.get(name, default)

    def has(self, name: str) -> bool:
        """Whether there is an operand of this name that is not `off`."""
        return self.code(name) != OFF

    def position(self, name: str) -> int:
        return [operand.name for operand in self.instruction.opcode.operands].index(name)

    def code(self, name: str) -> int:
        for operand, code in zip(self.instruction.opcode.operands, self.instruction.operands, strict=True):
            if operand.name == name:
                return code
        return OFF

    def dwords(self, name: str) -> int:
        return operand_dwords(self.instruction, self.position(name), self.wave_size)

    def immediate(self) -> int:
        return self.instruction.operands[self.position("simm16")]


def do_nothing(batch: Batch) -> None:
    return None
