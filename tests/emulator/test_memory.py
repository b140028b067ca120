"""Memory instructions. Expected values are worked from AMD's manuals or by plain Python."""

# ruff: noqa: E501 (a row of a table is one line)

import numpy as np
import pytest

from support.emulating import CDNA2, CDNA3, PROLOGUE, RDNA3, RDNA4, build, check_row, execute, launch, rows
from wavesmith import KernelFault

SEGMENTS = {"group_segment_fixed_size": 2048, "private_segment_fixed_size": 16, "enable_private_segment": 1}
# Each lane gets 16 bytes of its own at v1, in global memory and in LDS.
OWN = "v_lshlrev_b32 v1, 4, v0 ; "
EVERYWHERE = """
    global_store_dwordx2 v1, v[2:3], s[50:51] offset:1 ; global_load_dwordx3 v[4:6], v1, s[50:51] | v2=0x8877665544332211q | v4=0x33221100 v5=0x77665544 v6=0x88
    global_store_byte_d16_hi v1, v2, s[50:51] ; global_load_sbyte v3, v1, s[50:51] | v2=0x800001 | v3=-128
    $ADD v1, 8, v1 ; global_store_short v1, v2, s[50:51] offset:-8 ; global_load_ushort v3, v1, s[50:51] offset:-8 | v2=-2 | v3=0xfffe
    ds_write2_b32 v1, v2, v3 offset0:3 offset1:1 ; ds_read2_b32 v[4:5], v1 offset0:1 offset1:3 | v2=1 v3=2 | v4=2 v5=1
    ds_write_b64 v1, v[2:3] offset:1024 ; ds_read2st64_b64 v[4:7], v1 offset0:2 offset1:2 | v2=5q | v4=5q v6=5q
    $ADD v2, -64, v1 ; ds_write_b32 v2, v3 offset:64 ; ds_read_b32 v4, v1 | v3=9 | v4=9
    ds_write_b32 v1, v2 ; ds_mskor_rtn_b32 v4, v1, v3, v5 ; ds_read_b32 v6, v1 | v2=0xff v3=0x0f v5=0x100 | v4=0xff v6=0x1f0
    ds_write_b32 v1, v2 ; ds_rsub_u32 v1, v3 ; ds_dec_rtn_u32 v4, v1, v2 ; ds_read_b32 v5, v1 | v2=3 v3=10 | v4=7 v5=3
    ds_write_b32 v1, v2 ; ds_max_f32 v1, v3 ; ds_add_rtn_f32 v4, v1, v3 ; ds_read_b32 v5, v1 | v2=nanf v3=2.0f | v4=2.0f v5=4.0f
    ds_write_b64 v1, v[2:3] ; ds_wrxchg2_rtn_b32 v[4:5], v1, v6, v6 offset0:1 ; ds_read_b32 v7, v1 | v2=1 v3=2 v6=8 | v4=2 v5=1 v7=8
    s_mov_b32 m0, 8 ; ds_write_addtid_b32 v0 offset:4 ; ds_read_b32 v2, v3 offset:20 | v3=0 | v2=2
    ds_write_b32 v2, v3 offset:4 ; s_mov_b32 m0, 0 ; ds_consume v4 offset:4 ; ds_append v5 offset:4 ; ds_read_b32 v6, v2 offset:4 | v2=0 v3=99 | v4=99 v6=99
    scratch_store_dwordx2 off, v[2:3], s4 offset:4 ; scratch_load_dword v4, v5, off offset:-4 | s4=4 v2=1 v3=2 v5=16 | v4=2
    s_mov_b64 s[4:5], src_private_base ; v_mov_b32 v3, s5 ; flat_store_dword v[2:3], v4 offset:4 ; scratch_load_dword v5, off, off offset:12 | v2=8 v4=6 | v5=6
    s_mov_b64 s[4:5], src_shared_base ; v_mov_b32 v2, v1 ; v_mov_b32 v3, s5 ; ds_write_b32 v1, v4 ; flat_load_dword v5, v[2:3] | v4=6 | v5=6
"""
BY_PROCESSOR = {
    RDNA3: """
        ds_store_b8 v1, v2 ; ds_load_i8_d16_hi v3, v1 ; ds_load_u8_d16 v4, v1 | v2=0x80 v3=7 v4=-1 | v3=0xff800007 v4=0xffff0080
        ds_store_b32 v1, v2 ; ds_cmpstore_b32 v1, v3, v2 ; ds_load_b32 v4, v1 | v2=1 v3=2 | v4=2
        global_atomic_inc_u32 v1, v2, s[50:51] ; global_atomic_csub_u32 v3, v1, v2, s[50:51] glc ; global_load_b32 v4, v1, s[50:51] | v2=5 | v3=1 v4=0
        global_store_addtid_b32 v0, s[50:51] offset:4 ; global_load_b32 v2, v3, s[50:51] | v3=12 | v2=2
    """,
    CDNA3: """
        ds_write_b8 v1, v2 ; ds_read_u8_d16_hi v3, v1 | v2=0x80 v3=7 | v3=0x800000
        ds_write_b32 v1, v2 ; ds_cmpst_b32 v1, v2, v3 ; ds_read_b32 v4, v1 | v2=1 v3=2 | v4=2
        global_atomic_pk_add_bf16 v1, v2, s[50:51] ; global_atomic_pk_add_f16 v1, v3, s[50:51] ; global_load_dword v4, v1, s[50:51] | v2=0x40003c00 v3=0x3c003c00 | v4=0x42004000
        global_atomic_min_f64 v1, v[2:3], s[50:51] ; global_atomic_add_f64 v[4:5], v1, v[2:3], s[50:51] sc0 | v2=-1.5d | v4=-1.5d
        global_store_dword v1, v0, s[50:51] offset:4 ; s_mov_b32 m0, 64 ; global_load_lds_dword v1, s[50:51] offset:4 ; ds_read_b32 v2, v3 | v3=80 | v2=3
    """,
    RDNA4: """
        ds_store_b32 v1, v2 ; ds_cond_sub_u32 v1, v3 ; ds_cond_sub_u32 v1, v3 ; ds_load_b32 v4, v1 | v2=5 v3=3 | v4=2
        scratch_store_b32 v2, v3, off offset:8 ; scratch_load_b32 v4, off, off offset:4 | v2=-4 v3=5 | v4=5
    """,
}


