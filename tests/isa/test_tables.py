"""What the tables say of instructions, against the pseudocode in AMD's manuals."""

import re
import struct

import pytest

from support.isa_samples import FAMILIES, target_of
from wavesmith.isa import opcode as facts
from wavesmith.isa.footprint import register_masks
from wavesmith.isa.operands import AGPR0, EXEC, M0, SCC, VCC, VGPR0, constant_bits, inline_constant
from wavesmith.isa.parser import parse_instruction
from wavesmith.isa.processors import PROCESSORS
from wavesmith.isa.table import opcode_table
from wavesmith.location import Location

RESOURCE = "s0 s1 s2 s3 s4 s5 s6 s7"
NAMED = {"vcc": VCC, "vcc_hi": VCC + 1, "exec": EXEC, "exec_hi": EXEC + 1, "m0": M0, "scc": SCC}


def mask_of(names):
    first = {"s": 0, "v": VGPR0, "a": AGPR0}
    return sum(1 << (NAMED[name] if name in NAMED else first[name[0]] + int(name[1:])) for name in names.split())


@pytest.mark.parametrize(
    ("processor", "text", "reads", "writes"),
    [
        ("gfx1100", "s_addc_u32 s0, s1, 0x1234", "s1 scc", "s0 scc"),
        ("gfx1100", "s_mul_i32 s0, s1, 5", "s1", "s0"),
        ("gfx1100", "s_movk_i32 s0, 300", "", "s0"),
        ("gfx1100", "s_cmpk_eq_u32 s3, 1", "s3", "scc"),
        ("gfx1100", "s_cmov_b32 s0, s1", "s0 s1 scc", "s0"),
        ("gfx1100", "s_and_saveexec_b32 s0, vcc_lo", "vcc exec", "s0 exec scc"),
        ("gfx1100", "s_or_saveexec_b64 s[0:1], -1", "exec exec_hi", "s0 s1 exec exec_hi scc"),
        ("gfx942", "s_cbranch_vccz 4", "vcc vcc_hi", ""),
        ("gfx942", "s_set_gpr_idx_on s2, gpr_idx(SRC0)", "s2 m0", "m0"),
        ("gfx1100", "v_fmac_f32 v0, s1, v2", "v0 s1 v2 exec", "v0"),
        ("gfx1100", "v_cmpx_lt_u32 v0, v1", "v0 v1 exec", "exec"),
        ("gfx942", "v_cmpx_lt_u32 vcc, v0, v1", "v0 v1 exec exec_hi", "vcc vcc_hi exec exec_hi"),
        ("gfx1100", "v_mad_u64_u32 v[0:1], null, v2, 3, s[4:5]", "v2 s4 s5 exec", "v0 v1"),
        ("gfx1100", "v_div_fmas_f32 v0, v1, v2, v3", "v1 v2 v3 vcc exec", "v0"),
        ("gfx1100", "v_readlane_b32 s0, v1, s2", "v1 s2", "s0"),
        ("gfx1100", "v_swap_b32 v0, v1", "v0 v1 exec", "v0 v1"),
        ("gfx1100", "v_mov_b32 v0, v1 row_shl:1", "v0 v1 exec", "v0"),
        ("gfx1100", "v_dual_mov_b32 v0, s1 :: v_dual_cndmask_b32 v1, v2, v3", "s1 v2 v3 vcc exec", "v0 v1"),
        ("gfx942", "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1", "v0 v1 exec exec_hi", "v0"),
        ("gfx942", "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, a9, 0", "v0 a9 exec exec_hi", "a0 a1 a2 a3"),
        ("gfx1100", "global_load_b64 v[0:1], v2, s[0:1]", "v2 s0 s1 exec", "v0 v1"),
        ("gfx1100", "global_load_d16_hi_b16 v0, v[2:3], off", "v0 v2 v3 exec", "v0"),
        ("gfx1100", "scratch_store_b32 off, v0, off", "v0 exec", ""),
        ("gfx1100", "buffer_atomic_add_u32 v0, v[2:3], s[0:3], 0 idxen offen glc", "v0 v2 v3 s0 s1 s2 s3 exec", "v0"),
        ("gfx803", "ds_read_b32 v0, v1", "v1 m0 exec exec_hi", "v0"),
        ("gfx803", "v_mov_b32 v0, lds_direct", "m0 exec exec_hi", "v0"),
        ("gfx600", "buffer_load_dword v0, v[2:3], s[0:3], 0 addr64", "v2 v3 s0 s1 s2 s3 exec exec_hi", "v0"),
        ("gfx1030", "buffer_load_dword v[0:1], off, s[0:3], 0 tfe", "v0 v1 s0 s1 s2 s3 exec", "v0 v1"),
        ("gfx1030", "image_load v[0:1], [v9, v4], s[0:7] dmask:5 dim:2D", f"v9 v4 {RESOURCE} exec", "v0 v1"),
        ("gfx1100", "image_load v[0:1], v4, s[0:7] dmask:1 dim:2D a16 tfe", f"v0 v1 v4 {RESOURCE} exec", "v0 v1"),
        ("gfx803", "image_store v[0:1], v[4:6], s[0:7] dmask:3 d16", f"v0 v1 v4 v5 v6 {RESOURCE} exec exec_hi", ""),
        ("gfx900", "image_store v0, v4, s[0:7] dmask:3 d16", f"v0 v4 {RESOURCE} exec exec_hi", ""),
        (
            "gfx1200",
            "image_sample_d v0, [v1, v3, v5, v[7:9]], s[0:7], s[0:3] dim:2D",
            f"v1 v3 v5 v7 v8 v9 {RESOURCE} exec",
            "v0",
        ),
        ("gfx1100", "exp pos0 v0, off, v5, off row_en", "v0 v5 m0 exec", ""),
        ("gfx1030", "v_interp_p2_f32 v0, v1, attr0.x", "v0 v1 m0 exec", "v0"),
        ("gfx1100", "v_interp_p2_f32 v0, v1, v2, v3", "v1 v2 v3 exec", "v0"),
        ("gfx942", "global_load_lds_dword v[0:1], off", "v0 v1 m0 exec exec_hi", ""),
    ],
)
def test_register_masks(processor, text, reads, writes):
    target = target_of(processor)
    instruction = parse_instruction(text, target, Location("test.s", 1))
    assert register_masks(instruction, target.wave_size) == (mask_of(reads), mask_of(writes))


