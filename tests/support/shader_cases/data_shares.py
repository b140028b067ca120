"""Counters, atomics and barriers in LDS and GDS."""

import numpy as np

import wavesmith
from support.shader_cases.support import (
    ACTIVE,
    LANES,
    WITH_GDS,
    X,
    case,
    floats,
    runner,
    same,
)


@case()
def append_and_consume(build, mcpu):
    text = """
define amdgpu_cs {float, float, float} @main(ptr addrspace(3) inreg %base, float %x) {
entry:
  %counter = getelementptr i32, ptr addrspace(3) %base, i32 5
  store i32 100, ptr addrspace(3) %counter
  %is.small = fcmp olt float %x, 500.0
  br i1 %is.small, label %small, label %end
small:
  %appended = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) %counter, i1 false)
  br label %end
end:
  %first = phi i32 [0, %entry], [%appended, %small]
  %second = call i32 @llvm.amdgcn.ds.consume.p3(ptr addrspace(3) %counter, i1 false)
  %third = load i32, ptr addrspace(3) %counter
  %f1 = uitofp i32 %first to float
  %f2 = uitofp i32 %second to float
  %f3 = uitofp i32 %third to float
  %r1 = insertvalue {float, float, float} poison, float %f1, 0
  %r2 = insertvalue {float, float, float} %r1, float %f2, 1
  %r3 = insertvalue {float, float, float} %r2, float %f3, 2
  ret {float, float, float} %r3
}"""
    run, after = runner(build, text)(64, X, active=ACTIVE), 100 + (ACTIVE & (X < 500)).sum()
    same(run.vgprs[ACTIVE, :3].view(np.float32), [[100 * (x < 500), after, after - ACTIVE.sum()] for x in X[ACTIVE]])


