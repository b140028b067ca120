"""Combine rules alone, on lowered IR that is written as text."""

import pytest

from support.lowered_text import ARGUMENT, LANE, analysed, blocks_of, observe
from wavesmith.gcn.optimise.banks import choose_banks
from wavesmith.gcn.optimise.combine import combine
from wavesmith.lir.nodes import CLAMPED

ONE = "0x3f800000"


def combined(*lines, mcpu="gfx1100"):
    """The nodes that the lines come to, and their text. %0 and %1 differ among lanes, %2 does not, %r is the result."""
    units = []
    observe("define amdgpu_kernel void @k() {\n  ret void\n}", lambda _, unit: units.append(unit), mcpu=mcpu)
    unit, inputs = units[-1], [f"%0:32 = {LANE}", f"%1:32 = {LANE}", f"%2:32 = {ARGUMENT}"]
    unit.procedure = analysed("\n".join(["block0", *inputs, *lines, "return %r, %0, %1, %2"]))
    choose_banks(unit)
    combine(unit)
    return unit.procedure.blocks[0].body[3:], [line.partition(" = ")[2] for line in blocks_of(unit.procedure)[0][3:-1]]


@pytest.mark.parametrize(
    ("lines", "mnemonic", "text"),
    [
        (["%a:32 = shl %0, 3", "%r:32 = add %a, %1"], "v_lshl_add_u32", "gcn.vector %0, 3, %1"),
        (["%a:32 = lshr %0, 4", "%r:32 = and %a, 31"], "v_bfe_u32", "gcn.vector %0, 4, 5"),
        (["%a:32 = umax %0, 2", "%r:32 = umin %a, 9"], "v_med3_u32", "gcn.vector %0, 2, 9"),
        (["%a:32 = sub 0, %2", "%r:32 = smax %2, %a"], "s_abs_i32", "gcn.scalar %2"),
    ],
)
def test_two_operations_become_one_instruction(lines, mnemonic, text):
    (node,), texts = combined(*lines)
    assert (node.payload.mnemonic, texts) == (mnemonic, [text])


def test_nothing_fuses_into_an_instruction_that_the_processor_lacks():
    assert combined("%a:32 = xor %0, %1", "%r:32 = xor %a, %2", mcpu="gfx803")[1] == ["xor %0, %1", "xor %3, %2"]


@pytest.mark.parametrize(
    ("flag", "texts"), [("CONTRACT", ["fma.f32 %0, %1, %2"]), ("NSZ", ["fmul.f32 %0, %1", "fadd.f32 %3, %2"])]
)
def test_a_product_contracts_only_where_that_is_allowed(flag, texts):
    assert combined(f"%a:32 = fmul.f32 %0, %1 | flags={flag}", f"%r:32 = fadd.f32 %a, %2 | flags={flag}")[1] == texts


def test_the_rules_after_a_clamp_leave_its_unary_result_alone():
    (node,), texts = combined("%a:32 = rcp.f32 %0", "%b:32 = fmax.f32 %a, 0", f"%r:32 = fmin.f32 %b, {ONE}")
    assert (texts, node.flags) == (["rcp.f32 %0"], CLAMPED)
