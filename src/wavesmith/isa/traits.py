"""An instruction as the rules on waits and hazards see it: three bit sets."""

from __future__ import annotations

import re
from typing import Final

from wavesmith.isa.footprint import operand_dwords, register_masks
from wavesmith.isa.instruction import DualInstruction, Instruction
from wavesmith.isa.layouts import SDWA_DWORD
from wavesmith.isa.opcode import IMMEDIATE, STORES, TRANSCENDENTAL, Opcode
from wavesmith.isa.operands import AGPR0, EXEC, INLINE_ZERO, M0, NULL, REGISTER_END, VCC, VGPR0

# Sets of registers.
SCALARS: Final = (1 << INLINE_ZERO) - 1
SGPRS: Final = (1 << VCC) - 1
VCC_PAIR: Final = 3 << VCC
EXEC_PAIR: Final = 3 << EXEC
M0_ALONE: Final = 1 << M0
VGPRS: Final = (1 << AGPR0) - (1 << VGPR0)
AGPRS: Final = (1 << REGISTER_END) - (1 << AGPR0)
VECTORS: Final = VGPRS | AGPRS
ALL_REGISTERS: Final = (1 << REGISTER_END) - 1

# Bits of `Traits.kinds` that the opcode decides.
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
_MAY_WRITE_PART: Final = 1 << 40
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
# Bits that the encoding, operands or modifiers decide.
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

_KINDS_BY_UNIT: Final = {
    "valu": VALU, "salu": SALU, "smem": SCALAR_MEMORY, "lds": LDS, "flat": VECTOR_MEMORY, "global": VECTOR_MEMORY,
    "scratch": VECTOR_MEMORY, "buffer": VECTOR_MEMORY | BUFFER, "image": VECTOR_MEMORY | BUFFER | IMAGE,
    "export": EXPORT, "ldsdir": PARAMETER_LOAD,
}  # fmt: skip