@pytest.mark.parametrize("mcpu", [RDNA3, CDNA3])
@pytest.mark.parametrize("row", rows(EVERYWHERE))
def test_on_every_processor(row, mcpu):
    check_row(OWN + row, mcpu, **SEGMENTS)


@pytest.mark.parametrize(("mcpu", "row"), [(mcpu, row) for mcpu, table in BY_PROCESSOR.items() for row in rows(table)])
def test_on_one_processor(mcpu, row):
    check_row(OWN + row, mcpu, **SEGMENTS)


def test_one_flat_instruction_reaches_three_spaces():
    body = """v_mov_b32 v2, s50 ; v_mov_b32 v3, s51 ; s_mov_b64 s[4:5], src_shared_base ; s_mov_b64 s[6:7], src_private_base
        s_mov_b32 exec_lo, 2 ; v_mov_b32 v2, 4 ; v_mov_b32 v3, s5 ; s_mov_b32 exec_lo, 4 ; v_mov_b32 v2, 4 ; v_mov_b32 v3, s7
        s_mov_b32 exec_lo, 7 ; $ADD v1, 10, v0 ; flat_store_b32 v[2:3], v1 ; v_mov_b32 v1, 0
        global_load_b32 v4, v1, s[50:51] ; ds_load_b32 v5, v1 offset:4 ; scratch_load_b32 v6, v1, off offset:4"""
    found = execute(body, {}, ["v4", "v5", "v6"], **SEGMENTS)
    assert (found["v4"][0], found["v5"][0], found["v6"][2]) == (10, 11, 12)


