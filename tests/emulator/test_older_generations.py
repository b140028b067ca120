"""What GCN and the first RDNA do differently. Expected values are worked from AMD's manuals and CLRX's notes."""

# ruff: noqa: E501 (a row of a table is one line)

import numpy as np
import pytest

from support.emulating import GCN1, GCN2, GCN3, GCN5, RDNA1, RDNA2, build, check_row, execute, launch, rows
from wavesmith import Error, KernelFault, load
from wavesmith.isa.processors import PROCESSORS

ELF_FLAGS = 48
LDS = {"group_segment_fixed_size": 2048}
BY_PROCESSOR = {
    (GCN1, GCN2): """
        v_lshl_b32 v1, v2, v3 ; v_lshr_b32 v4, v2, v3 ; v_ashr_i32 v5, v2, v3 | v2=0x80000010 v3=36 | v1=0x100 v4=0x08000001 v5=0xf8000001
        v_lshl_b64 v[4:5], v[2:3], 33 ; v_lshr_b64 v[6:7], v[2:3], 62 ; v_ashr_i64 v[8:9], v[2:3], 62 | v2=0x8000000000000003q | v4=0x600000000q v6=2q v8=-2q
        v_mul_lo_i32 v1, v2, -3 ; v_subrev_i32 v3, vcc, 6, v2 ; v_addc_u32 v4, vcc, 0, v2, vcc | v2=5 | v1=-15 v3=-1 v4=6
        v_min_legacy_f32 v3, v1, v2 ; v_min_legacy_f32 v4, v2, v1 ; v_max_legacy_f32 v5, v1, v2 ; v_max_legacy_f32 v6, 2.0, v2 | v1=0x7fc00000 v2=1.0f | v3=1.0f v4=0x7fc00000 v5=1.0f v6=2.0f
        v_mac_legacy_f32 v3, 0, v1 ; v_mac_legacy_f32 v4, 2.0, v3 | v1=inff v3=3.0f v4=1.0f | v3=3.0f v4=7.0f
        v_rcp_clamp_f32 v2, v1 ; v_rcp_legacy_f32 v3, v1 ; v_rsq_clamp_f32 v4, 0 ; v_rsq_legacy_f32 v5, 0 ; v_log_clamp_f32 v6, 0 ; v_rsq_legacy_f32 v7, 4.0 | v1=-0.0f | v2=0xff7fffff v3=-0.0f v4=0x7f7fffff v5=0 v6=0xff7fffff v7=0.5f
        v_rcp_clamp_f64 v[2:3], 0 ; v_rsq_clamp_f64 v[4:5], 4.0 | | v2=0x7fefffffffffffffq v4=0.5d
        v_cmps_lt_f32 s[4:5], 1.0, 2.0 ; v_cmpsx_gt_f32 s[6:7], 1.0, 2.0 | | s4=-1 s6=0 exec_lo=0
        buffer_store_dword v4, v[2:3], s[44:47], 8 addr64 offset:4 ; buffer_load_dword v5, off, s[44:47], 0 offset:8 | v2=-4q v4=7 | v5=7
        v_mov_b32 v2, s50 ; v_mov_b32 v3, s51 ; buffer_store_dword v4, off, s[44:47], 0 ; s_mov_b64 s[44:45], -8 ; s_mov_b32 s46, 0 ; buffer_load_dword v5, v[2:3], s[44:47], 8 addr64 | v4=7 | v5=7
        buffer_store_dword v4, off, s[44:47], 0 offset:12 ; s_load_dword s4, s[50:51], 3 ; s_load_dword s5, s[50:51], s6 ; s_buffer_load_dwordx2 s[8:9], s[44:47], 2 | v4=7 s6=12 | s4=7 s5=7 s9=7
        s_or_b32 s45, s45, 0x80000 ; s_mov_b32 s46, 2 ; buffer_store_dwordx2 v[4:5], v2, s[44:47], 0 idxen offset:4 ; buffer_load_dwordx2 v[6:7], v2, s[44:47], 0 idxen offset:4 | v2=1 v4=5 v5=6 | v6=5 v7=0
    """,
    (GCN1,): """
        v_fract_f32 v2, v1 ; v_fract_f64 v[6:7], v[4:5] | v1=-1e-20f v4=-1e-30d | v2=1.0f v6=1.0d
        v_frexp_exp_i32_f32 v2, v1 ; v_frexp_mant_f32 v3, v1 ; v_frexp_exp_i32_f32 v4, 4.0 | v1=inff | v2=-1 v3=0xffc00000 v4=3
        v_div_scale_f64 v[2:3], s[4:5], 2.0, 2.0, 4.0 ; v_div_scale_f32 v4, s[6:7], 2.0, 2.0, 4.0 | | v2=2.0d s4=-1 s6=0
    """,
    (GCN2,): """
        v_fract_f64 v[6:7], v[4:5] ; v_frexp_exp_i32_f32 v2, v1 ; v_div_scale_f64 v[8:9], s[4:5], 2.0, 2.0, 4.0 | v1=inff v4=-1e-30d | v6=0x3fefffffffffffffq v2=0 s4=0
        buffer_store_dword v4, off, s[44:47], 0 offset:2048 ; s_load_dword s4, s[50:51], 0x200 | v4=7 | s4=7
        buffer_store_dword v4, off, s[44:47], 0 offset:1 ; buffer_load_dword v5, off, s[44:47], 0 | v4=0x11223344 | v5=0x22334400
    """,
    (GCN1, GCN3): """
        v_sin_f32 v2, v1 ; v_cos_f32 v3, v1 ; v_sin_f32 v5, v4 | v1=256.25f v4=255.25f | v2=0 v3=1.0f v5=1.0f
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0 ; v_min_f32 v3, v1, v2 ; v_mul_f32 v4, v1, v2 | v1=1 v2=1.0f | v3=1 v4=0
        s_mov_b32 s46, 16 ; buffer_store_dword v4, off, s[44:47], 8 offset:8 ; s_mov_b32 s46, -1 ; buffer_load_dword v5, off, s[44:47], 16 | v4=7 | v5=0
        buffer_store_dword v4, off, s[44:47], 0 ; buffer_load_sbyte v[2:3], off, s[44:47], 0 tfe | v3=9 v4=0x80 | v2=-128 v3=0
        s_mov_b32 m0, 1 ; v_movrels_b32 v4, v1 ; v_movreld_b32 v5, v1 | v1=3 v2=4 | v4=4 v6=3
    """,
    (GCN3,): """
        v_add_u16 v1, v2, v2 ; v_mad_u16 v3, v2, v2, 1 ; v_fma_f16 v4, 1.0, 1.0, 1.0 | v1=-1 v2=3 v3=-1 v4=-1 | v1=6 v3=10 v4=2.0h
        s_or_b32 s45, s45, 0x80000 ; s_mov_b32 s46, 12 ; buffer_store_dwordx2 v[4:5], v2, s[44:47], 0 idxen ; buffer_load_dwordx2 v[6:7], v2, s[44:47], 0 idxen | v2=1 v4=5 v5=6 | v6=5 v7=0
        s_or_b32 s45, s45, 0x80100000 ; s_or_b32 s47, s47, 0x100000 ; buffer_store_dword v4, v2, s[44:47], 0 idxen offset:12 ; s_load_dword s4, s[50:51], 76 | v2=1 v4=5 | s4=5
    """,
    (GCN5,): """
        v_add_u16 v1, v2, v2 ; v_mad_u16 v3, v2, v2, 1 ; v_mad_legacy_u16 v4, v2, v2, 1 | v1=-1 v2=3 v3=-1 v4=-1 | v1=6 v3=0xffff000a v4=10
        v_mad_mix_f32 v3, v1, v1, v2 ; v_mad_mix_f32 v5, v4, 1.0, 0 ; v_mad_mixhi_f16 v6, v7, v7, v7 op_sel_hi:[1,1,1] | v1=0x3f800001 v2=0xbf800002 v4=1 v6=5 v7=2.0h | v3=0 v5=0 v6=0x46000005
        v_sin_f32 v2, v1 ; s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0 ; v_min_f32 v3, 1, v1 | v1=256.25f | v2=1.0f v3=0
    """,
    (RDNA1, RDNA2): """
        v_add_f16 v1, 1.0, v2 ; v_cvt_f16_f32 v3, 1.0 ; v_add_nc_u16 v4, 1, 2 | v1=-1 v2=1.0h v3=-1 v4=-1 | v1=0xffff4000 v3=0xffff3c00 v4=0xffff0003
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s4 ; s_getreg_b32 s5, hwreg(HW_REG_FLAT_SCR_HI, 4, 8) | s4=0x1234 | s5=0x23
        s_mov_b64 s[4:5], s[50:51] ; s_or_b32 s5, s5, 0x80100000 ; buffer_store_dword v4, v2, s[4:7], 0 idxen offset:12 ; s_load_dword s8, s[50:51], 100 | v2=1 v4=5 s6=2 s7=0x1016000 | s8=5
        global_store_dword v2, v3, s[50:51] ; global_atomic_fmax v4, v2, v5, s[50:51] glc ; global_atomic_fcmpswap v2, v[6:7], s[50:51] ; global_load_dword v8, v2, s[50:51] | v2=0 v3=1.0f v5=1.0f v6=-0.0f v7=1.0f | v4=1.0f v8=-0.0f
    """,
}
ROWS = [(mcpu, row) for group, table in BY_PROCESSOR.items() for mcpu in group for row in rows(table)]


