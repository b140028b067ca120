"""What a code object promises the runtime: that the kernel fits, and what it needs to be given."""

import numpy as np
import pytest

import wavesmith
from support.annotated_kernels import STORE, compiled, kernel, run

VERSION_4 = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 400}\n'
# The vector registers of one lane of a SIMD, and the SIMDs that share a work-group, from the manuals.
FILES = {"gfx700": (256, 4), "gfx908": (256, 4), "gfx90a": (512, 4), "gfx942": (512, 4), "gfx1030": (1024, 4)}


def crowd(count, pointer="%out"):
    return f"""
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <{count} x i32>, ptr addrspace(1) {pointer}, i32 %id
  %all = load volatile <{count} x i32>, ptr addrspace(1) %at
  store volatile <{count} x i32> %all, ptr addrspace(1) %at
"""


def assert_fits(code, size=1024):
    found, (registers, simds) = code.kernels["k"], FILES[code.target.processor.name]
    assert found.max_group_size == size
    assert -(-size // (simds * found.wave_size)) * found.descriptor.allocated_vgprs(code.target.processor) <= registers


@pytest.mark.parametrize("mcpu", ["gfx90a", "gfx942"])
@pytest.mark.parametrize("constraints", ["=a,v", "={a70},v", "=&a,v,~{a[4:7]}"])
def test_a_callees_agprs_come_out_of_the_kernels_registers(mcpu, constraints):
    callee = f"""define internal i32 @through_agpr(i32 %x) noinline {{
  %a = call i32 asm sideeffect "v_accvgpr_write_b32 $0, $1", "{constraints}"(i32 %x)
  ret i32 %a
}}"""
    body = crowd(128) + "%r = call i32 @through_agpr(i32 %id)\nstore i32 %r, ptr addrspace(1) %at"
    code = compiled("", body, callee, mcpu=mcpu)
    assert_fits(code)
    assert run(code, np.zeros((5, 128), np.int32))[:, 0].tolist() == list(range(5))


def test_a_callee_that_two_kernels_share_suits_both():
    callee = f"define void @f(ptr addrspace(1) %p) noinline {{{crowd(128, '%p')}ret void\n}}\n"
    call = "call void @f(ptr addrspace(1) %out)"
    other = kernel("", call + '\ncall void asm sideeffect "", "~{a63}"()').replace("@k", "@other")
    code = compiled("", crowd(128) + call, callee + other, mcpu="gfx942")
    assert_fits(code)
    assert code.kernels["other"].max_group_size == 1024


@pytest.mark.parametrize("mcpu", FILES)
def test_a_callee_that_expects_a_small_group_keeps_to_its_kernels_registers(mcpu):
    small = '"amdgpu-flat-work-group-size"="1,64"'
    callee = f"define void @f(ptr addrspace(1) %p) noinline {small} {{{crowd(160, '%p')}ret void\n}}"
    assert_fits(compiled("", "call void @f(ptr addrspace(1) %out)", callee, mcpu=mcpu))


@pytest.mark.parametrize(("mcpu", "size"), [("gfx700", 256), ("gfx908", 256), ("gfx942", 512), ("gfx1030", 512)])
def test_registers_that_assembly_names_shrink_the_largest_group(mcpu, size):
    body = 'call void asm sideeffect "v_mov_b32 v200, 0", "~{v200}"()\n' + STORE
    code = wavesmith.compile(kernel("", body), mcpu=mcpu)
    assert_fits(code, size)
    assert f"at most {size} work-items" in code.warnings[0].message
    assert run(code, np.zeros(64, np.int32))[0] == 7
    for promise in ('"amdgpu-flat-work-group-size"="1024,1024"', "!reqd_work_group_size !{i32 32, i32 32, i32 1}"):
        with pytest.raises(wavesmith.CompileError, match=f"at most {size} fit"):
            compiled(promise, body, mcpu=mcpu)


def test_clobbers_are_allocated_although_the_text_does_not_name_them():
    code = compiled("", 'call void asm sideeffect "", "~{v99},~{a[196:199]},~{s70}"()', mcpu="gfx942")
    found = code.kernels["k"]
    assert (found.vgprs, found.agprs, found.sgprs > 70) == (100, 200, True)
    assert_fits(code, 256)


def test_a_compute_shader_must_fit_the_size_that_it_states():
    source = """define amdgpu_cs void @main() "amdgpu-flat-work-group-size"="1,SIZE" {
  call void asm sideeffect "v_mov_b32 v200, 0", "~{v200}"()
  ret void
}"""
    assert wavesmith.compile(source.replace("SIZE", "256"), mcpu="gfx900").shaders["main"].vgprs > 200
    with pytest.raises(wavesmith.CompileError, match="257 work-items cannot have 201 VGPRs"):
        wavesmith.compile(source.replace("SIZE", "257"), mcpu="gfx900")


def test_a_required_size_bounds_the_largest_group_too():
    code = wavesmith.compile(kernel("!reqd_work_group_size !{i32 64, i32 1, i32 1}", crowd(160)), mcpu="gfx700")
    assert_fits(code, 256)
    assert not code.warnings


@pytest.mark.parametrize(
    ("mcpu", "wave_size", "limit"),
    [
        ("gfx700", 64, 131056),
        ("gfx942", 64, 131056),
        ("gfx1100", 32, 262112),
        ("gfx1100", 64, 131056),
        ("gfx1201", 32, 2097088),
    ],
)
def test_the_limit_on_scratch(mcpu, wave_size, limit):
    def compiled_with(size):
        body = f"""
  %a = alloca [{size} x i8], align 4, addrspace(5)
  %last = getelementptr i8, ptr addrspace(5) %a, i32 {size - 4}
  store volatile i32 7, ptr addrspace(5) %last
  %x = load volatile i32, ptr addrspace(5) %last
  %where = ptrtoint ptr addrspace(5) %a to i32
  store volatile i32 %where, ptr addrspace(1) %out
  store i32 %x, ptr addrspace(1) %out"""
        return compiled("", body, mcpu=mcpu, wave_size=wave_size)

    assert compiled_with(limit).kernels["k"].scratch_bytes == limit
    with pytest.raises(wavesmith.CompileError, match=f"limit of {limit}"):
        compiled_with(limit + 4)


def test_version_4_has_room_for_a_stack_that_grows():
    callee = """define i32 @triangle(i32 %n) {
  %is_last = icmp eq i32 %n, 0
  br i1 %is_last, label %last, label %deeper
last:
  ret i32 0
deeper:
  %m = sub i32 %n, 1
  %r = call i32 @triangle(i32 %m)
  %s = add i32 %r, %n
  ret i32 %s
}
"""
    first = "%n = load i32, ptr addrspace(1) %out\n"
    last = "\nstore i32 %r, ptr addrspace(1) %out"
    code = compiled("", first + "%r = call i32 @triangle(i32 %n)" + last, callee + VERSION_4, mcpu="gfx942")
    assert run(code, np.array([100], np.int32))[0] == 5050
    body = """%a = alloca i32, i32 %n, addrspace(5)
  %top = getelementptr i32, ptr addrspace(5) %a, i32 999
  store volatile i32 %n, ptr addrspace(5) %top
  %r = load volatile i32, ptr addrspace(5) %top"""
    assert run(compiled("", first + body + last, VERSION_4, mcpu="gfx942"), np.array([1000], np.int32))[0] == 1000


@pytest.mark.parametrize("mcpu", ["gfx1100", "cypress"])
def test_an_empty_argument_keeps_its_place(mcpu):
    source = kernel().replace("(ptr", "({} %none, [0 x i32] %nor, ptr", 1)
    code, out = wavesmith.compile(source, mcpu=mcpu), np.zeros(1, np.int32)
    assert [argument.size for argument in code.kernels["k"].arguments[:2]] == [0, 0]
    wavesmith.emulate(code, "k", [b"", b"", out], global_size=(1,), local_size=(1,))
    assert out[0] == 7


SERVICES = {"hidden_hostcall_buffer", "hidden_multigrid_sync_arg", "hidden_heap_v1"}
SERVICES |= {"hidden_default_queue", "hidden_completion_action"}
HIDDEN = "%hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n"
KEEP = "\n%x = load i64, ptr addrspace(4) %p\nstore i64 %x, ptr addrspace(1) %out"
STEP = HIDDEN + "%p = getelementptr i64, ptr addrspace(4) %hidden, i32 "
READER = f"define void @f(ptr addrspace(1) %out) noinline {{\n{STEP}12{KEEP}\nret void\n}}"


@pytest.mark.parametrize(
    ("body", "rest", "wanted"),
    [
        (STORE, "", set()),
        (STEP + "1" + KEEP, "", set()),
        (STEP + "10" + KEEP, "", {"hidden_hostcall_buffer"}),
        (STEP + "3" + KEEP, VERSION_4, {"hidden_hostcall_buffer"}),
        (STEP + "0" + KEEP, VERSION_4, set()),
        (
            "%c = load i1, ptr addrspace(1) %out\n%i = select i1 %c, i32 3, i32 11\n" + STEP + "%i" + KEEP,
            "",
            {"hidden_multigrid_sync_arg"},
        ),
        (STEP.replace("implicitarg", "kernarg.segment") + "11" + KEEP, "", {"hidden_hostcall_buffer"}),
        ("call void @f(ptr addrspace(1) %out)", READER, {"hidden_heap_v1"}),
        ("%i = load i32, ptr addrspace(1) %out\n" + STEP + "%i" + KEEP, "", SERVICES),
        (HIDDEN + "store ptr addrspace(4) %hidden, ptr addrspace(1) %out", "", SERVICES),
        ("call void @elsewhere()", "declare void @elsewhere()", SERVICES),
        ("%f = load ptr, ptr addrspace(1) %out\ncall void %f()", "", SERVICES),
    ],
)
def test_only_services_that_the_code_can_reach_are_listed(body, rest, wanted):
    for level in (0, 3):
        found = wavesmith.compile(kernel("", body, rest), mcpu="gfx1100", opt_level=level).kernels["k"]
        assert {argument.kind for argument in found.hidden_arguments} & SERVICES == wanted
