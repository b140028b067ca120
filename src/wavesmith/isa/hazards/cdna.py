"""CDNA's hazards, matrix instructions aside: "Manually Inserted Wait States" in section 4.5 of its manuals."""

from __future__ import annotations

from typing import Final

from wavesmith.isa.hazards.distances import Hazard, Side, anything, operands, read, touched, written
from wavesmith.isa.hazards.watch import EVERYTHING, Cure
from wavesmith.isa.operands import EXEC, EXEC_HI
from wavesmith.isa.traits import (
    ANY,
    BRANCHES_ON_VCC,
    DIV_FMAS,
    DPP,
    EXEC_PAIR,
    GETREG,
    M0_ALONE,
    MFMA,
    PARTIAL_RESULT,
    PERMLANE,
    READS_M0_EARLY,
    READS_ONE_LANE,
    SALU_WRITES_M0,
    SCALARS,
    SELECTS_LANE,
    SETREG,
    TRANS,
    VALU,
    VALU_WRITES_EXEC,
    VALU_WRITES_SCALAR,
    VCC_PAIR,
    VECTOR_MEMORY,
    VECTORS,
    VGPRS,
    WIDE_STORE,
    WRITES_HALF_OF_VCC,
    Traits,
)  # fmt: skip

_HARDWARE_REGISTER_ID: Final = 0x3F


def _hardware_register(traits: Traits) -> int:
    return 1 << (traits.instruction.operands[1 if traits.kinds & GETREG else 0] & _HARDWARE_REGISTER_ID)


def _data_read_late(traits: Traits) -> int:
    """A buffer store that has an SGPR offset takes a cycle longer over its address, which is enough."""
    return 0 if traits.operand("soffset") else traits.operand("vdata")


def _scalar_sources(traits: Traits) -> int:
    """Exec is forwarded as the mask of active lanes, but not as data."""
    codes = traits.instruction.operands
    return traits.reads if EXEC in codes or EXEC_HI in codes else traits.reads & ~EXEC_PAIR


def _until_vcc_is_written(traits: Traits, left: int) -> int:
    return 0 if traits.writes & VCC_PAIR else left


def _store_data(distance: int) -> Hazard:
    store = Side(WIDE_STORE, _data_read_late)
    return Hazard("overwriting the data of a wide store", store, Side(VALU, written), VECTORS, distance)


_VALU_SCALAR: Final = Side(VALU_WRITES_SCALAR, written)
_VALU_EXEC: Final = Side(VALU_WRITES_EXEC, written)

_COMMON: Final = (
    Hazard("VALU-written SGPR read by vector memory", _VALU_SCALAR, Side(VECTOR_MEMORY, read), SCALARS, 5),
    Hazard("VALU-written SGPR selecting a lane", _VALU_SCALAR, Side(SELECTS_LANE, operands("src1")), SCALARS, 4),
    Hazard("VALU-written VCC read by v_div_fmas", _VALU_SCALAR, Side(DIV_FMAS, anything), VCC_PAIR, 4),
    Hazard("VALU-written exec before DPP", _VALU_EXEC, Side(DPP, anything), EXEC_PAIR, 5),
    Hazard("new VGPR read by DPP", Side(ANY, written), Side(DPP, read), VGPRS, 2),
    Hazard("new M0 read early", Side(SALU_WRITES_M0, written), Side(READS_M0_EARLY, anything), M0_ALONE, 1),
    Hazard(
        "hardware register used after s_setreg",
        Side(SETREG, _hardware_register), Side(SETREG | GETREG, _hardware_register), EVERYTHING, 2,
    ),
    # Writing vcc_lo or vcc_hi alone does not update VCCZ.
    Hazard(
        "branch on VCC after a write of one half",
        Side(WRITES_HALF_OF_VCC, written), Side(BRANCHES_ON_VCC, anything), VCC_PAIR, 1, Cure.REWRITE_VCC,
        progress=_until_vcc_is_written,
    ),
)  # fmt: skip

CDNA1: Final = (*_COMMON, _store_data(1))

CDNA3: Final = (
    *_COMMON,
    _store_data(2),
    Hazard("VALU-written SGPR read by VALU", _VALU_SCALAR, Side(VALU, _scalar_sources), SCALARS, 2),
    Hazard(
        "VALU-written exec before a lane access",
        _VALU_EXEC, Side(READS_ONE_LANE | SELECTS_LANE, anything), EXEC_PAIR, 4,
    ),
    Hazard("new VGPR read from one lane", Side(VALU, written), Side(READS_ONE_LANE, operands("src0")), VGPRS, 1),
    Hazard("transcendental result read by VALU", Side(TRANS, written), Side(VALU, read, but=TRANS), VGPRS, 1),
    Hazard("partial result used by VALU", Side(PARTIAL_RESULT, written, but=MFMA), Side(VALU, touched), VGPRS, 1),
)  # fmt: skip

CDNA4: Final = (
    *CDNA3,
    Hazard("VALU-written exec before v_permlane", _VALU_EXEC, Side(PERMLANE, anything), EXEC_PAIR, 4),
    Hazard("new VGPR read by v_permlane", Side(VALU, written), Side(PERMLANE, read), VGPRS, 2),
)
