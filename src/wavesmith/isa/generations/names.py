"""The numbers of hardware registers, messages and export targets, by their names in assembly."""

from __future__ import annotations

from functools import cache
from typing import Final

from wavesmith.isa.processors import Processor

_COMMON_REGISTERS: Final = {"MODE": 1, "STATUS": 2, "GPR_ALLOC": 5, "LDS_ALLOC": 6, "IB_STS": 7}
_GFX6_REGISTERS: Final = _COMMON_REGISTERS | {"TRAPSTS": 3, "HW_ID": 4}
_TRAP_REGISTERS: Final = {"TRAPSTS": 3, "SH_MEM_BASES": 15, "TBA_LO": 16, "TBA_HI": 17, "TMA_LO": 18, "TMA_HI": 19}
_GFX9_REGISTERS: Final = _GFX6_REGISTERS | _TRAP_REGISTERS
_GFX10_REGISTERS: Final = _COMMON_REGISTERS | _TRAP_REGISTERS | {
    "FLAT_SCR_LO": 20, "FLAT_SCR_HI": 21, "HW_ID": 23, "HW_ID1": 23, "HW_ID2": 24, "POPS_PACKER": 25,
}  # fmt: skip
# By family where it is listed, or else by architecture. Of two names for one register, the later is printed.
_HARDWARE_REGISTERS: Final = {
    **dict.fromkeys(("gfx6", "gfx7", "gfx8"), _GFX6_REGISTERS),
    "gfx10": _GFX10_REGISTERS | {"XNACK_MASK": 22},
    "gfx1030": _GFX10_REGISTERS | {"SHADER_CYCLES": 29},
    "gfx9": _GFX9_REGISTERS,
    "gfx90a": _GFX9_REGISTERS,
    "gfx942": _GFX9_REGISTERS | {
        "XCC_ID": 20, "SQ_PERF_SNAPSHOT_DATA": 21, "SQ_PERF_SNAPSHOT_DATA1": 22, "SQ_PERF_SNAPSHOT_PC_LO": 23,
        "SQ_PERF_SNAPSHOT_PC_HI": 24,
    },
    "gfx11": _COMMON_REGISTERS | {
        "TRAPSTS": 3, "SH_MEM_BASES": 15, "PERF_SNAPSHOT_PC_LO": 18, "PERF_SNAPSHOT_PC_HI": 19, "FLAT_SCR_LO": 20,
        "FLAT_SCR_HI": 21, "HW_ID1": 23, "HW_ID2": 24, "PERF_SNAPSHOT_DATA": 27, "SHADER_CYCLES": 29,
    },
    "gfx12": {
        prefix + name: number
        for name, number in {
            "MODE": 1, "STATUS": 2, "STATE_PRIV": 4, "GPR_ALLOC": 5, "LDS_ALLOC": 6, "EXCP_FLAG_PRIV": 17,
            "EXCP_FLAG_USER": 18, "TRAP_CTRL": 19, "SCRATCH_BASE_LO": 20, "SCRATCH_BASE_HI": 21, "HW_ID1": 23,
            "HW_ID2": 24, "SCHED_MODE": 26, "DVGPR_ALLOC_LO": 31, "DVGPR_ALLOC_HI": 32,
        }.items()
        for prefix in ("", "WAVE_")
    } | {
        "IB_STS": 7, "PERF_SNAPSHOT_DATA": 10, "PERF_SNAPSHOT_PC_LO": 11, "PERF_SNAPSHOT_PC_HI": 12,
        "PERF_SNAPSHOT_DATA1": 15, "PERF_SNAPSHOT_DATA2": 16, "SHADER_CYCLES_LO": 29, "SHADER_CYCLES_HI": 30,
    },
}  # fmt: skip

_GFX6_MESSAGES: Final = {"INTERRUPT": 1, "GS": 2, "GS_DONE": 3, "SYSMSG": 15}
_GFX9_MESSAGES: Final = _GFX6_MESSAGES | {
    "SAVEWAVE": 4, "STALL_WAVE_GEN": 5, "HALT_WAVES": 6, "ORDERED_PS_DONE": 7, "EARLY_PRIM_DEALLOC": 8,
    "GS_ALLOC_REQ": 9, "GET_DOORBELL": 10,
}  # fmt: skip
_GFX11_MESSAGES: Final = {
    "INTERRUPT": 1, "HS_TESSFACTOR": 2, "DEALLOC_VGPRS": 3, "GS_ALLOC_REQ": 9, "RTN_GET_DOORBELL": 128,
    "RTN_GET_DDID": 129, "RTN_GET_TMA": 130, "RTN_GET_REALTIME": 131, "RTN_SAVE_WAVE": 132, "RTN_GET_TBA": 133,
    "RTN_GET_TBA_TO_PC": 134,
}  # fmt: skip
_MESSAGES: Final = {
    **dict.fromkeys(("gfx6", "gfx7"), _GFX6_MESSAGES),
    "gfx8": _GFX6_MESSAGES | {"SAVEWAVE": 4},
    **dict.fromkeys(("gfx9", "gfx90a", "gfx942"), _GFX9_MESSAGES),
    "gfx10": _GFX9_MESSAGES | {"GET_DDID": 11},
    "gfx11": _GFX11_MESSAGES | {"STALL_WAVE_GEN": 5, "HALT_WAVES": 6},
    "gfx12": _GFX11_MESSAGES | {"RTN_GET_SE_AID_ID": 135},
}
_GEOMETRY_OPERATIONS: Final = {"GS_OP_CUT": 1, "GS_OP_EMIT": 2, "GS_OP_EMIT_CUT": 3}
# These go in bits 4 to 6. The stream of a geometry operation other than GS_OP_NOP goes in bits 8 and 9.
MESSAGE_OPERATIONS: Final = {
    "MSG_GS": _GEOMETRY_OPERATIONS,
    "MSG_GS_DONE": _GEOMETRY_OPERATIONS | {"GS_OP_NOP": 0},
    "MSG_SYSMSG": {"SYSMSG_OP_ECC_ERR_INTERRUPT": 1, "SYSMSG_OP_REG_RD": 2, "SYSMSG_OP_TTRACE_PC": 4},
}


@cache
def hardware_registers(processor: Processor) -> dict[str, int]:
    registers = _HARDWARE_REGISTERS.get(processor.family) or _HARDWARE_REGISTERS[processor.architecture]
    return {f"HW_REG_{name}": number for name, number in registers.items()}


@cache
def messages(processor: Processor) -> dict[str, int]:
    return {f"MSG_{name}": number for name, number in _MESSAGES[processor.architecture].items()}


@cache
def export_targets(architecture: str) -> dict[str, int]:
    targets = {f"mrt{index}": index for index in range(8)} | {"mrtz": 8}
    targets |= {f"pos{index}": 12 + index for index in range(4)}
    if architecture in ("gfx10", "gfx11", "gfx12"):
        targets |= {"pos4": 16, "prim": 20}
    if architecture in ("gfx11", "gfx12"):
        return targets | {"dual_src_blend0": 21, "dual_src_blend1": 22}
    return targets | {"null": 9} | {f"param{index}": 32 + index for index in range(32)}
