"""The list of cases, and what they share."""

import re

import numpy as np

import wavesmith

PROCESSORS = ("gfx600", "gfx803", "gfx810", "gfx900", "gfx1030", "gfx1100", "gfx1201")
BEFORE_RDNA3, FROM_RDNA3, WITH_GDS = PROCESSORS[:5], PROCESSORS[5:], PROCESSORS[:6]
TRIPLES = ("amdgcn-mesa-mesa3d", "amdgcn--", "amdgcn-amd-amdpal")
LANES = np.arange(32, dtype=np.int32)
X = np.random.default_rng(1).integers(1, 1000, 32).astype(np.float32)
ACTIVE = np.array([each == "1" for each in "1111 0100 0000 1011 0001 1111 0000 1010".replace(" ", "")])
ACROSS = 0x80B1  # The swizzle that exchanges the neighbours in a quad.
CASES = []

LIBRARY = f"""
define internal float @across(float %x) alwaysinline convergent {{
  %bits = bitcast float %x to i32
  %moved = call i32 @llvm.amdgcn.ds.swizzle(i32 %bits, i32 {ACROSS})
  %other = bitcast i32 %moved to float
  ret float %other
}}
define internal float @derivative(float %x) alwaysinline convergent {{
  %other = call float @across(float %x)
  %difference = fsub float %other, %x
  %whole = call float @llvm.amdgcn.wqm.f32(float %difference)
  ret float %whole
}}
define internal void @put(<4 x i32> %buffer, i32 %index, float %x) alwaysinline {{
  %offset = shl i32 %index, 2
  call void @llvm.amdgcn.raw.buffer.store.f32(float %x, <4 x i32> %buffer, i32 %offset, i32 0, i32 0)
  ret void
}}
define internal void @colour(float %x) alwaysinline {{
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %x, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}}
"""


def case(*processors):
    def add(function):
        CASES.extend((function, mcpu) for mcpu in processors or PROCESSORS)
        return function

    return add


def case_name(value):
    return getattr(value, "__name__", value)


def runner(build, text, triple=TRIPLES[0]):
    """Runs the shader @main."""
    library = LIBRARY if re.search("@(across|derivative|put|colour)", text) else ""
    code = build(f'target triple = "{triple}"\n{text}\n{library}')
    return lambda *inputs, **options: wavesmith.emulate_shader(code, "main", inputs, **options)


def same(actual, expected):
    """With None where nothing may have been exported."""
    assert np.ma.asarray(actual).tolist() == np.ma.asarray(expected).tolist()


def only(lanes, values):
    return np.ma.MaskedArray(values, ~lanes)


def floats(run, register=0):
    return run.vgprs[:, register].view(np.float32)


def derivative(values):
    return values[LANES ^ 1] - values


def in_quads(lanes):
    return lanes.reshape(-1, 4).any(axis=1).repeat(4)
