; out[i] = step(table[i]) + *pointer + text[1], through the GOT, a table of functions and a merged string.
target triple = "amdgcn-amd-amdhsa"

@table = addrspace(4) constant [4 x i32] [i32 1, i32 20, i32 300, i32 4000]
@pointer = addrspace(1) externally_initialized global ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @table, i64 4)
@functions = internal addrspace(4) constant [2 x ptr] [ptr @increment, ptr @negate]
@text = private unnamed_addr addrspace(4) constant [4 x i8] c"a\22b\00"
@launches = protected addrspace(1) global i32 0

define internal i32 @increment(i32 %x) noinline {
  %y = add i32 %x, 1
  ret i32 %y
}

define internal i32 @negate(i32 %x) noinline {
  %y = sub i32 0, %x
  ret i32 %y
}

define amdgpu_kernel void @globals(ptr addrspace(1) %y, i32 %"1") {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %entry = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %value = load i32, ptr addrspace(4) %entry
  %slot = getelementptr ptr, ptr addrspace(4) @functions, i32 %"1"
  %step = load ptr, ptr addrspace(4) %slot
  %stepped = call i32 %step(i32 %value)
  %target = load ptr addrspace(4), ptr addrspace(1) @pointer
  %pointed = load i32, ptr addrspace(4) %target
  %letter.address = getelementptr i8, ptr addrspace(4) @text, i32 %"1"
  %letter = load i8, ptr addrspace(4) %letter.address
  %code = zext i8 %letter to i32
  %partial = add i32 %stepped, %pointed
  %sum = add i32 %partial, %code
  %out = getelementptr i32, ptr addrspace(1) %y, i32 %i
  store i32 %sum, ptr addrspace(1) %out
  %before = atomicrmw add ptr addrspace(1) @launches, i32 1 monotonic
  ret void
}
