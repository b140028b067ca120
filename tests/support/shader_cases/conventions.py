"""Arguments, results, memory and messages."""

import numpy as np

from support.shader_cases.support import FROM_RDNA3, LANES, TRIPLES, X, case, floats, runner, same
from wavesmith import Buffer, Pointer


@case()
def arguments_and_results(build, mcpu):
    text = """
define amdgpu_STAGE <{i32, float, i64, <2 x float>}> @main(i32 inreg %a, float %x, i64 inreg %b, <2 x float> %y,
                                                           float inreg %scale) {
  %wide = zext i32 %a to i64
  %sum = add i64 %wide, %b
  %scaled = fmul float %x, %scale
  %swapped = shufflevector <2 x float> %y, <2 x float> poison, <2 x i32> <i32 1, i32 0>
  %r0 = insertvalue <{i32, float, i64, <2 x float>}> poison, i32 7, 0
  %r1 = insertvalue <{i32, float, i64, <2 x float>}> %r0, float %scaled, 1
  %r2 = insertvalue <{i32, float, i64, <2 x float>}> %r1, i64 %sum, 2
  %r3 = insertvalue <{i32, float, i64, <2 x float>}> %r2, <2 x float> %swapped, 3
  ret <{i32, float, i64, <2 x float>}> %r3
}"""
    y = np.stack([X + 1, X + 2], axis=1)
    stages = ("ps", "vs", "cs", "gs", "es", "hs", "ls") if mcpu == "gfx803" else ("ps", "vs", "cs")
    for stage, triple in zip(stages, TRIPLES * 3, strict=False):
        run = runner(build, text.replace("STAGE", stage), triple)(5, X, np.uint64(0x3_FFFF_FFFE), y, 0.5)
        same(run.sgprs[:3], [7, 3, 4])
        same(run.vgprs[:, :3].view(np.float32), np.stack([X / 2, X + 2, X + 1], axis=1))


@case()
def pixel_inputs_that_go_unused_take_no_registers(build, mcpu):
    text = """
define amdgpu_ps float @main(<2 x float> %sample, <2 x float> %centre, <2 x float> %centroid, <3 x float> %pull,
    <2 x float> %linear, <2 x float> %b, <2 x float> %c, float %stipple, float %x, float %y) "InitialPSInputAddr"="N" {
  %difference = fsub float %y, %x
  ret float %difference
}"""
    pair, triple = np.zeros((32, 2), np.float32), np.zeros((32, 3), np.float32)
    for reserved in ("0", "26"):
        run = runner(build, text.replace('"N"', f'"{reserved}"'))(
            pair, pair, pair, triple, pair, pair, pair, X, X, 3 * X
        )
        same(floats(run), 2 * X)


@case()
def scratch_and_lds(build, mcpu):
    text = """
@shared = addrspace(3) global [64 x float] poison, align 16
define amdgpu_STAGE float @main(i32 inreg %table, i32 inreg %a, i32 inreg %b, i32 inreg %c, i32 inreg %d, i32 inreg %e,
                                i32 inreg %f, i32 inreg %g, i32 inreg %merged.table, i32 %lane, float %x) {
  %array = alloca [40 x float], addrspace(5)
  %index = add i32 %lane, %b
  %own = getelementptr float, ptr addrspace(5) %array, i32 %index
  store volatile float %x, ptr addrspace(5) %own
  %back = load volatile float, ptr addrspace(5) %own
  %to = getelementptr float, ptr addrspace(3) @shared, i32 %lane
  store volatile float %back, ptr addrspace(3) %to
  %neighbour = xor i32 %lane, 1
  %from = getelementptr float, ptr addrspace(3) @shared, i32 %neighbour
  %result = load volatile float, ptr addrspace(3) %from
  ret float %result
}"""
    for triple in TRIPLES:
        for stage in ("ps", "cs", "gs") if mcpu in ("gfx900", "gfx1030") else ("cs",):
            run = runner(build, text.replace("STAGE", stage), triple)(0, 0, 3, 0, 0, 0, 0, 0, 0, LANES, X)
            same(floats(run), X[LANES ^ 1])


