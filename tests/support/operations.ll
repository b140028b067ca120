; Small kernels for tools/fuzz/inputs.py. Each uses a type throughout, so that it stays valid when that is swapped.
@lds = internal addrspace(3) global [64 x i32] undef, align 4
@table = internal addrspace(4) constant [2 x { i16, float }] [{ i16, float } { i16 1, float 2.0 }, { i16, float } zeroinitializer], align 4
@counter = addrspace(1) global i32 7, align 4
@address = addrspace(1) global ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @counter, i64 4), align 8

define amdgpu_kernel void @integers(ptr addrspace(1) %p, i32 %x) {
  %y = load volatile i32, ptr addrspace(1) %p, align 4
  %a = add i32 %x, %y
  %b = lshr i32 %a, 3
  %c = icmp slt i32 %b, %x
  %d = select i1 %c, i32 %a, i32 %b
  store i32 %d, ptr addrspace(1) %p, align 4
  ret void
}

define amdgpu_kernel void @integer_calls(ptr addrspace(1) %p, i32 %x) {
  %y = load volatile i32, ptr addrspace(1) %p, align 4
  %a = call i32 @llvm.smax.i32(i32 %x, i32 %y)
  %b = call i32 @llvm.ctpop.i32(i32 %a)
  %c = call i32 @llvm.ctlz.i32(i32 %x, i1 false)
  %d = call i32 @llvm.fshl.i32(i32 %b, i32 %c, i32 %y)
  store i32 %d, ptr addrspace(1) %p, align 4
  ret void
}

define amdgpu_kernel void @overflow(ptr addrspace(1) %p, i32 %x, i32 %y) {
  %a = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %x, i32 %y)
  store { i32, i1 } %a, ptr addrspace(1) %p, align 4
  ret void
}

define amdgpu_kernel void @reals(ptr addrspace(1) %p, float %x) "denormal-fp-math"="ieee,ieee" {
  %y = load volatile float, ptr addrspace(1) %p, align 4
  %a = fadd nsz float %x, %y
  %b = call float @llvm.sqrt.f32(float %a)
  %c = call float @llvm.minnum.f32(float %b, float %x)
  %d = call float @llvm.fma.f32(float %c, float %x, float undef)
  store float %d, ptr addrspace(1) %p, align 4
  ret void
}

define amdgpu_kernel void @conversions(ptr addrspace(1) %p, float %x, i16 %n) {
  %a = fptosi float %x to i32
  %b = uitofp i16 %n to double
  %c = fcmp olt float %x, 1.0
  store volatile i32 %a, ptr addrspace(1) %p, align 4
  store volatile double %b, ptr addrspace(1) %p, align 8
  store volatile i1 %c, ptr addrspace(1) %p, align 1
  ret void
}

define amdgpu_kernel void @casts(ptr addrspace(1) %p, i16 %n, float %x) {
  %a = sext i16 %n to i64
  %b = inttoptr i64 %a to ptr addrspace(3)
  %c = addrspacecast ptr addrspace(3) %b to ptr
  %d = ptrtoint ptr %c to i32
  %e = fpext float %x to double
  store i32 %d, ptr addrspace(1) %p, align 4
  store double %e, ptr addrspace(3) %b, align 8
  ret void
}

define amdgpu_kernel void @vectors(ptr addrspace(1) %p, <4 x i16> %v, i32 %at) {
  %w = load volatile <4 x i16>, ptr addrspace(1) %p, align 8
  %e = extractelement <4 x i16> %w, i32 %at
  %a = insertelement <4 x i16> %v, i16 %e, i32 1
  %b = shufflevector <4 x i16> %a, <4 x i16> %w, <2 x i32> <i32 1, i32 poison>
  %r = call i16 @llvm.vector.reduce.add.v2i16(<2 x i16> %b)
  store i16 %r, ptr addrspace(1) %p, align 2
  ret void
}

