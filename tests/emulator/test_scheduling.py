"""Divergence, fairness, barriers and the ways in which a kernel can fail to end."""

import numpy as np
import pytest

from support.emulating import CDNA3, PROLOGUE, RDNA3, RDNA4, build, launch
from wavesmith import KernelFault
from wavesmith.emulator import scheduler

SEEDS = [None, 1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mcpu", [RDNA3, CDNA3])
def test_waves_and_lanes_leave_a_loop_at_different_times(mcpu, seed):
    body = """global_load_dword v2, v1, s[4:5] ; v_mov_b32 v3, 0 ; s_mov_b64 s[6:7], exec ; $WAIT
        loop: v_cmp_lt_u32 $VCC, 1, v2 ; s_and_$BITS $EXEC, $EXEC, $VCC ; s_cbranch_execz done
        v_and_b32 v4, 1, v2 ; v_lshrrev_b32 v5, 1, v2 ; v_mad_u32_u24 v6, v2, 3, 1 ; v_cmp_eq_u32 $VCC, 1, v4
        v_mov_b32 v2, v5 ; s_cbranch_vccz even ; v_cndmask_b32 v2, v5, v6, $VCC
        even: $ADD v3, 1, v3 ; s_branch loop
        done: s_mov_b64 exec, s[6:7] ; global_store_dword v1, v3, s[4:5]"""

    def steps(n):
        return 0 if n <= 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    data = np.arange(300, dtype=np.uint32)
    launch(build(PROLOGUE + body, mcpu), data, size=300, group=64, seed=seed, check=False)
    assert data.tolist() == [steps(n) for n in range(300)]


def test_waves_keep_their_own_modes_and_call_targets():
    body = """s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s2 ; s_getpc_b64 s[6:7] ; s_lshl_b32 s3, s2, 3
        s_add_u32 s3, s3, 20 ; s_add_u32 s6, s6, s3 ; s_swappc_b64 s[8:9], s[6:7] ; s_branch done
        v_mov_b32 v2, 1.0 ; s_setpc_b64 s[8:9] ; v_mov_b32 v2, 2.0 ; s_setpc_b64 s[8:9]
        done: v_add_f32 v2, 1, v2 ; global_store_b32 v1, v2, s[4:5]"""
    data = np.zeros(128, np.float32)
    launch(build(PROLOGUE + body), data, size=128, group=64)
    assert data.tolist() == [1.0] * 64 + [2 + 2**-22] * 64


@pytest.mark.parametrize("pause", ["s_sleep 1", "s_nop 0"])
@pytest.mark.parametrize("groups", [2, 1200])
def test_the_first_work_group_can_wait_for_the_last(groups, pause):
    body = f"""v_mov_b32 v1, 0 ; s_cmp_eq_u32 s2, 0 ; s_cbranch_scc0 others
        poll: {pause} ; global_load_b32 v2, v1, s[4:5] glc ; $WAIT ; v_cmp_eq_u32 vcc_lo, 0, v2 ; s_cbranch_vccnz poll
        global_store_b32 v1, v2, s[4:5] offset:4 ; s_endpgm
        others: s_cmp_eq_u32 s2, {groups - 1} ; s_cbranch_scc0 done ; v_mov_b32 v2, 7 ; global_store_b32 v1, v2, s[4:5]
        done:"""
    flags = np.zeros(2, np.int32)
    launch(build(PROLOGUE + body), flags, size=64 * groups, group=64)
    assert flags.tolist() == [7, 7]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("mcpu", "barrier"), [(RDNA3, "s_barrier"), (RDNA4, "s_barrier_signal -1 ; s_barrier_wait -1")]
)
def test_waves_pass_values_round_in_lds_while_one_has_ended(mcpu, barrier, seed):
    body = f"""v_cmp_gt_u32 vcc_lo, 128, v0 ; s_cbranch_vccz done ; v_lshlrev_b32 v1, 2, v0 ; v_mov_b32 v2, v0
        $ADD v3, 160, v1 ; v_and_b32 v3, 511, v3 ; s_mov_b32 s6, 2
        loop: ds_store_b32 v1, v2 ; $WAIT ; {barrier} ; ds_load_b32 v2, v3 ; $WAIT ; {barrier}
        s_sub_u32 s6, s6, 1 ; s_cbranch_scc0 loop ; global_store_b32 v1, v2, s[4:5] ; done:"""
    data = np.zeros(128, np.int32)
    launch(build(PROLOGUE + body, mcpu, group_segment_fixed_size=512), data, size=480, group=160, seed=seed)
    np.testing.assert_array_equal(data, (np.arange(128) + 120) % 128)