@case()
def pointers_and_tables(build, mcpu):
    text = """
define amdgpu_cs void @main(ptr addrspace(4) inreg %table, ptr addrspace(1) %own, i32 %lane) {
  %buffer = load <4 x i32>, ptr addrspace(4) %table
  %at = getelementptr i8, ptr addrspace(4) %table, i32 16
  %scale = load float, ptr addrspace(4) %at
  %x = load float, ptr addrspace(1) %own
  %scaled = fmul float %x, %scale
  call void @put(<4 x i32> %buffer, i32 %lane, float %scaled)
  ret void
}"""
    out = np.zeros(20, np.float32)
    runner(build, text)(Pointer([Buffer(out), 2.0]), Pointer(X, 4 * LANES[::-1]), LANES)
    same(out, 2 * X[::-1][:20])


@case()
def short_pointers(build, mcpu):
    text = """
define amdgpu_vs float @main(ptr addrspace(6) inreg %table, ptr addrspace(6) inreg %scales, i32 %lane)
    "amdgpu-32bit-address-high-bits"="HIGH" {
  %buffer = load <4 x i32>, ptr addrspace(6) %table
  %at = getelementptr inbounds float, ptr addrspace(6) %scales, i32 3
  %scale = load float, ptr addrspace(6) %at
  %x = call float @llvm.amdgcn.struct.buffer.load.format.f32(<4 x i32> %buffer, i32 %lane, i32 0, i32 0, i32 0)
  %scaled = fmul float %x, %scale
  ret float %scaled
}"""
    for high in (0, 0xFFFF8000):
        table, scales = Pointer([Buffer(X, stride=8)], high=high), Pointer(X, high=high)
        run = runner(build, text.replace("HIGH", hex(high)))(table, scales, LANES)
        same(floats(run), [*X[::2] * X[3], *[0] * 16])


@case()
def relocated_constant(build, mcpu):
    text = """
define amdgpu_vs i32 @main(i32 inreg %x) {
  %value = call i32 @llvm.amdgcn.reloc.constant(metadata !0)
  %sum = add i32 %value, %x
  ret i32 %sum
}
!0 = !{!"doff_0_0_b"}"""
    for triple in TRIPLES[1:]:
        assert runner(build, text, triple)(4, symbols={"doff_0_0_b": 0x12340}).sgprs[0] == 0x12344


@case()
def first_lanes(build, mcpu):
    text = """
define amdgpu_gs void @main(<4 x i32> inreg %out, i32 inreg %counts, i32 %lane) {
  call void @llvm.amdgcn.INIT
  call void @put(<4 x i32> %out, i32 %lane, float 1.0)
  ret void
}"""
    size = 32 if mcpu.startswith("gfx1") else 64
    lanes, from_input = np.arange(size, dtype=np.int32), "init.exec.from.input(i32 %counts, i32 8)"
    for call, count, expected in (
        ("init.exec(i64 74565)", 0, 74565 >> lanes.astype(np.int64) & 1),
        *((from_input, count, lanes < count) for count in (0, 5, size)),
    ):
        out = np.zeros(size, np.float32)
        runner(build, text.replace("INIT", call))(Buffer(out), count << 8 | 0x80FF, lanes, active=lanes == 1)
        same(out, expected.astype(np.float32))


@case()
def messages(build, mcpu):
    text = """
define amdgpu_gs i32 @main(i32 inreg %payload, i32 %lane) {
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %payload)
  %is.far = icmp ugt i32 %lane, 99
  br i1 %is.far, label %never, label %end
never:
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 2)
  br label %end
end:
  call void @llvm.amdgcn.s.sendmsghalt(i32 1, i32 3)
  ret i32 0
}"""
    assert runner(build, text)(77, LANES).messages == ((1, 77), (1, 3))


@case(*FROM_RDNA3)
def message_with_an_answer(build, mcpu):
    text = """
define amdgpu_cs i32 @main() {
  %before = call i64 @llvm.amdgcn.s.sendmsg.rtn.i64(i32 131)
  call void @llvm.amdgcn.s.nop(i16 0)
  %after = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 131)
  %low = trunc i64 %before to i32
  %passed = sub i32 %after, %low
  ret i32 %passed
}"""
    assert 2 <= runner(build, text)().sgprs[0] <= 6
