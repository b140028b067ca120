import pytest

from support.listings import inserted, parse, run
from wavesmith.gcn.finish.hazards import resolve_hazards

WRITE_SGPR = "v_readfirstlane_b32 s0, v0"
LOAD = "global_load_dword v1, v2, s[0:1]"
OTHER = "s_mov_b32 s9, 0"
VECTOR = "v_mov_b32 v9, 0"


def cures(mcpu, text, **options):
    return inserted(parse(mcpu, text, **options), resolve_hazards)


@pytest.mark.parametrize("between", range(7))
def test_other_instructions_count_towards_the_distance(between):
    expected = [(between + 2, f"s_nop {4 - between}")] if between < 5 else []
    assert cures("gfx942", ";".join([WRITE_SGPR, *[OTHER] * between, LOAD])) == expected


def test_the_shortest_path_decides():
    assert cures("gfx942", f"{WRITE_SGPR}; s_cbranch_scc0 join; arm:; s_nop 7; join:; {LOAD}") == [(6, "s_nop 3")]


def test_a_back_edge_is_a_path():
    assert cures("gfx942", f"loop:; {LOAD}; {WRITE_SGPR}; s_cbranch_scc0 loop; end:; s_endpgm") == [(2, "s_nop 3")]


def test_a_branch_that_is_not_reached_does_not_count():
    text = f"{WRITE_SGPR}; s_cbranch_scc0 use; s_branch end; use:; {LOAD}; end:; s_endpgm"
    assert cures("gfx942", text) == [(5, "s_nop 3")]


def test_nothing_is_left_open_for_a_callee_or_a_caller():
    matrix = "v_mfma_f32_32x32x2_f32 v[0:15], v20, v21, v[0:15]"
    assert cures("gfx942", f"{matrix}; s_swappc_b64 s[30:31], s[4:5]") == [(2, "s_nop 15")]
    assert cures("gfx942", f"{VECTOR}; s_setpc_b64 s[30:31]", is_kernel=False) == []
    assert cures("gfx1100", "v_rcp_f32 v0, v1; s_setpc_b64 s[30:31]") == [(2, "s_waitcnt_depctr depctr_va_vdst(0)")]
    assert cures("gfx1100", "v_cmpx_eq_u32 0, v0; s_swappc_b64 s[30:31], s[4:5]") == [
        (2, "v_cmp_eq_u32_e64 null, 0, 0")
    ]
    text = "s_mov_b32 s4, 0; s_setpc_b64 s[30:31]"
    assert cures("gfx1201", text, is_kernel=False) == [(2, "s_wait_alu depctr_sa_sdst(0)")]


@pytest.mark.parametrize(
    ("between", "is_safe"),
    [([VECTOR] * 5, False), ([VECTOR] * 6, True), (["v_rcp_f32 v9, 0"], False), (["v_rcp_f32 v9, 0"] * 2, True)],
)
def test_a_transcendental_result_on_rdna3(between, is_safe):
    text = ";".join(["v_rcp_f32 v0, v1", *between, "v_mov_b32 v2, v0"])
    assert bool(cures("gfx1100", text)) != is_safe
    assert not cures("gfx1150", text)


def test_a_function_assumes_that_any_sgpr_was_its_callers_lane_mask():
    text = "s_mov_b32 s4, 0; s_mov_b32 s5, s4"
    assert cures("gfx1100", text, wave_size=64) == []
    assert cures("gfx1100", text, wave_size=64, is_kernel=False) == [(2, "s_waitcnt_depctr depctr_sa_sdst(0)")]


def test_v_nop_does_not_settle_exec_for_a_permutation():
    text = "v_cmpx_eq_u32 0, v0; {}; v_permlanex16_b32 v1, v2, s0, s0"
    assert cures("gfx1100", text.format("v_nop")) == [(3, "v_mov_b32_e32 v2, v2")]
    assert cures("gfx1100", text.format(VECTOR)) == []


def test_either_half_of_a_dual_instruction_counts():
    text = "v_rcp_f32 v0, v1; v_dual_mov_b32 v2, v5 :: v_dual_mov_b32 v3, v0"
    assert cures("gfx1100", text) == [(2, "s_waitcnt_depctr depctr_va_vdst(0)")]


