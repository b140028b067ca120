"""Exports."""

import numpy as np

from support.shader_cases.support import ACTIVE, BEFORE_RDNA3, FROM_RDNA3, LANES, X, case, in_quads, only, runner, same


@case()
def exports(build, mcpu):
    text = """
define amdgpu_vs void @main(float %x, i32 %lane) {
  %twice = fadd float %x, %x
  %is.odd = trunc i32 %lane to i1
  br i1 %is.odd, label %odd, label %end
odd:
  call void @llvm.amdgcn.exp.i32(i32 13, i32 10, i32 poison, i32 %lane, i32 poison, i32 7, i1 false, i1 false)
  br label %end
end:
  call void @llvm.amdgcn.exp.f32(i32 12, i32 15, float %x, float %twice, float 0.0, float 1.0, i1 true, i1 false)
  ret void
}"""
    run = runner(build, text)(X, LANES, active=ACTIVE)
    assert sorted(run.exports) == ["pos0", "pos1"]
    same(run.exports["pos0"], only(ACTIVE[:, None].repeat(4, 1), np.stack([X, 2 * X, 0 * X, X / X], axis=1)))
    same(run.exports["pos1"].view(np.int32), [[None, n, None, 7] if ACTIVE[n] and n % 2 else [None] * 4 for n in LANES])


@case(*BEFORE_RDNA3)
def compressed_export(build, mcpu):
    text = """
define amdgpu_ps void @main(float %x) {
  %first = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float %x, float 2.0)
  %second = call <2 x half> @llvm.amdgcn.cvt.pkrtz(float 3.0, float %x)
  call void @llvm.amdgcn.exp.compr.v2f16(i32 1, i32 12, <2 x half> poison, <2 x half> %first, i1 false, i1 false)
  call void @llvm.amdgcn.exp.compr.v2f16(i32 0, i32 15, <2 x half> %first, <2 x half> %second, i1 true, i1 true)
  ret void
}"""
    exported = runner(build, text)(X).exports
    same(exported["mrt0"].data[:, :2].copy().view(np.float16), [[x, 2, 3, x] for x in X])
    same(
        exported["mrt1"].view(np.uint32), [[None, bits, None, None] for bits in exported["mrt0"].view(np.uint32)[:, 0]]
    )


@case(*FROM_RDNA3)
def export_of_a_row(build, mcpu):
    text = """
define amdgpu_gs void @main(i32 inreg %row, float %x) {
  call void @llvm.amdgcn.exp.row.f32(i32 12, i32 1, float %x, float poison, float poison, float poison, i1 0, i32 %row)
  call void @llvm.amdgcn.exp.row.f32(i32 12, i32 1, float 4.0, float poison, float poison, float poison, i1 1, i32 0)
  ret void
}"""
    exported = runner(build, text)(3, X).exports
    same(exported["pos0[3]"][:, 0], X)
    same(exported["pos0[0]"][:, 0], [4] * 32)


@case(*FROM_RDNA3)
def dual_source_export(build, mcpu):
    """The hardware reads the helpers' registers, though only the live lanes export."""
    text = """
define amdgpu_ps float @main(float %x) {
  %twice = fadd float %x, %x
  call void @llvm.amdgcn.exp.f32(i32 21, i32 1, float %twice, float poison, float poison, float poison, i1 0, i1 1)
  call void @llvm.amdgcn.exp.f32(i32 22, i32 1, float %twice, float poison, float poison, float poison, i1 1, i1 1)
  ret float %twice
}"""
    run, quads = runner(build, text)(X, active=ACTIVE), in_quads(ACTIVE)
    same(run.exports["dual_src_blend1"][:, 0], only(ACTIVE, 2 * X))
    assert (2 * X[quads]).tolist() in run.vgprs.view(np.float32)[quads].T.tolist()
