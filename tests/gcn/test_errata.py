"""Programs that invite an erratum compile to code without it, and give the right answer."""

import re

import numpy as np
import pytest

import wavesmith
from support.compiling import check_kernel
from tools.fuzz.generate import generate
from tools.fuzz.run import gpu_text
from wavesmith.checker.report import check_file
from wavesmith.codeobject.reader import read_object


def instructions(source, mcpu, **options):
    """Of code in which `check --precautions` finds nothing."""
    code = wavesmith.compile(source, mcpu=mcpu, **options)
    assert check_file(read_object(bytes(code)), with_precautions=True)["findings"] == []
    lines = re.findall(r"^\t([a-z].*)", code.assembly, re.MULTILINE)
    return [line for line in lines if not line.startswith(("s_delay_alu", "s_clause"))]


def kernel(body, arguments="ptr addrspace(1) %p", prelude=""):
    return f"""{prelude}
define amdgpu_kernel void @k({arguments}) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
{body}
  ret void
}}"""


def position(lines, pattern):
    return next(at for at, line in enumerate(lines) if re.search(pattern, line))


@pytest.mark.parametrize(
    ("mcpu", "wave_size"),
    [
        *((mcpu, 64) for mcpu in ("gfx600", "gfx700", "gfx900", "gfx90a", "gfx950", "gfx1030", "gfx1201")),
        *((mcpu, 32) for mcpu in ("gfx1010", "gfx1100", "gfx1151", "gfx1201")),
    ],
)
def test_random_programs_meet_no_erratum(mcpu, wave_size):
    for seed in range(3):
        assert instructions(gpu_text(generate(seed, mcpu=mcpu), "ssa"), mcpu, wave_size=wave_size)


@pytest.mark.parametrize(
    ("operation", "expected"),
    [("sub", lambda a, b: a - b), ("shl", lambda a, b: a << b), ("lshr", lambda a, b: a >> b)],
)
def test_a_neighbours_value_as_the_second_operand(operation, expected):
    body = f"""%small = and i32 %id, 15
        %large = mul i32 %id, 1000
        %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %small, i32 177, i32 15, i32 15, i1 true)
        %result = {operation} i32 %large, %moved"""
    processors = ("gfx803", "gfx942", "gfx1030", "gfx1100")
    check_kernel(body, lambda id: expected(1000 * id, (id ^ 1) & 15), threads=64, processors=processors)


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx1151", "gfx1201"])
def test_independent_work_still_issues_in_pairs(mcpu):
    body = """%at = getelementptr <8 x float>, ptr addrspace(1) %p, i32 %id
        %v = load <8 x float>, ptr addrspace(1) %at
        %a = fmul <8 x float> %v, %v
        %r = shufflevector <8 x float> %a, <8 x float> poison,
            <8 x i32> <i32 2, i32 0, i32 3, i32 1, i32 6, i32 4, i32 7, i32 5>
        %b = fadd <8 x float> %a, %r
        %c = fmul <8 x float> %b, %r
        store <8 x float> %c, ptr addrspace(1) %at"""
    lines = instructions(kernel(body), mcpu)
    assert sum("::" in line for line in lines) >= 9  # Of 12 at best.
    assert not any("va_vdst" in line for line in lines)
    data = np.arange(256, dtype=np.float32).reshape(32, 8)
    squares = data * data
    shuffled = squares[:, [2, 0, 3, 1, 6, 4, 7, 5]]
    wavesmith.emulate(wavesmith.compile(kernel(body), mcpu=mcpu), "k", [data], global_size=(32,), local_size=(32,))
    assert (data == (squares + shuffled) * shuffled).all()


@pytest.mark.parametrize("mask", ["i32 1, i32 1", "i32 1, i32 0", "i32 0, i32 0"])
@pytest.mark.parametrize("source", ["%at", "%p"])
def test_packed_floats_read_no_high_half_into_the_low_one(mask, source):
    body = f"""%at = getelementptr <2 x float>, ptr addrspace(1) %p, i32 %id
        %to = getelementptr <2 x float>, ptr addrspace(1) %out, i32 %id
        %a = load <2 x float>, ptr addrspace(1) %to
        %b = load <2 x float>, ptr addrspace(1) {source}
        %s = shufflevector <2 x float> %b, <2 x float> poison, <2 x i32> <{mask}>
        %t = fmul <2 x float> %a, splat (float 3.0)
        %r = call <2 x float> @llvm.fma.v2f32(<2 x float> %t, <2 x float> %s, <2 x float> %a)
        store <2 x float> %r, ptr addrspace(1) %to"""
    text = kernel(body, "ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %p")
    assert any(line.startswith("v_pk_") for line in instructions(text, "gfx950"))
    a, b = np.arange(256, dtype=np.float32).reshape(2, 64, 2)
    expected = 3 * a * (b if source == "%at" else b[:1])[:, list(map(int, re.findall(r"i32 (.)", mask)))] + a
    wavesmith.emulate(wavesmith.compile(text, mcpu="gfx950"), "k", [a, b], global_size=(64,), local_size=(64,))
    assert (a == expected).all()