def test_a_run_of_loads_is_broken_only_where_it_can_be_replayed():
    code = parse("gfx942", "global_load_dword v0, v[2:3], off; next:; global_load_dword v2, v[4:5], off")
    code.target = code.target._replace(xnack=False)
    assert inserted(code, resolve_hazards) == []
    code.target = code.target._replace(xnack=None)
    assert inserted(code, resolve_hazards) == [(3, "s_nop 0")]


def test_a_long_run_counts_from_its_start():
    stores = [f"global_store_dword v[20:21], v{number}, off" for number in range(8)]
    loads = ["global_load_dword v10, v[20:21], off", "global_load_dword v0, v[20:21], off"]
    assert cures("gfx942", ";".join(stores + loads)) == [(10, "s_nop 0")]


def test_forwarding_across_a_change_of_exec_in_wave64():
    text = "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; {}; v_add_f32 v2, v0, v1"
    assert cures("gfx1100", text.format(""), wave_size=64) == [(4, "s_waitcnt_depctr depctr_va_vdst(0)")]
    assert cures("gfx1100", text.format(f"{VECTOR}; {VECTOR}; v_mov_b32 v1, 0"), wave_size=64) == []


def test_a_scale_stays_next_to_its_matrix_instruction():
    text = (
        "v_mov_b32 v8, 0; v_mfma_ld_scale_b32 v30, v31; v_mfma_f32_16x16x128_f8f6f4 a[0:3], v[8:15], v[16:23], a[0:3]"
    )
    assert cures("gfx950", text) == [(2, "s_nop 1")]


def test_a_scale_is_waited_for_as_a_factor_is():
    product = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[8:15], v[16:23], v[0:3], v30, {}"
    assert cures("gfx950", f"v_mov_b32 v31, 0; {product.format('v31')}") == [(2, "s_nop 1")]
    assert cures("gfx950", f"{product.format('v31')}; {product.format('v31')}") == []
    assert cures("gfx950", f"{product.format('v31')}; {product.format('v3')}") == [(2, "s_nop 11")]


@pytest.mark.parametrize(("result", "value"), [(2, 4), (0, 0), (4, 4), (6, 6), (6, 4)])
def test_a_shift_count_in_the_last_vgpr_is_moved(result, value):
    zero, witness = (4, 2) if value == 0 else (1, 0)  # The witness is the register that the count may trade with.
    text = f"""s_load_dwordx2 s[2:3], s[0:1], 0
        v_mov_b32 v{witness}, 11; v_mov_b32 v{value}, 0x80000001; v_mov_b32 v{value + 1}, 3; v_mov_b32 v7, 3
        v_lshlrev_b64 v[{result}:{result + 1}], v7, v[{value}:{value + 1}]
        v_mov_b32 v{zero}, 0
        global_store_dwordx2 v{zero}, v[{result}:{result + 1}], s[2:3]
        global_store_dword v{zero}, v{witness}, s[2:3] offset:8
        global_store_dword v{zero}, v7, s[2:3] offset:12
        s_endpgm"""
    code = parse("gfx90a", text)
    [shift] = [step.instruction for step in code.blocks[0].steps if "lshl" in step.instruction.opcode.name]
    assert run(code, vgprs=8) == [8, 28, 11, 28 if result == 6 else 3]
    assert shift.operands[1] % 8 != 7


def test_an_abort_halts_the_wave_where_the_trap_may_be_ignored():
    added = [text for _, text in cures("gfx1100", "s_trap 2; s_endpgm")]
    assert "s_sendmsg sendmsg(MSG_INTERRUPT)" in added
    assert added[-2] == "s_sethalt 5"
    assert cures("gfx1100", "s_trap 3; s_endpgm") == cures("gfx1150", "s_trap 2; s_endpgm") == []


def test_a_loop_settles_though_its_cure_starts_another_hazard():
    text = (
        "loop:; s_load_dword s0, s[2:3], 0; s_waitcnt 0; s_cbranch_vccz loop; end:; s_buffer_load_dword s1, s[4:7], 0"
    )
    assert cures("gfx600", text) == [(4, "s_mov_b64 vcc, vcc")]
