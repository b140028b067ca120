"""The frame of a kernel whose loops a test fills in. It stores %result."""

KERNEL = """define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %memory, i32 %three) {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
{}
  store i32 %result, ptr addrspace(1) %out
  ret void
}}"""
