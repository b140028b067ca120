"""Compare a GPU with the emulator, on kernels that between them use most parts of the compiler."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np

import wavesmith
from wavesmith.codeobject.metadata import parse_target_id
from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.integrations.hip.launch import launch

_KERNELS: Final = Path(__file__).with_name("selftest.ll")
_SIZES: Final[dict[str, Any]] = {"global_size": (1024,), "local_size": (256,)}
_WORDS: Final = 1024 * 8  # Each kernel takes `out` and `in`, with eight dwords for each work-item.
_APPROXIMATE_ULPS: Final = 4
_FEW_VGPRS: Final = 48
# An intrinsic, the type of its factors, that of its sums, and its further arguments.
_MFMA: Final = ("mfma.f32.16x16x16f16", "<4 x half>", "<4 x float>", ", i32 0, i32 0, i32 0")
_WMMA: Final = ("wmma.f32.16x16x16.f16", "<8 x half>", "<8 x float>", "")
_REPEATED_WMMA: Final = ("wmma.f32.16x16x16.f16", "<16 x half>", "<8 x float>", "")


class Outcome(NamedTuple):
    name: str
    problem: str  # Empty if the two agree.


def compare_with_emulator(target_id: str, device: int) -> Iterator[Outcome]:
    source = np.random.default_rng(0).integers(0, 1 << 32, _WORDS, np.uint32)
    for setting, code in _builds(target_id):
        for kernel in code.kernels:
            expected, actual = np.zeros((2, _WORDS), np.uint32)
            try:
                wavesmith.emulate(code, kernel, [expected, source.copy()], **_SIZES)
                launch(code, kernel, [actual, source.copy()], device=device, **_SIZES)
                problem = _difference(actual, expected, _APPROXIMATE_ULPS if kernel == "approximations" else 0)
            except wavesmith.Error as error:
                problem = str(error)
            yield Outcome(f"{kernel}{setting}", problem)


def _builds(target_id: str) -> Iterator[tuple[str, wavesmith.CodeObject]]:
    processor = parse_target_id(target_id).processor
    yield "", wavesmith.compile(_KERNELS, mcpu=target_id)
    if processor.matrix_passes:
        product = _MFMA if processor.has_agprs else _REPEATED_WMMA if processor.has_repeated_wmma_inputs else _WMMA
        yield "", wavesmith.compile(_matrix_kernel(*product), mcpu=target_id)
    yield ", -O0, few VGPRs", wavesmith.compile(_KERNELS, mcpu=target_id, max_vgprs=_FEW_VGPRS, opt_level=0)
    for size in processor.wave_sizes[1:]:
        yield f", wave{size}", wavesmith.compile(_KERNELS, mcpu=target_id, wave_size=size)


def _matrix_kernel(intrinsic: str, factor: str, total: str, modifiers: str) -> str:
    """The factors are small whole numbers, so the sums are exact. RDNA3 wants the same ones in every 16 lanes."""
    small = factor.replace("half", "i8")
    return f"""
define amdgpu_kernel void @matrix(ptr addrspace(1) %out, ptr addrspace(1) %in) {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %row = and i32 %lane, 15
  %a.at = getelementptr <8 x i32>, ptr addrspace(1) %in, i32 %row
  %b.at = getelementptr i8, ptr addrspace(1) %a.at, i32 16
  %a.bytes = load {small}, ptr addrspace(1) %a.at
  %b.bytes = load {small}, ptr addrspace(1) %b.at
  %a = sitofp {small} %a.bytes to {factor}
  %b = sitofp {small} %b.bytes to {factor}
  %once = call {total} @llvm.amdgcn.{intrinsic}({factor} %a, {factor} %b, {total} zeroinitializer{modifiers})
  %twice = call {total} @llvm.amdgcn.{intrinsic}({factor} %b, {factor} %a, {total} %once{modifiers})
  %to = getelementptr <8 x i32>, ptr addrspace(1) %out, i32 %lane
  store {total} %twice, ptr addrspace(1) %to
  ret void
}}"""


def _difference(actual: Array, expected: Array, ulps: int) -> str:
    wrong = np.flatnonzero(np.abs(actual.astype(np.int64) - expected) > ulps)
    if not len(wrong):
        return ""
    first = int(wrong[0])
    values = f"the GPU has {int(actual[first]):#010x} and the emulator {int(expected[first]):#010x}"
    return f"{len(wrong)} of {len(actual)} dwords differ; at {first}, {values}"