@pytest.mark.parametrize(("mcpu", "flags"), [(RDNA3, 0x31016000), (RDNA4, 0x31016000), (CDNA3, 0x27000)])
def test_a_raw_buffer_checks_each_dword(mcpu, flags):
    body = """s_mov_b64 s[4:5], s[50:51] ; v_lshlrev_b32 v1, 3, v0 ; $ADD v2, 1, v0 ; v_mov_b32 v3, 50
        buffer_store_dwordx2 v[2:3], v1, s[4:7], s8 offen
        buffer_load_dwordx2 v[4:5], v1, s[4:7], s8 offen ; global_load_dwordx2 v[6:7], v1, s[50:51]"""
    found = execute(body, {"s6": 20, "s7": flags, "s8": 0}, ["v4", "v5", "v6", "v7"], mcpu)
    assert [found[name][:4].tolist() for name in found] == [[1, 2, 3, 0], [50, 50, 0, 0]] * 2


@pytest.mark.parametrize(("mcpu", "flags"), [(RDNA3, 0x01016000), (CDNA3, 0x27000)])
def test_a_structured_buffer_checks_the_index(mcpu, flags):
    body = f"""s_mov_b32 s4, s50 ; s_or_b32 s5, s51, 0xc0000 ; $ADD v2, 1, v0 ; v_mov_b32 v1, 4
        buffer_atomic_add v2, v[0:1], s[4:7], 0 idxen offen offset:4 {"glc" if mcpu == RDNA3 else "sc0"}
        v_mul_u32_u24 v1, 12, v0 ; global_load_dword v3, v1, s[50:51] offset:8
        s_buffer_load_dwordx2 s[8:9], s[4:7], 32"""
    found = execute(body, {"s6": 3, "s7": flags}, ["v2", "v3", "s8", "s9"], mcpu)
    assert (found["v2"].any(), found["v3"][:5].tolist(), found["s8"][0], found["s9"][0]) == (0, [1, 2, 3, 0, 0], 3, 0)


@pytest.mark.parametrize("adds_wave_offset", [True, False])
def test_scratch_through_a_buffer_needs_the_wave_offset(adds_wave_offset):
    body = "s_add_u32 s0, s0, s7 ; s_addc_u32 s1, s1, 0 ; " * adds_wave_offset
    body += """s_load_dwordx2 s[4:5], s[4:5], 0 ; s_movk_i32 s8, 256 ; v_mov_b32 v2, 4
        buffer_store_dword v0, off, s[0:3], s8 offset:4 ; buffer_load_dword v3, v2, s[0:3], 0 offen offset:4
        v_lshlrev_b32 v1, 2, v0 ; $WAIT ; global_store_dword v1, v3, s[4:5]"""
    directives = {"user_sgpr_private_segment_buffer": 1, "system_sgpr_private_segment_wavefront_offset": 1}
    code, data = build(body, CDNA2, private_segment_fixed_size=12, **directives), np.zeros(128, np.uint32)
    if adds_wave_offset:
        launch(code, data, size=128, check=False)
        np.testing.assert_array_equal(data, np.arange(128))
    else:
        with pytest.raises(KernelFault, match="outside the work-item's scratch"):
            launch(code, data, size=128, check=False)


ATOMICS = {
    "add_u32": lambda old, data, expected: old + data,
    "max_i32": lambda old, data, expected: max(old, data),
    "swap_b32": lambda old, data, expected: data,
    "inc_u32": lambda old, data, expected: 0 if old >= data else old + 1,
    "cmpswap_b32": lambda old, data, expected: data if old == expected else old,
}


