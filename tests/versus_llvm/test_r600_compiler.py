"""wavesmith's R600 code beside llc's, and OpenCL through clang and libclc."""

import numpy as np
import pytest

import wavesmith
from tools import llvm_tools

SHADER = """
define amdgpu_ps void @main(<4 x float> inreg %a, <4 x float> inreg %b) {
  %cube = call <4 x float> @llvm.r600.cube(<4 x float> %a)
  %dot = call float @llvm.r600.dot4(<4 x float> %cube, <4 x float> %b)
  call void @llvm.r600.kill(float %dot)
  %texel = call <4 x float> @llvm.r600.tex(<4 x float> %b, i32 2, i32 -2, i32 0, i32 1, i32 2, i32 1, i32 0, i32 1, i32 1)
  call void @llvm.r600.store.swizzle(<4 x float> %cube, i32 0, i32 0)
  call void @llvm.r600.store.swizzle(<4 x float> %texel, i32 1, i32 0)
  ret void
}"""  # noqa: E501


@pytest.mark.parametrize("chip", ["r600", "rv770", "cypress", "cayman"])
def test_the_shader_intrinsics_mean_what_they_do_to_llc(chip, tmp_path):
    (source := tmp_path / "shader.ll").write_text(SHADER)
    rng = np.random.default_rng(0)
    inputs = list(rng.uniform(-1, 4, (2, 64, 4)).astype(np.float32))
    bound = {"textures": {1: wavesmith.Image(rng.random((8, 8, 4), np.float32))}, "samplers": {2: wavesmith.Sampler()}}
    ours, theirs = (
        wavesmith.emulate_shader(code, "main", inputs, **bound)
        for code in (wavesmith.compile(source, mcpu=chip), wavesmith.load(llvm_tools.llc(source, chip)))
    )
    np.testing.assert_array_equal(ours.alive, theirs.alive)
    for target in ("mrt0", "mrt1"):
        np.testing.assert_array_equal(ours.exports[target].filled(-9), theirs.exports[target].filled(-9))


@pytest.mark.parametrize("chip", ["cypress", "cayman", "redwood"])
def test_opencl_gets_its_functions_from_libclc(chip, tmp_path, monkeypatch):
    monkeypatch.setenv("WAVESMITH_CLANG", "clang-22")
    (source := tmp_path / "sine.cl").write_text(
        "kernel void sine(global float *x) { x[get_global_id(0)] = sin(x[get_global_id(0)]); }"
    )
    x = np.geomspace(1e-3, 1e30, 128, dtype=np.float32)
    expected = np.sin(x.astype(np.float64))
    wavesmith.emulate(wavesmith.compile(source, mcpu=chip), "sine", [x], global_size=(128,), local_size=(64,))
    np.testing.assert_allclose(x, expected, rtol=2**-21)
    with pytest.raises(wavesmith.CompileError, match="needs libclc"):
        wavesmith.compile(source, mcpu=chip, clang_args=[f"--rocm-device-lib-path={tmp_path}"])
