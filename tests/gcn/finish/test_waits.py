from random import Random

import pytest

from support.listings import inserted, parse, steps_of
from wavesmith.errors import CompileError
from wavesmith.gcn.finish.code import Step
from wavesmith.gcn.finish.memory_model import apply_memory_model, barrier_step, fence_step
from wavesmith.gcn.finish.sync import access_sync
from wavesmith.gcn.finish.waits import insert_waits
from wavesmith.isa.footprint import register_masks
from wavesmith.isa.printer import format_instruction
from wavesmith.location import Location


def waits(mcpu, text, **options):
    return inserted(parse(mcpu, text, **options), insert_waits)


def load(register):
    return f"global_load_b32 v{register}, v[8:9], off"


def test_later_loads_stay_outstanding():
    text = f"{load(0)}; {load(1)}; {load(2)}; v_mov_b32 v3, v0; v_mov_b32 v2, 0; v_mov_b32 v3, v1"
    assert waits("gfx1100", text) == [(4, "s_waitcnt vmcnt(2)"), (5, "s_waitcnt vmcnt(0)")]


def test_a_scalar_load_makes_its_counter_unordered():
    text = "ds_load_b32 v0, v8; s_load_b32 s0, s[2:3], 0; ds_load_b32 v1, v8; v_mov_b32 v3, v0"
    assert waits("gfx1100", text) == [(4, "s_waitcnt lgkmcnt(0)")]
    assert waits("gfx1201", text) == [(4, "s_wait_dscnt 0x1")]


def test_a_load_in_one_iteration_is_waited_for_in_the_next():
    text = f"loop:; v_mov_b32 v3, v0; {load(0)}; {load(1)}; s_cbranch_scc0 loop; s_endpgm"
    assert waits("gfx1100", text) == [(2, "s_waitcnt vmcnt(1)")]


def test_a_join_takes_the_stricter_count():
    text = f"{load(0)}; {load(1)}; s_cbranch_scc0 join; other:; {load(2)}; join:; v_mov_b32 v3, v0"
    assert waits("gfx1100", text) == [(7, "s_waitcnt vmcnt(1)")]


def test_what_a_loop_only_reads_is_waited_for_before_the_outermost_loop():
    text = """global_load_dword v0, v[8:9], off; s_mov_b32 s0, 0
        outer:; s_mov_b32 s1, 0
        inner:; global_store_dword v[8:9], v0, off; s_cbranch_scc0 inner
        latch:; s_cbranch_scc1 outer"""
    code = parse("gfx942", text)
    assert inserted(code, insert_waits) == [(4, "s_waitcnt vmcnt(0)")]
    assert len(code.blocks[0].steps) == 3


def test_a_given_wait_is_kept_and_counts():
    assert waits("gfx1100", f"{load(0)}; s_waitcnt vmcnt(0); v_mov_b32 v3, v0") == []
    code = parse("gfx1100", "s_waitcnt vmcnt(0); s_endpgm")
    insert_waits(code)
    assert len(steps_of(code)) == 2


def test_the_calling_convention():
    text = f"{load(0)}; s_swappc_b64 s[30:31], s[4:5]; v_mov_b32 v3, v0; ds_store_b32 v8, v3; s_setpc_b64 s[30:31]"
    assert waits("gfx1100", text, is_kernel=False) == [
        (1, "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"),
        (5, "s_waitcnt lgkmcnt(0)"),
    ]


def test_an_indexed_move_waits_for_any_register():
    assert waits("gfx1100", f"{load(5)}; v_movrels_b32 v0, v1") == [(2, "s_waitcnt vmcnt(0)")]
    text = "global_load_dword v5, v[8:9], off; s_set_gpr_idx_on s0, gpr_idx(SRC0); v_mov_b32 v0, v1; s_set_gpr_idx_off"
    assert waits("gfx942", text) == [(3, "s_waitcnt vmcnt(0)")]


def test_lds_is_not_read_while_a_load_fills_it():
    text = "global_load_lds_dword v[8:9], off; global_load_dword v1, v[8:9], off; ds_read_b32 v0, v8"
    assert waits("gfx942", text) == [(3, "s_waitcnt vmcnt(1)")]


def test_a_store_does_not_overtake_a_scalar_load_of_writable_memory():
    text = "s_load_b32 s4, s[2:3], 0; global_store_b32 v0, v1, s[2:3]"
    assert waits("gfx1100", text) == []
    code = parse("gfx1100", text)
    steps_of(code)[0].sync = access_sync(1)
    assert inserted(code, apply_memory_model, insert_waits) == [(2, "s_waitcnt lgkmcnt(0)")]


