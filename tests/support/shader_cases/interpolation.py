"""Interpolation and parameter loads."""

import numpy as np

from support.shader_cases.support import (
    ACTIVE,
    BEFORE_RDNA3,
    FROM_RDNA3,
    PROCESSORS,
    X,
    case,
    floats,
    only,
    runner,
    same,
)

VERTICES = np.random.default_rng(2).integers(-99, 99, (2, 3, 3, 4)).astype(np.float32)  # Of three primitives.
WEIGHTS = np.random.default_rng(3).integers(0, 64, (32, 2)).astype(np.float32) / 128
NEW_PRIMITIVES = 1 << 15 + 2 | 1 << 15 + 7  # At these quads.
PRIMITIVE = np.repeat([0, 0, 1, 1, 1, 1, 1, 2], 4)
INTERPOLATE = {
    False: """
  %step = call float @llvm.amdgcn.interp.p1(float %i, i32 2, i32 1, i32 %m0)
  %value = call float @llvm.amdgcn.interp.p2(float %step, float %j, i32 2, i32 1, i32 %m0)""",
    True: """
  %parameters = call float @llvm.amdgcn.lds.param.load(i32 2, i32 1, i32 %m0)
  %step = call float @llvm.amdgcn.interp.inreg.p10(float %parameters, float %i, float %parameters)
  %value = call float @llvm.amdgcn.interp.inreg.p2(float %parameters, float %j, float %step)""",
}
BARYCENTRICS = "%i = extractelement <2 x float> %ij, i32 0\n  %j = extractelement <2 x float> %ij, i32 1"


def interpolated(vertices):
    first, second, third = vertices[PRIMITIVE].astype(np.float64).T
    return first + WEIGHTS[:, 0] * (second - first) + WEIGHTS[:, 1] * (third - first)


@case()
def interpolation(build, mcpu):
    text = f"""
define amdgpu_ps void @main(i32 inreg %m0, <2 x float> %ij) {{
  {BARYCENTRICS}{INTERPOLATE[mcpu in FROM_RDNA3]}
  call void @colour(float %value)
  ret void
}}"""
    run = runner(build, text)(NEW_PRIMITIVES, WEIGHTS, attributes=VERTICES, active=ACTIVE)
    same(run.exports["mrt0"][:, 0], only(ACTIVE, interpolated(VERTICES[1, :, :, 2])))
    same(run.alive, ACTIVE)


@case()
def interpolation_on_one_side_of_a_branch(build, mcpu):
    text = f"""
define amdgpu_ps void @main(i32 inreg %m0, <2 x float> %ij, float %x) {{
entry:
  {BARYCENTRICS}
  %is.small = fcmp olt float %x, 500.0
  br i1 %is.small, label %small, label %end
small:{INTERPOLATE[mcpu in FROM_RDNA3]}
  br label %end
end:
  %result = phi float [%x, %entry], [%value, %small]
  call void @colour(float %result)
  ret void
}}"""
    run = runner(build, text)(NEW_PRIMITIVES, WEIGHTS, X, attributes=VERTICES, active=ACTIVE)
    same(run.exports["mrt0"][:, 0], only(ACTIVE, np.where(X < 500, interpolated(VERTICES[1, :, :, 2]), X)))


@case(*BEFORE_RDNA3)
def parameters(build, mcpu):
    text = """
define amdgpu_ps void @main(i32 inreg %m0) {
  %p10 = call float @llvm.amdgcn.interp.mov(i32 0, i32 3, i32 0, i32 %m0)
  %p20 = call float @llvm.amdgcn.interp.mov(i32 1, i32 3, i32 0, i32 %m0)
  %p0 = call float @llvm.amdgcn.interp.mov(i32 2, i32 3, i32 0, i32 %m0)
  %flat = call float @llvm.amdgcn.interp.mov(i32 2, i32 0, i32 1, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %p0, float %p10, float %p20, float %flat, i1 true, i1 true)
  ret void
}"""
    run = runner(build, text)(NEW_PRIMITIVES, attributes=VERTICES, active=np.ones(32, bool))
    same(run.exports["mrt0"], [[a, b - a, c - a, VERTICES[1, 0, 0, 0]] for a, b, c in VERTICES[0, PRIMITIVE, :, 3]])


