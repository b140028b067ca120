"""DPP: the lane patterns that each generation has, with their names in assembly, and the source that they move."""

from __future__ import annotations

from functools import cache
from typing import Final

from wavesmith.isa import errata
from wavesmith.isa.opcode import Opcode
from wavesmith.isa.processors import Processor

ROW_BROADCASTS: Final = range(0x150, 0x160)

REVERSED_SUBTRACTIONS: Final = frozenset(
    ("v_subrev_nc_u16", "v_subrev_nc_u32", "v_subrev_co_u32", "v_subrev_co_ci_u32")
)
REVERSED_SHIFTS: Final = frozenset(
    ("v_lshlrev_b16", "v_lshrrev_b16", "v_ashrrev_i16", "v_lshlrev_b32", "v_lshrrev_b32", "v_ashrrev_i32")
)


def permutes_second_source(opcode: Opcode, processor: Processor, with_precautions: bool = False) -> bool:
    """Whether DPP moves this opcode's src1 between lanes, where the manuals say src0.

    The hardware swaps the sources of a reversed integer opcode before it permutes the first.
    """
    if opcode.operation in REVERSED_SHIFTS:
        return errata.DPP_REVERSED_SHIFT.applies(processor, with_precautions)
    is_subtraction = opcode.operation in REVERSED_SUBTRACTIONS
    return is_subtraction and errata.DPP_REVERSED_SUBTRACTION.applies(processor, with_precautions)


def _numbered(name: str, zero: int, first: int) -> dict[int, str]:
    return {zero + number: f"{name}:{number}" for number in range(first, 16)}


@cache
def dpp_control_names(processor: Processor) -> dict[int, str]:
    """The patterns that the processor has, by their values of dpp_ctrl."""
    quads = {each: f"quad_perm:[{','.join(str((each >> (2 * lane)) & 3) for lane in range(4))}]" for each in range(256)}
    shifts = _numbered("row_shl", 0x100, 1) | _numbered("row_shr", 0x110, 1) | _numbered("row_ror", 0x120, 1)
    kinds = {
        "row": quads | shifts | {0x140: "row_mirror", 0x141: "row_half_mirror"},
        "wave": {0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1"},
        "row_bcast": {0x142: "row_bcast:15", 0x143: "row_bcast:31"},
        "row_newbcast": _numbered("row_newbcast", 0x150, 0),
        "row_share": _numbered("row_share", 0x150, 0),
        "row_xmask": _numbered("row_xmask", 0x160, 0),
    }
    return {control: name for kind in processor.dpp_patterns for control, name in kinds[kind].items()}