def with_step(mcpu, text, make):
    code = parse(mcpu, text)
    code.blocks[0].steps.append(make(code.target, Location("test.s", 99)))
    return [line for _, line in inserted(code, apply_memory_model, insert_waits)]


def test_a_fence_waits_only_for_what_is_outstanding():
    def release(target, location):
        return fence_step(target, "release", "agent", location)

    assert with_step("gfx1100", "s_nop 0", release) == []
    assert with_step("gfx1100", "global_store_b32 v[8:9], v0, off", release) == ["s_waitcnt_vscnt null, 0x0"]
    after_call = "s_swappc_b64 s[30:31], s[4:5]"
    assert with_step("gfx1201", after_call, release) == ["s_wait_storecnt 0x0"]


def test_a_single_wave_needs_no_barrier():
    def barrier(is_single_wave):
        return lambda target, location: barrier_step(target, location, is_single_wave)

    assert with_step("gfx1201", "s_nop 0", barrier(False)) == ["s_barrier_signal -1", "s_barrier_wait -1"]
    assert with_step("gfx1201", "s_nop 0", barrier(True)) == []


def test_an_unknown_scope_is_a_located_error():
    with pytest.raises(CompileError, match=r"test\.s:99:1: error: unknown synchronization scope 'galaxy'"):
        with_step("gfx942", "s_nop 0", lambda target, location: fence_step(target, "acquire", "galaxy", location))


# For each kind of instruction, the queues that it joins, as the manuals describe them.
QUEUES = {
    "gfx942": {"global_load": ["vmcnt"], "global_store": ["vmcnt"], "ds": ["lgkmcnt"], "s_load": ["lgkmcnt"]},
    "gfx1100": {"global_load": ["vmcnt"], "global_store": ["vscnt"], "ds": ["lgkmcnt"], "s_load": ["lgkmcnt"]},
}


def random_program(random, mcpu):
    size = "dword" if mcpu == "gfx942" else "b32"
    forms = [
        f"global_load_{size} v{{0}}, v[8:9], off",
        f"global_store_{size} v[8:9], v{{0}}, off",
        "ds_swizzle_b32 v{0}, v{1}",
        f"s_load_{size} s{{0}}, s[8:9], 0",
        "v_add_f32 v{0}, s{1}, v{1}",
        "v_mov_b32 v{0}, v{1}",
    ]
    lines = []
    for block in range(5):
        lines.append(f"block{block}:")
        lines += [random.choice(forms).format(random.randrange(6), random.randrange(6)) for _ in range(4)]
        lines += [f"s_cbranch_scc0 block{random.randrange(5)}"] * random.randrange(2)
    return "\n".join(lines)


def follow_a_path(code, random, mcpu):
    """Plays hardware that finishes nothing sooner than it must."""
    queues = {"vmcnt": [], "vscnt": [], "lgkmcnt": []}
    number = 0
    for _ in range(30):
        if number == len(code.blocks):
            return
        block, number = code.blocks[number], number + 1
        for step in block.steps:
            play(step, queues, code.target, mcpu)
            if step.target_block is not None and random.random() < 0.6:
                number = code.blocks.index(step.target_block)
                break


def play(step: Step, queues, target, mcpu):
    text = format_instruction(step.instruction, target)
    if text.startswith("s_waitcnt "):
        for counter, count in (part.rstrip(")").split("(") for part in text.split()[1:]):
            ordered = [entry for entry in queues[counter] if entry[0] != "s_load"]
            unordered = [entry for entry in queues[counter] if entry[0] == "s_load"]
            queues[counter] = unordered + ordered[-int(count) :] if int(count) else []
        return
    reads, writes = register_masks(step.instruction, target.wave_size)
    kind = next((kind for kind in QUEUES[mcpu] if text.startswith(kind)), None)
    for queue in queues.values():
        for earlier_kind, registers in queue:
            assert not registers & reads, text
            assert not registers & writes or kind == earlier_kind == "global_load", text
    for counter in QUEUES[mcpu].get(kind, []):
        queues[counter].append((kind, writes))


@pytest.mark.parametrize("mcpu", QUEUES)
def test_no_path_of_a_random_program_touches_a_register_too_soon(mcpu):
    random = Random(0)
    for _ in range(60):
        code = parse(mcpu, random_program(random, mcpu))
        insert_waits(code)
        for _ in range(3):
            follow_a_path(code, random, mcpu)
