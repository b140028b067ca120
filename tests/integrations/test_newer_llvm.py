"""Waits and hazards against Triton's LLVM, which is newer than llc-22 and knows more errata."""

import re

import pytest
import triton
from triton.backends.amd.compiler import assemble_amdgcn, compile_amdgpu
from triton.backends.compiler import GPUTarget

from support.finish_mir import listing
from support.paths import EXAMPLES
from tools.check.finish_versus_llvm import category, reread, stripped
from tools.corpus.triton_kernels import KERNELS
from wavesmith.checker.findings import check_function
from wavesmith.checker.functions import read_functions
from wavesmith.codeobject.reader import read_object
from wavesmith.gcn.finish.encode import encode_code
from wavesmith.gcn.finish.hazards import resolve_hazards
from wavesmith.gcn.finish.waits import insert_waits
from wavesmith.isa import errata
from wavesmith.isa.waits.counters import read_wait, wait_rules

# Found after that LLVM was built.
LATER_ERRATA = (errata.VOPD_SOURCE_PARITY, errata.PACKED_FLOATS_BESIDE_MATRICES, errata.CHAIN_OF_UNEQUAL_MATRICES)

EXAMPLE_FILES = sorted(EXAMPLES.glob("*.ll"))


def compiled_by_triton(source, mcpu, features=""):
    switches = ("enable_fp_fusion", "disable_optimization", "canonicalize_gep", "dump_ir", "enable_timing")
    text = compile_amdgpu(
        source, "amdgcn-amd-amdhsa", mcpu, features, flags=[], disabled_passes="", **dict.fromkeys(switches, False)
    )
    return read_functions(read_object(assemble_amdgcn(text, mcpu, features)))


@pytest.mark.parametrize(
    ("mcpu", "features"),
    [
        *((mcpu, "") for mcpu in ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201")),
        ("gfx1100", "+wavefrontsize64"),
    ],
)
def test_check_accepts_its_code_and_misses_its_waits(mcpu, features):
    functions = [each for path in EXAMPLE_FILES for each in compiled_by_triton(path.read_text(), mcpu, features)]
    if not features and mcpu != "gfx1030":  # Triton cannot compile its matrix product for RDNA2.
        target = GPUTarget("hip", mcpu, 64 if mcpu.startswith("gfx9") else 32)
        for kernel in KERNELS[1:4]:
            functions += read_functions(read_object(triton.compile(kernel.source(), target=target).asm["hsaco"]))
    for function in functions:
        assert [each.message for each in check_function(function) if each.erratum not in LATER_ERRATA] == []
        code = stripped(function, {"waits"})
        assert any(each.kind == "missing-wait" for each in check_function(reread(code, encode_code(code).data)))


STORE_THEN_OVERWRITE = """
define amdgpu_kernel void @k(ptr addrspace(8) %buffer, i32 %row) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %v = call <4 x float> @llvm.amdgcn.raw.ptr.buffer.load.v4f32(ptr addrspace(8) %buffer, i32 %id, i32 0, i32 0)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi <4 x float> [ %v, %entry ], [ %y, %loop ]
  call void @llvm.amdgcn.raw.ptr.buffer.store.v4f32(
      <4 x float> %x, ptr addrspace(8) %buffer, i32 %id, i32 OFFSET, i32 0)
  %y = fmul <4 x float> %x, %x
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %next = add i32 %i, %row
  %more = icmp ult i32 %next, 4096
  br i1 %more, label %loop, label %done
done:
  ret void
}"""


@pytest.mark.parametrize("mcpu", ["gfx90a", "gfx942", "gfx950"])
@pytest.mark.parametrize("offset", ["%i", "0"])
def test_a_wide_store_gets_the_same_wait_states(mcpu, offset):
    [function] = compiled_by_triton(STORE_THEN_OVERWRITE.replace("OFFSET", offset), mcpu)
    code = stripped(function, {"hazard cures"})
    resolve_hazards(code)
    theirs = listing(function.blocks, function.target)
    assert listing([block.steps for block in code.blocks], code.target) == theirs
    assert bool(re.search(r"buffer_store[^;]*; s_nop", theirs)) == (mcpu != "gfx90a" or offset == "0")


@pytest.mark.parametrize("mcpu", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_it_moves_a_shift_count_on_the_same_processors(mcpu):
    source = """define amdgpu_kernel void @k(ptr addrspace(1) %p, i64 %x) {
          %n = call i32 asm sideeffect "v_mov_b32 $0, 3", "={v7}"()
          %z = zext i32 %n to i64
          %s = lshr i64 %x, %z
          store i64 %s, ptr addrspace(1) %p
          ret void
        }"""
    [function] = compiled_by_triton(source, mcpu)
    is_moved = not re.search(r"v_lshrrev_b64 \S+ v7,", listing(function.blocks, function.target))
    assert is_moved == errata.SHIFT_COUNT_IN_LAST_VGPR.affects(function.target.processor)


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx1151"])
@pytest.mark.parametrize(
    ("kind", "operands"), [("", 1), (".l", 2), (".lz", 1), (".b", 2), (".cl", 2), (".c.lz", 2), (".d", 3)]
)
def test_it_waits_before_the_same_samples(mcpu, kind, operands):
    texture = "<8 x i32> %image, <4 x i32> %sampler"
    overloads = ".f32.f32.f32" if kind in (".b", ".d") else ".f32.f32"
    source = f"""define amdgpu_kernel void @k({texture}, float %x, ptr addrspace(1) %out) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %few = icmp ult i32 %id, 5
          %f = uitofp i32 %id to float
          %v = call float @llvm.amdgcn.image.sample.d.1d.f32.f32.f32(
              i32 1, float %x, float %x, float %x, {texture}, i1 0, i32 0, i32 0)
          br i1 %few, label %again, label %join
        again:
          %w = call float @llvm.amdgcn.image.sample{kind}.1d{overloads}(
              i32 1, {"float %f, " * operands}{texture}, i1 0, i32 0, i32 0)
          br label %join
        join:
          %r = phi float [ %v, %entry ], [ %w, %again ]
          store volatile float %r, ptr addrspace(1) %out
          ret void
        }}"""
    [function] = compiled_by_triton(source, mcpu)
    code = stripped(function, {"waits"})
    insert_waits(code)

    def waits_between_samples(blocks):
        steps = [step for block in blocks for step in block]
        first, second = (at for at, step in enumerate(steps) if step.instruction.opcode.unit == "image")
        rules = wait_rules(code.target.processor)
        return any(
            "vmcnt" in read_wait(rules, each.instruction) for each in steps[first:second] if category(each) == "waits"
        )

    assert waits_between_samples(block.steps for block in code.blocks) == waits_between_samples(function.blocks)
