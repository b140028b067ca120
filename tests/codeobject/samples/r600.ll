target triple = "r600--"

define amdgpu_ps void @shadow(<4 x float> inreg %point, <4 x float> inreg %normal) {
  %light = load <4 x float>, ptr addrspace(9) getelementptr (<4 x float>, ptr addrspace(9) null, i32 20)
  %facing = call float @llvm.r600.dot4(<4 x float> %normal, <4 x float> %light)
  call void @llvm.r600.kill(float %facing)
  %lit = call <4 x float> @llvm.r600.texc(<4 x float> %point, i32 0, i32 0, i32 0, i32 0, i32 0, i32 1, i32 1, i32 1, i32 1)
  %colour = insertelement <4 x float> %lit, float %facing, i32 1
  call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
  ret void
}

define amdgpu_vs void @halve(<4 x float> inreg %ids, <4 x float> inreg %direction) {
entry:
  %number = extractelement <4 x float> %ids, i32 0
  %index = bitcast float %number to i32
  %address = getelementptr <4 x float>, ptr addrspace(9) null, i32 %index
  %vector = load <4 x float>, ptr addrspace(9) %address
  %start = extractelement <4 x float> %vector, i32 2
  br label %loop
loop:
  %value = phi float [ %start, %entry ], [ %half, %loop ]
  %half = fmul float %value, 0.5
  %is_large = fcmp ogt float %half, 1.0
  br i1 %is_large, label %loop, label %end
end:
  %position = insertelement <4 x float> %vector, float %half, i32 0
  call void @llvm.r600.store.swizzle(<4 x float> %position, i32 60, i32 1)
  %face = call <4 x float> @llvm.r600.cube(<4 x float> %direction)
  call void @llvm.r600.store.swizzle(<4 x float> %face, i32 0, i32 2)
  ret void
}

declare float @llvm.r600.dot4(<4 x float>, <4 x float>)
declare <4 x float> @llvm.r600.cube(<4 x float>)
declare <4 x float> @llvm.r600.texc(<4 x float>, i32, i32, i32, i32, i32, i32, i32, i32, i32)
declare void @llvm.r600.kill(float)
declare void @llvm.r600.store.swizzle(<4 x float>, i32, i32)
