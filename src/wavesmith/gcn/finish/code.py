"""A function as hardware instructions, its registers allocated and its blocks in their final order."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.finish.sync import Sync
from wavesmith.isa.instruction import Instruction
from wavesmith.isa.opcode import NO_FALL_THROUGH
from wavesmith.isa.processors import Target

NO_SPARE_SGPRS: Final = -1


class Step:
    """One instruction, which has a location. `encode_code` fills in the distance of a branch to `target_block`."""

    __slots__ = ("instruction", "is_soft", "sync", "target_block")

    def __init__(
        self, instruction: Instruction, target_block: CodeBlock | None = None, sync: Sync | None = None
    ) -> None:
        self.instruction = instruction
        self.target_block = target_block
        self.sync = sync
        self.is_soft = False  # A wait that may go if nothing that it waits for is outstanding.


class CodeBlock:
    """Ends in up to two branches. SCC is dead on entry to a block that is branched to."""

    __slots__ = ("steps",)

    def __init__(self, steps: list[Step] | None = None) -> None:
        self.steps = [] if steps is None else steps

    @property
    def falls_through(self) -> bool:
        return not (self.steps and self.steps[-1].instruction.opcode.flags & NO_FALL_THROUGH)


class Code:
    """s_swappc_b64 is a call, and s_setpc_b64 a return or a tail call.

    The addend of a reference that is relative to s_getpc_b64 counts the instructions as they are given here. A pass
    that comes between them corrects it.
    """

    __slots__ = ("blocks", "is_kernel", "name", "spare_sgprs", "target", "uses_spare_sgprs")

    def __init__(
        self, name: str, target: Target, is_kernel: bool, blocks: list[CodeBlock], spare_sgprs: int = NO_SPARE_SGPRS
    ) -> None:
        self.name = name
        self.target = target
        self.is_kernel = is_kernel
        self.blocks = blocks
        self.spare_sgprs = spare_sgprs  # The first of an aligned pair that holds nothing live, for long branches.
        self.uses_spare_sgprs = False
