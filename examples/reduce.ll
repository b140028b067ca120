; Adds n integers to *total. Each work-group sums 256 of them as a tree in LDS, then makes one atomic addition.

target triple = "amdgcn-amd-amdhsa"

; Address space 3 is LDS: fast memory of which each work-group has its own.
@partial = internal addrspace(3) global [256 x i32] poison, align 4

define amdgpu_kernel void @reduce(ptr addrspace(1) noalias %total, ptr addrspace(1) noalias %values, i32 %n) #0 {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %group, 256
  %i = add i32 %first, %item
  %inside = icmp ult i32 %i, %n
  br i1 %inside, label %fetch, label %share

fetch:
  %index = zext i32 %i to i64
  %address = getelementptr inbounds i32, ptr addrspace(1) %values, i64 %index
  %fetched = load i32, ptr addrspace(1) %address, align 4
  br label %share

share:
  ; Work-items past the end add nothing, but they must still reach every barrier.
  %value = phi i32 [ %fetched, %fetch ], [ 0, %entry ]
  %mine = getelementptr inbounds i32, ptr addrspace(3) @partial, i32 %item
  store i32 %value, ptr addrspace(3) %mine, align 4
  br label %round

round:
  ; Each round folds the upper half of what is left onto the lower half.
  %half = phi i32 [ 128, %share ], [ %next.half, %next ]

  ; The barrier makes the waves wait for each other; the fences make their stores visible.
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %in.lower.half = icmp ult i32 %item, %half
  br i1 %in.lower.half, label %fold, label %next

fold:
  %partner = getelementptr inbounds i32, ptr addrspace(3) %mine, i32 %half
  %low = load i32, ptr addrspace(3) %mine, align 4
  %high = load i32, ptr addrspace(3) %partner, align 4
  %sum = add i32 %low, %high
  store i32 %sum, ptr addrspace(3) %mine, align 4
  br label %next

next:
  %next.half = lshr i32 %half, 1
  %more = icmp ne i32 %next.half, 0
  br i1 %more, label %round, label %finish

finish:
  ; Work-item 0 made the last sum itself, so it needs no further barrier.
  %is.leader = icmp eq i32 %item, 0
  br i1 %is.leader, label %publish, label %done

publish:
  %group.sum = load i32, ptr addrspace(3) @partial, align 4
  %before = atomicrmw add ptr addrspace(1) %total, i32 %group.sum syncscope("agent") monotonic, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