@pytest.mark.parametrize(("mcpu", "row"), ROWS)
def test_instruction(mcpu, row):
    check_row(row, mcpu, **LDS)


NO_LIMIT = "s_mov_b32 m0, -1 ; "
TO_LDS = "s_mov_b64 s[4:5], src_shared_base ; v_mov_b32 v3, s5 ; v_mov_b32 v2, {} ; flat_load_dwordx2 v[4:5], v[2:3]"


@pytest.mark.parametrize(
    ("mcpu", "body", "wrong", "right", "message"),
    [
        (GCN3, "{} ; ds_read_b32 v2, v1", "s_nop 0", "s_mov_b32 m0, -1", "the 0 bytes that M0 allows"),
        (GCN1, "s_mov_b32 m0, {} ; ds_write_b32 v1, v1 offset:8", 11, 12, "the 11 bytes that M0 allows"),
        (GCN1, NO_LIMIT + "v_mov_b32 v1, {} ; ds_read_b32 v2, v1 offset:8", -4, 0, "holds -4"),
        (GCN3, NO_LIMIT + "ds_read_b64 v[2:3], v1 offset:{}", 4, 8, "8 bytes to LDS at 0x4 is misaligned"),
        (GCN2, NO_LIMIT + "ds_read_b96 v[2:4], v1 offset:{}", 12, 16, "misaligned"),
        (GCN1, "buffer_load_ushort v2, off, s[44:47], {}", 1, 2, "global memory at .* is misaligned"),
        (GCN1, "s_mov_b32 s47, {} ; buffer_load_dword v2, v[0:1], s[44:47], 0 addr64", 0, 0xF000, "has a format"),
        (RDNA1, "ds_read_b64 v[2:3], v1 offset:{}", 4, 8, "misaligned"),
        (RDNA1, TO_LDS, 4, 8, "misaligned"),
        (RDNA1, "v_mov_b32 v2, s50 ; v_mov_b32 v3, s51 ; flat_load_dword v4, v[2:3] offset:{}", 4, 0, "ignores"),
    ],
)
def test_an_access_that_the_hardware_would_get_wrong_faults(mcpu, body, wrong, right, message):
    execute("v_mov_b32 v0, 0 ; " + body.format(right), {"v1": 0}, [], mcpu, **LDS)
    with pytest.raises(KernelFault, match=message):
        execute("v_mov_b32 v0, 0 ; " + body.format(wrong), {"v1": 0}, [], mcpu, **LDS)


