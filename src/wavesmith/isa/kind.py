"""The kinds of instruction that the rules on waits and hazards tell apart: the bits of `Traits.kinds`."""

from typing import Final

# Those that the opcode decides.
ANY: Final = 1 << 0
VALU: Final = 1 << 1
SALU: Final = 1 << 2
SCALAR_MEMORY: Final = 1 << 3
VECTOR_MEMORY: Final = 1 << 4
LDS: Final = 1 << 5
BUFFER: Final = 1 << 6
STORE: Final = 1 << 7
MESSAGE: Final = 1 << 8
WAIT: Final = 1 << 9
ALU_WAIT: Final = 1 << 10
NOP: Final = 1 << 11
VECTOR_NOP: Final = 1 << 12
CALL: Final = 1 << 13
JUMP: Final = 1 << 14  # A return or a tail call.
BARRIER: Final = 1 << 15
TRANS: Final = 1 << 16
READS_ONE_LANE: Final = 1 << 17
SELECTS_LANE: Final = 1 << 18
PERMLANE: Final = 1 << 19
DIV_FMAS: Final = 1 << 20
TAKES_LANE_MASK: Final = 1 << 21
SETREG: Final = 1 << 22
GETREG: Final = 1 << 23
READS_M0_EARLY: Final = 1 << 24
BRANCHES_ON_VCC: Final = 1 << 25
WIDE_STORE: Final = 1 << 26
INDEXED: Final = 1 << 27
DOT: Final = 1 << 28
FMA_F64: Final = 1 << 29
WMMA: Final = 1 << 30
MFMA: Final = 1 << 31  # Each is also one of the next three, which are the manuals' names.
XDL: Final = 1 << 32
SGEMM: Final = 1 << 33
DGEMM: Final = 1 << 34
AGPR_READ: Final = 1 << 35
AGPR_WRITE: Final = 1 << 36
SHIFT_64: Final = 1 << 37
TRAP: Final = 1 << 38
MATRIX_SCALE: Final = 1 << 39  # A prefix, which issues as one with the matrix instruction after it.
MAY_WRITE_PART: Final = 1 << 40  # It has op_sel.
WRITES_ONE_BYTE: Final = 1 << 41
BRANCH: Final = 1 << 42  # To a label.
EXPORT: Final = 1 << 43
INTERPOLATES: Final = 1 << 44
PARAMETER_LOAD: Final = 1 << 45  # RDNA3's lds_param_load and lds_direct_load.
SETS_DENORMAL_MODE: Final = 1 << 46
WRITES_ONE_HALF: Final = 1 << 47  # A conversion or v_fma_mix, which keeps the other half.
LOADS_TO_LDS: Final = 1 << 48
SETS_WAVE_STATE: Final = 1 << 49  # s_setprio and s_sethalt.
INVALIDATES_SCALARS: Final = 1 << 50
COUNTS_LANES: Final = 1 << 51  # ds_append and ds_consume.
IMAGE: Final = 1 << 52
# Those that the encoding, operands or modifiers decide.
DPP: Final = 1 << 53
PARTIAL_RESULT: Final = 1 << 54  # It shifts its result into a part of the register.
VALU_WRITES_SCALAR: Final = 1 << 55
VALU_WRITES_EXEC: Final = 1 << 56
SALU_WRITES_EXEC: Final = 1 << 57
SALU_WRITES_M0: Final = 1 << 58
WRITES_HALF_OF_VCC: Final = 1 << 59
SAME_PARITY_PAIR: Final = 1 << 60  # A dual-issue pair of which `same_parity_sources` holds any.
FREES_VGPRS: Final = 1 << 61

MEMORY: Final = SCALAR_MEMORY | VECTOR_MEMORY | LDS
