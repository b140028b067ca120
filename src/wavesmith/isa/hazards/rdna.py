"""RDNA's hazards that pass with distance. Its manuals give only WMMA's; the others are as llc-22 treats them."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.hazards.distances import Hazard, Side, anything, operands, read, touched, written
from wavesmith.isa.hazards.watch import VA_VDST, VM_VSRC, Cure, waits_for
from wavesmith.isa.opcode import READS_RESULT
from wavesmith.isa.traits import (
    EXEC_PAIR,
    EXPORT,
    LDS,
    PARAMETER_LOAD,
    PERMLANE,
    TRANS,
    VALU,
    VALU_WRITES_EXEC,
    VECTOR_MEMORY,
    VECTOR_NOP,
    VGPRS,
    WMMA,
    Traits,
)  # fmt: skip
from wavesmith.isa.waits.counters import empties

# A transcendental result is safe after six vector instructions or two transcendental ones, so its distance has two
# digits: the high one counts the first, and the low one the second.
_DIGIT: Final = 10
_TRANS_DISTANCE: Final = 6 * _DIGIT + 2


def drains_vector_results(traits: Traits) -> bool:
    """Memory instructions and exports wait for every VGPR that the vector unit has still to write."""
    return bool(traits.kinds & (VECTOR_MEMORY | LDS | EXPORT)) or waits_for(traits, VA_VDST)


def _after_trans(traits: Traits, left: int) -> int:
    if not traits.kinds & VALU:
        return 0 if drains_vector_results(traits) else left
    left -= _DIGIT + 1 if traits.kinds & TRANS else _DIGIT
    return left if left > _DIGIT and left % _DIGIT else 0


def _until_vector_instruction(traits: Traits, left: int) -> int:
    return 0 if traits.kinds & VALU else left


def _until_vector_work(traits: Traits, left: int) -> int:
    return 0 if traits.kinds & VALU and not traits.kinds & VECTOR_NOP else left


def _until_sources_are_read(traits: Traits, left: int) -> int:
    is_over = traits.kinds & (VALU | EXPORT) or waits_for(traits, VM_VSRC)
    return 0 if is_over or empties(traits, "gfx11", "vmcnt", "expcnt", "lgkmcnt") else left


def _sparse_index(traits: Traits) -> int:
    return traits.operand("src2") if traits.instruction.opcode.flags & READS_RESULT else 0


EXEC_BEFORE_PERMLANE: Final = Hazard(
    "VALU-written exec before v_permlane",
    Side(VALU_WRITES_EXEC, written), Side(PERMLANE, anything), EXEC_PAIR, 1, Cure.VECTOR_WORK,
    progress=_until_vector_work,
)  # fmt: skip

_SINCE_RDNA3: Final = (
    EXEC_BEFORE_PERMLANE,
    Hazard(
        "matrix result used as a factor",
        Side(WMMA, written), Side(WMMA, operands("src0", "src1")), VGPRS, 1, Cure.VECTOR_NOP,
        progress=_until_vector_instruction,
    ),
)  # fmt: skip

RDNA3_5: Final = (
    *_SINCE_RDNA3,
    # RDNA4's parameter loads have a field that waits for this.
    Hazard(
        "parameter loaded into a VGPR that memory uses",
        Side(VECTOR_MEMORY | LDS, touched), Side(PARAMETER_LOAD, written), VGPRS, 1, Cure.ALU_WAIT,
        progress=_until_sources_are_read, field=VM_VSRC, is_local=True,
    ),
)  # fmt: skip

RDNA3: Final = (
    *RDNA3_5,
    Hazard(
        "transcendental result read by VALU",
        Side(TRANS, written), Side(VALU, read), VGPRS, _TRANS_DISTANCE, Cure.ALU_WAIT, progress=_after_trans,
    ),
)  # fmt: skip

RDNA4: Final = (
    *_SINCE_RDNA3,
    Hazard(
        "matrix result used as a sparse index",
        Side(WMMA, written), Side(WMMA, _sparse_index), VGPRS, 1, Cure.VECTOR_NOP, progress=_until_vector_instruction,
    ),
)  # fmt: skip
