import numpy as np
import pytest

import wavesmith


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx1201", "gfx942"])
def test_group_ids_that_only_a_callee_reads_are_set_up(mcpu):
    source = """
    define void @mark(ptr addrspace(1) %out) noinline {
      %y = call i32 @llvm.amdgcn.workgroup.id.y()
      %z = call i32 @llvm.amdgcn.workgroup.id.z()
      %cell = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %z, i32 %y
      store i32 1, ptr addrspace(1) %cell
      ret void
    }
    define amdgpu_kernel void @test(ptr addrspace(1) %out) {
      call void @mark(ptr addrspace(1) %out)
      ret void
    }"""
    code, out = wavesmith.compile(source, mcpu=mcpu, verify=True), np.zeros(6, np.int32)
    wavesmith.emulate(code, "test", [out], global_size=(1, 2, 3), local_size=(1, 1, 1))
    assert out.all()


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942", "gfx600"])
def test_dynamic_lds_that_a_callee_uses_follows_every_callers_static_lds(mcpu):
    source = """
    @dynamic = external addrspace(3) global [0 x i32], align 4
    define void @fill(i32 %at) noinline {
      %cell = getelementptr i32, ptr addrspace(3) @dynamic, i32 %at
      store volatile i32 1000, ptr addrspace(3) %cell
      ret void
    }"""
    for size in (4, 64):
        source += f"""
    @static{size} = internal addrspace(3) global [{size} x i32] undef, align 4
    define amdgpu_kernel void @k{size}(ptr addrspace(1) %out) {{
      %id = call i32 @llvm.amdgcn.workitem.id.x()
      %own = getelementptr i32, ptr addrspace(3) @static{size}, i32 %id
      %filled = getelementptr i32, ptr addrspace(3) @dynamic, i32 %id
      store volatile i32 %id, ptr addrspace(3) %own
      call void @fill(i32 %id)
      %x = load volatile i32, ptr addrspace(3) %own
      %y = load volatile i32, ptr addrspace(3) %filled
      %static = call i32 @llvm.amdgcn.groupstaticsize()
      %sum = add i32 %x, %y
      %total = add i32 %sum, %static
      %to = getelementptr i32, ptr addrspace(1) %out, i32 %id
      store i32 %total, ptr addrspace(1) %to
      ret void
    }}"""
    code = wavesmith.compile(source, mcpu=mcpu, verify=True)
    for size in (4, 64):
        out = np.zeros(size, np.int32)
        wavesmith.emulate(code, f"k{size}", [out], global_size=(size,), local_size=(size,), dynamic_lds=4 * size)
        assert out.tolist() == [thread + 1000 + 256 for thread in range(size)]


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942", "gfx803"])
def test_the_kernarg_pointer_reaches_the_arguments(mcpu):
    source = """
    define amdgpu_kernel void @test(ptr addrspace(1) %out, i32 %unused, i32 %wanted) {
      %arguments = call ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
      %at = getelementptr i8, ptr addrspace(4) %arguments, i32 12
      %x = load i32, ptr addrspace(4) %at
      store i32 %x, ptr addrspace(1) %out
      ret void
    }"""
    code, out = wavesmith.compile(source, mcpu=mcpu, verify=True), np.zeros(1, np.int32)
    wavesmith.emulate(code, "test", [out, 5, 77], global_size=(1,), local_size=(1,))
    assert out[0] == 77
