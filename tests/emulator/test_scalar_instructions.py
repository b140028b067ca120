"""The expected values are worked from the pseudocode in AMD's manuals."""

import pytest

from support.emulating import CDNA3, RDNA3, RDNA4, check_row, rows

EVERYWHERE = """
    s_add_u32 s4, s5, s6 | s5=0xffffffff s6=2 | s4=1 scc=1
    s_addc_u32 s4, s5, s6 | s5=0xffffffff s6=0 scc=1 | s4=0 scc=1
    s_subb_u32 s4, s5, s6 | s5=7 s6=7 scc=1 | s4=-1 scc=1
    s_add_i32 s4, s5, s6 | s5=0x7fffffff s6=1 | s4=0x80000000 scc=1
    s_add_i32 s4, s5, s6 | s5=-1 s6=1 | s4=0 scc=0
    s_sub_i32 s4, s5, s6 | s5=0 s6=0x80000000 | s4=0x80000000 scc=1
    s_sub_i32 s4, s5, s6 | s5=1 s6=2 | s4=-1 scc=0
    s_addk_i32 s4, 0xfffe | s4=0x80000001 | s4=0x7fffffff scc=1
    s_mulk_i32 s4, 0xfffd | s4=5 | s4=-15
    s_movk_i32 s4, 0x8000 | | s4=0xffff8000
    s_cmovk_i32 s4, 0xffff ; s_cmov_b32 s5, 3 | s4=1 s5=2 scc=0 | s4=1 s5=2
    s_cmovk_i32 s4, 0xffff ; s_cmov_b64 s[6:7], -2 | scc=1 | s4=-1 s6=-2q
    s_mul_hi_i32 s4, s5, s6 ; s_mul_hi_u32 s7, s5, s6 | s5=-2 s6=0x40000000 | s4=-1 s7=0x3fffffff
    s_absdiff_i32 s4, s5, s6 | s5=0x80000000 s6=1 | s4=0x7fffffff scc=1
    s_abs_i32 s4, s5 | s5=0x80000000 | s4=0x80000000 scc=1
    s_min_i32 s4, s5, s6 | s5=-1 s6=1 | s4=-1 scc=1
    s_max_u32 s4, s5, s6 | s5=1 s6=-1 | s4=-1 scc=0
    s_lshl2_add_u32 s4, s5, s6 | s5=0x40000001 s6=3 | s4=7 scc=1
    s_lshl_b32 s4, s5, 33 | s5=0x80000000 | s4=0 scc=0
    s_ashr_i64 s[4:5], s[6:7], s8 | s6=0x8000000000000000q s8=100 | s4=0xfffffffff8000000q scc=1
    s_bfe_i32 s4, s5, 0x80004 | s5=0xf80 | s4=-8 scc=1
    s_bfe_u32 s4, s5, 0x400004 | s5=0xf0000000 | s4=0x0f000000
    s_bfe_i32 s4, s5, 4 | s5=-1 | s4=0 scc=0
    s_bfe_i64 s[4:5], s[6:7], 0x10001c | s6=0x8001f0000000q | s4=0x1fq
    s_bfe_i64 s[4:5], s[6:7], 0x200000 | s6=0x180000000q | s4=0xffffffff80000000q
    s_bfm_b64 s[4:5], 8, 28 ; s_bfm_b32 s6, 36, 4 | | s4=0xff0000000q s6=0xf0
    s_brev_b64 s[4:5], s[6:7] | s6=0x100000006q | s4=0x6000000080000000q
    s_bcnt0_i32_b64 s4, s[6:7] ; s_bcnt1_i32_b32 s5, 0 | s6=7q | s4=61 s5=0 scc=0
    s_ff1_i32_b64 s4, s[6:7] ; s_ff1_i32_b32 s5, s6 | s6=0x400000000q | s4=34 s5=-1
    s_flbit_i32_b32 s4, 0xcccc ; s_flbit_i32_b64 s5, 1 | | s4=16 s5=63
    s_flbit_i32 s4, 0xffff3333 ; s_flbit_i32 s5, -1 ; s_flbit_i32_i64 s6, -2 | | s4=16 s5=-1 s6=63
    s_sext_i32_i8 s4, s6 ; s_sext_i32_i16 s5, s6 | s6=0x17f80 | s4=-128 s5=0x7f80
    s_bitset1_b64 s[4:5], 35 ; s_bitset0_b32 s6, 33 | s4=1q s6=7 | s4=0x800000001q s6=5
    s_bitcmp1_b64 s[4:5], 35 | s4=0x800000000q | scc=1
    s_bitcmp0_b32 s4, 1 | s4=2 | scc=0
    s_bitreplicate_b64_b32 s[4:5], s6 | s6=0x80000005 | s4=0xc000000000000033q
    s_quadmask_b32 s4, s6 ; s_wqm_b32 s5, s6 | s6=0x10000240 | s4=0x86 s5=0xf0000ff0 scc=1
    s_wqm_b64 s[4:5], s[6:7] | s6=0x8000000000000001q | s4=0xf00000000000000fq
    s_nand_b32 s4, 6, 3 ; s_nor_b32 s5, 6, 3 ; s_xnor_b32 s6, 6, 3 ; s_orn2_b32 s7, 6, 3 | | s4=-3 s5=-8 s6=-6 s7=-2
    s_pack_lh_b32_b16 s4, s6, s7 ; s_pack_hh_b32_b16 s5, s6, s7 | s6=0x10002 s7=0x30004 | s4=0x30002 s5=0x30001
    s_cmp_lt_i32 s4, 0 | s4=-1 | scc=1
    s_cmp_lg_u64 s[4:5], 0 | s4=0x100000000q | scc=1
    s_mov_b64 s[4:5], 0x80000000 ; s_mov_b64 s[6:7], 1.0 | | s4=0x80000000q s6=1.0d
    s_ashr_i64 s[4:5], 0x80000000, 0 | | s4=0xffffffff80000000q
    s_mov_b32 s4, src_scc | scc=1 | s4=1
    s_movrels_b32 s4, s8 ; s_movreld_b64 s[12:13], s[10:11] | m0=2 s10=0x500000006q | s4=6 s14=0x500000006q
    s_andn1_saveexec_b64 s[4:5], s[6:7] | exec_lo=0xf exec_hi=0 s6=3q | s4=0xfq exec_lo=0xc scc=1
    s_andn2_wrexec_b64 s[4:5], s[6:7] | exec_lo=3 exec_hi=0 s6=3q | s4=0q exec_lo=0 scc=0
    s_setreg_b32 hwreg(HW_REG_MODE, 2, 2), s5 ; s_getreg_b32 s4, hwreg(HW_REG_MODE, 0, 8) | s5=7 | s4=0xfc
    s_call_b64 s[4:5], 2 ; s_add_u32 s6, s6, 1 ; s_branch 2 ; s_mov_b32 s6, 4 ; s_setpc_b64 s[4:5] | | s6=5
"""
BY_PROCESSOR = {
    CDNA3: """
        s_cmpk_gt_u32 s4, 0x8000 | s4=0x8001 | scc=1
        s_cmpk_gt_i32 s4, 0x8000 | s4=0 | scc=1
        s_ff0_i32_b32 s4, 7 | | s4=3
        s_store_dwordx2 s[4:5], s[50:51], 8 ; s_load_dword s6, s[50:51], 12 | s4=0x900000001q | s6=9
        s_atomic_add s4, s[50:51], 0 ; s_atomic_umax s5, s[50:51], 0 glc | s4=3 s5=1 | s5=3
    """,
    RDNA3: """
        s_pack_hl_b32_b16 s4, s6, s7 | s6=0x10002 s7=0x30004 | s4=0x40001
        s_or_not1_saveexec_b32 s4, 1 | exec_lo=0xffffff0f | s4=0xffffff0f exec_lo=0xf1
        s_movrelsd_2_b32 s4, s8 | m0=0x10002 s10=9 | s5=9
        s_add_u32 null, -1, 1 ; s_mov_b32 s4, null | | s4=0 scc=1
    """,
    RDNA4: """
        s_add_nc_u64 s[4:5], s[6:7], 1 ; s_mul_u64 s[8:9], s[4:5], -1 | s6=0xffffffffq | s8=0xffffffff00000000q
        s_fmamk_f32 s4, s5, 0x41200000, s6 ; s_fmac_f32 s7, s5, s5 | s5=3.0f s6=1.0f s7=0.5f | s4=31.0f s7=9.5f
        s_add_f16 s4, s5, 1.0 | s4=-1 s5=0x70003c00 | s4=2.0h
        s_cvt_hi_f32_f16 s4, s5 ; s_cvt_i32_f32 s6, s7 | s5=0xc0003c00 s7=-1e20f | s4=-2.0f s6=0x80000000
        s_minimum_f32 s4, s6, 1.0 ; s_min_num_f32 s5, s6, 1.0 | s6=0x7f800001 | s4=0x7fc00001 s5=1.0f
        s_cmp_nlt_f32 s4, 1.0 | s4=nanf | scc=1
        v_s_rcp_f32 s4, s5 | s5=4.0f exec_lo=0 | s4=0.25f
        global_store_b32 v1, v2, s[50:51] ; s_load_i8 s4, s[50:51], 1 | v1=0 v2=0x8000 | s4=-128
    """,
}


@pytest.mark.parametrize("mcpu", [RDNA3, CDNA3])
@pytest.mark.parametrize("row", rows(EVERYWHERE))
def test_on_every_processor(row, mcpu):
    check_row(row, mcpu)


@pytest.mark.parametrize(("mcpu", "row"), [(mcpu, row) for mcpu, table in BY_PROCESSOR.items() for row in rows(table)])
def test_on_one_processor(mcpu, row):
    check_row(row, mcpu)


@pytest.mark.parametrize("kind", ["u32", "i32"])
@pytest.mark.parametrize(
    ("mcpu", "scc"),
    [
        ("gfx900", 0),
        ("gfx90a", 0),
        ("gfx942", 1),
        ("gfx950", 1),
        ("gfx1030", 0),
        ("gfx1100", 0),
        ("gfx1151", 1),
        ("gfx1201", 1),
    ],
)
def test_scc_after_equal_sources_is_as_each_manual_has_it(mcpu, scc, kind):
    check_row(f"s_max_{kind} s4, s5, s5 | s5=5 scc={1 - scc} | s4=5 scc={scc}", mcpu)
    check_row(f"s_min_{kind} s4, s5, s5 | s5=5 scc=1 | s4=5 scc=0", mcpu)
