"""Calls, frames, variables, kernel inputs and spills, run on each way that a processor has of reaching scratch."""

import re

import numpy as np
import pytest

import wavesmith

pytestmark = pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942", "gfx90a", "gfx908", "gfx1201", "gfx700"])
COUNT = 70  # The last wave is partly empty.
IDS = np.arange(COUNT, dtype=np.uint32)


def launch(mcpu, body, prelude="", parameters="", arguments=(), size=(COUNT,), **options):
    """Each work-item has %id and computes %result."""
    source = f"""
{prelude}
define amdgpu_kernel void @k({parameters}ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,128" {{
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = {"call i32 @llvm.amdgcn.workitem.id.y()" if len(size) > 1 else "add i32 0, 0"}
  %row = mul i32 %y, {size[0]}
  %id = add i32 %row, %x
{body}
  %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %at
  ret void
}}"""
    code = wavesmith.load(bytes(wavesmith.compile(source, mcpu=mcpu, verify=True, **options)))
    out = np.zeros(COUNT, np.uint32)
    wavesmith.emulate(code, "k", [*arguments, out], global_size=size, local_size=size)
    return out, code


def run(*arguments, **options):
    out, code = launch(*arguments, **options)
    return out, code.kernels["k"]


def test_recursion_to_a_different_depth_in_each_lane(mcpu):
    prelude = """
define internal i32 @fib(i32 %n) {
  %small = icmp ult i32 %n, 2
  br i1 %small, label %base, label %step
base:
  ret i32 %n
step:
  %a = sub i32 %n, 1
  %b = sub i32 %n, 2
  %x = call i32 @fib(i32 %a)
  %y = call i32 @fib(i32 %b)
  %sum = add i32 %x, %y
  ret i32 %sum
}"""
    out, kernel = run(mcpu, "%n = and i32 %id, 7\n%result = call i32 @fib(i32 %n)", prelude)
    assert out.tolist() == [[0, 1, 1, 2, 3, 5, 8, 13][n % 8] for n in IDS]
    assert kernel.descriptor.uses_dynamic_stack


def test_arguments_and_results_that_overflow_the_registers(mcpu):
    prelude = """
define internal [40 x i32] @twice(<40 x i32> %v, i32 inreg %more) noinline {
  %first = extractelement <40 x i32> %v, i32 0
  %last = extractelement <40 x i32> %v, i32 39
  %sum = add i32 %last, %more
  %a = insertvalue [40 x i32] zeroinitializer, i32 %first, 39
  %b = insertvalue [40 x i32] %a, i32 %sum, 1
  ret [40 x i32] %b
}"""
    body = """
  %v = insertelement <40 x i32> splat (i32 5), i32 %id, i32 39
  %r = call [40 x i32] @twice(<40 x i32> %v, i32 inreg 100)
  %a = extractvalue [40 x i32] %r, 39
  %b = extractvalue [40 x i32] %r, 1
  %result = mul i32 %a, %b"""
    assert (run(mcpu, body, prelude)[0] == 5 * (IDS + 100)).all()


def test_byval_is_a_copy_and_a_large_over_aligned_frame_is_aligned(mcpu):
    prelude = """
define internal i32 @change(ptr addrspace(5) byval([3 x i32]) %p) noinline {
  %big = alloca [2000 x i32], align 256, addrspace(5)
  %end = getelementptr i32, ptr addrspace(5) %big, i32 1999
  %third = getelementptr i32, ptr addrspace(5) %p, i32 2
  %old = load i32, ptr addrspace(5) %third
  store volatile i32 %old, ptr addrspace(5) %end
  store i32 0, ptr addrspace(5) %third
  %address = call i32 @same(ptr addrspace(5) %big)
  %misalignment = and i32 %address, 255
  %back = load volatile i32, ptr addrspace(5) %end
  %r = add i32 %back, %misalignment
  ret i32 %r
}
define internal i32 @same(ptr addrspace(5) %p) noinline {
  %r = ptrtoint ptr addrspace(5) %p to i32
  ret i32 %r
}"""
    body = """
  %a = alloca [3 x i32], addrspace(5)
  %third = getelementptr i32, ptr addrspace(5) %a, i32 2
  store i32 %id, ptr addrspace(5) %third
  %got = call i32 @change(ptr addrspace(5) byval([3 x i32]) %a)
  %kept = load i32, ptr addrspace(5) %third
  %result = add i32 %got, %kept"""
    assert (run(mcpu, body, prelude)[0] == 2 * IDS).all()