@pytest.mark.parametrize(("x", "y"), [(0, 1), (1, 0), (2, 1)])
def test_a_split_packed_instruction_overwrites_no_source_too_soon(x, y):
    body = f"""%at = getelementptr <4 x float>, ptr addrspace(1) %p, i32 %id
        %v = load <4 x float>, ptr addrspace(1) %at
        %x = shufflevector <4 x float> %v, <4 x float> poison, <2 x i32> <i32 {x}, i32 {x}>
        %y = shufflevector <4 x float> %v, <4 x float> poison, <2 x i32> <i32 {y}, i32 {y}>
        %z = shufflevector <4 x float> %v, <4 x float> poison, <2 x i32> <i32 2, i32 3>
        %minus = fneg <2 x float> %z
        %r = call <2 x float> @llvm.fma.v2f32(<2 x float> %x, <2 x float> %minus, <2 x float> %y)
        store <2 x float> %r, ptr addrspace(1) %at"""
    assert sum(line.startswith("v_fma_f32") for line in instructions(kernel(body), "gfx950")) == 2
    data = np.arange(256, dtype=np.float32).reshape(64, 4)
    expected = data[:, [y]] - data[:, [x]] * data[:, 2:]
    wavesmith.emulate(wavesmith.compile(kernel(body), mcpu="gfx950"), "k", [data], global_size=(64,), local_size=(64,))
    assert (data[:, :2] == expected).all()


def test_no_function_that_shares_a_wave_with_matrices_has_packed_floats():
    source = """
        define internal <2 x float> @square(<2 x float> %x) noinline {
          %y = fmul <2 x float> %x, %x
          ret <2 x float> %y
        }
        define internal <4 x float> @product(float %x) noinline {
          %y = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(
              float %x, float %x, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
          ret <4 x float> %y
        }
        define amdgpu_kernel void @both(ptr addrspace(1) %p, <2 x float> %x, float %y) {
          %a = call <2 x float> @square(<2 x float> %x)
          %b = call <4 x float> @product(float %y)
          store volatile <2 x float> %a, ptr addrspace(1) %p
          store volatile <4 x float> %b, ptr addrspace(1) %p
          ret void
        }
        define <2 x float> @apart(<2 x float> %x) {
          %y = fadd <2 x float> %x, %x
          ret <2 x float> %y
        }"""

    def packed(mcpu):
        return {line.split()[0] for line in instructions(source, mcpu) if line.startswith("v_pk_")}

    assert packed("gfx942") == {"v_pk_mul_f32", "v_pk_add_f32"}
    assert packed("gfx950") == packed("gfx9-4-generic") == {"v_pk_add_f32"}


@pytest.mark.parametrize("threads", [1, 32, 33, 64])
def test_an_append_in_wave64_takes_the_last_active_lanes_result(threads):
    body = """store i32 40, ptr addrspace(3) @count
        %first = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) @count, i1 false)
        %result = add i32 %first, %id"""
    prelude = "@count = internal addrspace(3) global i32 poison"
    check_kernel(body, lambda id: 40 + id, prelude, threads=threads, processors=("gfx1100",), wave_size=64)
    source = kernel(body + "\nstore i32 %result, ptr addrspace(1) %p", prelude=prelude)
    assert any(line.startswith("v_readlane") for line in instructions(source, "gfx1100", wave_size=64))


@pytest.mark.parametrize("load", ["load atomic i32, POINTER monotonic, align 4", "load volatile i32, POINTER"])
@pytest.mark.parametrize("space", [1, 3])
def test_the_halves_of_a_wave64_branch_on_their_own_loads(load, space):
    body = f"""%seen = {load.replace("POINTER", f"ptr addrspace({space}) %flag")}
        %many = icmp ugt i32 %seen, 100
        br i1 %many, label %report, label %done
      report:
        store i32 %seen, ptr addrspace(1) %p
        br label %done
      done:"""
    source = kernel(body, f"ptr addrspace(1) %p, ptr addrspace({space}) %flag")

    def narrows_exec(**options):
        return any(
            re.match(r"v_cmpx|s_\w+ exec|s_\w+_saveexec", line) for line in instructions(source, "gfx1100", **options)
        )

    assert narrows_exec(wave_size=64)
    assert not narrows_exec(wave_size=32)


