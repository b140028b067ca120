"""The cycle model and the profile. The expected values are worked out from docs/cycle-model.md."""

import numpy as np
import pytest

from support.emulating import CDNA3, PROLOGUE, RDNA3, RDNA4, build, launch
from wavesmith.emulator.cycles.traffic import INACTIVE, Shape, Traffic
from wavesmith.emulator.profile import profile_launch
from wavesmith.isa.processors import PROCESSORS, Target
from wavesmith.isa.table import opcode_table
from wavesmith.isa.timing import NO_UNIT, cost_of

ALL_LDS = 65536  # It leaves room for one wave on a SIMD.
DEPENDENT = "v_add_f32 v1, v1, v1"
HINTED = f"s_delay_alu instid0(VALU_DEP_1) ; {DEPENDENT}"
MFMA = "v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[2:3], a[0:15]"


def each(body, mcpu=RDNA3, wave_size=None, lds=ALL_LDS, **directives):
    """The cycles that one more copy of `body` adds."""

    def cycles(copies):
        code = build(PROLOGUE + " ; ".join([body] * copies), mcpu, wave_size=wave_size, **directives)
        return launch(code, np.zeros(4096, np.uint32), dynamic_lds=lds).cycles

    return (cycles(200) - cycles(100)) / 100


@pytest.mark.parametrize(
    ("mcpu", "wave_size", "body", "cycles"),
    [
        (RDNA3, 32, "v_add_f32 v2, v0, v0", 1),
        (RDNA3, 64, "v_add_f32 v2, v0, v0", 2),
        (RDNA3, 32, "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v1", 1),
        (RDNA3, 32, DEPENDENT, 5),
        (RDNA3, 32, HINTED, 5),
        (RDNA3, 32, "s_delay_alu instid0(VALU_DEP_1) ; v_add_f32 v2, v0, v0", 5),
        (RDNA3, 32, "s_delay_alu instskip(NEXT) | instid1(VALU_DEP_1) ; v_mov_b32 v2, 0 ; v_mov_b32 v3, 0", 6),
        (RDNA3, 32, "v_mul_lo_u32 v2, v0, v0", 4),
        (RDNA3, 32, "v_lshlrev_b64 v[2:3], 1, v[0:1]", 2),
        (RDNA3, 32, "v_add_f64 v[2:3], v[0:1], v[0:1]", 32),
        (RDNA3, 32, "v_exp_f32 v2, v0 ; v_mov_b32 v3, 0 ; v_mov_b32 v4, 0", 4),
        (RDNA4, 32, "v_exp_f32 v2, v2", 10),
        (RDNA3, 32, "s_add_u32 s8, s8, 1", 2),
        (RDNA3, 32, "s_nop 7", 8),
        (RDNA3, 32, "s_branch 0", 32),
        (RDNA3, 32, "s_cbranch_execz 0", 1),
        (RDNA3, 32, "s_load_b32 s8, s[4:5], 0 ; $WAIT", 21),
        (RDNA3, 32, "global_load_b32 v2, v1, s[4:5] ; $WAIT", 322),
        (RDNA4, 32, "global_load_b32 v2, v1, s[4:5] ; s_nop 15 ; global_load_b32 v3, v1, s[4:5] ; $WAIT", 339),
        (CDNA3, 64, DEPENDENT, 4),
        (CDNA3, 64, "s_nop 1", 8),
        (CDNA3, 64, "v_exp_f32 v2, v0", 16),
        (CDNA3, 64, f"{MFMA} ; v_mov_b32 v8, 0", 32),
    ],
)
def test_a_wave_alone_pays_every_latency(mcpu, wave_size, body, cycles):
    assert each(body, mcpu, wave_size) == pytest.approx(cycles, abs=0.05)


@pytest.mark.parametrize(
    "processor", {each.family: each for each in PROCESSORS.values()}.values(), ids=lambda p: p.family
)
def test_every_opcode_has_a_cost(processor):
    for opcode in opcode_table(processor):
        unit, cycles, latency = cost_of(opcode, Target(processor, processor.wave_sizes[0]))
        assert unit == NO_UNIT or 0 < cycles <= latency, opcode


def test_other_waves_hide_a_stall_only_if_a_hint_foresaw_it():
    assert each(HINTED, lds=0, next_free_vgpr=8) == pytest.approx(1, abs=0.05)
    assert each(DEPENDENT, lds=0, next_free_vgpr=8) == pytest.approx(5, abs=0.2)


def test_occupancy_hides_memory_latency():
    load = "global_load_b32 v2, v1, s[4:5] ; $WAIT"
    assert each(load, lds=0, next_free_vgpr=8) == pytest.approx(322 / 16, rel=0.01)
    assert each(load, lds=0, next_free_vgpr=256) == pytest.approx(322 / 5, rel=0.01)


