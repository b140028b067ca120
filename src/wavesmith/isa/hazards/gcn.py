"""The hazards of GCN and CDNA, matrix instructions aside: "Manually Inserted Wait States" in their manuals."""

from __future__ import annotations

from typing import Final

from wavesmith.isa import errata, kind
from wavesmith.isa.errata import Erratum
from wavesmith.isa.generations import gcn as generations
from wavesmith.isa.hazards.distances import Hazard, Side, anything, operands, read, touched, written
from wavesmith.isa.hazards.watch import EVERYTHING, Cure
from wavesmith.isa.opcode import LANE_MASK
from wavesmith.isa.operands import EXEC, EXEC_HI, EXECZ, VCC, VCCZ
from wavesmith.isa.traits import EXEC_PAIR, M0_ALONE, SCALARS, VCC_PAIR, VECTORS, VGPRS, Traits
from wavesmith.isa.waits.counters import empties, traffic_of

_HARDWARE_REGISTER_ID: Final = 0x3F


def _hardware_register(traits: Traits) -> int:
    return 1 << (traits.instruction.operands[1 if traits.kinds & kind.GETREG else 0] & _HARDWARE_REGISTER_ID)


def _data_read_late(traits: Traits) -> int:
    """A buffer store that has an SGPR offset takes a cycle longer over its address, which counts as a wait state."""
    return 0 if traits.operand("soffset") else traits.operand("vdata")


def _data_behind_scalar_offset(traits: Traits) -> int:
    return traits.operand("vdata") if traits.operand("soffset") else 0


def _vcc_as_data(traits: Traits) -> int:
    instruction = traits.instruction
    for operand, code in zip(instruction.opcode.operands, instruction.operands, strict=True):
        if code in (VCC, VCC + 1) and not operand.is_result and operand.dwords != LANE_MASK:
            return VCC_PAIR
    return 0


def _masks_behind_zero_flags(traits: Traits) -> int:
    codes = traits.instruction.operands
    return (VCC_PAIR if VCCZ in codes else 0) | (EXEC_PAIR if EXECZ in codes else 0)


def _if_stochastic_fp4(traits: Traits) -> int:
    return traits.writes if "_sr_pk_fp4_" in traits.instruction.opcode.operation else 0


def _scalar_sources(traits: Traits) -> int:
    """Exec is forwarded as the mask of active lanes, but not as data."""
    codes = traits.instruction.operands
    return traits.reads if EXEC in codes or EXEC_HI in codes else traits.reads & ~EXEC_PAIR


def _until_vcc_is_written(traits: Traits, left: int) -> int:
    return 0 if traits.writes & VCC_PAIR else left


def _store_data(distance: int) -> Hazard:
    store = Side(kind.WIDE_STORE, _data_read_late)
    return Hazard("overwriting the data of a wide store", store, Side(kind.VALU, written), VECTORS, distance)


def _after_setreg(consumers: int, distance: int) -> Hazard:
    producer, consumer = Side(kind.SETREG, _hardware_register), Side(consumers, _hardware_register)
    return Hazard("hardware register used after s_setreg", producer, consumer, EVERYTHING, distance)


def _scalar_descriptor(traits: Traits) -> int:
    return traits.reads if "_buffer_" in traits.instruction.opcode.operation else 0


def _if_sent_away(traits: Traits) -> int:
    """Messages and GDS instructions carry M0 out of the compute unit."""
    is_message = traits.instruction.opcode.operation.startswith(("s_sendmsg", "s_ttracedata"))
    return EVERYTHING if is_message or (traits.kinds & kind.LDS and traffic_of(traits.instruction) == "gds") else 0


# The two stages of a scalar load's threat to VCCZ, as distances.
_LOADING: Final = 2
_LANDED: Final = 1


def _until_scalar_wait(traits: Traits, left: int) -> int:
    return 0 if empties(traits, generations.GCN1.waits, "lgkmcnt") else left


def _until_vccz_is_restored(traits: Traits, left: int) -> int:
    if left == _LOADING:
        return _LANDED if empties(traits, generations.GCN1.waits, "lgkmcnt") else left
    return 0 if traits.writes & VCC_PAIR else left


_VALU_SCALAR: Final = Side(kind.VALU_WRITES_SCALAR, written)
_VALU_EXEC: Final = Side(kind.VALU_WRITES_EXEC, written)
_NEW_M0: Final = Side(kind.SALU_WRITES_M0, written)
_VCC_BRANCH: Final = Side(kind.BRANCHES_ON_VCC, anything)

_EVERYWHERE: Final = (
    Hazard("VALU-written SGPR selecting a lane", _VALU_SCALAR, Side(kind.SELECTS_LANE, operands("src1")), SCALARS, 4),
    Hazard("VALU-written VCC read by v_div_fmas", _VALU_SCALAR, Side(kind.DIV_FMAS, anything), VCC_PAIR, 4),
    # Writing vcc_lo or vcc_hi alone does not update VCCZ.
    Hazard(
        "branch on VCC after a write of one half", Side(kind.WRITES_HALF_OF_VCC, written), _VCC_BRANCH, VCC_PAIR, 1,
        Cure.REWRITE_VCC, progress=_until_vcc_is_written,
    ),
)  # fmt: skip


def _read_by_vector_memory(erratum: Erratum | None = None) -> Hazard:
    name, consumer = "VALU-written SGPR read by vector memory", Side(kind.VECTOR_MEMORY, read)
    return Hazard(name, _VALU_SCALAR, consumer, SCALARS, 5, erratum=erratum)


def _m0_sent_away(erratum: Erratum | None = None) -> Hazard:
    return Hazard("new M0 read early", _NEW_M0, Side(kind.READS_M0_EARLY, _if_sent_away), M0_ALONE, 1, erratum=erratum)


