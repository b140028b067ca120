"""Killed lanes and helper lanes."""

import numpy as np

import wavesmith
from support.shader_cases.support import (
    ACTIVE,
    FROM_RDNA3,
    LANES,
    X,
    case,
    derivative,
    floats,
    in_quads,
    only,
    runner,
    same,
)
from wavesmith import Buffer


@case()
def kill_in_a_loop(build, mcpu):
    text = """
define amdgpu_ps void @main(<4 x i32> inreg %out, float inreg %limit, float %x, i32 %lane) {
entry:
  br label %loop
loop:
  %left = phi i32 [%lane, %entry], [%fewer, %loop]
  %sum = phi float [0.0, %entry], [%more, %loop]
  %more = fadd float %sum, %x
  %stays = fcmp olt float %more, %limit
  call void @llvm.amdgcn.kill(i1 %stays)
  call void @put(<4 x i32> %out, i32 %lane, float %more)
  %fewer = sub i32 %left, 8
  %goes.on = icmp sge i32 %fewer, 0
  br i1 %goes.on, label %loop, label %end
end:
  call void @colour(float %more)
  ret void
}"""
    shader, rounds = runner(build, text), LANES // 8 + 1
    for limit in (1500.5, 0.5):
        out = np.zeros(32, np.float32)
        run, alive = shader(Buffer(out), limit, X, LANES, active=ACTIVE), ACTIVE & (X * rounds < limit)
        same(run.alive, alive)
        same(out, ACTIVE * X * np.minimum(rounds, limit // X))
        target = "mrt0" if alive.any() or mcpu in FROM_RDNA3 else "null"
        assert list(run.exports) == [target]
        same(run.exports[target][:, 0], only(alive, X * rounds))


@case()
def a_geometry_shader_is_done_though_its_lanes_die(build, mcpu):
    text = """
define amdgpu_gs void @main(<4 x i32> inreg %out, float inreg %limit, i32 inreg %wave, float %x, i32 %lane) {
  %stays = fcmp olt float %x, %limit
  call void @llvm.amdgcn.kill(i1 %stays)
  call void @put(<4 x i32> %out, i32 %lane, float %x)
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %wave)
  ret void
}"""
    shader = runner(build, text)
    for limit in (500.0, 0.0):
        out = np.zeros(32, np.float32)
        assert shader(Buffer(out), limit, 6, X, LANES).messages == ((1, 6),)
        same(out, X * (limit > X))


@case()
def kill_before_a_return(build, mcpu):
    text = """
define amdgpu_ps {i32, float} @main(i32 inreg %kept, float inreg %limit, float %x) {
entry:
  %is.large = fcmp ogt float %x, %limit
  br i1 %is.large, label %discard, label %end
discard:
  call void @llvm.amdgcn.kill(i1 false)
  br label %end
end:
  %first = insertvalue {i32, float} poison, i32 %kept, 0
  %both = insertvalue {i32, float} %first, float %x, 1
  ret {i32, float} %both
}"""
    shader = runner(build, text)
    run, alive = shader(9, 400.0, X, active=ACTIVE), ACTIVE & (X <= 400)
    assert not alive[0] and run.sgprs[0] == 9 and not run.exports
    same(run.alive, alive)
    same(floats(run)[alive], X[alive])
    run = shader(9, 0.0, X, active=ACTIVE)
    assert len(run.exports) == 1 and not run.alive.any()


@case()
def helpers_compute_but_do_not_write(build, mcpu):
    text = """
define amdgpu_ps void @main(<4 x i32> inreg %out, <4 x i32> inreg %count, float %x, i32 %lane) {
  %square = fmul float %x, %x
  %first = call float @derivative(float %square)
  call void @put(<4 x i32> %out, i32 %lane, float %first)
  %old = call i32 @llvm.amdgcn.raw.buffer.atomic.add.i32(i32 1, <4 x i32> %count, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.exp.f32(i32 1, i32 1, float %x, float poison, float poison, float poison, i1 false, i1 false)
  %sum = fadd float %first, %x
  %soft = call float @llvm.amdgcn.softwqm.f32(float %sum)
  %second = call float @derivative(float %soft)
  call void @colour(float %second)
  ret void
}"""
    out, count = np.zeros(32, np.float32), np.zeros(1, np.int32)
    run = runner(build, text)(Buffer(out), Buffer(count), X, LANES, active=ACTIVE)
    same(out, ACTIVE * derivative(X * X))
    assert count[0] == ACTIVE.sum()
    same(run.exports["mrt1"][:, 0], only(ACTIVE, X))
    same(run.exports["mrt0"][:, 0], only(ACTIVE, derivative(derivative(X * X) + X)))
    same(run.alive, ACTIVE)


@case()
def helpers_pass_values_through_lds(build, mcpu):
    text = """
define amdgpu_ps float @main(ptr addrspace(3) inreg %slots, float %x, i32 %lane) {
  %own = getelementptr float, ptr addrspace(3) %slots, i32 %lane
  %whole = call float @llvm.amdgcn.wqm.f32(float %x)
  store volatile float %whole, ptr addrspace(3) %own
  %neighbour = xor i32 %lane, 1
  %from = getelementptr float, ptr addrspace(3) %slots, i32 %neighbour
  %other = load volatile float, ptr addrspace(3) %from
  %result = call float @llvm.amdgcn.wqm.f32(float %other)
  ret float %result
}"""
    same(floats(runner(build, text)(0, X, LANES, active=ACTIVE))[ACTIVE], X[LANES ^ 1][ACTIVE])


@case()
def demoted_lanes_help(build, mcpu):
    text = """
define amdgpu_ps void @main(<4 x i32> inreg %out, float inreg %limit, float %x, i32 %lane) {
entry:
  %was.live = call i1 @llvm.amdgcn.ps.live()
  %started = select i1 %was.live, float 1000.0, float 0.0
  %before = call float @derivative(float %started)
  %is.large = fcmp ogt float %x, %limit
  br i1 %is.large, label %demote, label %end
demote:
  call void @llvm.amdgcn.wqm.demote(i1 false)
  br label %end
end:
  call void @put(<4 x i32> %out, i32 %lane, float %before)
  %is.live = call i1 @llvm.amdgcn.live.mask()
  %marked = select i1 %is.live, float %x, float -1.0
  %after = call float @derivative(float %marked)
  call void @colour(float %after)
  ret void
}"""
    shader = runner(build, text)
    for limit in (600.0, 0.0):
        out, alive = np.zeros(32, np.float32), ACTIVE & (limit >= X)
        run = shader(Buffer(out), limit, X, LANES, active=ACTIVE)
        same(run.alive, alive)
        same(out, alive * derivative(ACTIVE * 1000.0))
        same(next(iter(run.exports.values()))[:, 0], only(alive, derivative(np.where(alive, X, -1))))


@case()
def vote(build, mcpu):
    text = """
define amdgpu_ps float @main(float %x) {
  %is.small = fcmp olt float %x, 200.0
  %any = call i1 @llvm.amdgcn.wqm.vote(i1 %is.small)
  %result = select i1 %any, float 1.0, float 0.0
  ret float %result
}"""
    run = runner(build, text)(X, active=ACTIVE)
    same(floats(run)[ACTIVE], in_quads(ACTIVE & (X < 200))[ACTIVE].astype(np.float32))


@case()
def strict_quads(build, mcpu):
    text = """
define amdgpu_STAGE float @main(float %x) {
entry:
  %is.small = fcmp olt float %x, 500.0
  br i1 %is.small, label %small, label %end
small:
  %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %number = uitofp i32 %lane to float
  %other = call float @across(float %number)
  %value = call float @llvm.amdgcn.strict.wqm.f32(float %other)
  br label %end
end:
  %result = phi float [%x, %entry], [%value, %small]
  ret float %result
}"""
    for stage in ("ps", "cs"):
        run = runner(build, text.replace("STAGE", stage))(X, active=ACTIVE)
        same(floats(run)[ACTIVE], np.where(X < 500, LANES ^ 1, X)[ACTIVE])


@case()
def implicit_derivatives(build, mcpu):
    """Each level is a flat colour, its own number, and each quad steps over a different number of texels."""
    text = """
define amdgpu_ps void @main(<8 x i32> inreg %image, <4 x i32> inreg %sampler, <2 x float> %at) {
  %x = extractelement <2 x float> %at, i32 0
  %y = extractelement <2 x float> %at, i32 1
  %s = fmul float %x, 0.0625
  %t = fmul float %y, 0.0625
  %level = call float @llvm.amdgcn.image.sample.2d.f32.f32(i32 1, float %s, float %t, <8 x i32> %image,
                                                           <4 x i32> %sampler, i1 false, i32 0, i32 0)
  call void @colour(float %level)
  ret void
}"""
    levels = [np.full((16 >> level, 16 >> level, 1), level, np.float32) for level in range(5)]
    wanted = LANES // 4 % 4
    at = np.stack([LANES & 1, LANES >> 1 & 1], axis=1).astype(np.float32) * 2 ** wanted[:, None].astype(np.float32)
    image, sampler = wavesmith.Image(levels[0], mipmaps=levels[1:]), wavesmith.Sampler(mip_filter="nearest")
    run = runner(build, text)(image, sampler, at, active=ACTIVE)
    same(run.exports["mrt0"][:, 0], only(ACTIVE, wanted))
