"""For each erratum that shows in machine code: code that meets it, and nearly the same code that does not."""

from typing import NamedTuple

from support.listings import kernel_text, lines_of


class Sample(NamedTuple):
    mcpu: str
    template: str  # `<a|b>` is a in the faulty code, and b in the sound code.
    wave_size: int | None = None
    vgprs: int = 64

    def body(self, is_faulty):
        text = self.template
        while "<" in text:
            before, rest = text.split("<", 1)
            choices, after = rest.split(">", 1)
            text = before + choices.split("|")[not is_faulty] + after
        return text + "; s_endpgm"

    def source(self, is_faulty):
        text = kernel_text(self.mcpu, "\n".join(lines_of(self.body(is_faulty))), self.vgprs)
        return text.replace("wavefront_size32 1", "wavefront_size32 0") if self.wave_size == 64 else text


DPP = "v0, v1, v2 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf"
TEXTURE = "s[8:15], s[16:19] dmask:0x1 dim:SQ_RSRC_IMG_2D"
LONG_IMAGE = f"image_sample_d v0, [v1, v3, v5, v7, v9, v11], {TEXTURE}"
HALVES = "v_mfma_f32_16x16x16_f16 v[0:3], v[8:9], v[10:11], v[0:3]"
WIDE_STORE = "buffer_store_dwordx4 v[0:3], off, s[4:7], s2"
FREE = "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"
MASK_READ = "v_cndmask_b32 v0, v1, v2, s[2:3]"

