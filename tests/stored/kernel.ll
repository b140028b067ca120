; Each lane reverses a row of 32 numbers, and adds to the one that is then first.
define amdgpu_kernel void @reverse(ptr addrspace(1) %rows, i32 %addend) !dbg !105 {
  %lane = call i32 @llvm.amdgcn.workitem.id.x(), !dbg !106
  %row = getelementptr <32 x i32>, ptr addrspace(1) %rows, i32 %lane, !dbg !106
  %old = load volatile <32 x i32>, ptr addrspace(1) %row, !dbg !107
  %reversed = shufflevector <32 x i32> %old, <32 x i32> poison, <32 x i32> <i32 31, i32 30, i32 29, i32 28, i32 27, i32 26, i32 25, i32 24, i32 23, i32 22, i32 21, i32 20, i32 19, i32 18, i32 17, i32 16, i32 15, i32 14, i32 13, i32 12, i32 11, i32 10, i32 9, i32 8, i32 7, i32 6, i32 5, i32 4, i32 3, i32 2, i32 1, i32 0>, !dbg !109
  %first = extractelement <32 x i32> %reversed, i32 0, !dbg !109
  %sum = add i32 %first, %addend, !dbg !109
  %new = insertelement <32 x i32> %reversed, i32 %sum, i32 0, !dbg !109
  store volatile <32 x i32> %new, ptr addrspace(1) %row, !dbg !110
  ret void, !dbg !111
}

!llvm.dbg.cu = !{!101}
!llvm.module.flags = !{!102}
!100 = !DIFile(filename: "\72\65\76\65\72\73\65\2E\63\6C", directory: "")
!101 = distinct !DICompileUnit(language: DW_LANG_C, file: !100, emissionKind: LineTablesOnly)
!102 = !{i32 2, !"Debug Info Version", i32 3}
!103 = !DISubroutineType(types: !{})
!104 = distinct !DISubprogram(name: "helper", file: !100, line: 1, type: !103, spFlags: DISPFlagDefinition, unit: !101)
!105 = distinct !DISubprogram(name: "reverse", file: !100, line: 2, type: !103, spFlags: DISPFlagDefinition, unit: !101)
!106 = distinct !DILocation(line: 3, column: 3, scope: !105)
!107 = distinct !DILocation(line: 4, column: 3, scope: !105)
!108 = distinct !DILocation(line: 5, column: 3, scope: !105)
!109 = distinct !DILocation(line: 1, column: 3, scope: !104, inlinedAt: !108)
!110 = distinct !DILocation(line: 6, column: 3, scope: !105)
!111 = distinct !DILocation(line: 7, column: 3, scope: !105)