def test_a_callee_reaches_lds_private_memory_and_its_id_through_flat_pointers(mcpu):
    prelude = """
@shared = internal addrspace(3) global [128 x i32] poison
define internal void @fill(ptr %p) noinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %id, ptr addrspace(3) %slot
  store i32 1000, ptr %p
  ret void
}"""
    body = """
  %a = alloca i32, addrspace(5)
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  call void @fill(ptr %flat)
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  %mine = load i32, ptr addrspace(3) %slot
  %filled = load i32, ptr addrspace(5) %a
  %result = add i32 %mine, %filled"""
    assert (run(mcpu, body, prelude)[0] == IDS + 1000).all()


def test_variables_that_point_at_each_other_and_a_call_through_one(mcpu):
    prelude = """
@table = addrspace(4) constant [4 x i16] [i16 3, i16 5, i16 7, i16 11]
@links = addrspace(1) global { i8, ptr addrspace(4), ptr }
  { i8 1, ptr addrspace(4) getelementptr (i16, ptr addrspace(4) @table, i64 2), ptr @triple }
define internal i32 @triple(i32 %x) {
  %r = mul i32 %x, 3
  ret i32 %r
}"""
    body = """
  %tail = load ptr addrspace(4), ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @links, i64 8)
  %function = load ptr, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @links, i64 16)
  %odd = and i32 %id, 1
  %p = getelementptr i16, ptr addrspace(4) %tail, i32 %odd
  %narrow = load i16, ptr addrspace(4) %p
  %wide = zext i16 %narrow to i32
  %once = call i32 %function(i32 %wide)
  %result = call i32 %function(i32 %once)"""
    assert (run(mcpu, body, prelude)[0] == np.where(IDS % 2, 99, 63)).all()


def test_unaligned_private_accesses(mcpu):
    body = """
  %a = alloca [16 x i8], align 4, addrspace(5)
  %skew = and i32 %id, 3
  %p = getelementptr i8, ptr addrspace(5) %a, i32 %skew
  store volatile i64 u0x0807060504030201, ptr addrspace(5) %p, align 1
  %q = getelementptr i8, ptr addrspace(5) %p, i32 2
  %result = load volatile i32, ptr addrspace(5) %q, align 1"""
    assert (run(mcpu, body)[0] == 0x06050403).all()


def test_preloaded_arguments(mcpu):
    parameters = "i16 inreg %a, i64 inreg %b, <8 x i32> inreg %c, "
    body = """
  %wide = zext i16 %a to i32
  %high = lshr i64 %b, 32
  %narrow = trunc i64 %high to i32
  %total = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %c)
  %part = add i32 %wide, %narrow
  %result = add i32 %part, %total"""
    out, kernel = run(mcpu, body, "", parameters, [1, 20 << 32, np.arange(8, dtype=np.int32) * 100])
    assert (out == 2821).all()
    assert (kernel.descriptor.user_sgpr_kernarg_preload_length > 0) == (mcpu in ("gfx942", "gfx90a"))


def rotating_loop(values, seed):
    """A loop in which many values each take the next one's place, for a count that differs among lanes."""
    lines = [f"%s{i} = mul i32 {seed}, {2 * i + 3}" for i in range(values)]
    lines += ["%count = urem i32 %id, 5", "br label %loop", "loop:", "%n = phi i32 [0, %entry], [%next, %loop]"]
    lines += [f"%v{i} = phi i32 [%s{i}, %entry], [%v{(i + 1) % values}, %loop]" for i in range(values)]
    lines += ["%next = add i32 %n, 1", "%more = icmp ult i32 %n, %count", "br i1 %more, label %loop, label %done"]
    lines += ["done:", "%t0 = add i32 0, 0"]
    for i in range(values):
        lines += [f"%u{i} = mul i32 %t{i}, 31", f"%t{i + 1} = add i32 %u{i}, %v{i}"]
    return "\n".join([*lines, f"%result = add i32 %t{values}, 0"])


def rotated(values, seeds):
    total = np.zeros(COUNT, np.uint32)
    for i in range(values):
        total = total * np.uint32(31) + seeds * (2 * ((i + IDS % 5) % values) + 3)
    return total


@pytest.mark.parametrize("size", [(COUNT,), (10, 7)])
@pytest.mark.parametrize("lds_spills", [False, True])
def test_vgprs_spill(mcpu, lds_spills, size):
    out, kernel = run(mcpu, rotating_loop(30, "%id"), size=size, max_vgprs=16, lds_spills=lds_spills)
    assert (out == rotated(30, IDS)).all()
    assert kernel.descriptor.group_segment_fixed_size > 0 if lds_spills else kernel.agprs + kernel.scratch_bytes > 0
    assert kernel.vgprs <= 16 or mcpu == "gfx908"