SAMPLES = {
    "dpp-reversed-subtraction": Sample("gfx1201", f"<v_subrev_nc_u32_dpp|v_subrev_f32_dpp> {DPP}"),
    "dpp-reversed-shift": Sample("gfx942", f"<v_lshlrev_b32_dpp|v_and_b32_dpp> {DPP}"),
    "vopd-source-parity": Sample(
        "gfx1100", "v_mov_b32 v4, 0; v_dual_add_f32 v0, v4, v8 :: v_dual_mul_f32 v1, <v6|v5>, v9"
    ),
    "vopd-overwritten-source": Sample("gfx1201", "v_dual_mov_b32 v0, 7 :: v_dual_lshlrev_b32 v1, 2, <v0|v1>"),
    "shift-count-in-last-vgpr": Sample("gfx942", "v_lshlrev_b64 v[0:1], <v15|v7>, v[2:3]", vgprs=16),
    "mad64-forwarding": Sample("gfx1100", "v_mad_u64_u32 v[0:1], null, <v1|v2>, v3, 0"),
    "wave64-mask-over-source": Sample("gfx1030", "v_cmp_gt_u32 s[2:3], <s2|s3>, v0", 64),
    "vcc-as-data": Sample(
        "gfx900", "v_cmp_eq_u32 vcc, v0, v1; <v_mov_b32 v2, vcc_lo|v_cndmask_b32 v2, v0, v1, vcc>"
    ),
    "zero-flag-as-data": Sample("gfx900", "v_cmp_eq_u32 vcc, v0, v1; s_nop <3|4>; v_mov_b32 v2, vccz"),
    "transcendental-use": Sample("gfx1100", "v_rcp_f32 v0, v1; v_mov_b32 v2, <v0|v1>"),
    "partial-forwarding": Sample(
        "gfx1100", "v_mov_b32 v0, 0; s_mov_b64 <exec|vcc>, -1; v_mov_b32 v1, 0; v_add_f32 v2, v0, v1", 64
    ),
    "lane-mask-write": Sample("gfx1150", f"{MASK_READ}; s_mov_b32 <s2|s4>, 0; v_mov_b32 v3, <s2|s4>", 64),
    "sgpr-read-by-valu": Sample("gfx1201", "v_mov_b32 v0, <s3|s4>; s_mov_b32 s2, 0; s_mov_b32 s5, s2"),
    "cmpx-before-permlane": Sample(
        "gfx1100", "v_cmpx_eq_u32 0, v0; <v_nop|v_mov_b32 v3, 0>; v_permlane16_b32 v1, v2, s0, s0"
    ),
    "cmpx-after-exec-read": Sample("gfx1010", "s_mov_b32 s2, <exec_lo|0>; v_cmpx_eq_u32 0, v0"),
    "interpolation-before-lane-read": Sample(
        "gfx600", "v_interp_p1_f32 v0, v1, attr0.x; <|s_nop 0;> v_readfirstlane_b32 s2, v0"
    ),
    "scalar-transcendental-constant": Sample("gfx1201", "v_s_exp_f16 s2, <1.0|s4>"),
    "chain-of-unequal-matrices": Sample(
        "gfx942", f"v_mfma_f32_16x16x4_f32 v[0:3], v8, v9, v[0:3]; s_nop <6|7>; {HALVES}"
    ),
    "chain-of-different-matrices": Sample(
        "gfx950", f"v_mfma_f32_16x16x32_f16 v[0:3], v[8:11], v[12:15], v[0:3]; s_nop <4|5>; {HALVES}"
    ),
    "single-precision-result-as-accumulator": Sample(
        "gfx942", f"v_mfma_f32_16x16x4_f32 v[2:5], v8, v9, v[2:5]; s_nop <6|7>; {HALVES}"
    ),
    "packed-floats-beside-matrices": Sample(
        "gfx950", f"<v_pk_mul_f32|v_pk_mov_b32> v[20:21], v[22:23], v[24:25]; {HALVES}"
    ),
    "packed-float-high-half": Sample(
        "gfx950", "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1] <op_sel:[0,1,0]|op_sel_hi:[1,0,1]>"
    ),
    "stochastic-fp4-forwarding": Sample(
        "gfx950", "v_cvt_scalef32_sr_pk_fp4_f16 v0, v1, v2, v3; <|s_nop 0;> v_mov_b32 v4, v0"
    ),
    "low-part-forwarding": Sample(
        "gfx942", "v_cvt_pk_fp8_f32 v0, v1, v2; v_cvt_pk_fp8_f32 <v0|v5>, v3, v4 op_sel:[0,0,1]"
    ),
    "fp6-result-over-source": Sample(
        "gfx950", "v_cvt_scalef32_2xpk16_fp6_f32 <v[0:5]|v[34:39]>, v[0:15], v[16:31], v32"
    ),
    "fp8-widening-encoding": Sample("gfx942", "<v_cvt_f32_fp8_e32|v_cvt_f32_fp8_sdwa> v0, v1"),
    "store-data-with-scalar-offset": Sample("gfx950", f"{WIDE_STORE}; <|s_nop 0;> v_mov_b32 v1, 0"),
    "new-sgpr-before-vector-memory": Sample("gfx700", f"v_readfirstlane_b32 s2, v0; s_nop <3|4>; {WIDE_STORE}"),
    "narrow-store": Sample("gfx600", "buffer_store_byte v0, off, s[4:7], 0 <|glc>"),
    "flat-offset": Sample("gfx1010", "flat_load_dword v0, v[2:3] offset:<4|0>"),
    "negative-scratch-offset": Sample("gfx900", "scratch_load_dword v0, off, s4 offset:<-4|4>"),
    "unaligned-negative-scratch-offset": Sample("gfx1010", "scratch_load_ubyte v0, v1, off offset:<-1|-4>"),
    "scalar-write-after-vector-memory": Sample("gfx1010", "global_load_dword v0, v1, s[2:3]; s_mov_b32 <s2|s4>, 0"),
    "saveexec-after-vector-memory": Sample(
        "gfx1010", "global_load_dword v0, v1, s[2:3]; <|v_nop;> s_and_saveexec_b32 s4, s5"
    ),
    "denormal-mode-after-atomic": Sample(
        "gfx1030", "global_atomic_fmax v[0:1], v2, off; s_nop <1|2>; s_denorm_mode 0"
    ),
    "long-clause": Sample("gfx1100", "s_clause <32|31>"),
    "long-image-after-exec-write": Sample("gfx1030", f"s_or_b32 <exec_lo|s3>, exec_lo, s2; {LONG_IMAGE}"),
    "buffer-after-long-image": Sample(
        "gfx1010", f"{LONG_IMAGE}; buffer_load_dword v20, off, s[4:7], 0 offset:<2|8>"
    ),
    "scattered-addresses": Sample(
        "gfx1010", f"v_writelane_b32 v9, s2, 0; image_sample v0, <[v1, v3]|v[1:2]>, {TEXTURE}"
    ),
    "point-sample-order": Sample(
        "gfx1150",
        f"image_sample_d v0, v[2:7], {TEXTURE}; <image_sample_lz|image_sample_c_lz> v0, v[2:<3|4>], {TEXTURE}"
    ),
    "split-counter-update": Sample(
        "gfx1100", "ds_append v0; s_waitcnt 0; <v_readfirstlane_b32 s2, v0|v_readlane_b32 s2, v0, 63>", 64
    ),
    "lds-and-memory-across-branch": Sample(
        "gfx1010",
        "buffer_load_dword off, s[4:7], 0 lds; s_cbranch_scc0 .Lnext; .Lnext:; <|s_waitcnt_vscnt null, 0;>"
        "global_load_dword v0, v1, s[2:3]",
    ),
    "parameter-load-after-memory": Sample("gfx1100", "ds_store_b32 v0, v1; lds_param_load <v1|v2>, attr0.x"),
    "vccz-after-scalar-load": Sample(
        "gfx600", "s_load_dword s2, s[0:1], 0; s_waitcnt 0; <|s_mov_b64 vcc, vcc;> s_cbranch_vccz .Lend; .Lend:"
    ),
    "vector-write-after-scalar-load": Sample("gfx1010", "s_load_dword s2, s[0:1], 0; v_readfirstlane_b32 <s0|s4>, v0"),
    "narrow-scalar-buffer-load": Sample("gfx1201", "<s_buffer_load_u16|s_buffer_load_b32> s2, s[4:7], 0"),
    "scalar-invalidation-in-group": Sample("gfx1100", "s_dcache_inv; <|s_nop 0;> s_load_b32 s2, s[0:1], 0"),
    "new-m0-before-message": Sample("gfx700", "s_mov_b32 m0, 0; <|s_nop 0;> s_sendmsg sendmsg(MSG_INTERRUPT)"),
    "state-read-after-priority": Sample("gfx1201", "s_setprio 1; s_getreg_b32 s2, hwreg(<4|1>)"),
    "branch-of-63-dwords": Sample("gfx1010", "s_cbranch_scc0 <63|64>; .rept 64; s_nop 0; .endr"),
    "instruction-prefetch": Sample("gfx1010", "<s_inst_prefetch|s_nop> 1"),
    "export-priority": Sample("gfx1150", "s_setprio <1|2>; exp mrt0 v0, v0, v0, v0 done"),
    "early-vgpr-release": Sample(
        "gfx1201", f"scratch_store_b32 off, v0, off; <|s_wait_storecnt 0;> s_nop 0; {FREE}"
    ),
    "vgpr-release-without-nop": Sample("gfx1100", f"<s_sleep|s_nop> 0; {FREE}"),
}  # fmt: skip