def test_rdna1_takes_misaligned_lds_accesses_in_cu_mode():
    body = "ds_write_b64 v1, v[2:3] offset:4 ; ds_read_b32 v4, v1 offset:8 | v1=0 v2=1 v3=2 | v4=2"
    check_row(body, RDNA1, workgroup_processor_mode=0, **LDS)


# s[0:3] is the descriptor, s[4:5] the queue, s[8:9] flat_scratch_init and s11 the wave's offset.
SCRATCH = {
    "user_sgpr_private_segment_buffer": 1,
    "user_sgpr_queue_ptr": 1,
    "user_sgpr_flat_scratch_init": 1,
    "system_sgpr_private_segment_wavefront_offset": 1,
    "private_segment_fixed_size": 16,
}
OLD_SET_UP = "s_mov_b32 flat_scratch_lo, s9 ; s_add_u32 s8, s8, s11 ; s_lshr_b32 flat_scratch_hi, s8, 8"
NEW_SET_UP = (
    "s_add_u32 s8, s8, s11 ; s_addc_u32 s9, s9, 0 ; "
    "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s8 ; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s9"
)


def through_scratch(mcpu, set_up, load="flat_load_dword v4", store="off, s[0:3], s11 offset:8"):
    """Each lane stores its number through the descriptor, and traps unless a flat load finds it."""
    body = f"""s_load_dword s12, s[4:5], {0x44 // (4 if mcpu == GCN2 else 1)} ; {set_up} ; v_mov_b32 v1, -4
        buffer_store_dword v0, {store} ; $WAIT ; v_mov_b32 v2, 8 ; v_mov_b32 v3, s12 ; {load}, v[2:3] ; $WAIT
        v_cmp_ne_u32 $VCC, v0, v4 ; s_cbranch_vccz done ; s_trap 2 ; done:"""
    launch(build(body, mcpu, (), **SCRATCH), size=256, group=128)


