"""What every tracker of hazards offers to the compiler, the static checker and the emulator."""

from __future__ import annotations

from abc import abstractmethod
from enum import Enum
from typing import Final, NamedTuple

from wavesmith.isa.errata import Erratum
from wavesmith.isa.kind import ALU_WAIT
from wavesmith.isa.paths import PathState
from wavesmith.isa.traits import Traits

EVERYTHING: Final = -1

# Fields of the immediate of s_waitcnt_depctr, which RDNA4 calls s_wait_alu. One that is all zeros waits in full.
SA_SDST: Final = 0x0001  # For scalar instructions to write SGPRs.
VA_VCC: Final = 0x0002  # For vector instructions to write VCC.
VM_VSRC: Final = 0x001C  # For vector memory instructions to read their sources.
VA_SDST: Final = 0x0E00  # For vector instructions to write other SGPRs.
VA_VDST: Final = 0xF000  # For vector instructions to write VGPRs.
_ALU_FIELDS: Final = {"sa_sdst": SA_SDST, "va_vcc": VA_VCC, "va_sdst": VA_SDST, "va_vdst": VA_VDST, "vm_vsrc": VM_VSRC}
NO_ALU_WAIT: Final = 0xFF1F
HOLD_CNT: Final = 0x80  # Where the processor `has_hold_counter`.

FAULTY_BRANCH_DISTANCE: Final = 0x3F  # In dwords, on RDNA1.


class Cure(Enum):
    WAIT_STATES = "wait states"
    ALU_WAIT = "a wait for the ALU"
    VECTOR_NOP = "v_nop or another vector instruction"
    VECTOR_WORK = "a vector instruction other than v_nop"
    REWRITE_VCC = "s_mov_b64 vcc, vcc"
    SCALAR_WORK = "a scalar ALU instruction"
    SCALAR_WAIT = "s_waitcnt lgkmcnt(0)"
    STORE_WAIT = "a wait for all stores"
    OTHER_CODE = "other code"  # Nothing can be inserted. The erratum says what helps.


class Violation(NamedTuple):
    hazard: str
    producer: Traits | None  # None where one instruction is at fault by itself.
    cure: Cure
    amount: int  # The wait states that are lacking, or the fields to wait for.
    erratum: Erratum | None = None  # None for a rule of the manuals.

    def remedy(self) -> str:
        """What the code needs, in words."""
        if self.cure is Cure.WAIT_STATES:
            return f"{self.amount} more wait state{'s' * (self.amount > 1)}"
        if self.cure is Cure.ALU_WAIT:
            return " ".join(f"depctr_{name}(0)" for name, field in _ALU_FIELDS.items() if self.amount & field)
        if self.cure is Cure.OTHER_CODE and self.erratum is not None:
            return self.erratum.cure
        return str(self.cure.value)


class Watch(PathState):
    """Show `check`, then `advance`, each instruction in turn. Both may be skipped unless its kinds meet `concerns`."""

    __slots__ = ("concerns",)

    def __init__(self, concerns: int) -> None:
        self.concerns = concerns

    @abstractmethod
    def check(self, traits: Traits) -> Violation | None: ...

    @abstractmethod
    def advance(self, traits: Traits) -> None: ...

    def check_departure(self) -> Violation | None:
        """What could go wrong if a call or a return came next, and then code that knows nothing of this function."""
        return None

    def return_from_call(self) -> None:
        """Stands for a callee that is not followed, and that left nothing for `check_departure` to find."""


def waits_for(traits: Traits, field: int) -> bool:
    return bool(traits.kinds & ALU_WAIT) and not traits.instruction.operands[0] & field