_BEFORE_GCN3: Final = (*_EVERYWHERE, _after_setreg(kind.GETREG, 2), _after_setreg(kind.SETREG, 1))

GCN1: Final = (
    *_BEFORE_GCN3,
    Hazard("VALU-written SGPR read by a scalar load", _VALU_SCALAR, Side(kind.SCALAR_MEMORY, read), SCALARS, 4),
    Hazard(
        "new descriptor read by a scalar load", Side(kind.SALU, written), Side(kind.SCALAR_MEMORY, _scalar_descriptor),
        SCALARS, 4,
    ),
)  # fmt: skip

GCN2: Final = (*_BEFORE_GCN3, _store_data(1))

_SINCE_GCN3: Final = (
    _read_by_vector_memory(),
    *_EVERYWHERE,
    Hazard("VALU-written exec before DPP", _VALU_EXEC, Side(kind.DPP, anything), EXEC_PAIR, 5),
    Hazard("new VGPR read by DPP", Side(kind.ANY, written), Side(kind.DPP, read), VGPRS, 2),
    _after_setreg(kind.SETREG | kind.GETREG, 2),
)

GCN3: Final = (*_SINCE_GCN3, _store_data(1), _m0_sent_away())

_SINCE_GCN5: Final = (
    *_SINCE_GCN3,
    Hazard("new M0 read early", _NEW_M0, Side(kind.READS_M0_EARLY, anything), M0_ALONE, 1),
)

GCN5: Final = (*_SINCE_GCN5, _store_data(1))

CDNA3: Final = (
    *_SINCE_GCN5,
    _store_data(2),
    Hazard("VALU-written SGPR read by VALU", _VALU_SCALAR, Side(kind.VALU, _scalar_sources), SCALARS, 2),
    Hazard(
        "VALU-written exec before a lane access",
        _VALU_EXEC, Side(kind.READS_ONE_LANE | kind.SELECTS_LANE, anything), EXEC_PAIR, 4,
    ),
    Hazard(
        "new VGPR read from one lane", Side(kind.VALU, written), Side(kind.READS_ONE_LANE, operands("src0")), VGPRS, 1,
    ),
    Hazard(
        "transcendental result read by VALU", Side(kind.TRANS, written), Side(kind.VALU, read, but=kind.TRANS), VGPRS,
        1,
    ),
    Hazard(
        "partial result used by VALU", Side(kind.PARTIAL_RESULT, written, but=kind.MFMA), Side(kind.VALU, touched),
        VGPRS, 1,
    ),
)  # fmt: skip

CDNA4: Final = (
    *CDNA3,
    Hazard("VALU-written exec before v_permlane", _VALU_EXEC, Side(kind.PERMLANE, anything), EXEC_PAIR, 4),
    Hazard("new VGPR read by v_permlane", Side(kind.VALU, written), Side(kind.PERMLANE, read), VGPRS, 2),
)

ERRATA: Final = (
    # A scalar load may spoil VCCZ as it lands, whatever it loads. Only a later write of VCC puts that right.
    Hazard(
        "branch on VCC during a scalar load",
        Side(kind.SCALAR_MEMORY, anything), _VCC_BRANCH, VCC_PAIR, _LOADING + 1, Cure.SCALAR_WAIT,
        progress=_until_scalar_wait, is_local=True, erratum=errata.VCCZ_AFTER_SCALAR_LOAD,
    ),
    Hazard(
        "branch on VCC after a scalar load",
        Side(kind.SCALAR_MEMORY, anything), _VCC_BRANCH, VCC_PAIR, _LOADING, Cure.REWRITE_VCC,
        progress=_until_vccz_is_restored, is_local=True, erratum=errata.VCCZ_AFTER_SCALAR_LOAD,
    ),
    Hazard(
        "interpolated VGPR read from one lane",
        Side(kind.INTERPOLATES, written), Side(kind.READS_ONE_LANE, operands("src0")), VGPRS, 1,
        erratum=errata.INTERPOLATION_BEFORE_LANE_READ,
    ),
    _read_by_vector_memory(errata.NEW_SGPR_BEFORE_VECTOR_MEMORY),
    _m0_sent_away(errata.NEW_M0_BEFORE_MESSAGE),
    Hazard(
        "new VCC read as data", _VALU_SCALAR, Side(kind.VALU, _vcc_as_data), VCC_PAIR, 1, erratum=errata.VCC_AS_DATA,
    ),
    Hazard(
        "VCCZ or EXECZ read as data", _VALU_SCALAR, Side(kind.VALU, _masks_behind_zero_flags), VCC_PAIR | EXEC_PAIR, 5,
        is_local=True, erratum=errata.ZERO_FLAG_AS_DATA,
    ),
    Hazard(
        "overwriting the data of a wide store", Side(kind.WIDE_STORE, _data_behind_scalar_offset),
        Side(kind.VALU, written), VECTORS, 1, erratum=errata.STORE_DATA_WITH_SCALAR_OFFSET,
    ),
    Hazard(
        "stochastic fp4 result used by VALU", Side(kind.WRITES_ONE_BYTE, _if_stochastic_fp4), Side(kind.VALU, touched),
        VGPRS, 1, erratum=errata.STOCHASTIC_FP4_FORWARDING,
    ),
    Hazard(
        "partial result used by VALU", Side(kind.WRITES_ONE_BYTE | kind.WRITES_ONE_HALF, written),
        Side(kind.VALU, touched), VGPRS, 1, erratum=errata.LOW_PART_FORWARDING,
    ),
)  # fmt: skip