@pytest.mark.parametrize(
    "access", ["%x = load volatile i32, ptr addrspace(3) %slot", "store i32 %id, ptr addrspace(3) %slot"]
)
def test_a_load_to_lds_waits_for_earlier_lds_accesses(access):
    body = f"""%slot = getelementptr i32, ptr addrspace(3) %tile, i32 %id
        {access}
        call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %p, ptr addrspace(3) %tile, i32 4, i32 0, i32 0)"""
    lines = instructions(kernel(body, "ptr addrspace(1) %p, ptr addrspace(3) %tile"), "gfx950")
    assert any("lgkmcnt(0)" in line for line in lines[position(lines, "^ds_") : position(lines, "load_lds")])


@pytest.mark.parametrize(
    "signal",
    [
        'fence syncscope("agent") release\nstore atomic i32 1, ptr addrspace(1) %p monotonic, align 4',
        'store atomic i32 1, ptr addrspace(1) %p syncscope("workgroup") release, align 4',
        'atomicrmw add ptr addrspace(1) %p, i32 1 syncscope("agent") release',
        "store volatile i32 1, ptr addrspace(1) %p",
    ],
)
def test_a_signal_waits_for_earlier_samples_on_rdna4(signal):
    body = f"""%v = call float @llvm.amdgcn.image.sample.lz.1d.f32.f32(
            i32 1, float 0.0, <8 x i32> %image, <4 x i32> %sampler, i1 0, i32 0, i32 0)
        {signal}
        store float %v, ptr addrspace(1) %out"""
    arguments = "<8 x i32> %image, <4 x i32> %sampler, ptr addrspace(1) %p, ptr addrspace(1) %out"
    lines = instructions(kernel(body, arguments), "gfx1201")
    assert position(lines, "s_wait_samplecnt") < position(lines, "global_(store|atomic)")


def test_a_narrow_scalar_buffer_load_is_a_vector_load_on_rdna4():
    body = """%x = call i16 @llvm.amdgcn.s.buffer.load.i16(<4 x i32> %buffer, i32 4, i32 0)
        store i16 %x, ptr addrspace(1) %p"""
    lines = instructions(kernel(body, "ptr addrspace(1) %p, <4 x i32> %buffer"), "gfx1201")
    assert any(line.startswith("buffer_load_u16") for line in lines)


def test_a_wave_does_not_end_straight_after_an_ordered_count():
    body = (
        "%x = call i32 @llvm.amdgcn.ds.ordered.add(ptr addrspace(2) %gds, i32 1, i32 0, i32 0, i1 0, i32 1, i1 1, i1 1)"
    )
    lines = instructions(kernel(body, "ptr addrspace(2) %gds"), "gfx900")
    assert lines[position(lines, "s_endpgm") - 1] == "s_nop 0"


LDS_NULL = "addrspacecast (ptr null to ptr addrspace(3))"


def load_through_m0(pointer=LDS_NULL, between=""):
    body = f"""%from = getelementptr i32, ptr addrspace(1) %p, i32 %id
        %second = getelementptr i32, ptr addrspace(3) @tile, i32 64
        call void asm sideeffect "s_mov_b32 m0, $0", "s"(ptr addrspace(3) %second)
        {between}
        call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) {pointer}, i32 4, i32 0, i32 0)
        %mirrored = sub i32 127, %id
        %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %mirrored
        %x = load i32, ptr addrspace(3) %slot
        store i32 %x, ptr addrspace(1) %from"""
    return wavesmith.compile(kernel(body, prelude="@tile = addrspace(3) global [128 x i32] poison"), mcpu="gfx950")


def test_a_load_to_a_null_lds_pointer_goes_where_assembly_points_m0():
    data = np.arange(64, dtype=np.int32)
    wavesmith.emulate(load_through_m0(), "k", [data], global_size=(64,), local_size=(64,))
    assert data.tolist() == list(range(63, -1, -1))


@pytest.mark.parametrize(
    "change",
    [{"pointer": "null"}, {"between": "call void @llvm.amdgcn.s.sendmsg(i32 1, i32 0)"}],
    ids=["address 0", "M0 is needed meanwhile"],
)
def test_a_load_that_could_miss_the_assemblys_m0_is_refused(change):
    with pytest.raises(wavesmith.CompileError, match="M0"):
        load_through_m0(**change)