def test_a_seed_changes_the_order_of_waves_repeatably():
    body = """v_mov_b32 v2, 0 ; v_mov_b32 v3, 1 ; global_atomic_add_u32 v4, v2, v3, s[4:5] glc ; $WAIT
        global_store_b32 v1, v4, s[4:5] offset:4"""
    code = build(PROLOGUE + body)

    def tickets(seed):
        data = np.zeros(513, np.int32)
        launch(code, data, size=512, group=64, seed=seed)
        return data[1:].tolist()

    assert tickets(1) == tickets(1) != tickets(2)
    assert sorted(tickets(2)) == tickets(None) == list(range(512))


def test_exactly_one_wave_signals_first():
    body = """s_barrier_signal_isfirst -1 ; $WAIT ; s_cselect_b32 s6, 1, 0 ; s_barrier_wait -1
        v_mov_b32 v1, 0 ; v_mov_b32 v2, s6 ; global_atomic_add_u32 v1, v2, s[4:5]"""
    lanes = np.zeros(1, np.int32)
    launch(build(PROLOGUE + body, RDNA4), lanes, size=256, group=128, seed=1)
    assert lanes[0] == 2 * 32


COUNT_FOR_EVER = "s_mov_b32 s6, 0 ; loop: s_add_u32 s6, s6, 1 ; s_branch loop"


@pytest.mark.parametrize(
    ("body", "mcpu", "options", "message"),
    [
        ("loop: s_branch loop", RDNA3, {}, "endless loop: no running wave changes"),
        (COUNT_FOR_EVER, RDNA3, {"max_instructions": 999}, "endless loop.*max_instructions=999"),
        (COUNT_FOR_EVER, RDNA3, {}, "endless loop: over 5000 iterations"),
        ("s_barrier_wait -1", RDNA4, {}, "`s_barrier_wait.*the barrier cannot complete"),
        (
            "v_cmp_gt_u32 vcc_lo, 32, v0 ; loop: s_cbranch_vccz loop ; s_barrier",
            RDNA3,
            {},
            "barrier that cannot complete.*wave 1",
        ),
        (
            "s_mov_b32 exec_lo, 8 ; s_trap 2",
            RDNA3,
            {},
            r"^test.s:2:\d+: `s_trap 2` at 0x\w+: the kernel trapped.*lane 3",
        ),
        ("s_setpc_b64 s[0:1]", RDNA3, {}, "does not lead to an instruction"),
        (".long 0xffffffff", RDNA3, {}, "starts no gfx1100 instruction"),
        ("s_setkill 1", RDNA3, {}, "`s_setkill 1`.*does not support"),
        ("s_mov_b32 m0, 0 ; ds_gws_sema_p gds", RDNA3, {}, "`ds_gws_sema_p gds`.*endless loop"),
        ("exp mrt0 off, off, off, off", RDNA3, {}, "only a shader can execute this"),
        ("v_add_f64 v[0:1], v[127:128], 0", RDNA3, {}, "v128 is beyond the registers"),
        ("s_mov_b32 m0, 100 ; v_movreld_b32 v28, 0", RDNA3, {}, "v128 is beyond the registers"),
        ("v_mov_b32 v64, 0", CDNA3, {}, "v64 is beyond the registers"),
        ("v_accvgpr_write_b32 a64, 0", CDNA3, {}, "a64 is beyond the registers"),
        ("s_mov_b32 s66, 0", CDNA3, {}, "s66 is beyond the registers"),
    ],
)
def test_faults(body, mcpu, options, message, monkeypatch):
    monkeypatch.setattr(scheduler, "DEFAULT_MAX_BACK_EDGES", 5000)
    with pytest.raises(KernelFault, match=message):
        launch(build(body, mcpu, ()), size=64, **options)


def test_a_loop_that_changes_only_memory_is_not_endless():
    body = """v_mov_b32 v2, 1 ; loop: s_sleep 1 ; global_atomic_add_u32 v3, v1, v2, s[4:5] glc ; $WAIT
        v_cmp_gt_u32 vcc_lo, 50, v3 ; v_mov_b32 v3, 0 ; s_cbranch_vccnz loop"""
    counter = np.zeros(1, np.int32)
    launch(build(PROLOGUE + body), counter, size=1)
    assert counter[0] == 51


def test_a_lone_wave_keeps_a_copy_of_a_register_that_then_changes():
    body = """v_mov_b32 v2, v0 ; v_mov_b32 v3, 0 ; s_barrier
        v_mov_b32 v4, v2 ; v_mov_b32 v2, 7 ; s_barrier
        global_store_dword v1, v4, s[4:5]"""
    data = np.zeros(32, np.uint32)
    launch(build(PROLOGUE + body), data, seed=1)
    assert data.tolist() == list(range(32))
