"""The numbers of hardware registers, messages and export targets, and the fields of s_waitcnt, by their names."""

from typing import Final

from wavesmith.isa.fields import Field, field


def _registers(**numbers: int) -> dict[str, int]:
    return {f"HW_REG_{name}": number for name, number in numbers.items()}


def _messages(**numbers: int) -> dict[str, int]:
    return {f"MSG_{name}": number for name, number in numbers.items()}


def _series(name: str, first: int, count: int) -> dict[str, int]:
    return {f"{name}{index}": first + index for index in range(count)}


# Of two names for one register, the later is printed.
_COMMON: Final = _registers(MODE=1, STATUS=2, TRAPSTS=3, GPR_ALLOC=5, LDS_ALLOC=6, IB_STS=7)
_BASES: Final = _registers(SH_MEM_BASES=15, TBA_LO=16, TBA_HI=17, TMA_LO=18, TMA_HI=19)
_NAVI: Final = _registers(FLAT_SCR_LO=20, FLAT_SCR_HI=21, HW_ID=23, HW_ID1=23, HW_ID2=24, POPS_PACKER=25)
_RDNA4_WAVE: Final = _registers(
    MODE=1, STATUS=2, STATE_PRIV=4, GPR_ALLOC=5, LDS_ALLOC=6, EXCP_FLAG_PRIV=17, EXCP_FLAG_USER=18, TRAP_CTRL=19,
    SCRATCH_BASE_LO=20, SCRATCH_BASE_HI=21, HW_ID1=23, HW_ID2=24, SCHED_MODE=26, DVGPR_ALLOC_LO=31, DVGPR_ALLOC_HI=32,
)  # fmt: skip
GCN1_REGISTERS: Final = _COMMON | _registers(HW_ID=4)
GCN5_REGISTERS: Final = GCN1_REGISTERS | _BASES
CDNA3_REGISTERS: Final = GCN5_REGISTERS | _registers(
    XCC_ID=20, SQ_PERF_SNAPSHOT_DATA=21, SQ_PERF_SNAPSHOT_DATA1=22, SQ_PERF_SNAPSHOT_PC_LO=23, SQ_PERF_SNAPSHOT_PC_HI=24
)
RDNA1_REGISTERS: Final = _COMMON | _BASES | _NAVI | _registers(XNACK_MASK=22)
RDNA2_REGISTERS: Final = _COMMON | _BASES | _NAVI | _registers(SHADER_CYCLES=29)
RDNA3_REGISTERS: Final = _COMMON | _registers(
    SH_MEM_BASES=15, PERF_SNAPSHOT_PC_LO=18, PERF_SNAPSHOT_PC_HI=19, FLAT_SCR_LO=20, FLAT_SCR_HI=21, HW_ID1=23,
    HW_ID2=24, PERF_SNAPSHOT_DATA=27, SHADER_CYCLES=29,
)  # fmt: skip
RDNA4_REGISTERS: Final = {
    **_RDNA4_WAVE,
    **{name.replace("HW_REG_", "HW_REG_WAVE_"): number for name, number in _RDNA4_WAVE.items()},
    **_registers(IB_STS=7, PERF_SNAPSHOT_DATA=10, PERF_SNAPSHOT_PC_LO=11, PERF_SNAPSHOT_PC_HI=12),
    **_registers(PERF_SNAPSHOT_DATA1=15, PERF_SNAPSHOT_DATA2=16, SHADER_CYCLES_LO=29, SHADER_CYCLES_HI=30),
}

_QUERIES: Final = _messages(
    RTN_GET_DOORBELL=128, RTN_GET_DDID=129, RTN_GET_TMA=130, RTN_GET_REALTIME=131, RTN_SAVE_WAVE=132, RTN_GET_TBA=133,
    RTN_GET_TBA_TO_PC=134,
)  # fmt: skip
_SINCE_RDNA3: Final = _messages(INTERRUPT=1, HS_TESSFACTOR=2, DEALLOC_VGPRS=3, GS_ALLOC_REQ=9) | _QUERIES
GCN1_MESSAGES: Final = _messages(INTERRUPT=1, GS=2, GS_DONE=3, SYSMSG=15)
GCN3_MESSAGES: Final = GCN1_MESSAGES | _messages(SAVEWAVE=4)
GCN5_MESSAGES: Final = GCN3_MESSAGES | _messages(
    STALL_WAVE_GEN=5, HALT_WAVES=6, ORDERED_PS_DONE=7, EARLY_PRIM_DEALLOC=8, GS_ALLOC_REQ=9, GET_DOORBELL=10
)
RDNA1_MESSAGES: Final = GCN5_MESSAGES | _messages(GET_DDID=11)
RDNA3_MESSAGES: Final = _SINCE_RDNA3 | _messages(STALL_WAVE_GEN=5, HALT_WAVES=6)
RDNA4_MESSAGES: Final = _SINCE_RDNA3 | _messages(RTN_GET_SE_AID_ID=135)

_PIXELS: Final = _series("mrt", 0, 8) | {"mrtz": 8}
GCN1_EXPORTS: Final = _PIXELS | _series("pos", 12, 4) | {"null": 9} | _series("param", 32, 32)
RDNA1_EXPORTS: Final = _PIXELS | _series("pos", 12, 5) | {"prim": 20, "null": 9} | _series("param", 32, 32)
RDNA3_EXPORTS: Final = _PIXELS | _series("pos", 12, 5) | {"prim": 20} | _series("dual_src_blend", 21, 2)

_LONG_VMCNT: Final = Field(((0x0F, 0), (0x30, 10)))
GCN1_WAITCNT: Final = {"vmcnt": field(0, 4), "expcnt": field(4, 3), "lgkmcnt": field(8, 4)}
GCN5_WAITCNT: Final = {"vmcnt": _LONG_VMCNT, "expcnt": field(4, 3), "lgkmcnt": field(8, 4)}
RDNA1_WAITCNT: Final = {"vmcnt": _LONG_VMCNT, "expcnt": field(4, 3), "lgkmcnt": field(8, 6)}
RDNA3_WAITCNT: Final = {"vmcnt": field(10, 6), "expcnt": field(0, 3), "lgkmcnt": field(4, 6)}
