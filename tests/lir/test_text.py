"""The text form of the lowered IR, the verifier, and the records of uses."""

import pytest

from support.lowered_text import ARGUMENT, analysed, observe, parsed
from support.paths import ROOT
from wavesmith.errors import CompileError
from wavesmith.gcn import ops as gcn_ops
from wavesmith.lir import ops
from wavesmith.lir.edit import replace, users_of, with_operands
from wavesmith.lir.text import parse_procedure, print_procedure
from wavesmith.lir.verifier import verify_procedure

PAYLOADS = """
@table = addrspace(1) global i32 0
declare i32 @outside(i32)
define amdgpu_kernel void @"k | 1"(ptr addrspace(1) %p, <4 x i32> %buffer, <8 x i32> %image) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %a = call i32 asm "v_mov_b32 $0, $1 ; \\22|", "=&v,v"(i32 %id)
  %b = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %buffer, i32 %a, i32 0, i32 0)
  %c = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %b, i32 1, i32 15, i32 15, i1 true)
  %d = call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %c, <8 x i32> %image, i32 0, i32 0)
  %e = fptosi float %d to i32
  %f = call i32 @llvm.amdgcn.wave.reduce.umax.i32(i32 %e, i32 0)
  %g = call i32 @outside(i32 %f)
  %h = atomicrmw add ptr addrspace(1) @table, i32 %g syncscope("agent") seq_cst
  %i = call i32 @llvm.amdgcn.set.inactive.i32(i32 %h, i32 0)
  store i32 %i, ptr addrspace(1) %p
  ret void
}
"""
R600_SHADER = """
define amdgpu_ps void @main(<4 x float> inreg %v) {
  %t = call <4 x float> @llvm.r600.tex(<4 x float> %v, i32 1, i32 0, i32 0, i32 2, i32 3, i32 1, i32 1, i32 1, i32 1)
  %x = extractelement <4 x float> %t, i32 0
  %r = call float @llvm.r600.recipsqrt.ieee.f32(float %x)
  %u = insertelement <4 x float> %t, float %r, i32 1
  call void @llvm.r600.store.swizzle(<4 x float> %u, i32 0, i32 0)
  ret void
}
"""


def facts(procedure):
    """What the text must carry, read from the objects themselves."""
    nodes = [node for block in procedure.blocks for node in block.nodes()]
    numbers = {node: number for number, node in enumerate(nodes)}
    return [
        (
            (node.op, node.width, node.format, node.value, node.payload, node.flags, node.nonzero_bits),
            (node.is_divergent, node.vector_reason, node.block.loop and node.block.loop.depth),
            node.access
            and [getattr(node.access, name) for name in ("space", "size", "offset", "second_offset", "scope")],
            [numbers.get(operand, (operand.op, operand.width, operand.value)) for operand in node.operands],
            [block.index for block in (*node.block.predecessors, *node.block.successors)],
        )
        for node in nodes
    ]


def payload_types_after_round_trips(source, mcpu):
    seen = set()

    def check(_, unit):
        if hasattr(unit, "procedure") and not hasattr(unit, "machine"):
            text = print_procedure(unit.procedure)
            again = parsed(text)
            assert print_procedure(again) == text
            assert facts(again) == facts(unit.procedure)
            seen.update(node.op.payload_type.__name__ for block in again.blocks for node in block.body)

    observe(source, check, mcpu=mcpu, verify=True)
    return seen


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx942", "gfx1100"])
def test_a_program_parses_back_after_every_pass(mcpu):
    assert "Input" in payload_types_after_round_trips((ROOT / "tests/support/operations.ll").read_text(), mcpu)


def test_every_kind_of_payload_parses_back():
    wanted = {op.payload_type.__name__ for op in vars(gcn_ops).values() if isinstance(op, ops.Op)}
    assert payload_types_after_round_trips(PAYLOADS, "gfx1100") == wanted
    assert payload_types_after_round_trips(R600_SHADER, "cypress") >= {"Sampling", "ExportTarget", "str", "int"}


def test_bad_text_gets_a_located_error():
    with pytest.raises(CompileError, match=r"(?s)f\.lir:2.*no operation is called 'frob'"):
        parse_procedure("block0\n%0:32 = frob 1\nreturn", "f.lir")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("%1:32 = fmax.f32 %0", "against its signature"),
        ("%1:64 = add %0, 1:64", "against its signature"),
        ("%1:32 = fadd %0, %0", "lacks a format"),
        ("%1:32 = add.f32 %0, %0", "has a format"),
        ("%1:32 = fadd.f64 %0, %0", "reads no f64"),
        ("%1:32 = add %0, %0 | payload=3", "has a payload"),
        ("%1:32 = gcn.vector %0", "is no HardwareOp"),
        ("%1:32 = load %0", "lacks an access"),
        ("%1:32 = add %0, %0 | flags=CLAMPED", "has an output modifier"),
        ("%1:32 = extract 1:64 | value=2", "reaches past"),
        ("%1:32 = add %1, 1", "before it is defined"),
    ],
)
def test_the_verifier_enforces_the_table(line, problem):
    with pytest.raises(AssertionError, match=problem):
        parsed(f"block0\n%0:32 = {ARGUMENT}\n{line}\nreturn")


def test_replace_keeps_the_uses_that_an_edit_in_place_spoils():
    procedure = analysed(f"block0\n%0:32 = {ARGUMENT}\n%1:32 = clz %0\n%2:32 = add %0, %1\nreturn %2")
    argument, zeros, total = procedure.blocks[0].body
    replace(total, with_operands(total, [zeros, zeros]))
    assert (users_of(argument), users_of(zeros)) == ([zeros], [total, total])
    verify_procedure(procedure)
    total.operands[0] = argument
    with pytest.raises(AssertionError, match="miscount"):
        verify_procedure(procedure)
