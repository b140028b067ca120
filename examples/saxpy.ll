; y[i] = a * x[i] + y[i] for every i below n, with one work-item for each element.

target triple = "amdgcn-amd-amdhsa"

; Address space 1 is the GPU's global memory.
define amdgpu_kernel void @saxpy(ptr addrspace(1) noalias %y, ptr addrspace(1) noalias %x, float %a, i32 %n) #0 {
entry:
  ; Work-groups are 256 wide.
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 256
  %i = add i32 %first, %item

  ; The last work-group may reach past the end of the arrays.
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %update, label %done

update:
  %index = zext i32 %i to i64
  %x.address = getelementptr inbounds float, ptr addrspace(1) %x, i64 %index
  %y.address = getelementptr inbounds float, ptr addrspace(1) %y, i64 %index
  %x.value = load float, ptr addrspace(1) %x.address, align 4
  %y.value = load float, ptr addrspace(1) %y.address, align 4
  %result = call float @llvm.fma.f32(float %a, float %x.value, float %y.value)
  store float %result, ptr addrspace(1) %y.address, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.fma.f32(float, float, float)

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