@case()
def append_in_a_loop(build, mcpu):
    text = """
define amdgpu_ps float @main(ptr addrspace(3) inreg %counter, i32 %lane) {
entry:
  store i32 0, ptr addrspace(3) %counter
  br label %loop
loop:
  %left = phi i32 [%lane, %entry], [%fewer, %loop]
  %old = call i32 @llvm.amdgcn.ds.append.p3(ptr addrspace(3) %counter, i1 false)
  %fewer = sub i32 %left, 8
  %goes.on = icmp sge i32 %fewer, 0
  br i1 %goes.on, label %loop, label %end
end:
  %result = uitofp i32 %old to float
  ret float %result
}"""
    appending = [(ACTIVE & (8 * turn <= LANES)).sum() for turn in range(4)]
    expected = (np.cumsum(appending) - appending)[LANES // 8]
    same(floats(runner(build, text)(16, LANES, active=ACTIVE))[ACTIVE], expected[ACTIVE])


@case(*WITH_GDS)
def counters_in_gds(build, mcpu):
    text = """
define amdgpu_cs float @main() {
  %first = call i32 @llvm.amdgcn.ds.append.p2(ptr addrspace(2) null, i1 false)
  %second = call i32 @llvm.amdgcn.ds.append.p2(ptr addrspace(2) null, i1 false)
  %third = call i32 @llvm.amdgcn.ds.consume.p2(ptr addrspace(2) null, i1 false)
  %sum = add i32 %first, %third
  %result = uitofp i32 %sum to float
  ret float %result
}"""
    gds, count = np.array([50, 7], np.uint32), ACTIVE.sum()
    same(floats(runner(build, text)(gds=gds, active=ACTIVE))[ACTIVE], [100 + 2 * count] * count)
    same(gds, [50 + count, 7])


@case(*WITH_GDS)
def atomics_in_gds(build, mcpu):
    text = """
@total = internal addrspace(2) global i32 poison
define amdgpu_cs float @main(ptr addrspace(2) %own, i32 %x) "amdgpu-gds-size"="128" {
  %old = atomicrmw umax ptr addrspace(2) %own, i32 %x monotonic
  %ignored = atomicrmw add ptr addrspace(2) @total, i32 %x monotonic
  %result = uitofp i32 %old to float
  ret float %result
}"""
    gds = np.full(33, 500, np.uint32)
    same(
        floats(runner(build, text)(4 * LANES, X.astype(np.int32), gds=gds, active=ACTIVE))[ACTIVE], [500] * ACTIVE.sum()
    )
    same(gds, [*np.maximum(500, X * ACTIVE), 500 + X[ACTIVE].sum()])


@case(*WITH_GDS)
def ordered_counts(build, mcpu):
    text = """
define amdgpu_ps float @main(ptr addrspace(2) inreg %m0, i32 %x) {
  %old = call i32 @llvm.amdgcn.ds.ordered.add(ptr addrspace(2) %m0, i32 %x, i32 0, i32 0, i1 0, i32 FIRST, i1 1, i1 0)
  %other = call i32 @llvm.amdgcn.ds.ordered.swap(ptr addrspace(2) %m0, i32 %old, i32 0, i32 0, i1 0, i32 SECOND,
                                                 i1 1, i1 1)
  %result = uitofp i32 %other to float
  ret float %result
}"""
    dwords, gds = (mcpu.startswith("gfx1")) << 24, np.arange(10, 20, dtype=np.uint32)
    shader = runner(build, text.replace("FIRST", str(dwords | 1)).replace("SECOND", str(dwords | 4)))
    assert floats(shader(8 << 16, 3 * LANES, gds=gds, active=LANES > 4))[5] == 16
    same(gds, [10, 11, 12, 13 + 15, 14, 15, 13, 17, 18, 19])


def _waves(build, body, count):
    """Each wave is a work-group, and has its number in %wave."""
    code = build(f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %resource) {{
entry:
  %wave = call i32 @llvm.amdgcn.workgroup.id.x()
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %wave
  %is.last = icmp eq i32 %wave, {count - 1}
{body}
}}""")
    data = np.zeros(count, np.int32)
    wavesmith.emulate(code, "k", [data, 3], global_size=[count], local_size=[1])
    return data


@case(*WITH_GDS)
def global_barrier(build, mcpu):
    """The last wave starts the others, and is the last to reach the barrier."""
    body = """
  br i1 %is.last, label %start, label %wait
wait:
  call void @llvm.amdgcn.ds.gws.sema.p(i32 1)
  br label %meet
start:
  call void @llvm.amdgcn.ds.gws.init(i32 3, i32 %resource)
  call void @llvm.amdgcn.ds.gws.sema.br(i32 2, i32 1)
  call void @llvm.amdgcn.ds.gws.sema.v(i32 1)
  call void @llvm.amdgcn.s.sleep(i32 1)
  call void @llvm.amdgcn.s.sleep(i32 1)
  store volatile i32 40, ptr addrspace(1) %own
  br label %meet
meet:
  call void @llvm.amdgcn.ds.gws.barrier(i32 3, i32 3)
  %last = getelementptr i32, ptr addrspace(1) %data, i32 3
  %seen = load volatile i32, ptr addrspace(1) %last
  call void @llvm.amdgcn.ds.gws.barrier(i32 3, i32 %resource)
  %sum = add i32 %seen, %wave
  store volatile i32 %sum, ptr addrspace(1) %own
  ret void"""
    same(_waves(build, body, 4), [40, 41, 42, 43])


@case(*WITH_GDS[1:])
def release_of_all_waves(build, mcpu):
    body = """
  %next = add i32 %resource, 2
  br i1 %is.last, label %release, label %wait
wait:
  call void @llvm.amdgcn.ds.gws.sema.p(i32 5)
  %last = getelementptr i32, ptr addrspace(1) %data, i32 2
  %seen = load volatile i32, ptr addrspace(1) %last
  store volatile i32 %seen, ptr addrspace(1) %own
  ret void
release:
  call void @llvm.amdgcn.s.sleep(i32 1)
  call void @llvm.amdgcn.s.sleep(i32 1)
  store volatile i32 9, ptr addrspace(1) %own
  call void @llvm.amdgcn.ds.gws.sema.release.all(i32 %next)
  ret void"""
    same(_waves(build, body, 3), [9, 9, 9])
