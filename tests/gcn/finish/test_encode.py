import pytest

from support.listings import PASSES, parse, run, steps_of
from wavesmith.errors import CompileError
from wavesmith.gcn.finish.code import NO_SPARE_SGPRS, Step
from wavesmith.gcn.finish.encode import encode_code
from wavesmith.isa.encoder import Encoder

# Counts three times round a loop whose two halves are far apart.
LOOP = """s_load_{b64} s[2:3], s[0:1], 0; s_mov_b32 s4, 0; s_mov_b32 s5, 0
    top:; s_add_u32 s4, s4, 1; s_branch bottom
    filler:; s_mov_b32 s5, 1000
    bottom:; s_add_u32 s5, s5, s4; s_cmp_lt_u32 s4, 3; s_cbranch_scc1 top
    end:; v_mov_b32 v0, 0; v_mov_b32 v1, s5; global_store_{b32} v0, v1, s[2:3]; s_endpgm"""


def loop(mcpu, filler_bytes):
    sizes = {"b32": "dword", "b64": "dwordx2"} if mcpu in ("gfx942", "gfx1010") else {"b32": "b32", "b64": "b64"}
    code = parse(mcpu, LOOP.format(**sizes))
    [filler] = code.blocks[2].steps
    code.blocks[2].steps = [Step(filler.instruction) for _ in range(filler_bytes // 8)]
    return code


def long_branches(code):
    return sum(step.instruction.opcode.operation == "s_setpc_b64" for step in steps_of(code))


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1010", "gfx1100", "gfx1201"])
def test_long_branches_go_forwards_and_backwards(mcpu):
    code = loop(mcpu, 1 << 17)
    assert run(code)[0] == 6
    assert long_branches(code) == 2


def test_a_branch_that_just_reaches_stays_short():
    code = loop("gfx942", (1 << 17) - 24)
    assert run(code)[0] == 6
    assert long_branches(code) == 0


def test_the_steps_are_what_was_encoded():
    code = loop("gfx1201", 1 << 17)
    data = encode_code(code).data
    assert data == b"".join(Encoder(code.target).encode(step.instruction) for step in steps_of(code))


def test_a_long_branch_without_spare_registers_is_a_located_error():
    code = loop("gfx942", 1 << 17)
    code.spare_sgprs = NO_SPARE_SGPRS
    with pytest.raises(CompileError, match=r"test\.s:6:1: error: a branch in 'test' is too long"):
        encode_code(code)


def test_a_branch_by_a_fixed_distance_is_refused():
    with pytest.raises(CompileError, match=r"test\.s:1:1: error: a branch must go to a label"):
        encode_code(parse("gfx942", "s_branch 1; s_nop 0; s_endpgm"))


def test_references_survive_what_is_inserted_after_s_getpc():
    text = """v_mov_b32 v0, s0; s_getpc_b64 s[0:1]
        s_add_u32 s0, s0, table@rel32@lo+4; s_addc_u32 s1, s1, table@rel32@hi+12; s_mov_b32 s2, table@abs32@lo+8"""
    code = parse("gfx1201", text)
    for each in PASSES:
        each(code)
    encoded = encode_code(code)
    after_getpc = 8
    (low_at, low), (high_at, high), (_, absolute) = encoded.references
    assert low.addend > 4
    assert (low.addend, high.addend, absolute.addend) == (low_at - after_getpc, high_at - after_getpc, 8)


def test_a_location_is_listed_where_it_changes():
    code = parse("gfx942", "s_load_dword s0, s[2:3], 0; s_mov_b32 s1, s0; s_endpgm")
    for each in PASSES:
        each(code)
    assert [(offset, location.line) for offset, location in encode_code(code).locations] == [(0, 1), (8, 2), (16, 3)]


def test_padding_a_branch_on_rdna1_leaves_a_long_one_on_target():
    code = loop("gfx1010", 1 << 17)
    first = parse("gfx1010", "s_branch over; skipped:;" + "s_trap 2;" * 63 + "over:; s_nop 0")
    code.blocks[2:2] = first.blocks
    assert run(code)[0] == 6
    assert first.blocks[0].steps[0].instruction.operands == [64]