def test_sgprs_spill_to_lanes(mcpu):
    out, kernel = run(mcpu, rotating_loop(80, "%seed"), "", "i32 %seed, ", [7], max_sgprs=24)
    assert (out == rotated(80, np.uint32(7))).all()
    assert kernel.metadata[".sgpr_spill_count"] > 0


def test_a_callee_sees_what_its_caller_stored_at_a_uniform_address(mcpu):
    """The scalar cache would not."""
    source = """
@cell = addrspace(1) global i32 0
define i32 @peek(ptr addrspace(1) inreg noalias readonly %p) noinline {
  %a = load i32, ptr addrspace(1) @cell
  %b = load i32, ptr addrspace(1) %p
  %sum = add i32 %a, %b
  ret i32 %sum
}"""
    body = "store i32 21, ptr addrspace(1) @cell\n%result = call i32 @peek(ptr addrspace(1) inreg @cell)"
    assert (run(mcpu, body, source)[0] == 42).all()
    assert len(re.findall("(?:global|buffer)_load_", wavesmith.compile(source, mcpu=mcpu).assembly)) == 2


def test_a_loop_stays_free_of_the_spills_that_follow_it(mcpu):
    lines = ["br label %loop", "loop:", "%n = phi i32 [0, %entry], [%next, %loop]"]
    lines += [f"%a{i} = phi i32 [%id, %entry], [%b{i}, %loop]" for i in range(6)]
    lines += [f"%b{i} = mul i32 %a{i}, {2 * i + 3}" for i in range(6)]
    lines += [
        "%next = add i32 %n, 1",
        "%more = icmp ult i32 %next, 3",
        "br i1 %more, label %loop, label %done",
        "done:",
    ]
    lines += [f"%x{i} = load volatile i32, ptr addrspace(1) %in" for i in range(20)]
    terms = [f"%x{i}" for i in range(20)] + [f"%b{i}" for i in range(6)]
    lines += [f"store volatile i32 {term}, ptr addrspace(1) %sink" for term in terms]
    lines += ["%result = add i32 %b0, %b5"]
    parameters, arguments = "ptr addrspace(1) %in, ptr addrspace(1) %sink, ", [np.ones(1, "u4"), np.ones(1, "u4")]
    out, code = launch(mcpu, "\n".join(lines), "", parameters, arguments, max_vgprs=16, lds_spills=True)
    assert (out == IDS * (3**3 + 13**3)).all()
    before, _, after = code.assembly.partition("s_cbranch")
    assert "\tds_" not in before.rpartition("\n.LBB")[2]
    assert "\tds_" in after


WRAPPED = """
define internal void @body(ptr addrspace(1) %out, i32 %same, i32 %mixed) noinline "amdgpu-flat-work-group-size"="1,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <64 x i32>, ptr addrspace(1) %out, i32 %id
  %row = load volatile <64 x i32>, ptr addrspace(1) %at
  %sum = add i32 %same, %mixed
  %new = insertelement <64 x i32> %row, i32 %sum, i32 0
  store volatile <64 x i32> %new, ptr addrspace(1) %at
  ret void
}
define amdgpu_kernel void @first(ptr addrspace(1) %out, i32 %n) "amdgpu-flat-work-group-size"="1,64" {
  call void @body(ptr addrspace(1) %out, i32 %n, i32 7)
  ret void
}
define amdgpu_kernel void @second(ptr addrspace(1) %out, i32 %n) "amdgpu-flat-work-group-size"="1,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @body(ptr addrspace(1) %out, i32 100, i32 %id)
  AFTER
  ret void
}"""


@pytest.mark.parametrize("is_last", [True, False])
def test_a_function_saves_registers_only_if_a_caller_goes_on(mcpu, is_last):
    after = "%at = getelementptr <64 x i32>, ptr addrspace(1) %out, i32 %id, i32 1\nstore i32 %id, ptr addrspace(1) %at"
    code = wavesmith.compile(WRAPPED.replace("AFTER", "" if is_last else after), mcpu=mcpu, verify=True)
    assert (code.kernels["first"].scratch_bytes == 0) == is_last
    out = np.zeros((64, 64), np.int32)
    wavesmith.emulate(code, "first", [out, 5], global_size=(64,), local_size=(64,))
    assert (out[:, 0] == 12).all()
    wavesmith.emulate(code, "second", [out, 5], global_size=(64,), local_size=(64,))
    assert out[:, :2].tolist() == [[100 + thread, 0 if is_last else thread] for thread in range(64)]