@pytest.mark.parametrize(("mcpu", "set_up"), [(GCN2, OLD_SET_UP), (GCN3, OLD_SET_UP), (RDNA2, NEW_SET_UP)])
def test_flat_scratch_must_be_set_up(mcpu, set_up):
    through_scratch(mcpu, set_up)
    with pytest.raises(KernelFault, match="flat_scratch does not point"):
        through_scratch(mcpu, set_up.replace("s8, s8, s11", "s8, s8, 0"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"load": "flat_load_dwordx2 v[4:5]"}, "more than a dword"),
        ({"store": "v1, s[0:3], s11 offen offset:12"}, "outside the work-item's scratch"),
        ({"store": "off, s[0:3], s11 offset:6"}, "misaligned"),
    ],
)
def test_the_limits_of_scratch_before_gfx9(mistake, message):
    with pytest.raises(KernelFault, match=message):
        through_scratch(GCN3, OLD_SET_UP, **mistake)


def test_gfx802_needs_96_sgprs():
    launch(build("", "gfx802", ()))
    image = bytearray(bytes(build("", GCN3, ())))
    image[ELF_FLAGS] = PROCESSORS["gfx802"].elf_machine
    code = load(bytes(image))
    with pytest.raises(Error, match="only if there are 96"):
        launch(code)


DESCRIPTOR = "s_load_dwordx2 s[4:5], s[0:1], 0 ; s_mov_b32 s6, -1 ; s_mov_b32 s7, 0xf000 ; $WAIT ; s_nop 4 ; "
SCALAR_LOAD = "s_load_dword s8, s[0:1], 0"
GLOBAL_LOAD = "v_mov_b32 v1, 0 ; global_load_dword v2, v1, s[4:5]"


@pytest.mark.parametrize(
    ("mcpu", "body", "cure", "message"),
    [
        (GCN1, "buffer_store_dword v0, off, s[4:7], 0 ; v_mov_b32 v1, v0 ; {} ; v_mov_b32 v0, 0", "s_waitcnt expcnt(0)", r"v0 is overwritten without a wait for expcnt\(0\)"),
        (GCN1, "v_readfirstlane_b32 s8, v0 ; {} ; s_load_dword s9, s[4:5], s8", "s_nop 3", "read by a scalar load"),
        (GCN2, f"{SCALAR_LOAD} ; s_mov_b64 vcc, 0 ; $WAIT ; {{}} ; s_cbranch_vccz end ; end:", "s_mov_b64 vcc, vcc", "after a scalar load"),
        (GCN2, f"{SCALAR_LOAD} ; {{}} ; s_mov_b64 vcc, 0 ; s_cbranch_vccz end ; end:", "s_waitcnt lgkmcnt(0)", "during a scalar load"),
        (RDNA1, f"{GLOBAL_LOAD} ; {{}} ; s_mov_b32 s4, 0", "v_nop", "SGPR that vector memory reads"),
        (RDNA1, f"{SCALAR_LOAD} ; {{}} ; v_readfirstlane_b32 s0, v0", "s_mov_b32 null, 0", "SGPR that scalar memory reads"),
        (RDNA1, f"{GLOBAL_LOAD} ; s_branch end ; end: {{}} ; ds_read_b32 v3, v1", "s_waitcnt_vscnt null, 0", "LDS after vector memory"),
        (RDNA1, "s_branch 63{} ; .fill 64, 4, 0xbf800000", "+1", "63 dwords"),
    ],
)  # fmt: skip
def test_a_missing_cure_faults(mcpu, body, cure, message):
    launch(build(DESCRIPTOR + body.format(cure), mcpu, **LDS), np.zeros(4, np.int32))
    with pytest.raises(KernelFault, match=message):
        launch(build(DESCRIPTOR + body.format(""), mcpu, **LDS), np.zeros(4, np.int32))
