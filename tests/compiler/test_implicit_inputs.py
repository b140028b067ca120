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
