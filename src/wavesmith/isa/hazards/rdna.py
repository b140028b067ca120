"""RDNA's hazards that pass with distance: WMMA's, which its manuals give, and the errata."""

from __future__ import annotations

from typing import Final

from wavesmith.isa import errata, kind
from wavesmith.isa.generations import rdna as generations
from wavesmith.isa.hazards.distances import Hazard, Side, anything, operands, read, touched, written
from wavesmith.isa.hazards.watch import EVERYTHING, VA_VDST, VM_VSRC, Cure, waits_for
from wavesmith.isa.opcode import READS_RESULT
from wavesmith.isa.traits import EXEC_PAIR, VGPRS, Traits
from wavesmith.isa.waits.counters import empties

# A transcendental result is safe after six vector instructions or two transcendental ones, so its distance has two
# digits: the high one counts the first, and the low one the second.
_DIGIT: Final = 10
_TRANS_DISTANCE: Final = 6 * _DIGIT + 2

EXPORT_PRIORITY: Final = 2  # The lowest at which RDNA3.5 may export.
_HARDWARE_REGISTER_ID: Final = 0x3F
_WAVE_STATE_REGISTERS: Final = (2, 4)  # STATUS and STATE_PRIV.


def drains_vector_results(traits: Traits) -> bool:
    """Memory instructions and exports wait for every VGPR that the vector unit has still to write."""
    return bool(traits.kinds & (kind.VECTOR_MEMORY | kind.LDS | kind.EXPORT)) or waits_for(traits, VA_VDST)


def _after_trans(traits: Traits, left: int) -> int:
    if not traits.kinds & kind.VALU:
        return 0 if drains_vector_results(traits) else left
    left -= _DIGIT + 1 if traits.kinds & kind.TRANS else _DIGIT
    return left if left > _DIGIT and left % _DIGIT else 0


def _until_vector_instruction(traits: Traits, left: int) -> int:
    return 0 if traits.kinds & kind.VALU else left


def _until_vector_work(traits: Traits, left: int) -> int:
    return 0 if traits.kinds & kind.VALU and not traits.kinds & kind.VECTOR_NOP else left


def _until_sources_are_read(traits: Traits, left: int) -> int:
    is_over = traits.kinds & (kind.VALU | kind.EXPORT) or waits_for(traits, VM_VSRC)
    return 0 if is_over or empties(traits, generations.RDNA3.waits, "vmcnt", "expcnt", "lgkmcnt") else left


def _sparse_index(traits: Traits) -> int:
    return traits.operand("src2") if traits.instruction.opcode.flags & READS_RESULT else 0


def _if_wave_state(traits: Traits) -> int:
    return EVERYTHING if traits.instruction.operands[1] & _HARDWARE_REGISTER_ID in _WAVE_STATE_REGISTERS else 0


def _if_low_priority(traits: Traits) -> int:
    instruction = traits.instruction
    is_low = instruction.opcode.operation == "s_setprio" and instruction.operands[0] % 4 < EXPORT_PRIORITY
    return EVERYTHING if is_low else 0


def _until_priority_is_set(traits: Traits, left: int) -> int:
    return 0 if traits.instruction.opcode.operation == "s_setprio" else left


def _if_scratch(traits: Traits) -> int:
    return EVERYTHING if traits.instruction.opcode.unit == "scratch" else 0


def _until_stores_are_done(traits: Traits, left: int) -> int:
    operation = traits.instruction.opcode.operation
    if operation == "s_waitcnt_vscnt":
        return 0 if empties(traits, generations.RDNA3.waits, "vscnt") else left
    return 0 if operation.startswith("s_wait_") and empties(traits, generations.RDNA4.waits, "storecnt") else left


def _unless_copied(traits: Traits) -> int:
    return 0 if traits.instruction.opcode.operation == "v_mov_b32" else traits.reads


def _until_lane_read_or_access(traits: Traits, left: int) -> int:
    """A row cannot see its register being used for something else, so it looks only this far."""
    return 0 if traits.kinds & (kind.SELECTS_LANE | kind.VECTOR_MEMORY | kind.LDS) else left


