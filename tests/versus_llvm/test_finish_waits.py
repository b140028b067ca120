"""Waits for registers, against what llc-22 inserts in the same MIR."""

import re
from itertools import product
from random import Random

import pytest

from support.finish_mir import FLOAT, VALU, finished_by_llvm, listing, random_body, s, v
from tools.check.finish_versus_llvm import category, reread, stripped
from wavesmith.checker.findings import check_function
from wavesmith.gcn.finish.encode import encode_code
from wavesmith.gcn.finish.hazards import resolve_hazards
from wavesmith.gcn.finish.waits import insert_waits
from wavesmith.isa.kind import WAIT
from wavesmith.isa.waits.counters import read_wait, wait_rules

FLAT = f"{VALU}, implicit $flat_scr"
FLAT_SAMPLES = [
    f"{v(4)} = FLAT_LOAD_DWORD {v(8, 2)}, 0, 0, {FLAT}",
    f"FLAT_STORE_DWORD {v(8, 2)}, {v(10)}, 0, 0, {FLAT}",
]
SAMPLES = [
    *(f"{v(n)} = GLOBAL_LOAD_DWORD {v(8, 2)}, 0, 0, {VALU}" for n in (0, 1, 2, 3)),
    f"{v(2, 2)} = GLOBAL_LOAD_DWORDX2 {v(0, 2)}, 0, 0, {VALU}",
    f"{v(1)} = GLOBAL_LOAD_SHORT_D16_HI {v(8, 2)}, 0, 0, {v(1)}, {VALU}",
    f"{v(3)} = GLOBAL_ATOMIC_ADD_RTN {v(8, 2)}, {v(10)}, 0, 1, {VALU}",
    f"GLOBAL_ATOMIC_ADD {v(8, 2)}, {v(10)}, 0, 0, {VALU}",
    f"GLOBAL_STORE_DWORD {v(8, 2)}, {v(10)}, 0, 0, {VALU}",
    f"GLOBAL_STORE_DWORD_SADDR {v(8)}, {v(0)}, {s(0, 2)}, 0, 0, {VALU}",
    *FLAT_SAMPLES,
    *(f"{v(n)} = DS_READ_B32_gfx9 {v(8)}, 0, 0, {VALU}" for n in (3, 4, 5)),
    f"DS_WRITE_B32_gfx9 {v(8)}, {v(10)}, 0, 0, {VALU}",
    f"{v(5)} = DS_BPERMUTE_B32 {v(8)}, {v(2)}, 0, {VALU}",
    f"{s(0)} = S_LOAD_DWORD_IMM {s(4, 2)}, 0, 0",
    f"{s(2)} = S_MOV_B32 {s(0)}",
    *(f"{v(10)} = V_MOV_B32_e32 {v(n)}, {VALU}" for n in range(6)),
    *(f"{v(n)} = V_MOV_B32_e32 0, {VALU}" for n in (0, 4)),
]
# Before gfx9, global memory is reached through a descriptor.
BUFFER = f"{s(8, 4)}, 0, 0, 0"
BUFFER_SAMPLES = [
    *(f"{v(n)} = BUFFER_LOAD_DWORD_OFFEN {v(8)}, {BUFFER}, 0, {VALU}" for n in (0, 1, 2, 3)),
    *(f"BUFFER_STORE_DWORD_OFFEN {v(n)}, {v(4)}, {BUFFER}, 0, {VALU}" for n in (0, 10)),
    f"{v(3)} = BUFFER_ATOMIC_ADD_OFFEN_RTN {v(3)}, {v(8)}, {s(8, 4)}, 0, 0, 1, {VALU}",
    f"BUFFER_ATOMIC_ADD_OFFEN {v(10)}, {v(8)}, {BUFFER}, {VALU}",
]
BEFORE_GFX9 = ["gfx600", "gfx803"]
PROCESSORS = [*BEFORE_GFX9, "gfx908", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
INSERTED = {"waits", "hazard cures", "s_clause"}


def samples_for(mcpu):
    if mcpu not in BEFORE_GFX9:
        return SAMPLES
    others = [sample for sample in SAMPLES if not re.search("GLOBAL|FLAT|PERMUTE", sample)]
    return BUFFER_SAMPLES + [f"{line.replace('_gfx9', '')}, implicit $m0" if "DS_" in line else line for line in others]


def by_llvm(mcpu, bodies):
    return finished_by_llvm(mcpu, bodies, start="si-insert-waitcnts")


def by_us(function):
    code = stripped(function, INSERTED)
    code.is_kernel = True
    insert_waits(code)
    return code


def waits(steps, target):
    """For each ordinary instruction, the counts that are waited for just before it."""
    found = [{}]
    for step in steps:
        if step.kinds & WAIT:
            found[-1] |= read_wait(wait_rules(target.processor), step.instruction)
        elif category(step) is None:
            found.append({})
    return found


def assert_same_waits(functions):
    for function in functions:
        [sites], [block] = function.blocks, by_us(function).blocks
        texts = f"\nLLVM: {listing([sites], function.target)}\nours: {listing([block.steps], function.target)}"
        assert waits(block.steps, function.target) == waits(sites, function.target), texts


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_straight_code_gets_the_same_counts(mcpu):
    random = Random(2)
    # On CDNA, LLVM waits for zero on one counter even when a flat access is left only on the other.
    samples = [sample for sample in samples_for(mcpu) if "FLAT" not in sample or not mcpu.startswith("gfx9")]
    bodies = [random_body(random, samples, 12, branch_share=0) for _ in range(200)]
    for flat in FLAT_SAMPLES if mcpu != "gfx600" else ():
        bodies += [[flat, other, f"{v(10)} = V_MOV_B32_e32 {v(4)}, {VALU}"] for other in samples_for(mcpu)]
    assert_same_waits(by_llvm(mcpu, bodies))


def graphics_samples(mcpu):
    samples = [f"EXP {target}, {', '.join([v(n)] * 4)}, 0, 0, 15, {VALU}" for target, n in ((0, 0), (1, 1), (12, 2))]
    samples += [f"{v(n)} = V_MOV_B32_e32 {v(n + 1)}, {VALU}" for n in range(3)] + ["$exec_lo = S_MOV_B32 -1"]
    if mcpu != "gfx1201":
        name = "DS_ADD_RTN_U32" if mcpu == "gfx803" else "DS_ADD_RTN_U32_gfx9"
        samples.append(f"{v(3)} = {name} {v(8)}, {v(2)}, 0, 1, implicit $m0, {VALU}")
    if mcpu == "gfx1100":
        samples += [f"{v(n)} = LDS_PARAM_LOAD 0, 0, 0, implicit $m0, {VALU}" for n in (1, 3)]
        samples.append(f"{v(4)} = V_INTERP_P10_F32_inreg 0, {v(3)}, 0, {v(9)}, 0, {v(3)}, 0, 7, implicit $m0, {FLOAT}")
    suffix = {"gfx803": "", "gfx1030": "_gfx10", "gfx1100": "_gfx11", "gfx1201": "_gfx12"}[mcpu]
    fields = {"gfx803": "1, 0, 0, 0, 0, 0, 0, 0", "gfx1201": "1, 0, 0, 0, 0, 0, 0"}.get(
        mcpu, "1, 0, 0, 0, 0, 0, 0, 0, 0"
    )
    texel = f"{VALU} :: (load (s32), addrspace 8)"
    for n in (1, 3):
        samples.append(f"{v(n)} = IMAGE_LOAD_V1_V1{suffix} {v(8)}, {s(8, 8)}, {fields}, {texel}")
        more = ", 0, 0" * (mcpu == "gfx1201")
        samples.append(f"{v(n)} = IMAGE_SAMPLE_V1_V1{suffix} {v(8)}, {s(8, 8)}, {s(16, 4)}, {fields}{more}, {texel}")
    return samples


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx1030", "gfx1100", "gfx1201"])
def test_images_exports_and_gds_wait_where_llvms_do(mcpu):
    random = Random(4)
    for function in by_llvm(mcpu, [random_body(random, graphics_samples(mcpu), 6, 0) for _ in range(150)]):
        assert [each for each in check_function(function._replace(is_kernel=True)) if each.kind != "hazard"] == []
        # LLVM folds waits into interpolations, and during a parameter load it keeps even readers from what is sent.
        text = listing(function.blocks, function.target)
        if "v_interp" not in text and not ("param_load" in text and re.search("exp |gds", text)):
            assert_same_waits([function])


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_counts_stop_where_the_counter_does(mcpu):
    use = f"{v(10)} = V_MOV_B32_e32 {v(0)}, {VALU}"
    loads = ["{} = GLOBAL_LOAD_DWORD " + f"{v(8, 2)}, 0, 0, {VALU}", "{} = DS_READ_B32_gfx9 " + f"{v(8)}, 0, 0, {VALU}"]
    if mcpu in BEFORE_GFX9:
        loads = [
            sample.replace(v(3), "{}") for sample in samples_for(mcpu) if re.match(r".vgpr3 = \w+(LOAD|READ)", sample)
        ]
    bodies = [
        [load.format(v(0)), *(load.format(v(12 + n)) for n in range(later)), use]
        for load in loads
        for later in (13, 14, 15, 16, 61, 62, 63, 64, 100)
    ]
    assert_same_waits(by_llvm(mcpu, bodies))


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_random_code_with_branches(mcpu):
    random = Random(3)
    theirs = ours = 0
    for function in by_llvm(mcpu, [random_body(random, samples_for(mcpu), 16) for _ in range(100)]):
        code = by_us(function)
        result = reread(code, encode_code(code).data)
        for checked in (function._replace(is_kernel=True), result):
            missing = [finding.message for finding in check_function(checked) if finding.kind == "missing-wait"]
            assert not missing, listing(checked.blocks, checked.target)
        theirs += sum(category(site) == "waits" for block in function.blocks for site in block)
        ours += sum(category(site) == "waits" for block in result.blocks for site in block)
    assert 0.9 * theirs < ours < 1.1 * theirs


def test_a_write_of_half_of_vcc_is_repaired_before_a_branch_on_it():
    body = ["$vcc = S_MOV_B64 0", "$vcc_lo = S_MOV_B32 1", "S_CBRANCH_VCCZ %bb.1, implicit $vcc", "bb.1:"]
    [function] = by_llvm("gfx942", [body])
    code = stripped(function, INSERTED)
    assert "s_mov_b64 vcc, vcc" in listing(function.blocks, code.target)
    resolve_hazards(code)
    assert listing([block.steps for block in code.blocks], code.target) == listing(function.blocks, code.target)


@pytest.mark.parametrize("mcpu", ["gfx600", "gfx700", "gfx803"])
def test_vccz_is_repaired_after_a_scalar_load(mcpu):
    events = [f"{s(0)} = S_LOAD_DWORD_IMM {s(4, 2)}, 0, 0", f"{s(2)} = S_MOV_B32 {s(0)}", "$vcc = S_MOV_B64 0"]
    branch = ["S_CBRANCH_VCCZ %bb.1, implicit $vcc", "bb.1:"]
    repairs = 0
    for function in by_llvm(mcpu, [[events[2], *order, *branch] for order in product(events, repeat=3)]):
        code = by_us(function)
        resolve_hazards(code)
        ours = listing([block.steps for block in code.blocks], code.target)
        assert ours == listing(function.blocks, code.target)
        repairs += "vcc, vcc" in ours
    assert (repairs > 0) == (mcpu != "gfx803")


def test_every_shader_of_a_pal_object_starts_with_nothing_outstanding():
    copy = f"{v(0)} = V_MOV_B32_e32 {v(1)}, {VALU}"
    functions = finished_by_llvm("gfx803", [[copy], [copy]], "si-insert-waitcnts", kernels=None, convention="amdgpu_ps")
    assert [check_function(function) for function in functions] == [[], []]
