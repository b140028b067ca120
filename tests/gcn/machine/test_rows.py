"""The tables that machine IR relies on are complete, and its verifier enforces them."""

import pytest

from wavesmith.emulator.instructions import lanes
from wavesmith.gcn.emit.instructions import EXPANSIONS
from wavesmith.gcn.machine import ir, pseudo
from wavesmith.gcn.machine.text import parse_machine_function
from wavesmith.gcn.machine.verifier import verify_machine_function
from wavesmith.isa import opcode
from wavesmith.isa.processors import PROCESSORS
from wavesmith.isa.semantics import COMMUTED, COMPARISONS, SELECTS_PARTS, WIDE_MULTIPLY_ADDS, WIDE_SHIFTS
from wavesmith.isa.table import opcode_table

GFX1100 = opcode_table(PROCESSORS["gfx1100"])
SOME_PROCESSORS = ["gfx600", "gfx803", "gfx950", "gfx1100", "gfx1200"]


def test_every_pseudo_instruction_has_an_expansion():
    assert set(EXPANSIONS) == set(ir.PSEUDOS.values())


def test_no_flag_of_an_opcode_reaches_those_of_machine_ir():
    constants = {name: value for name, value in vars(opcode).items() if name.isupper() and isinstance(value, int)}
    assert [name for name, value in constants.items() if value >= ir.HAS_TUPLES] == ["FIRST_FREE_FLAG"]


@pytest.mark.parametrize("mcpu", SOME_PROCESSORS)
def test_what_the_emulator_runs_across_lanes_is_flagged(mcpu):
    crossing = lanes.BINDERS.keys() - {"v_writelane_b32", "v_swap_b32", "v_swap_b16"}
    for each in opcode_table(PROCESSORS[mcpu]):
        if each.unit != "image" and not each.flags & opcode.MATRIX and "VINTERP" not in each.encodings:
            assert bool(each.flags & opcode.READS_OTHER_LANES) == (each.operation in crossing), each


def test_what_reads_its_quad_or_a_matrix_is_flagged():
    for operation in ("image_sample", "image_gather4_c_b", "v_interp_p10_f32", "v_wmma_f32_16x16x16_f16"):
        assert GFX1100[operation].flags & opcode.READS_OTHER_LANES
    for operation in ("image_sample_lz", "image_sample_c_d", "image_load"):
        assert not GFX1100[operation].flags & opcode.READS_OTHER_LANES


@pytest.mark.parametrize("mcpu", SOME_PROCESSORS)
def test_commuted_operations_take_the_same_operands(mcpu):
    table = opcode_table(PROCESSORS[mcpu])
    for pair in COMMUTED.items():
        if all(operation in table for operation in pair):
            sources = [[x for x in table[operation].operands if not x.is_result][:2] for operation in pair]
            assert len({(x.dwords, x.type) for x in sources[0] + sources[1]}) == 1, pair


def test_the_sets_of_operations_agree_with_the_tables():
    known = {each.operation for mcpu in SOME_PROCESSORS for each in opcode_table(PROCESSORS[mcpu])}
    assert {*WIDE_SHIFTS, *WIDE_MULTIPLY_ADDS, *(SELECTS_PARTS - COMPARISONS)} <= known
    assert {operation for operation in known if operation.startswith("v_cmp_")} <= COMPARISONS


@pytest.mark.parametrize("mcpu", SOME_PROCESSORS)
def test_what_selects_parts_has_one_result_and_plain_sources(mcpu):
    for each in filter(None, map(opcode_table(PROCESSORS[mcpu]).get, SELECTS_PARTS)):
        result, *sources = each.operands
        assert result.is_result, each
        assert not any(source.is_result or source.dwords == opcode.LANE_MASK for source in sources), each
        assert not each.flags & (opcode.READS_RESULT | opcode.READS_VCC | opcode.WRITES_EXEC), each


@pytest.mark.parametrize(
    ("at", "field", "value", "message"),
    [
        (0, "encoding", "VOP2_DPP", "has no encoding"),
        (0, "opcode", None, "is in no table"),
        (1, "payload", "text", "has the wrong payload"),
        (1, "flags", 0, "does not match its row"),
        (1, "pseudo", pseudo.FENCE, "has the wrong payload"),
    ],
)
def test_the_verifier_enforces_the_tables(at, field, value, message):
    function = parse_machine_function("function k\nblock0:\n%v0 = v_mov_b32 #128\nbarrier\nend", GFX1100)
    verify_machine_function(function)
    setattr(function.blocks[0].body[at], field, value)
    with pytest.raises(AssertionError, match=message):
        verify_machine_function(function)