RDNA3: Final = (
    Hazard(
        "matrix result used as a factor",
        Side(kind.WMMA, written), Side(kind.WMMA, operands("src0", "src1")), VGPRS, 1, Cure.VECTOR_NOP,
        progress=_until_vector_instruction,
    ),
)  # fmt: skip

RDNA4: Final = (
    *RDNA3,
    Hazard(
        "matrix result used as a sparse index", Side(kind.WMMA, written), Side(kind.WMMA, _sparse_index), VGPRS, 1,
        Cure.VECTOR_NOP, progress=_until_vector_instruction,
    ),
)  # fmt: skip

ERRATA: Final = (
    Hazard(
        "VALU-written exec before v_permlane",
        Side(kind.VALU_WRITES_EXEC, written), Side(kind.PERMLANE, anything), EXEC_PAIR, 1, Cure.VECTOR_WORK,
        progress=_until_vector_work, erratum=errata.CMPX_BEFORE_PERMLANE,
    ),
    Hazard(
        "parameter loaded into a VGPR that memory uses",
        Side(kind.VECTOR_MEMORY | kind.LDS, touched), Side(kind.PARAMETER_LOAD, written), VGPRS, 1, Cure.ALU_WAIT,
        progress=_until_sources_are_read, field=VM_VSRC, is_local=True, erratum=errata.PARAMETER_LOAD_AFTER_MEMORY,
    ),
    Hazard(
        "transcendental result read by VALU",
        Side(kind.TRANS, written), Side(kind.VALU, read), VGPRS, _TRANS_DISTANCE, Cure.ALU_WAIT,
        progress=_after_trans, erratum=errata.TRANSCENDENTAL_USE,
    ),
    Hazard(
        "scalar memory after s_dcache_inv", Side(kind.INVALIDATES_SCALARS, anything),
        Side(kind.SCALAR_MEMORY, anything), EVERYTHING, 1, erratum=errata.SCALAR_INVALIDATION_IN_GROUP,
    ),
    Hazard(
        "s_dcache_inv after scalar memory", Side(kind.SCALAR_MEMORY, anything),
        Side(kind.INVALIDATES_SCALARS, anything), EVERYTHING, 1, is_local=True,
        erratum=errata.SCALAR_INVALIDATION_IN_GROUP,
    ),
    Hazard(
        "wave state read after s_setprio or s_sethalt", Side(kind.SETS_WAVE_STATE, anything),
        Side(kind.GETREG, _if_wave_state), EVERYTHING, 1, erratum=errata.STATE_READ_AFTER_PRIORITY,
    ),
    Hazard(
        "export at a low priority", Side(kind.SETS_WAVE_STATE, _if_low_priority), Side(kind.EXPORT, anything),
        EVERYTHING, 1, Cure.OTHER_CODE, progress=_until_priority_is_set, is_local=True, erratum=errata.EXPORT_PRIORITY,
    ),
    Hazard(
        "VGPRs freed during a store to scratch", Side(kind.STORE, _if_scratch), Side(kind.FREES_VGPRS, anything),
        EVERYTHING, 1, Cure.STORE_WAIT, progress=_until_stores_are_done, is_local=True,
        erratum=errata.EARLY_VGPR_RELEASE,
    ),
    Hazard(
        "VGPRs freed with no s_nop before", Side(kind.ANY, anything, but=kind.NOP), Side(kind.FREES_VGPRS, anything),
        EVERYTHING, 1, is_local=True, erratum=errata.VGPR_RELEASE_WITHOUT_NOP,
    ),
)  # fmt: skip

# Only in wave64 and WGP mode.
SPLIT_COUNTER_UPDATE: Final = Hazard(
    "result of ds_append or ds_consume used in every lane",
    Side(kind.COUNTS_LANES, written), Side(kind.VALU, _unless_copied, but=kind.SELECTS_LANE), VGPRS, 1, Cure.OTHER_CODE,
    progress=_until_lane_read_or_access, is_local=True, erratum=errata.SPLIT_COUNTER_UPDATE,
)  # fmt: skip
