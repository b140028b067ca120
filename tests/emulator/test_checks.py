"""Missing waits, hazards and LDS races: each mistake beside the nearest code that is right."""

import numpy as np
import pytest

from support.emulating import CDNA3, PROLOGUE, RDNA3, RDNA4, build, launch
from wavesmith import KernelFault

LOAD_V2, LOAD_V3 = "global_load_dword v2, v1, s[4:5]", "global_load_dword v3, v1, s[4:5]"


def run(body, mcpu=RDNA3, **options):
    code = build(PROLOGUE + body, mcpu, group_segment_fixed_size=1024)
    return launch(code, np.zeros(256, np.int32), size=256, group=128, **options)


@pytest.mark.parametrize(
    ("mcpu", "body", "wrong", "right", "message"),
    [
        (
            RDNA3,
            f"{LOAD_V2} ; {LOAD_V3} ; {{}} ; v_mov_b32 v4, v2",
            "s_waitcnt vmcnt(2)",
            "s_waitcnt vmcnt(1)",
            r"test.s:8.*`v_mov_b32_e32 v4, v2`.*v2 is read.*vmcnt\(1\) after `global_load_b32 v2.*from test.s:5",
        ),
        (
            RDNA3,
            f"{LOAD_V2} ; {{}} ; v_mov_b32 v2, 0",
            "s_waitcnt lgkmcnt(0)",
            "s_waitcnt vmcnt(0)",
            "v2 is overwritten",
        ),
        (
            RDNA3,
            "s_load_b32 s6, s[4:5], 0 ; s_load_b32 s7, s[4:5], 0 ; {} ; s_mov_b32 s8, s6",
            "s_waitcnt lgkmcnt(1)",
            "s_waitcnt lgkmcnt(0)",
            "s6 is read",
        ),
        (
            RDNA3,
            "v_mov_b32 v2, s4 ; v_mov_b32 v3, s5 ; flat_load_b32 v4, v[2:3] ; {} ; v_mov_b32 v5, v4",
            "s_waitcnt vmcnt(0)",
            "s_waitcnt vmcnt(0) lgkmcnt(0)",
            "lgkmcnt",
        ),
        (
            RDNA3,
            f"s_mov_b32 s6, 9 ; loop: {{}} ; v_mov_b32 v3, v2 ; {LOAD_V2} ; s_sub_u32 s6, s6, 1 ; s_cbranch_scc0 loop",
            "s_nop 0",
            "s_waitcnt vmcnt(0)",
            "v2 is read",
        ),
        (
            RDNA3,
            f"s_cmp_eq_u32 s2, 0 ; s_cbranch_scc1 join ; {LOAD_V2} ; join: s_nop 0 ; {{}} ; v_mov_b32 v3, v2",
            "s_nop 0",
            "s_waitcnt vmcnt(0)",
            "v2 is read",
        ),
        (RDNA4, "ds_load_b32 v2, v1 ; {} ; v_mov_b32 v3, v2", "s_wait_kmcnt 0", "s_wait_dscnt 0", r"dscnt\(0\)"),
        (
            CDNA3,
            "v_mov_b32 v2, 0 ; {} ; v_mov_b32_dpp v3, v2 row_shr:1",
            "s_nop 0",
            "s_nop 1",
            "hazard.*after `v_mov_b32_e32 v2, 0`",
        ),
    ],
)
def test_results_must_be_waited_for(mcpu, body, wrong, right, message):
    with pytest.raises(KernelFault, match=message):
        run(body.format(wrong), mcpu)
    assert run(body.format(wrong), mcpu, check=False).instructions == run(body.format(right), mcpu).instructions


def test_a_load_that_is_never_waited_for_does_not_fill_the_memory():
    body = f"{LOAD_V2} ; s_movk_i32 s6, 500 ; loop: {LOAD_V3} ; s_sub_u32 s6, s6, 1 ; s_cbranch_scc0 loop ; "
    run(body + "s_waitcnt vmcnt(1) ; v_mov_b32 v4, v2")
    with pytest.raises(KernelFault, match="v3 is read"):
        run(body + "s_waitcnt vmcnt(1) ; v_mov_b32 v4, v3")


# v1 is the work-item's own dword of LDS, v2 that of one in the next wave, and v3 the first.
PLACES = "v_lshlrev_b32 v1, 2, v0 ; v_xor_b32 v2, 128, v1 ; v_mov_b32 v3, 0 ; "


@pytest.mark.parametrize("seed", [None, 1, 2])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("ds_store_b32 v1, v0", "ds_load_b32 v4, v2"),
        ("ds_load_b32 v4, v2", "ds_store_b32 v1, v0"),
        ("ds_store_b32 v1, v0", "ds_store_b32 v2, v0"),
        ("ds_store_b8 v1, v0 offset:3", "ds_load_b32 v4, v2"),
    ],
)
def test_waves_need_a_barrier_between_them(first, second, seed):
    run(f"{PLACES}{first} ; $WAIT ; s_barrier ; {second}", seed=seed)
    with pytest.raises(KernelFault, match="LDS race") as fault:
        run(f"{PLACES}s_barrier ; {first} ; $WAIT ; {second}", seed=seed)
    assert str(fault.value).count("`ds_") == 2