# An operation has these kinds if it starts with one of the prefixes and the pattern matches what follows. So a
# pattern is compiled only by a process that meets such an operation.
_KINDS_BY_NAME: Final[tuple[tuple[int, tuple[str, ...], str], ...]] = (
    (MESSAGE, ("s_sendmsg", "s_get_barrier_state", "s_barrier_signal_isfirst"), ""),
    (WAIT, ("s_wait",), r"cnt(?!_depctr)|_\w+cnt$|_idle"),
    (ALU_WAIT, ("s_waitcnt_depctr",), ""),
    (NOP, ("s_nop",), ""),
    (VECTOR_NOP, ("v_nop",), ""),
    (CALL, ("s_swappc", "s_call"), ""),
    (JUMP, ("s_setpc",), ""),
    (BARRIER, ("s_barrier",), "$"),
    (READS_ONE_LANE, ("v_readlane", "v_readfirstlane"), ""),
    (SELECTS_LANE, ("v_readlane", "v_writelane"), ""),
    (PERMLANE, ("v_permlane",), ""),
    (DIV_FMAS, ("v_div_fmas",), ""),
    (TAKES_LANE_MASK, ("v_cndmask_", "v_div_fmas_", "v_add_co_ci_", "v_sub_co_ci_", "v_subrev_co_ci_"), ""),
    (SETREG, ("s_setreg",), ""),
    (GETREG, ("s_getreg",), ""),
    (READS_M0_EARLY, ("s_movrel", "s_sendmsg", "s_ttracedata", "ds_gws", "ds_ordered"), ""),
    (READS_M0_EARLY, ("ds_",), r"\w+_addtid"),
    (READS_M0_EARLY, ("buffer_", "global_", "scratch_", "flat_"), r"(load|store)_lds_"),
    (READS_M0_EARLY | INTERPOLATES, ("v_interp_",), ""),
    (SETS_DENORMAL_MODE, ("s_denorm_mode",), ""),
    (BRANCH, ("s_branch", "s_cbranch_"), ""),
    (BRANCHES_ON_VCC, ("s_cbranch_vcc",), ""),
    (INDEXED, ("s_movrel", "v_movrel", "v_swaprel", "s_set_gpr_idx_o"), ""),
    (DOT, ("v_dot",), ""),
    (FMA_F64, ("v_fma_f64", "v_fmac_f64"), ""),
    (WMMA, ("v_wmma", "v_swmma"), ""),
    (MFMA | DGEMM, ("v_mfma_f64",), ""),
    (MFMA | SGEMM, ("v_mfma_f32_",), r"\w+_f32$"),
    (MFMA | XDL, ("v_mfma_",), r"(?!f64|ld_scale|f32_\w+_f32$)"),
    (MFMA | XDL, ("v_smfmac",), ""),
    (MATRIX_SCALE, ("v_mfma_ld_scale",), ""),
    (AGPR_READ, ("v_accvgpr_read",), ""),
    (AGPR_WRITE, ("v_accvgpr_write",), ""),
    (SHIFT_64, ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"), ""),
    (TRAP, ("s_trap",), ""),
    (PARTIAL_RESULT, ("v_dot2_",), ""),  # Its op_sel_hi is always set; see `_modifier_kinds`.
    (LOADS_TO_LDS, ("buffer_", "global_", "scratch_", "flat_"), "load_lds_"),
    (SETS_WAVE_STATE, ("s_setprio", "s_sethalt"), ""),
    (INVALIDATES_SCALARS, ("s_dcache_inv", "s_gl1_inv"), ""),
    (COUNTS_LANES, ("ds_append", "ds_consume"), ""),
    (WRITES_ONE_HALF, ("v_fma_mixlo", "v_fma_mixhi", "v_cvt_sr_f16_", "v_cvt_sr_bf16_", "v_cvt_scalef32_f16_"), ""),
    (WRITES_ONE_BYTE, ("v_cvt_",), r"\w*(fp8|bf8|fp4)_b?f(16|32)$"),
)

_DEALLOCATE_VGPRS: Final = 3  # A message from gfx11 on; before, it ends a geometry shader.
_RESULT_OP_SEL: Final = 0b1000
_BYTE_OP_SEL: Final = 0b1100
_kinds: Final[dict[Opcode, int]] = {}


def _opcode_kinds(opcode: Opcode) -> int:
    kinds = ANY | _KINDS_BY_UNIT.get(opcode.unit, 0)
    for bits, prefixes, pattern in _KINDS_BY_NAME:
        for prefix in prefixes:
            if opcode.operation.startswith(prefix) and (
                not pattern or re.match(pattern, opcode.operation[len(prefix) :])
            ):
                kinds |= bits
    if opcode.flags & TRANSCENDENTAL:
        kinds |= TRANS
    if opcode.flags & STORES:
        kinds |= STORE
    if kinds & VECTOR_MEMORY and any(operand.name == "vdata" and operand.dwords > 2 for operand in opcode.operands):
        kinds |= WIDE_STORE
    if any("op_sel" in form.modifiers for form in opcode.forms.values()):
        kinds |= _MAY_WRITE_PART
    _kinds[opcode] = kinds
    return kinds


class Traits:
    """`reads` and `writes` are indexed by operand code. All three sets are empty until `describe` is called."""

    __slots__ = ("instruction", "kinds", "reads", "wave_size", "writes")

    def __init__(self, instruction: Instruction) -> None:
        self.instruction = instruction
        self.kinds = self.reads = self.writes = self.wave_size = 0

    def describe(self, wave_size: int) -> None:
        instruction = self.instruction
        self.wave_size = wave_size
        self.reads, writes = register_masks(instruction, wave_size)
        self.writes = writes
        kinds = _kinds.get(instruction.opcode) or _opcode_kinds(instruction.opcode)
        if writes & SCALARS:
            kinds |= _scalar_result_kinds(kinds, writes, wave_size)
        if kinds & _MAY_WRITE_PART or "_" in instruction.encoding:
            kinds |= _modifier_kinds(instruction, kinds)
        elif isinstance(instruction, DualInstruction):
            for half in (instruction.x, instruction.y):
                kinds |= _kinds.get(half.opcode) or _opcode_kinds(half.opcode)
            kinds |= SAME_PARITY_PAIR if same_parity_sources(instruction) else 0
        elif kinds & MESSAGE and instruction.operands == [_DEALLOCATE_VGPRS]:
            kinds |= FREES_VGPRS
        elif kinds & LDS and instruction.modifiers.get("gds"):
            kinds |= READS_M0_EARLY
        self.kinds = kinds

    def operand(self, name: str) -> int:
        """The registers of the operand with this name, if there is one and it is in registers."""
        instruction = self.instruction
        for index, operand in enumerate(instruction.opcode.operands):
            if operand.name == name:
                code = instruction.operands[index]
                if operand.accepts & IMMEDIATE or not (code >= VGPR0 or (0 <= code < INLINE_ZERO and code != NULL)):
                    return 0
                return (1 << operand_dwords(instruction, index, self.wave_size)) - 1 << code
        return 0


def same_parity_sources(pair: DualInstruction) -> int:
    """The VGPRs that the two halves read through one port, where both are even or both odd."""
    found = 0
    for x, y in zip(pair.x.operands[1:3], pair.y.operands[1:3], strict=False):  # v_fmamk's literal stands second.
        if x >= VGPR0 and y >= VGPR0 and (x - y) % 2 == 0:
            found |= 1 << x | 1 << y
    return found


def _scalar_result_kinds(kinds: int, writes: int, wave_size: int) -> int:
    found = 0
    if kinds & VALU:
        found = VALU_WRITES_SCALAR | (VALU_WRITES_EXEC if writes & EXEC_PAIR else 0)
    elif kinds & SALU:
        found = (SALU_WRITES_EXEC if writes & EXEC_PAIR else 0) | (SALU_WRITES_M0 if writes & M0_ALONE else 0)
    if wave_size == 64 and writes & VCC_PAIR not in (0, VCC_PAIR):
        found |= WRITES_HALF_OF_VCC
    return found


def _modifier_kinds(instruction: Instruction, kinds: int) -> int:
    encoding = instruction.encoding
    modifiers = instruction.modifiers
    if "_DPP" in encoding:
        return DPP
    if encoding.endswith("_SDWA"):
        is_partial = modifiers.get("dst_sel", SDWA_DWORD) != SDWA_DWORD
    elif encoding == "VOP3P":
        # No manual asks for this, but llc-22 takes the first bit of op_sel_hi for the bit that selects a half.
        field = instruction.opcode.forms[encoding].modifiers.get("op_sel_hi")
        is_partial = field is not None and bool(modifiers.get("op_sel_hi", field.default) & 1)
    else:
        selector = _BYTE_OP_SEL if kinds & WRITES_ONE_BYTE else _RESULT_OP_SEL
        is_partial = bool(modifiers.get("op_sel", 0) & selector or modifiers.get("byte_sel"))
    return PARTIAL_RESULT if is_partial else 0