define amdgpu_kernel void @atomics(ptr addrspace(1) %p, i32 %x, float %y) {
  %a = atomicrmw add ptr addrspace(1) %p, i32 %x syncscope("agent") monotonic, align 8
  %b = cmpxchg ptr addrspace(1) %p, i32 %a, i32 %x seq_cst monotonic, align 8
  %c = atomicrmw fadd ptr addrspace(1) %p, float %y monotonic, align 8
  fence syncscope("workgroup") release
  ret void
}

define amdgpu_kernel void @atomic_accesses(ptr addrspace(1) %p) {
  %a = load atomic i32, ptr addrspace(1) %p acquire, align 8
  store atomic i32 %a, ptr addrspace(1) %p monotonic, align 8
  ret void
}

define amdgpu_kernel void @objects(i16 %at) "amdgpu-flat-work-group-size"="1,256" "amdgpu-waves-per-eu"="2,4" {
  %stack = alloca [8 x i32], align 4, addrspace(5)
  %p = getelementptr inbounds [8 x i32], ptr addrspace(5) %stack, i16 0, i16 %at
  %a = load i32, ptr addrspace(3) @lds, align 4
  store volatile i32 %a, ptr addrspace(5) %p, align 4
  store ptr addrspace(4) @table, ptr addrspace(1) @address, align 8
  ret void
}

define amdgpu_kernel void @transfers(ptr addrspace(1) %p, ptr addrspace(3) %q, i32 %size) {
  call void @llvm.memset.p1.i32(ptr addrspace(1) align 4 %p, i8 1, i32 24, i1 false)
  call void @llvm.memcpy.p3.p1.i32(ptr addrspace(3) align 4 %q, ptr addrspace(1) %p, i32 12, i1 false)
  ret void
}

define amdgpu_kernel void @by_reference(ptr addrspace(4) byref([3 x i16]) align 4 %in, ptr addrspace(1) noalias %p, { i8, double } %s) {
  %a = load [3 x i16], ptr addrspace(4) %in, align 2
  %b = extractvalue { i8, double } %s, 1
  store volatile [3 x i16] %a, ptr addrspace(1) %p, align 2
  store double %b, ptr addrspace(1) %p, align 8
  ret void
}

define amdgpu_kernel void @choices(ptr addrspace(1) %p, i16 %x, float %y) {
entry:
  %n = load volatile i16, ptr addrspace(1) %p, align 2
  br label %loop
loop:
  %a = phi float [ %y, %entry ], [ %b, %again ]
  switch i16 %n, label %done [ i16 0, label %again
                               i16 1, label %never ]
again:
  %b = load volatile float, ptr addrspace(1) %p, align 4
  br label %loop
never:
  unreachable
done:
  %c = freeze float %a
  store float %c, ptr addrspace(1) %p, align 4
  ret void
}

define amdgpu_kernel void @lanes(ptr addrspace(1) %p, i32 %lane) {
  %a = load volatile float, ptr addrspace(1) %p, align 4
  %b = call float @llvm.amdgcn.readlane.f32(float %a, i32 %lane)
  %c = call float @llvm.amdgcn.update.dpp.f32(float %b, float %a, i32 273, i32 15, i32 15, i1 false)
  %d = call float @llvm.amdgcn.readfirstlane.f32(float %c)
  store float %d, ptr addrspace(1) %p, align 4
  ret void
}

define amdgpu_kernel void @buffers(ptr addrspace(8) %buffer, i32 %offset) {
  %a = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %a, ptr addrspace(8) %buffer, i32 16, i32 %offset, i32 0)
  ret void
}

define i32 @inline_assembly(i32 %x, float %y) {
  %a = call i32 asm sideeffect "v_add_f32 $0, $1, $2", "=&v,s,v,~{v3}"(i32 %x, float %y)
  ret i32 %a
}

define float @calls(ptr %callee, float %x, i16 signext %n, ptr addrspace(5) byval([2 x i32]) align 4 %copy) {
  %stack = alloca i32, i16 %n, align 16, addrspace(5)
  %a = call float %callee(float %x, ptr addrspace(5) %stack, ptr addrspace(5) byval([2 x i32]) %copy)
  ret float %a
}