@pytest.mark.parametrize("store", ["ds_store_b128 v1, v[8:11]", "ds_store_b64 v1, v[8:9] offset:8"])
def test_a_race_is_found_between_accesses_of_different_sizes(store):
    def run_loading(address):
        body = f"v_lshlrev_b32 v1, 4, v0 ; v_xor_b32 v2, 512, v1 ; {store} ; ds_load_u8 v4, {address} offset:15"
        launch(build(body, arguments=(), group_segment_fixed_size=1024), size=64)

    run_loading("v1")
    with pytest.raises(KernelFault, match="LDS race"):
        run_loading("v2")


def test_one_store_can_race_with_itself():
    with pytest.raises(KernelFault, match="LDS race"):
        run(PLACES + "v_lshrrev_b32 v4, 5, v0 ; ds_store_b32 v3, v4")


def test_a_split_barrier_orders_only_what_comes_before_its_signal():
    store, signal, load = "ds_store_b32 v1, v0 ; $WAIT", "s_barrier_signal -1", "s_barrier_wait -1 ; ds_load_b32 v4, v2"
    run(f"{PLACES}{store} ; {signal} ; {load}", RDNA4)
    with pytest.raises(KernelFault, match="LDS race"):
        run(f"{PLACES}{signal} ; {store} ; {load}", RDNA4)


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    "body",
    [
        "ds_store_b32 v3, v3 ; ds_load_b32 v4, v3",
        "v_xor_b32 v2, 4, v1 ; ds_store_b32 v1, v0 ; ds_load_b32 v4, v2",
        "v_lshrrev_b32 v2, 5, v0 ; ds_store_b8 v2, v2 ; ds_load_u8 v4, v2",
        "ds_add_u32 v3, v0 ; ds_load_b32 v4, v3",
    ],
    ids=["the same value", "within a wave", "different bytes", "atomics"],
)
def test_what_is_no_race(body, seed):
    assert run(PLACES + body, seed=seed).instructions


def test_a_lock_orders_plain_accesses():
    body = """s_mov_b32 exec_lo, 1 ; v_mov_b32 v5, 1 ; ds_store_2addr_b32 v3, v3, v3 offset1:1 ; $WAIT ; s_barrier
        lock: ds_cmpstore_rtn_b32 v4, v3, v5, v3 ; $WAIT ; v_cmp_ne_u32 vcc_lo, 0, v4 ; s_cbranch_vccnz lock
        ds_load_b32 v4, v3 offset:4 ; $WAIT ; $ADD v4, 1, v4 ; ds_store_b32 v3, v4 offset:4 ; ds_store_b32 v3, v3
        $WAIT ; s_barrier ; ds_load_b32 v4, v3 offset:4 ; $WAIT ; global_store_b32 v3, v4, s[4:5]"""
    count = np.zeros(1, np.int32)
    launch(build(PROLOGUE + PLACES + body, group_segment_fixed_size=8), count, size=128)
    assert count[0] == 4


def test_reading_any_sgpr_on_the_scalar_unit_settles_the_vector_units_writes():
    """The compiler counts on this for a register that only a path which is not taken exposes."""
    body = """v_mov_b32 v2, s20 ; v_cmp_lt_u32 s20, 15, v0 ; s_mov_b32 s31, s30 ; v_cndmask_b32 v2, 0, 1, s20
        global_store_b32 v1, v2, s[4:5]"""
    data = np.zeros(32, np.uint32)
    launch(build(PROLOGUE + body, RDNA4), data)
    assert data.tolist() == [0] * 16 + [1] * 16


@pytest.mark.parametrize(
    ("between", "bits", "check", "seen"),
    [("s_nop 0", "", True, 0), ("s_dcache_inv", "", True, 7), ("s_nop 0", "glc", True, 7), ("s_nop 0", "", False, 7)],
)
def test_a_scalar_load_misses_a_vector_store(between, bits, check, seen):
    body = f"""v_mov_b32 v2, 7 ; global_store_dword v1, v2, s[4:5] ; s_waitcnt vmcnt(0) ; {between}
        s_load_dword s6, s[4:5], 0 {bits} ; s_waitcnt lgkmcnt(0)
        v_mov_b32 v2, s6 ; global_store_dword v1, v2, s[4:5]"""
    out = np.zeros(64, np.int32)
    launch(build(PROLOGUE + body, CDNA3), out, size=64, group=64, check=check)
    assert set(out) == {seen}