@pytest.mark.parametrize("name", ATOMICS)
def test_conflicting_atomics_take_turns(name):
    random = np.random.default_rng(0)
    table = np.zeros((5, 256), np.uint32)  # Cells, each lane's cell, its data, what it expects and what it found.
    table[1] = 4 * np.minimum(random.geometric(0.3, 256), 40)
    table[2:4] = random.integers(0, 6, (2, 256))
    loads = " ; ".join(f"global_load_b32 v{row + 1}, v1, s[4:5] offset:{1024 * row}" for row in (1, 2, 3))
    data = "v[3:4]" if "cmp" in name else "v3"
    body = f"""{loads} ; $WAIT ; global_atomic_{name} v5, v2, {data}, s[4:5] glc ; $WAIT
        $ADD v1, 4096, v1 ; global_store_b32 v1, v5, s[4:5]"""
    expected = table.tolist()
    for lane, cell in enumerate(table[1] // 4):
        expected[4][lane] = expected[0][cell]
        expected[0][cell] = ATOMICS[name](expected[0][cell], expected[2][lane], expected[3][lane])
    launch(build(PROLOGUE + body), table, size=256, group=64)
    assert table.tolist() == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("global_load_b32 v2, v1, s[4:5] offset:8", r"offset 124 is outside argument 0, which has 124 bytes.*lane 29"),
        ("global_store_b8 v1, v2, s[4:5] offset:-1", r"store of 1 byte at offset -1 is outside.*lane 0"),
        ("v_mov_b32 v1, 112 ; global_store_b128 v1, v[4:7], s[4:5]", "outside argument 0"),
        ("v_mov_b32 v1, 116 ; global_load_b96 v[4:6], v1, s[4:5]", "outside argument 0"),
        ("v_mov_b32 v2, 0 ; v_mov_b32 v3, 0 ; global_load_b32 v2, v[2:3], off", "at 0x0 is outside every buffer"),
        ("flat_load_b32 v2, v[8:9]", "outside every buffer"),
        ("s_mov_b32 exec_lo, 0 ; s_load_b32 s6, s[4:5], 128", "outside argument 0"),
        ("s_add_u32 s4, s4, 2 ; s_load_b32 s6, s[4:5], 0", "misaligned"),
        ("v_mov_b32 v1, 0 ; global_store_b32 v1, v1, s[0:1]", "the kernel's arguments hits read-only memory"),
        ("s_mov_b32 exec_lo, 1 ; global_atomic_add_u64 v1, v[2:3], s[4:5] offset:4", "misaligned"),
        ("ds_store_b32 v1, v1 offset:1924", r"outside the work-group's LDS, which has 2048 bytes.*lane 31"),
        ("scratch_load_b32 v2, off, off offset:16", "outside the work-item's scratch memory, which has 16 bytes"),
        ("v_mov_b32 v1, -4 ; scratch_load_b32 v2, v1, off offset:8", "outside the work-item's scratch memory"),
    ],
)
def test_bad_accesses_fault(body, message):
    with pytest.raises(KernelFault, match=message):
        launch(build(PROLOGUE + body, **SEGMENTS), np.zeros(31, np.uint32))


@pytest.mark.parametrize(("offset", "first"), [(0, 2), (16, 6), (8, 4)])
def test_an_aligned_load_may_run_on_to_its_alignment(offset, first):
    data = np.arange(2, 7, dtype=np.uint32)
    body = f"s_load_b128 s[8:11], s[4:5], {offset} ; $WAIT ; v_mov_b32 v2, s8 ; global_store_b32 v1, v2, s[4:5]"
    launch(build(PROLOGUE + body), data, size=1)
    assert data[0] == first


def test_registers_lds_and_scratch_start_as_junk():
    body = "v_mov_b32 v1, 0 ; ds_load_b32 v2, v1 ; scratch_load_b32 v3, v1, off"
    assert all(lanes.all() for lanes in execute(body, {}, ["v2", "v3", "v9", "s9"], **SEGMENTS).values())
