from support.listings import inserted, parse
from wavesmith.gcn.finish.hints import add_issue_hints


def hints(mcpu, text):
    return inserted(parse(mcpu, text), add_issue_hints)


def test_a_delay_names_the_producer_and_two_share_an_instruction():
    text = "v_mov_b32 v0, 0; v_mov_b32 v1, 0; v_mov_b32 v2, v0; v_mov_b32 v3, 0; v_mov_b32 v4, v3"
    assert hints("gfx1100", text) == [(3, "s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(VALU_DEP_1)")]
    assert hints("gfx942", text) == []


def test_transcendental_and_scalar_producers():
    assert hints("gfx1150", "v_rcp_f32 v0, v1; v_mov_b32 v2, v0") == [(2, "s_delay_alu instid0(TRANS32_DEP_1)")]
    assert hints("gfx1150", "s_mov_b32 s0, 0; v_mov_b32 v2, s0") == [(2, "s_delay_alu instid0(SALU_CYCLE_1)")]


def test_a_clause_holds_one_type_of_access_to_one_place():
    loads = [f"global_load_b32 v{number}, v[50:51], off offset:{4 * number}" for number in range(34)]
    others = ["global_store_b32 v[50:51], v60, off", "global_store_b32 v[52:53], v61, off"]
    assert hints("gfx1100", ";".join(loads + others)) == [(1, "s_clause 0x1f"), (33, "s_clause 0x1")]
