; c = a @ b for row-major matrices: a is m x k and b is k x n, and m, n and k are multiples of 16.
;
; A 16 x 16 work-group computes a 16 x 16 tile of c. It walks along k a tile at a time, copying one tile of a and
; one of b to LDS, so that each value read from global memory is used sixteen times.

target triple = "amdgcn-amd-amdhsa"

@a.tile = internal addrspace(3) global [16 x [16 x float]] poison, align 16
@b.tile = internal addrspace(3) global [16 x [16 x float]] poison, align 16

define amdgpu_kernel void @matmul(ptr addrspace(1) noalias %c, ptr addrspace(1) noalias %a,
                                  ptr addrspace(1) noalias %b, i32 %n, i32 %k) #0 {
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group.x = call i32 @llvm.amdgcn.workgroup.id.x()
  %group.y = call i32 @llvm.amdgcn.workgroup.id.y()
  %left = mul i32 %group.x, 16
  %top = mul i32 %group.y, 16
  %column = add i32 %left, %x
  %row = add i32 %top, %y
  %a.slot = getelementptr inbounds [16 x float], ptr addrspace(3) @a.tile, i32 %y, i32 %x
  %b.slot = getelementptr inbounds [16 x float], ptr addrspace(3) @b.tile, i32 %y, i32 %x
  %a.row.start = mul i32 %row, %k
  br label %copy

copy:
  %start = phi i32 [ 0, %entry ], [ %next.start, %next.tile ]
  %earlier.tiles = phi float [ 0.0, %entry ], [ %next.sum, %next.tile ]

  ; a.tile[y][x] = a[row][start + x]
  %a.column = add i32 %start, %x
  %a.index = add i32 %a.row.start, %a.column
  %a.address = getelementptr inbounds float, ptr addrspace(1) %a, i32 %a.index
  %a.value = load float, ptr addrspace(1) %a.address, align 4

  ; b.tile[y][x] = b[start + y][column]
  %b.row = add i32 %start, %y
  %b.row.start = mul i32 %b.row, %n
  %b.index = add i32 %b.row.start, %column
  %b.address = getelementptr inbounds float, ptr addrspace(1) %b, i32 %b.index
  %b.value = load float, ptr addrspace(1) %b.address, align 4

  store float %a.value, ptr addrspace(3) %a.slot, align 4
  store float %b.value, ptr addrspace(3) %b.slot, align 4

  ; Wait until both tiles are complete.
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  br label %multiply

multiply:
  ; sum += a.tile[y][j] * b.tile[j][x]
  %j = phi i32 [ 0, %copy ], [ %next.j, %multiply ]
  %sum = phi float [ %earlier.tiles, %copy ], [ %next.sum, %multiply ]
  %a.element = getelementptr inbounds [16 x float], ptr addrspace(3) @a.tile, i32 %y, i32 %j
  %b.element = getelementptr inbounds [16 x float], ptr addrspace(3) @b.tile, i32 %j, i32 %x
  %a.factor = load float, ptr addrspace(3) %a.element, align 4
  %b.factor = load float, ptr addrspace(3) %b.element, align 4
  %next.sum = call float @llvm.fma.f32(float %a.factor, float %b.factor, float %sum)
  %next.j = add nuw nsw i32 %j, 1
  %more.elements = icmp ult i32 %next.j, 16
  br i1 %more.elements, label %multiply, label %next.tile

next.tile:
  ; Wait until every wave has finished reading the tiles, before any overwrites them.
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %next.start = add i32 %start, 16
  %more.tiles = icmp ult i32 %next.start, %k
  br i1 %more.tiles, label %copy, label %finish

finish:
  %c.row.start = mul i32 %row, %n
  %c.index = add i32 %c.row.start, %column
  %c.address = getelementptr inbounds float, ptr addrspace(1) %c, i32 %c.index
  store float %next.sum, ptr addrspace(1) %c.address, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workitem.id.y()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workgroup.id.y()
declare void @llvm.amdgcn.s.barrier()
declare float @llvm.fma.f32(float, float, float)

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
