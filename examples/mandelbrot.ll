; For each pixel's point c, counts the steps of z = z * z + c before |z| passes 2, up to a limit.
;
; Neighbouring lanes leave the loop at different times, so the compiler has to keep track of them in the exec mask.
; No operation has fast-math flags: each rounds as IEEE 754 says, and the counts equal NumPy's exactly.

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @mandelbrot(ptr addrspace(1) %counts, i32 %width, float %left, float %top,
                                      float %pixel.size, i32 %limit) #0 {
entry:
  ; Work-groups are 16 x 16, and the picture's sides are multiples of 16.
  %item.x = call i32 @llvm.amdgcn.workitem.id.x()
  %item.y = call i32 @llvm.amdgcn.workitem.id.y()
  %group.x = call i32 @llvm.amdgcn.workgroup.id.x()
  %group.y = call i32 @llvm.amdgcn.workgroup.id.y()
  %first.x = mul i32 %group.x, 16
  %first.y = mul i32 %group.y, 16
  %x = add i32 %first.x, %item.x
  %y = add i32 %first.y, %item.y

  %x.float = uitofp i32 %x to float
  %y.float = uitofp i32 %y to float
  %across = fmul float %x.float, %pixel.size
  %down = fmul float %y.float, %pixel.size
  %c.re = fadd float %left, %across
  %c.im = fsub float %top, %down
  br label %test

test:
  %count = phi i32 [ 0, %entry ], [ %next.count, %step ]
  %re = phi float [ 0.0, %entry ], [ %next.re, %step ]
  %im = phi float [ 0.0, %entry ], [ %next.im, %step ]
  %re.squared = fmul float %re, %re
  %im.squared = fmul float %im, %im
  %distance.squared = fadd float %re.squared, %im.squared
  %is.near = fcmp ole float %distance.squared, 4.0
  %has.steps.left = icmp ult i32 %count, %limit
  %goes.on = and i1 %is.near, %has.steps.left
  br i1 %goes.on, label %step, label %finish

step:
  %square.re = fsub float %re.squared, %im.squared
  %twice.re = fadd float %re, %re
  %square.im = fmul float %twice.re, %im
  %next.re = fadd float %square.re, %c.re
  %next.im = fadd float %square.im, %c.im
  %next.count = add i32 %count, 1
  br label %test

finish:
  %row.start = mul i32 %y, %width
  %index = add i32 %row.start, %x
  %address = getelementptr inbounds i32, ptr addrspace(1) %counts, i32 %index
  store i32 %count, ptr addrspace(1) %address, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workitem.id.y()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workgroup.id.y()

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
