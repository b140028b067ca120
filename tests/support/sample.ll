; A little of everything that the parser reads. LLVM 22 accepts it too.
source_filename = "sample.cl"
target triple = "amdgcn-amd-amdhsa"

%struct.outer = type { i8, %inner, [2 x <3 x float>] }
%inner = type <{ i8, i32 }>
%struct.hidden = type opaque
$shared = comdat any

@tile = internal unnamed_addr addrspace(3) global [64 x float] undef, align 16
@dynamic = external addrspace(3) global [0 x i8]
@text = private addrspace(4) constant [6 x i8] c"a;\22\\\0A\00"
@record = protected addrspace(1) global %struct.outer { i8 -1, %inner <{ i8 2, i32 3 }>, [2 x <3 x float>] zeroinitializer }
@table = addrspace(1) externally_initialized constant [2 x ptr] [ptr @helper, ptr null], section "tables"
@middle = addrspace(1) global ptr addrspace(1) getelementptr inbounds (i8, ptr addrspace(1) @record, i64 4)
@other = alias i32 (i32, ptr), ptr @helper

define linkonce_odr hidden fastcc noundef i32 @helper(i32 signext %0, ptr nocapture %1) #1 comdat($shared) align 8 {
  %3 = icmp samesign ult i32 %0, 7
  br i1 %3, label %4, label %6

4:                                                ; preds = %2
  %5 = load volatile i32, ptr %1, align 2, !range !5
  br label %6

6:
  %7 = phi i32 [ %5, %4 ], [ -1, %2 ]
  ret i32 %7
}

define amdgpu_kernel void @"the kernel"(ptr addrspace(1) noalias align 16 %out, ptr addrspace(4) byref(%inner) %in, i32 %n) #0 !reqd_work_group_size !3 !kernel_arg_type !4 !dbg !12 {
entry:
  %slot = alloca %struct.outer, align 16, addrspace(5)
  %id = tail call range(i32 0, 64) i32 @llvm.amdgcn.workitem.id.x(), !dbg !14
    #dbg_value(i32 %id, !18, !DIExpression(DW_OP_plus_uconst, 1), !14)
  %wide = zext nneg i32 %id to i64, !dbg !15
  %place = getelementptr inbounds nuw float, ptr addrspace(1) %out, i64 %wide, !dbg !17
  %x = load float, ptr addrspace(1) %place, !invariant.load !6, !nontemporal !7
  %y = fdiv nnan contract float %x, 0x3FB99999A0000000, !fpmath !8
  %z = call fast float @llvm.fma.f32(float %x, float noundef %y, float -2.5)
  %field = getelementptr %struct.outer, ptr addrspace(5) %slot, i32 0, i32 2, i32 1
  store <3 x float> <float 1.0, float undef, float 0x7FF8000000000000>, ptr addrspace(5) %field
  %pair = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %id, i32 %n)
  %sum = extractvalue { i32, i1 } %pair, 0
  %again = insertvalue { i32, i1 } %pair, i1 false, 1
  switch i32 %sum, label %done [
    i32 0, label %"a loop"
    i32 -1, label %"a loop"
    i32 2, label %atomics
  ]

"a loop":
  %i = phi i32 [ 0, %entry ], [ 0, %entry ], [ %next, %"a loop" ]
  %v = phi nsz <2 x half> [ splat (half 0xH3C00), %entry ], [ splat (half 0xH3C00), %entry ], [ %w, %"a loop" ]
  %negated = fneg <2 x half> %v
  %w = shufflevector <2 x half> %v, <2 x half> %negated, <2 x i32> <i32 3, i32 poison>
  %h = extractelement <2 x half> %w, i32 %i
  %u = insertelement <2 x half> zeroinitializer, half %h, i64 1
  %less = fcmp olt <2 x half> %u, %w
  %pick = select <2 x i1> %less, <2 x bfloat> <bfloat 0xR3F80, bfloat 2.0>, <2 x bfloat> poison
  %next = add nuw nsw i32 %i, 1
  %frozen = freeze i32 %next
  %more = icmp ne i32 %frozen, %n
  br i1 %more, label %"a loop", label %done, !llvm.loop !9

atomics:
  %old = atomicrmw volatile fadd ptr addrspace(1) %place, float %z syncscope("agent") monotonic, !amdgpu.no.remote.memory !6
  %swap = cmpxchg weak ptr addrspace(3) @tile, i32 0, i32 %n syncscope("workgroup") acq_rel acquire, align 8
  %seen = load atomic i64, ptr addrspacecast (ptr addrspace(3) @dynamic to ptr) seq_cst, align 8
  store atomic i64 %seen, ptr addrspace(1) %out release, align 8
  fence syncscope("wavefront-one-as") acquire
  %flat = addrspacecast ptr addrspace(5) %slot to ptr
  %result = call fastcc i32 @other(i32 signext %n, ptr %flat) #2
  %copy = call i32 asm sideeffect "v_mov_b32 $0, $1 ; %n", "=v,v"(i32 %result)
  %exec = call i64 @llvm.read_register.i64(metadata !10)
  call void @llvm.assume(i1 true) [ "align"(ptr %flat, i64 4) ]
  call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) align 4 %slot, ptr addrspace(4) %in, i64 5, i1 false)
  %printed = call i32 (ptr addrspace(4), ...) @report(ptr addrspace(4) @text, i128 -170141183460469231731687303715884105728)
  br label %done

dead:
  unreachable

done:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x() #2
declare float @llvm.fma.f32(float, float, float)
declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)
declare i32 @report(ptr addrspace(4), ...)

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="64,64" "amdgpu-no-queue-ptr" "target-cpu"="gfx1100" }
attributes #1 = { noinline memory(argmem: read) alignstack=16 }
attributes #2 = { convergent }

!llvm.module.flags = !{!0, !1}
!opencl.ocl.version = !{!2}
!llvm.dbg.cu = !{!20}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !{i32 2, i32 0}
!3 = !{i32 64, i32 1, i32 1}
!4 = !{!"float*", !"caf\C3\A9", !"int"}
!5 = !{i32 0, i32 2, i32 5, i32 9}
!6 = !{}
!7 = !{i32 1}
!8 = !{float 2.500000e+00}
!9 = distinct !{!9}
!10 = !{!"exec"}
!11 = !DIFile(filename: "sample.cl", directory: "/project")
!12 = distinct !DISubprogram(name: "the kernel", scope: !11, file: !11, line: 3, type: !19, spFlags: DISPFlagDefinition, unit: !20)
!13 = distinct !DISubprogram(name: "widen", file: !21, line: 1, type: !19, spFlags: DISPFlagDefinition, unit: !20)
!14 = !DILocation(line: 4, column: 12, scope: !12)
!15 = !DILocation(line: 2, column: 5, scope: !16, inlinedAt: !14)
!16 = distinct !DILexicalBlock(scope: !13, file: !21, line: 1, column: 20)
!17 = !DILocation(line: 0, scope: !12)
!18 = !DILocalVariable(name: "id", scope: !12, file: !11, line: 4)
!19 = !DISubroutineType(types: !6)
!20 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !11, emissionKind: FullDebug)
!21 = !DIFile(filename: "/include/widen.h", directory: "/project")
