"""Passes on machine IR, each alone, where the shape of the result is the point."""

import itertools
import random

import pytest

from wavesmith.gcn.allocate.assign import assign_registers
from wavesmith.gcn.allocate.checker import check_allocation
from wavesmith.gcn.allocate.chunks import form_chunks
from wavesmith.gcn.allocate.liveness import find_live_values, measure_live_ranges
from wavesmith.gcn.emit.function import emit_function
from wavesmith.gcn.machine.clean_up import remove_dead_instructions, remove_short_skips
from wavesmith.gcn.machine.text import parse_machine_function, print_machine_function
from wavesmith.gcn.machine.verifier import verify_machine_function
from wavesmith.gcn.schedule.function import schedule
from wavesmith.gcn.unit import Program, Unit
from wavesmith.isa.processors import PROCESSORS, Target
from wavesmith.llvm.parser import parse
from wavesmith.options import Options

IF_ELSE = """
function k
block0:
  %s0 = s_mov_b32 #129
  %v1 = v_mov_b32 #130
  exec block1 block2 lanes block1 block3
block1:
  %v2 = v_mov_b32 #131
  jump block2 lanes block4
block2:
  exec block3 block4
block3:
  %v3 = v_add_nc_u32 %s0, %v1
  jump block4 lanes block4
block4:
  %v4 = phi %v2 block1, %v3 block3
  ds_store_b32 %v4, %v4 offset:8
  end
"""
ONE_RESULT = [
    "{} = global_atomic_cmpswap_b32_rtn [{} {}], [{} {}], #124",
    "{} = global_atomic_cmpswap_b32_rtn {}, [{} {}], [%s98 %s99]",
    "{} = v_cvt_f32_f64 [{} {}]",
]


def unit_for(text, **options):
    module = parse("define amdgpu_kernel void @k() {\n ret void\n}", "k.ll")
    unit = Unit(
        Program(module, Target(PROCESSORS["gfx1100"], 32), 5, Options(verify=True, **options)), module.functions[0]
    )
    unit.machine = parse_machine_function(text, unit.opcodes)
    verify_machine_function(unit.machine)
    return unit


def straight(*lines):
    return "\n".join(["function k", "block0:", *lines, "end"])


def ops(unit, block=0):
    return [instr.op for instr in unit.machine.blocks[block].body]


def allocate(unit, coalesces=True):
    find_live_values(unit.machine)
    if coalesces:
        form_chunks(unit.machine, unit.processor)
    else:
        measure_live_ranges(unit.machine)
    assign_registers(unit)
    verify_machine_function(unit.machine)
    emit_function(unit)
    check_allocation(unit)


def test_text_round_trips():
    printed = print_machine_function(unit_for(IF_ELSE).machine)
    assert [line.partition("  ;")[0] for line in printed.split("\n")] == IF_ELSE.lstrip().split("\n")


def test_an_sgpr_lives_through_the_other_arm_but_a_vgpr_does_not():
    function = unit_for(IF_ELSE).machine
    find_live_values(function)
    scalar, vector = (instr.writes[0] for instr in function.blocks[0].body)
    assert scalar in function.blocks[1].live_out
    assert vector not in function.blocks[1].live_in


def test_dead_code_goes_but_a_carry_that_is_read_stays():
    unit = unit_for(
        straight(
            "%s0 = s_add_u32 #129, #130", "%s1 = s_addc_u32 #128, #128", "%s2 = s_add_u32 #131, #132",
            "%v3 = v_mov_b32 %s1", "ds_store_b32 %v3, %v3",
        )
    )  # fmt: skip
    remove_dead_instructions(unit.machine)
    assert ops(unit) == ["s_add_u32", "s_addc_u32", "v_mov_b32", "ds_store_b32"]


@pytest.mark.parametrize(
    ("line", "branch"), [("%s9 = s_mov_b32 %s0", "jump"), ("%s9 = v_readfirstlane_b32 %v1", "exec")]
)
def test_a_short_block_is_skipped_only_if_it_needs_lanes(line, branch):
    function = unit_for(IF_ELSE.replace("block1:", f"block1:\n{line}")).machine
    remove_short_skips(function)
    assert function.blocks[0].branch == branch


def test_a_load_rises_with_its_address_but_not_past_a_store():
    work = [f"%v{n + 1} = v_add_f32 %v{n}, %v{n}" for n in range(1, 6)]
    load = ["%v7 = v_lshlrev_b32 #130, %v0", "%v8 = ds_load_b32 %v7", "ds_store_b32 %v8, %v6"]
    unit = unit_for(straight("%v0 = v_mov_b32 #128", "%v1 = v_mov_b32 #129", "ds_store_b32 %v0, %v1", *work, *load))
    find_live_values(unit.machine)
    schedule(unit)
    assert ops(unit).index("ds_store_b32") < ops(unit).index("ds_load_b32")
    assert ops(unit)[-4:] == ["v_add_f32"] * 3 + ["ds_store_b32"]


def test_coalesced_values_are_born_in_their_tuple():
    unit = unit_for(straight(*(f"%v{n} = v_mov_b32 #129" for n in range(5)), "ds_store_b128 %v2, [%v4 %v0 %v3 %v1]"))
    allocate(unit)
    assert ops(unit) == ["v_mov_b32"] * 5 + ["ds_store_b128"]


def test_a_full_fragmented_file_still_takes_a_tuple():
    singles = [f"%v{n} = v_mov_b32 #129" for n in range(8)]
    stores = ["ds_store_b128 %v0, [%v7 %v5 %v3 %v1]", "ds_store_b96 %v0, [%v6 %v4 %v2]"]
    unit = unit_for(straight(*singles, *stores), max_vgprs=8)
    allocate(unit, coalesces=False)
    assert "shuffle" in ops(unit)
    assert unit.machine.assigned.bit_count() == 8


@pytest.mark.parametrize("seed", range(40))
def test_a_full_file_has_room_for_a_result_if_any_source_dies(seed):
    choose, live, names = random.Random(seed), [f"%v{n}" for n in range(8)], map("%v{}".format, itertools.count(8))
    lines = ["[%s98 %s99] = s_mov_b64 #128", *(f"{value} = v_mov_b32 #129" for value in live)]
    for _ in range(6):
        shape, result = choose.choice(ONE_RESULT), next(names)
        sources = choose.sample(live, shape.count("{}") - 1)
        lines.append(shape.format(result, *sources))
        live[live.index(choose.choice(sources))] = result
    unit = unit_for(straight(*lines, *(f"ds_store_b32 {value}, {value}" for value in live)), max_vgprs=8)
    allocate(unit, coalesces=False)
    assert (unit.machine.assigned >> 256).bit_count() == 8


def test_the_verifier_sees_a_register_that_was_overwritten():
    unit = unit_for(straight("%v0 = v_mov_b32 #128", "%v1 = v_mov_b32 #129", "ds_store_b32 %v0, %v1"))
    allocate(unit)
    first, second, _ = unit.machine.blocks[0].body
    second.codes[0] = first.codes[0]
    with pytest.raises(AssertionError, match="may hold something else"):
        check_allocation(unit)
