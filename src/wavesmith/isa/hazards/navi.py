"""The errata of RDNA1 and RDNA2. No manual has them: they are as llc-22 treats them and Mesa's notes describe them."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.encoder import instruction_size
from wavesmith.isa.hazards.distances import Hazard, Side, anything, operands, read, wait_states, written
from wavesmith.isa.hazards.rdna import EXEC_BEFORE_PERMLANE
from wavesmith.isa.hazards.watch import (
    EVERYTHING,
    FAULTY_BRANCH_DISTANCE,
    SA_SDST,
    VM_VSRC,
    Cure,
    Violation,
    Watch,
    waits_for,
)
from wavesmith.isa.traits import (
    ANY,
    BRANCH,
    BUFFER,
    CALL,
    EXEC_PAIR,
    JUMP,
    LDS,
    READS_ONE_LANE,
    SALU,
    SCALAR_MEMORY,
    SCALARS,
    SETS_DENORMAL_MODE,
    VALU,
    VALU_WRITES_EXEC,
    VALU_WRITES_SCALAR,
    VECTOR_MEMORY,
    WAIT,
    Traits,
)  # fmt: skip
from wavesmith.isa.waits.counters import empties

_LONG_IMAGE_BYTES: Final = 16
# The compiler leaves no hazard open across these. llc-22 does, and the emulator must not follow them there.
_DEPARTS: Final = CALL | JUMP


def _if_float_atomic(traits: Traits) -> int:
    return EVERYTHING if "_f" in traits.instruction.opcode.operation.partition("_atomic")[2] else 0


def _after_float_atomic(traits: Traits, left: int) -> int:
    return 0 if traits.kinds & (VALU | WAIT) else left - wait_states(traits)


def _if_long_image(traits: Traits) -> int:
    instruction = traits.instruction
    return (
        EVERYTHING if instruction.opcode.unit == "image" and instruction_size(instruction) >= _LONG_IMAGE_BYTES else 0
    )


def _if_offset_looks_like_nsa(traits: Traits) -> int:
    """Bits 1 and 2 of a buffer instruction are where an image instruction counts its further addresses."""
    return EVERYTHING if traits.instruction.modifiers.get("offset", 0) & 0b110 else 0


def _until_vector_memory_has_read(traits: Traits, left: int) -> int:
    is_over = traits.kinds & (VALU | _DEPARTS) or waits_for(traits, VM_VSRC)
    return 0 if is_over or empties(traits, "gfx10", "vmcnt", "expcnt", "lgkmcnt") else left


def _until_scalar_memory_has_read(traits: Traits, left: int) -> int:
    if traits.kinds & WAIT:
        return 0 if empties(traits, "gfx10", "lgkmcnt") else left
    instruction = traits.instruction
    is_alu = instruction.encoding in ("SOP1", "SOP2", "SOPC", "SOPK") and instruction.opcode.operation != "s_version"
    return 0 if is_alu else left


def _until_exec_has_been_read(traits: Traits, left: int) -> int:
    is_over = traits.kinds & (VALU_WRITES_SCALAR | _DEPARTS) and not traits.kinds & READS_ONE_LANE
    return 0 if is_over or waits_for(traits, SA_SDST) else left


def _until_next_access(traits: Traits, left: int) -> int:
    return 0 if traits.kinds & (LDS | VECTOR_MEMORY | _DEPARTS) or empties(traits, "gfx10", "vscnt") else left


def _after_vector_memory(consumer: Side, within: int, is_precaution: bool = False) -> Hazard:
    return Hazard(
        "scalar write of an SGPR that vector memory reads",
        Side(VECTOR_MEMORY | LDS, read), consumer, within, 1, Cure.ALU_WAIT,
        progress=_until_vector_memory_has_read, field=VM_VSRC, is_precaution=is_precaution,
    )  # fmt: skip


def _across_branch(name: str, first: int, second: int) -> Hazard:
    sides = Side(first, anything), Side(second, anything)
    return Hazard(name, *sides, EVERYTHING, 1, Cure.STORE_WAIT, progress=_until_next_access, via=BRANCH)


RDNA2: Final = (
    Hazard(
        "s_denorm_mode after a float atomic",
        Side(VECTOR_MEMORY, _if_float_atomic), Side(SETS_DENORMAL_MODE, anything), EVERYTHING, 3,
        progress=_after_float_atomic,
    ),
)  # fmt: skip

RDNA1: Final = (
    _after_vector_memory(Side(SALU | SCALAR_MEMORY | CALL, operands("sdst")), SCALARS),
    # llc-22 overlooks the exec mask that s_and_saveexec and its kin write.
    _after_vector_memory(Side(SALU, written), EXEC_PAIR, is_precaution=True),
    EXEC_BEFORE_PERMLANE,
    Hazard(
        "VALU write of an SGPR that scalar memory reads",
        Side(SCALAR_MEMORY, read), Side(VALU_WRITES_SCALAR, written), SCALARS, 1, Cure.SCALAR_WORK,
        progress=_until_scalar_memory_has_read, is_local=True,
    ),
    Hazard(
        "VALU write of exec after another unit has read it",
        Side(ANY, read, but=VALU), Side(VALU_WRITES_EXEC, written), EXEC_PAIR, 1, Cure.ALU_WAIT,
        progress=_until_exec_has_been_read, field=SA_SDST,
    ),
    _across_branch("vector memory after LDS and a branch", LDS, VECTOR_MEMORY),
    _across_branch("LDS after vector memory and a branch", VECTOR_MEMORY, LDS),
    Hazard(
        "buffer offset after a long image instruction",
        Side(BUFFER, _if_long_image), Side(BUFFER, _if_offset_looks_like_nsa), EVERYTHING, 1,
    ),
    *RDNA2,
)  # fmt: skip


class BranchDistanceWatch(Watch):
    """RDNA1 cannot branch 63 dwords ahead. The compiler learns distances, and avoids this one, as it encodes."""

    __slots__ = ()

    def __init__(self) -> None:
        super().__init__(BRANCH)

    def copy(self) -> BranchDistanceWatch:
        return self

    def absorb(self, other: BranchDistanceWatch) -> bool:
        return False

    def check(self, traits: Traits) -> Violation | None:
        if traits.kinds & BRANCH and traits.instruction.operands[-1] == FAULTY_BRANCH_DISTANCE:
            return Violation("branch over exactly 63 dwords", traits, Cure.LONGER_BRANCH, 1)
        return None

    def advance(self, traits: Traits) -> None:
        return None