@case(*FROM_RDNA3)
def flat_parameter_in_a_branch(build, mcpu):
    text = """
define amdgpu_ps float @main(i32 inreg %m0, float %x) {
entry:
  %is.small = fcmp olt float %x, 500.0
  br i1 %is.small, label %small, label %end
small:
  %parameters = call float @llvm.amdgcn.lds.param.load(i32 3, i32 0, i32 %m0)
  %first = call float @llvm.amdgcn.update.dpp.f32(float poison, float %parameters, i32 0, i32 15, i32 15, i1 true)
  %value = call float @llvm.amdgcn.strict.wqm.f32(float %first)
  br label %end
end:
  %result = phi float [%x, %entry], [%value, %small]
  ret float %result
}"""
    run = runner(build, text)(NEW_PRIMITIVES, X, attributes=VERTICES, active=ACTIVE)
    same(floats(run)[ACTIVE], np.where(X < 500, VERTICES[0, PRIMITIVE, 0, 3], X)[ACTIVE])


@case(*FROM_RDNA3)
def direct_load(build, mcpu):
    text = """
define amdgpu_ps float @main(ptr addrspace(3) inreg %at, i32 inreg %value) {
  store volatile i32 %value, ptr addrspace(3) %at
  %address = ptrtoint ptr addrspace(3) %at to i32
  %signed.short = or i32 %address, 327680
  %loaded = call float @llvm.amdgcn.lds.direct.load.f32(i32 %signed.short)
  ret float %loaded
}"""
    assert runner(build, text)(24, 0x1234_8765, active=ACTIVE).vgprs[5, 0] == 0xFFFF_8765


def _towards_zero(exact):
    nearest = exact.astype(np.float16)
    return np.where(abs(nearest) > abs(exact), np.nextafter(nearest, np.float16(0)), nearest)


@case(*PROCESSORS[1:])
def interpolation_of_halves(build, mcpu):
    old = """
  %step = call float @llvm.amdgcn.interp.p1.f16(float %i, i32 1, i32 0, i1 HIGH, i32 %m0)
  %value = call half @llvm.amdgcn.interp.p2.f16(float %step, float %j, i32 1, i32 0, i1 HIGH, i32 %m0)"""
    new = """
  %parameters = call float @llvm.amdgcn.lds.param.load(i32 1, i32 0, i32 %m0)
  %step = call float @llvm.amdgcn.interp.{}.f16(float %parameters, float %i, float %parameters, i1 HIGH)
  %value = call half @llvm.amdgcn.interp.{}.f16(float %parameters, float %j, float %step, i1 HIGH)"""
    forms = [(old, _towards_zero)]
    if mcpu in FROM_RDNA3:
        forms = [(new.format("inreg.p10", "inreg.p2"), np.float16), (new.format("p10.rtz", "p2.rtz"), _towards_zero)]
    halves = np.stack(VERTICES, axis=-1).astype(np.float16)
    for (steps, rounded), high in ((form, high) for form in forms for high in (0, 1)):
        text = f"""
define amdgpu_ps half @main(i32 inreg %m0, <2 x float> %ij) {{
  {BARYCENTRICS}{steps.replace("HIGH", str(high))}
  %result = fmul half %value, 0xH3555
  ret half %result
}}"""
        run = runner(build, text)(NEW_PRIMITIVES, WEIGHTS, attributes=[halves])
        expected = rounded(interpolated(halves[:, :, 1, high])) * np.uint16(0x3555).view(np.float16)
        same(run.vgprs[:, 0].astype(np.uint16).view(np.float16), expected)
