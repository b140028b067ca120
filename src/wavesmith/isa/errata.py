"""The errata: faults of the hardware, and rules of it that the manuals or llc-22 miss.

This table is the one place that says which processors have each. The compiler avoids all of them, `wavesmith check`
and the emulator report the confirmed ones, and tools/build/errata_page.py makes docs/errata.md from it.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.isa.generations.cdna import CDNA1, CDNA2, CDNA3, CDNA4
from wavesmith.isa.generations.facts import Generation
from wavesmith.isa.generations.gcn import GCN1, GCN2, GCN3, GCN5
from wavesmith.isa.generations.rdna import RDNA1, RDNA2, RDNA3, RDNA3_5, RDNA4
from wavesmith.isa.processors import PROCESSORS, Processor


class Erratum(NamedTuple):
    """A fault, with the generations and the single processors that have it.

    An erratum is confirmed where it was reproduced on a GPU, where LLVM or Mesa work around it as a known fault, or
    where a manual states it and nothing speaks against that. Where sources disagree, or a fix is only proposed, it is a
    precaution.
    """

    name: str
    trigger: str
    cure: str
    source: str
    confirmed_on: tuple[Generation | Processor, ...] = ()
    precaution_on: tuple[Generation | Processor, ...] = ()

    def affects(self, processor: Processor) -> bool:
        """Whether the compiler must avoid it."""
        return _is_among(processor, self.confirmed_on + self.precaution_on)

    def is_confirmed_on(self, processor: Processor) -> bool:
        return _is_among(processor, self.confirmed_on)

    def applies(self, processor: Processor, with_precautions: bool) -> bool:
        return self.affects(processor) if with_precautions else self.is_confirmed_on(processor)


def _is_among(processor: Processor, places: tuple[Generation | Processor, ...]) -> bool:
    """A generic target has the errata of all its members."""
    if processor.members:
        return any(_is_among(member, places) for member in processor.hardware)
    return processor.generation in places or processor in places


def _pull_request(number: int, repository: str = "llvm/llvm-project") -> str:
    return f"https://github.com/{repository}/pull/{number}"


def _llvm_feature(name: str) -> str:
    return f"LLVM's AMDGPU target feature {name}"


def _mesa(entry: str, file: str = "README-ISA.md") -> str:
    return f"{entry} in Mesa's src/amd/compiler/{file}"


_RDNA: Final = (RDNA1, RDNA2, RDNA3, RDNA3_5, RDNA4)
_GFX11: Final = (RDNA3, RDNA3_5)
_GFX9: Final = (GCN5, CDNA1, CDNA2, CDNA3, CDNA4)
_WAIT_STATES: Final = '"Manually Inserted Wait States" in the Vega manual'

# Vector ALU

DPP_REVERSED_SUBTRACTION: Final = Erratum(
    "dpp-reversed-subtraction",
    "DPP on an integer v_subrev permutes the second source, where the manuals say the first",
    "a separate v_mov_b32 with the DPP",
    _pull_request(216835),
    confirmed_on=(GCN3, *_GFX9, *_RDNA),
)
DPP_REVERSED_SHIFT: Final = Erratum(
    "dpp-reversed-shift",
    "DPP on v_lshlrev, v_lshrrev or v_ashrrev permutes the value, where the manuals say the count",
    "a separate v_mov_b32 with the DPP",
    _pull_request(216835),
    confirmed_on=(GCN3, *_GFX9, RDNA1, RDNA2),
    precaution_on=(*_GFX11, RDNA4),  # Mesa avoids it on every generation.
)
VOPD_SOURCE_PARITY: Final = Erratum(
    "vopd-source-parity",
    "the halves of a dual-issue pair read VGPRs of one parity through one port, and one of them was just computed",
    "one even and one odd VGPR on each port, or va_vdst(0) first",
    _pull_request(220348),
    confirmed_on=(RDNA3,),
    precaution_on=(RDNA3_5,),
)
VOPD_OVERWRITTEN_SOURCE: Final = Erratum(
    "vopd-overwritten-source",
    "the first half of a dual-issue pair writes a VGPR that the second half reads",
    "the halves the other way round, or two instructions",
    '"Dual Issue VALU" in the RDNA4 manual',
    precaution_on=(RDNA4,),
)
SHIFT_COUNT_IN_LAST_VGPR: Final = Erratum(
    "shift-count-in-last-vgpr",
    "the count of a 64-bit shift is in the last VGPR that the wave owns",
    "the count in another VGPR",
    _pull_request(183839),
    confirmed_on=(CDNA2, CDNA3, CDNA4),
)
MAD64_FORWARDING: Final = Erratum(
    "mad64-forwarding",
    "the result of v_mad_u64_u32 or v_mad_i64_i32 overlaps a factor",
    "a result apart from the sources",
    _llvm_feature("mad-intra-fwd-bug"),
    confirmed_on=(RDNA3,),
)
WAVE64_MASK_OVER_SOURCE: Final = Erratum(
    "wave64-mask-over-source",
    "in wave64, the low half of a lane mask is written over an SGPR that the same instruction reads as data",
    "a mask apart from the scalar sources",
    '"Wave64 Destination Restrictions" in the RDNA manuals',
    precaution_on=_RDNA,
)
VCC_AS_DATA: Final = Erratum(
    "vcc-as-data",
    "VALU writes VCC, and the next vector instruction reads it as data and not as a mask",
    "one wait state",
    _WAIT_STATES,
    precaution_on=(GCN3, GCN5, CDNA1, CDNA2),
)
ZERO_FLAG_AS_DATA: Final = Erratum(
    "zero-flag-as-data",
    "VALU writes VCC or exec, and a vector instruction then reads VCCZ or EXECZ as data",
    "five wait states",
    _WAIT_STATES,
    confirmed_on=_GFX9,
    precaution_on=(GCN1, GCN2, GCN3),
)
TRANSCENDENTAL_USE: Final = Erratum(
    "transcendental-use",
    "a vector instruction reads the result of a recent transcendental one",
    "six vector or two transcendental instructions between them, or va_vdst(0)",
    _llvm_feature("valu-trans-use-hazard"),
    confirmed_on=(RDNA3,),
)
PARTIAL_FORWARDING: Final = Erratum(
    "partial-forwarding",
    "in wave64, a vector instruction reads two new VGPRs that were written either side of a write of exec",
    "va_vdst(0)",
    _mesa("VALUPartialForwardingHazard"),
    confirmed_on=_GFX11,
)
LANE_MASK_WRITE: Final = Erratum(
    "lane-mask-write",
    "in wave64, an SGPR that VALU has read as a lane mask is written and then read",
    "a wait for sa_sdst, va_sdst or va_vcc",
    _pull_request(138663),
    confirmed_on=_GFX11,
)
SGPR_READ_BY_VALU: Final = Erratum(
    "sgpr-read-by-valu",
    "an SGPR whose pair VALU has ever read is written and then read",
    "a wait for sa_sdst, va_sdst or va_vcc",
    _pull_request(100067),
    confirmed_on=(RDNA4,),
)
CMPX_BEFORE_PERMLANE: Final = Erratum(
    "cmpx-before-permlane",
    "v_permlane is the next vector instruction after v_cmpx",
    "a vector instruction other than v_nop between them",
    _llvm_feature("vcmpx-permlane-hazard"),
    confirmed_on=(RDNA1, *_GFX11, RDNA4),
)
CMPX_AFTER_EXEC_READ: Final = Erratum(
    "cmpx-after-exec-read",
    "VALU writes exec after another unit has read it",
    "a vector instruction that writes an SGPR between them, or sa_sdst(0)",
    _llvm_feature("vcmpx-exec-war-hazard"),
    confirmed_on=(RDNA1,),
)
INTERPOLATION_BEFORE_LANE_READ: Final = Erratum(
    "interpolation-before-lane-read",
    "v_readlane or v_readfirstlane reads the result of the interpolation just before it",
    "one wait state",
    _mesa('"GCN / GFX6 hazards"'),
    confirmed_on=(GCN1,),
)
SCALAR_TRANSCENDENTAL_CONSTANT: Final = Erratum(
    "scalar-transcendental-constant",
    "v_s_exp_f16 or one of its kin has an inline constant",
    "the constant in an SGPR",
    _llvm_feature("no-f16-pseudo-scalar-trans-inline-constants"),
    confirmed_on=(RDNA4,),
)
DOUBLE_FRACTIONS: Final = Erratum(
    "double-fractions",
    "v_frexp and v_fract_f64 are wrong for infinities and NaN",
    "a test for those inputs",
    "hasFractBug in LLVM's GCNSubtarget.h",
    confirmed_on=(GCN1,),
)
DIV_SCALE_CONDITION: Final = Erratum(
    "div-scale-condition",
    "the condition that v_div_scale_f64 writes is unusable",
    "a comparison of the exponents",
    "hasUsableDivScaleConditionOutput in LLVM's GCNSubtarget.h",
    confirmed_on=(GCN1,),
)

# Matrix instructions, packed floats and narrow conversions

CHAIN_OF_UNEQUAL_MATRICES: Final = Erratum(
    "chain-of-unequal-matrices",
    "a matrix instruction accumulates onto the result of one that takes another number of passes",
    "the wait states for an accumulator that overlaps a result",
    '"Dependency Resolution: Required Independent Instructions" in the CDNA manuals',
    confirmed_on=(CDNA2, CDNA3, CDNA4),
)
CHAIN_OF_DIFFERENT_MATRICES: Final = Erratum(
    "chain-of-different-matrices",
    "a matrix instruction accumulates onto the result of one with another opcode",
    "the wait states for an accumulator that overlaps a result, and on CDNA4 at least five",
    _pull_request(218363),
    precaution_on=(CDNA1, CDNA2, CDNA3, CDNA4),
)
SINGLE_PRECISION_RESULT_AS_ACCUMULATOR: Final = Erratum(
    "single-precision-result-as-accumulator",
    "a narrow matrix instruction's accumulator overlaps the result of a single-precision one",
    "a wait state for each pass of the first",
    '"Dependency Resolution: Required Independent Instructions" in the CDNA3 manual',
    precaution_on=(CDNA3, CDNA4),
)
PACKED_FLOATS_BESIDE_MATRICES: Final = Erratum(
    "packed-floats-beside-matrices",
    "v_pk_add_f32, v_pk_mul_f32 or v_pk_fma_f32 runs while another wave runs a matrix instruction",
    "no packed float arithmetic in a kernel with matrix instructions",
    "https://github.com/llvm/llvm-project/issues/206825",
    confirmed_on=(CDNA4,),
)
PACKED_FLOAT_HIGH_HALF: Final = Erratum(
    "packed-float-high-half",
    "the low half of a packed float operation reads the high half of a source, by op_sel",
    "two plain instructions, or a copy of that half in an even register",
    _pull_request(2459, "ROCm/rocMLIR"),
    precaution_on=(CDNA4,),
)
STOCHASTIC_FP4_FORWARDING: Final = Erratum(
    "stochastic-fp4-forwarding",
    "the next vector instruction uses the result of a stochastic conversion to fp4, whichever byte that writes",
    "one wait state",
    _pull_request(117844),
    confirmed_on=(CDNA4,),
)
LOW_PART_FORWARDING: Final = Erratum(
    "low-part-forwarding",
    "the next vector instruction uses a VGPR of which a conversion or v_fma_mix wrote only the low byte or half",
    "one wait state",
    "the tables of conversions in section 7 of the CDNA3 and CDNA4 manuals",
    precaution_on=(CDNA3, CDNA4),
)
FP6_RESULT_OVER_SOURCE: Final = Erratum(
    "fp6-result-over-source",
    "the result of v_cvt_scalef32_2xpk16 overlaps a source",
    "a result apart from the sources",
    _pull_request(188809),
    confirmed_on=(CDNA4,),
)
FP8_WIDENING_ENCODING: Final = Erratum(
    "fp8-widening-encoding",
    "a conversion from fp8 or bf8 has the plain VOP1 encoding",
    "the SDWA encoding",
    _llvm_feature("cvt-fp8-vop1-bug"),
    confirmed_on=(CDNA3,),
)

# Vector memory

STORE_DATA_WITH_SCALAR_OFFSET: Final = Erratum(
    "store-data-with-scalar-offset",
    "the next instruction overwrites the data of a wide buffer store that has an SGPR offset, which the manuals allow",
    "one wait state",
    _pull_request(197267),
    confirmed_on=(CDNA3, CDNA4),
)
NEW_SGPR_BEFORE_VECTOR_MEMORY: Final = Erratum(
    "new-sgpr-before-vector-memory",
    "vector memory reads an SGPR that VALU has just written, which only later manuals forbid",
    "five wait states",
    _mesa("handle_instruction_gfx6", "aco_insert_NOPs.cpp"),
    precaution_on=(GCN1, GCN2),
)
NARROW_STORE: Final = Erratum(
    "narrow-store",
    "a store of less than a dword can be corrupted in the first-level cache",
    "glc on the store",
    "ac_get_hw_cache_flags in Mesa's src/amd/common/ac_shader_util.c",
    precaution_on=(GCN1,),
)
FLAT_OFFSET: Final = Erratum(
    "flat-offset",
    "a flat access has an offset, which is ignored where it reaches global memory",
    "the offset added to the address",
    _llvm_feature("flat-segment-offset-bug"),
    confirmed_on=(RDNA1,),
)
NEGATIVE_SCRATCH_OFFSET: Final = Erratum(
    "negative-scratch-offset",
    "a scratch access has its address in an SGPR, and a negative offset",
    "the offset added to the address",
    _llvm_feature("negative-scratch-offset-bug"),
    confirmed_on=(GCN5, CDNA1, CDNA2),
)
UNALIGNED_NEGATIVE_SCRATCH_OFFSET: Final = Erratum(
    "unaligned-negative-scratch-offset",
    "a scratch access has its address in a VGPR, and a negative offset that is no multiple of 4",
    "the offset added to the address",
    _llvm_feature("negative-unaligned-scratch-offset-bug"),
    confirmed_on=(RDNA1,),
)
SCALAR_WRITE_AFTER_VECTOR_MEMORY: Final = Erratum(
    "scalar-write-after-vector-memory",
    "the scalar unit writes an SGPR that vector memory or LDS has yet to read",
    "a vector instruction between them, s_waitcnt 0 or vm_vsrc(0)",
    _llvm_feature("vmem-to-scalar-write-hazard"),
    confirmed_on=(RDNA1,),
)
SAVEEXEC_AFTER_VECTOR_MEMORY: Final = Erratum(
    "saveexec-after-vector-memory",
    "s_and_saveexec or one of its kin writes exec while vector memory or LDS has yet to read it",
    "a vector instruction between them, s_waitcnt 0 or vm_vsrc(0)",
    _mesa("VMEMtoScalarWriteHazard"),
    precaution_on=(RDNA1,),
)
DENORMAL_MODE_AFTER_ATOMIC: Final = Erratum(
    "denormal-mode-after-atomic",
    "s_denorm_mode closely follows a float atomic",
    "three wait states, a vector instruction or a wait",
    _mesa("FPAtomicToDenormModeHazard", "aco_insert_NOPs.cpp"),
    confirmed_on=(RDNA1, RDNA2),
)
LONG_CLAUSE: Final = Erratum(
    "long-clause",
    "s_clause covers more than 32 instructions, which can hang",
    "shorter clauses",
    _pull_request(81287),
    confirmed_on=_GFX11,
    precaution_on=(RDNA4,),
)

# Images

LONG_IMAGE_AFTER_EXEC_WRITE: Final = Erratum(
    "long-image-after-exec-write",
    "an image instruction of 16 bytes or more directly follows a scalar write of exec, which can hang",
    "one wait state",
    _mesa("handle_instruction_gfx10", "aco_insert_NOPs.cpp"),
    confirmed_on=(RDNA1, RDNA2),
)
BUFFER_AFTER_LONG_IMAGE: Final = Erratum(
    "buffer-after-long-image",
    "a buffer access with bit 1 or 2 of its offset set directly follows an image instruction of 16 bytes or more",
    "one wait state",
    _llvm_feature("nsa-to-vmem-bug"),
    confirmed_on=(RDNA1,),
)
SCATTERED_ADDRESSES: Final = Erratum(
    "scattered-addresses",
    "an image instruction with scattered addresses is in a clause, directly follows v_writelane or has more than five",
    "the address in adjacent VGPRs",
    _mesa("NSAClauseBug and NSAMaxSize5") + ", and waNsaCannotFollowWritelane in its aco_insert_NOPs.cpp",
    confirmed_on=(RDNA1,),
)
POINT_SAMPLE_ORDER: Final = Erratum(
    "point-sample-order",
    "a plain sample writes a VGPR that an outstanding sample writes too, and may overtake it",
    "a wait for the earlier sample",
    _pull_request(127991),
    confirmed_on=(RDNA3_5,),
)
D16_REGISTER_COUNT: Final = Erratum(
    "d16-register-count",
    "a gather or a store of packed halves claims as many VGPRs as one of unpacked halves",
    "room for those VGPRs",
    _llvm_feature("image-gather4-d16-bug"),
    confirmed_on=(GCN3, GCN5, CDNA1),
)

# LDS and GDS

SPLIT_COUNTER_UPDATE: Final = Erratum(
    "split-counter-update",
    "in wave64 and WGP mode, the low lanes' result of ds_append or ds_consume may be stale",
    "the result of the last active lane",
    "https://gitlab.freedesktop.org/mesa/mesa/-/merge_requests/31301",
    confirmed_on=_RDNA,
)
SPLIT_LOAD: Final = Erratum(
    "split-load",
    "in wave64 and WGP mode, another wave's write can fall between the halves of an atomic or volatile load",
    "no assumption that its result is uniform",
    _mesa("lds_potential_non_atomic_split", "instruction_selection/aco_select_nir_intrinsics.cpp"),
    precaution_on=_RDNA,
)
LOAD_TO_LDS_ORDER: Final = Erratum(
    "load-to-lds-order",
    "a load straight to LDS overtakes an earlier LDS access of the same wave",
    "lgkmcnt(0) before the load",
    _pull_request(220671),
    confirmed_on=(CDNA4,),
    precaution_on=(GCN1, GCN2, GCN3, GCN5, CDNA1, CDNA2, CDNA3, RDNA1, RDNA2),
)
LDS_AND_MEMORY_ACROSS_BRANCH: Final = Erratum(
    "lds-and-memory-across-branch",
    "a branch lies between an access to LDS, or a load to it, and a vector memory instruction, in either order",
    "vscnt(0) before the second",
    _pull_request(137170),
    confirmed_on=(RDNA1,),
)
MISALIGNED_LDS: Final = Erratum(
    "misaligned-lds",
    "in WGP mode, a wide LDS or flat access is not aligned to its size",
    "narrower accesses",
    _llvm_feature("lds-misaligned-bug"),
    confirmed_on=(RDNA1,),
)
NEGATIVE_LDS_BASE: Final = Erratum(
    "negative-lds-base",
    "the register of an LDS access is negative, although its offset makes up for that",
    "the offset added to the address",
    "hasUsableDSOffset in LLVM's GCNSubtarget.h",
    confirmed_on=(GCN1,),
)
PARAMETER_LOAD_AFTER_MEMORY: Final = Erratum(
    "parameter-load-after-memory",
    "a parameter is loaded into a VGPR that vector memory or LDS still uses",
    "a vector instruction or an export between them, or vm_vsrc(0)",
    _mesa("LdsDirectVMEMHazard"),
    confirmed_on=_GFX11,
)

# The scalar unit

VCCZ_AFTER_SCALAR_LOAD: Final = Erratum(
    "vccz-after-scalar-load",
    "a branch on VCC follows a scalar load, which may spoil VCCZ as it lands",
    "lgkmcnt(0), and then a write of VCC",
    _mesa('"SMEM corrupts VCCZ on SI/CI"'),
    confirmed_on=(GCN1, GCN2),
)
VECTOR_WRITE_AFTER_SCALAR_LOAD: Final = Erratum(
    "vector-write-after-scalar-load",
    "VALU writes an SGPR that a scalar load has yet to read",
    "a scalar ALU instruction between them, or lgkmcnt(0)",
    _llvm_feature("smem-to-vector-write-hazard"),
    confirmed_on=(RDNA1,),
)
NARROW_SCALAR_BUFFER_LOAD: Final = Erratum(
    "narrow-scalar-buffer-load",
    "a scalar load of a byte or a short is from a buffer whose stride or size is no multiple of 4",
    "a vector load",
    _pull_request(117576),
    precaution_on=(RDNA4,),
)
SCALAR_INVALIDATION_IN_GROUP: Final = Erratum(
    "scalar-invalidation-in-group",
    "s_dcache_inv is next to another scalar memory instruction",
    "one wait state",
    '"Scalar Memory Clauses and Groups" in the RDNA manuals',
    precaution_on=_RDNA,
)
NEW_M0_BEFORE_MESSAGE: Final = Erratum(
    "new-m0-before-message",
    "a message or a GDS instruction directly follows a write of M0, which only later manuals forbid",
    "one wait state",
    _mesa("handle_instruction_gfx6", "aco_insert_NOPs.cpp"),
    precaution_on=(GCN1, GCN2),
)
STATE_READ_AFTER_PRIORITY: Final = Erratum(
    "state-read-after-priority",
    "s_getreg of STATE_PRIV or STATUS directly follows s_setprio or s_sethalt",
    "one wait state",
    '"Specific Dependency Cases" in the RDNA4 manual',
    confirmed_on=(RDNA4,),
)
UNEXTENDED_PC: Final = Erratum(
    "unextended-pc",
    "s_getpc_b64 leaves the top 16 bits of the address zero",
    "s_sext_i32_i16 on the high dword",
    _mesa("p_constaddr", "aco_lower_to_hw_instr.cpp"),
    confirmed_on=(RDNA4,),
)

# Control flow, and a wave's start and end

BRANCH_OF_63_DWORDS: Final = Erratum(
    "branch-of-63-dwords",
    "a branch jumps over exactly 63 dwords",
    "an s_nop within its span",
    _llvm_feature("offset-3f-bug"),
    confirmed_on=(RDNA1,),
)
INSTRUCTION_PREFETCH: Final = Erratum(
    "instruction-prefetch",
    "s_inst_prefetch can hang",
    "no such instruction",
    _llvm_feature("inst-fwd-prefetch-bug"),
    confirmed_on=(RDNA1,),
)
EXPORT_PRIORITY: Final = Erratum(
    "export-priority",
    "a wave exports at a priority below 2, or does not yield after its exports",
    "a priority of 2 or 3, which drops to 0 for a moment after each run of exports",
    _llvm_feature("required-export-priority"),
    confirmed_on=(RDNA3_5,),
)
IGNORED_TRAP: Final = Erratum(
    "ignored-trap",
    "s_trap 2 does nothing in a privileged wave",
    "a message to the queue, and a halt",
    _llvm_feature("priv-enabled-trap2-nop-bug"),
    confirmed_on=(RDNA3,),
)
EARLY_VGPR_RELEASE: Final = Erratum(
    "early-vgpr-release",
    "the message that frees a wave's VGPRs frees its scratch too, while a store to it is outstanding",
    "no such message, or a wait for the store",
    _pull_request(178401),
    confirmed_on=(*_GFX11, RDNA4),
)
VGPR_RELEASE_WITHOUT_NOP: Final = Erratum(
    "vgpr-release-without-nop",
    "the message that frees a wave's VGPRs does not directly follow an s_nop",
    "s_nop 0",
    _mesa("handle_instruction_gfx11", "aco_insert_NOPs.cpp"),
    confirmed_on=(RDNA3,),
    precaution_on=(RDNA3_5, RDNA4),
)
FIXED_SGPR_COUNT: Final = Erratum(
    "fixed-sgpr-count",
    "a kernel's initial SGPRs are set up wrongly unless it asks for 96",
    "96 SGPRs",
    _llvm_feature("sgpr-init-bug"),
    confirmed_on=(PROCESSORS["gfx802"], PROCESSORS["gfx805"]),
)
FEW_INITIAL_SGPRS: Final = Erratum(
    "few-initial-sgprs",
    "in wave32, a kernel's initial SGPRs are set up wrongly if there are fewer than 16",
    "unused user SGPRs that make up the number",
    _llvm_feature("user-sgpr-init16-bug"),
    confirmed_on=(PROCESSORS["gfx1100"], PROCESSORS["gfx1102"]),
)

ERRATA: Final = tuple([value for value in globals().values() if isinstance(value, Erratum)])