def test_bank_conflicts_load_the_lds_that_simds_share():
    body = "v_lshlrev_b32 v3, 7, v0 ; ds_read_b32 v2, v3 ; $WAIT"
    assert each(body, CDNA3, lds=8192) == pytest.approx(4 * 64, rel=0.01)


def test_a_barrier_holds_every_wave_until_the_slowest_arrives():
    def cycles(last):
        late = "v_readfirstlane_b32 s8, v0 ; s_cmp_eq_u32 s8, 0 ; s_cbranch_scc1 1 ; s_sleep 10"
        return launch(build(f"{late} ; {last}", arguments=()), size=64, dynamic_lds=ALL_LDS).cycles

    lead = 640 + 2 - 32
    assert cycles("s_barrier") - cycles("s_nop 0") == lead + 2 * 31


DIVERGING = f"""{PROLOGUE} global_load_b32 v2, v1, s[4:5] ; $WAIT ; v_readfirstlane_b32 s8, v2
    again: v_mul_u32_u24 v3, s8, v1 ; v_and_b32 v3, 0xffc, v3 ; global_load_b32 v4, v3, s[4:5]
    s_bitcmp1_b32 s8, 0 ; s_cbranch_scc1 odd ; ds_load_b32 v5, v3 ; $WAIT
    odd: s_lshr_b32 s8, s8, 1 ; s_cbranch_scc1 again ; s_barrier"""


def test_the_seed_changes_nothing_and_a_sample_stands_for_the_launch():
    code, data = build(DIVERGING), np.random.default_rng(0).integers(512, 1024, 4096, np.uint32)
    runs = {launch(code, data, size=4096, group=64, dynamic_lds=4096, seed=seed) for seed in (None, 1, 2)}
    whole, _ = profile_launch(code, "test", [data], global_size=(4096,), local_size=(64,), dynamic_lds=4096)
    assert len(runs) == 1
    assert runs.pop().cycles == pytest.approx(whole.cycles, rel=0.05)


def test_forgetting_what_was_timed_changes_nothing(monkeypatch):
    def run():
        return launch(build(DIVERGING), np.arange(4096, dtype=np.uint32) * 37, size=1024, group=64, dynamic_lds=4096)

    expected = run()
    for module in ("timeline", "timer"):
        monkeypatch.setattr(f"wavesmith.emulator.cycles.{module}.MOST_REMEMBERED", 3)
    assert run() == expected


def test_a_profile_tells_each_instructions_costs():
    body = """v_mul_u32_u24 v2, 64, v0 ; s_mov_b32 exec_lo, 0xffff
        ds_load_b32 v3, v2 ; global_load_b32 v4, v2, s[4:5] ; $WAIT"""
    code, data = build(PROLOGUE + body), np.zeros(1024, np.uint32)
    run, profiles = profile_launch(code, "test", [data], global_size=(128,), local_size=(64,), dynamic_lds=4096)
    *_, lds, load, wait, _ = profiles.values()
    assert run == launch(code, data, size=128, group=64, dynamic_lds=4096)
    assert sum(each.executed for each in profiles.values()) == run.instructions
    assert sum(each.cycles for each in profiles.values()) == run.cycles
    assert (lds.executed, lds.active_lanes, lds.bank_conflicts, lds.segments) == (4, 4 * 16, 4 * 7, 0)
    assert (load.segments, load.fewest_segments, load.bank_conflicts) == (4 * 8, 4, 0)
    assert wait.cycles == max(each.cycles for each in profiles.values())


@pytest.mark.parametrize("size", [1, 4, 8, 16])
def test_traffic_agrees_with_counting_sets(size):
    random = np.random.default_rng(size)
    addresses = np.where(random.random((9, 64)) < 0.8, size * random.integers(0, 300, (9, 64)), INACTIVE)
    traffic = Traffic(PROCESSORS[CDNA3])
    traffic.note(0, Shape("global", size, False), addresses, 60)
    traffic.note(0, Shape("lds", size, False), addresses, 0)
    traffic.measure()

    def touched(lanes, offset=0):
        return {address + offset + byte for address in lanes.tolist() if address >= 0 for byte in range(size)}

    assert traffic.segments[0] == sum(len({byte // 64 for byte in touched(wave, 60)}) for wave in addresses)
    assert traffic.fewest_segments[0] == sum(-(-len(touched(wave)) // 64) for wave in addresses)
    dwords = [{byte // 4 for byte in touched(lanes)} for lanes in addresses.reshape(-1, 128 // max(size, 4))]
    assert traffic.bank_conflicts[0] == sum(np.bincount([at % 32 for at in each]).max() - 1 for each in dwords if each)


def test_progress_counts_finished_work_groups():
    calls = []
    launch(build("s_nop 0", arguments=()), size=64 * 3000, group=64, progress=lambda *counts: calls.append(counts))
    assert calls == [(1024, 3000), (2048, 3000), (3000, 3000)]
