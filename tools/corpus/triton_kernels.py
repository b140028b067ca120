"""Compile five Triton kernels ahead of time for AMD GPUs; needs no GPU and no torch.

usage: python -m tools.corpus.triton_kernels --mcpu gfx942 --out DIR    (needs triton 3.9)

Writes NAME.llir (the 'llir' stage, verbatim), NAME.ll (the same in LLVM 22 syntax),
NAME.triton.s (Triton's own assembly), NAME.triton.hsaco and stats.json (CPU seconds
per stage, launch metadata).
"""

import argparse
import json
import os
import re
import struct
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

Stage = Callable[[Any, dict[str, Any]], Any]


@triton.jit
def vector_add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(out + i, tl.load(x + i, mask=live) + tl.load(y + i, mask=live), mask=live)


@triton.jit
def softmax(x, out, n, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * n + col
    row = tl.load(x + at, mask=col < n, other=-float("inf"))
    e = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + at, e / tl.sum(e, axis=0), mask=col < n)


@triton.jit
def layernorm(x, weight, bias, out, n, eps, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    live = col < n
    at = tl.program_id(0) * n + col
    row = tl.load(x + at, mask=live, other=0.0).to(tl.float32)
    centred = tl.where(live, row - tl.sum(row, axis=0) / n, 0.0)
    rstd = 1 / tl.sqrt(tl.sum(centred * centred, axis=0) / n + eps)
    y = centred * rstd * tl.load(weight + col, mask=live) + tl.load(bias + col, mask=live)
    tl.store(out + at, y, mask=live)


@triton.jit
def matmul(a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    cols = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for k0 in range(0, k, BK):
        ks = k0 + tl.arange(0, BK)
        lhs = tl.load(a + rows * k + ks[None, :], mask=(rows < m) & (ks[None, :] < k), other=0.0)
        rhs = tl.load(b + ks[:, None] * n + cols, mask=(ks[:, None] < k) & (cols < n), other=0.0)
        acc = tl.dot(lhs, rhs, acc)
    tl.store(c + rows * n + cols, acc.to(tl.float16), mask=(rows < m) & (cols < n))


@triton.jit
def flash_attention(q, k, v, out, n, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    """Non-causal forward pass; n must be a multiple of BM and BN."""
    head = tl.program_id(1) * n * D
    d = tl.arange(0, D)
    at = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + d[None, :]
    query = tl.load(q + at)
    peak = tl.full((BM,), -float("inf"), dtype=tl.float32)
    total = tl.zeros((BM,), dtype=tl.float32)
    acc = tl.zeros((BM, D), dtype=tl.float32)
    for n0 in range(0, n, BN):
        keys = n0 + tl.arange(0, BN)
        s = tl.dot(query, tl.load(k + head + keys[None, :] * D + d[:, None])) * (scale * 1.44269504)
        new_peak = tl.maximum(peak, tl.max(s, axis=1))
        p = tl.exp2(s - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(p, axis=1)
        value = tl.load(v + head + keys[:, None] * D + d[None, :])
        acc = tl.dot(p.to(tl.float16), value, acc * decay[:, None])
        peak = new_peak
    tl.store(out + at, (acc / total[:, None]).to(tl.float16))


@dataclass(frozen=True)
class Kernel:
    function: Any
    types: list[str]
    constants: dict[str, int]

    def source(self) -> ASTSource:
        """Specialise as the JIT does for 16-aligned arguments and tensors under 2 GiB."""
        types = self.types + ["constexpr"] * len(self.constants)
        aligned = ["tt.divisibility", 16]
        attrs = {
            (i,): [aligned, ["tt.pointer_range", 32]] if ty.startswith("*") else [aligned]
            for i, ty in enumerate(self.types)
            if ty != "fp32"
        }
        signature = dict(zip(self.function.arg_names, types, strict=True))
        return ASTSource(self.function, signature, self.constants, attrs)


KERNELS = [
    Kernel(vector_add, ["*fp32"] * 3 + ["i32"], {"BLOCK": 1024}),
    Kernel(softmax, ["*fp32"] * 2 + ["i32"], {"BLOCK": 1024}),
    Kernel(layernorm, ["*fp16"] * 4 + ["i32", "fp32"], {"BLOCK": 1024}),
    Kernel(matmul, ["*fp16"] * 3 + ["i32"] * 3, {"BM": 128, "BN": 128, "BK": 32}),
    Kernel(flash_attention, ["*fp16"] * 4 + ["i32", "fp32"], {"BM": 128, "BN": 64, "D": 64}),
]


class StageTimer:
    """An add_stages_inspection_hook. A new back end would replace stages the same way."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def __call__(self, backend: Any = None, stages: dict[str, Stage] | None = None, *_: Any) -> tuple[str, str]:
        if stages is not None:  # Called without arguments, the hook only supplies a cache key.
            stages.update({name: self.timed(name, stage) for name, stage in stages.items()})
        return "stage-timer", "stage-timer"

    def timed(self, name: str, stage: Stage) -> Stage:
        def run(source: Any, metadata: dict[str, Any]) -> Any:
            start = time.process_time()
            result = stage(source, metadata)
            self.seconds[name] = time.process_time() - start
            return result

        return run


def to_llvm22(ir: str) -> str:
    """Respell what these kernels use of LLVM 24's syntax; not a general converter."""

    def widen(match: re.Match[str]) -> str:
        (value,) = struct.unpack(">f", bytes.fromhex(match[1]))
        return "0x" + struct.pack(">d", value).hex().upper()

    ir = re.sub(r"\bf0x([0-9A-F]{8})\b", widen, ir)
    ir = ir.replace(" -inf", " 0xFFF0000000000000")
    ir = re.sub(r'"uniform-work-group-size"(?!=)', '"uniform-work-group-size"="true"', ir)
    return re.sub(r'target triple = ".*"', 'target triple = "amdgcn-amd-amdhsa"', ir)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcpu", default="gfx1100")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    target = GPUTarget("hip", args.mcpu, 64 if args.mcpu.startswith("gfx9") else 32)
    timer = StageTimer()
    knobs.runtime.add_stages_inspection_hook = timer
    stats = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1")
        triton.compile(KERNELS[0].source(), target=target)  # Keep one-off start-up out of the timings.
        for kernel in KERNELS:
            start = time.process_time()
            compiled = triton.compile(kernel.source(), target=target)
            total = time.process_time() - start
            name = compiled.name
            (args.out / f"{name}.llir").write_text(compiled.asm["llir"])
            (args.out / f"{name}.ll").write_text(to_llvm22(compiled.asm["llir"]))
            (args.out / f"{name}.triton.s").write_text(compiled.asm["amdgcn"])
            (args.out / f"{name}.triton.hsaco").write_bytes(compiled.asm["hsaco"])
            stats[name] = {
                "cpu_seconds": {**timer.seconds, "total": total},
                "lds_bytes": compiled.metadata.shared,
                "num_warps": compiled.metadata.num_warps,
            }
            share = (timer.seconds["amdgcn"] + timer.seconds["hsaco"]) / total
            print(f"{name}: {total * 1000:.0f} ms, {share:.0%} of it llir -> amdgcn -> hsaco")
    (args.out / "stats.json").write_text(json.dumps(stats, indent=1) + "\n")


if __name__ == "__main__":
    main()