@pytest.mark.parametrize("family", FAMILIES)
def test_dead_code_removal_can_trust_the_flags(family):
    implicit = facts.SIDE_EFFECTS | facts.WRITES_SCC | facts.WRITES_EXEC
    for opcode in opcode_table(PROCESSORS[family]):
        results = [operand.is_result for operand in opcode.operands]
        assert any(results) or opcode.flags & implicit, opcode
        assert results == sorted(results, reverse=True), opcode
        assert not opcode.flags & facts.READS_RESULT or results[0], opcode
        if any(operand.name in ("vdata", "sdata") for operand in opcode.operands) and "permute" not in opcode.name:
            assert opcode.flags & facts.STORES and opcode.flags & facts.SIDE_EFFECTS, opcode


@pytest.mark.parametrize("family", FAMILIES)
def test_an_operation_has_the_same_operands_in_every_family(family):
    def shape(opcode):
        return [(operand.name, operand.is_result, operand.dwords, operand.type) for operand in opcode.operands]

    rdna3 = opcode_table(PROCESSORS["gfx1100"])
    shared = [opcode for opcode in opcode_table(PROCESSORS[family]) if opcode.operation in rdna3]
    different = [opcode.operation for opcode in shared if shape(opcode) != shape(rdna3[opcode.operation])]
    assert len(shared) > 500
    exempt = "v_cmpx|v_wmma|image|v_interp_p2_f32" + "|t?buffer_.*d16_format" * PROCESSORS[family].has_unpacked_d16
    assert [operation for operation in different if not re.match(exempt, operation)] == []


def test_compare_and_store_keeps_its_name_where_its_operands_are_swapped():
    table = opcode_table(PROCESSORS["gfx942"])
    assert "ds_cmpst_rtn_b32" in table
    assert table.get("ds_cmpstore_rtn_b32") is None


@pytest.mark.parametrize(("operand_type", "letter"), [("f16", "e"), ("f32", "f"), ("f64", "d")])
def test_inline_floats(operand_type, letter):
    for code, value in enumerate([0.5, -0.5, 1, -1, 2, -2, 4, -4], 240):
        bits = int.from_bytes(struct.pack(f"<{letter}", value), "little")
        assert (inline_constant(bits, operand_type), constant_bits(code, operand_type)) == (code, bits)
    assert inline_constant(int.from_bytes(struct.pack(f"<{letter}", -0.0), "little"), operand_type) is None


def test_an_inline_constant_depends_on_the_width():
    assert [inline_constant(0xFFFFFFFF, name) for name in ("i32", "i64")] == [193, None]
    assert [inline_constant(0xFFFF, name) for name in ("i16", "v2i16")] == [193, None]
    assert [inline_constant(0x3C00, name) for name in ("f16", "v2f16", "i16", "f32")] == [242, 242, None, None]
    assert inline_constant(0x3C003C00, "v2f16") is None
