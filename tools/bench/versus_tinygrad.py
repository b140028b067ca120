"""Compile time and executed instructions beside tinygrad's own LLVM pipeline, on the kernels of some small workloads.

usage: python -m tools.bench.versus_tinygrad --mcpu gfx1100
       [--save FOLDER]    (needs tinygrad, and LLVM_PATH set to a libLLVM)

Both compilers' code runs on the emulator, on the same inputs, and the results must agree.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from tinygrad import Context, Tensor, dtypes, nn
from tinygrad.runtime.support.compiler_llvm import AMDLLVMCompiler

import wavesmith
from tools.command_line import make_parser
from wavesmith.integrations.tinygrad import device, emulate, renderer

RANDOM = np.random.default_rng(0)


def tensor(*shape: int) -> Any:
    return Tensor(RANDOM.standard_normal(shape).astype(np.float32))


def training_step() -> Any:
    first, second = tensor(48, 64), tensor(64, 10)
    loss = ((tensor(32, 48) @ first).relu() @ second).sparse_categorical_crossentropy(Tensor.arange(32) % 10)
    return Tensor.cat(*(gradient.flatten() for gradient in loss.gradient(first, second)))


WORKLOADS: dict[str, Callable[[], Any]] = {
    "elementwise": lambda: (tensor(45, 65) * tensor(45, 65) + 1).gelu(),
    "transcendental": lambda: tensor(45, 65).sin() + tensor(45, 65).abs().log(),
    "sum": lambda: tensor(64, 256).sum(),
    "argmax": lambda: tensor(40, 100).argmax(axis=1),
    "cumsum": lambda: tensor(4, 100).cumsum(axis=1),
    "softmax": lambda: tensor(32, 200).softmax(),
    "layernorm": lambda: tensor(16, 384).layernorm(),
    "matmul": lambda: tensor(64, 96) @ tensor(96, 64),
    "odd matmul": lambda: tensor(25, 51) @ tensor(51, 35),
    "half matmul": lambda: tensor(64, 64).half().realize() @ tensor(64, 64).half().realize(),
    "convolution": lambda: tensor(2, 4, 16, 16).conv2d(tensor(8, 4, 3, 3), padding=1).relu(),
    "pooling": lambda: tensor(2, 4, 17, 17).max_pool2d(3, stride=2, padding=1),
    "attention": lambda: tensor(2, 32, 16).scaled_dot_product_attention(tensor(2, 32, 16), tensor(2, 32, 16)),
    "gather": lambda: tensor(50, 16)[Tensor(RANDOM.integers(0, 50, 30, np.int32))],
    "padding": lambda: tensor(9, 21).pad(((2, 3), (1, 4))).T.contiguous(),
    "integers": lambda: (tensor(500) * 999).cast(dtypes.int) // 7 % 13,
    "random": lambda: Tensor.rand(1000),
    "sort": lambda: tensor(4, 16).sort()[0],
    "batchnorm": lambda: nn.BatchNorm(8)(tensor(4, 8, 6, 6)),
    "training": training_step,
}


class Row(NamedTuple):
    name: str
    seconds: tuple[float, float]  # wavesmith's, then LLVM's.
    instructions: tuple[int, int]


def timed(compiler: Any, ir: str) -> tuple[float, bytes]:
    times = []
    for _ in range(3):
        start = time.process_time()
        binary = compiler.compile(ir)
        times.append(time.process_time() - start)
    return min(times), binary


def measure(mcpu: str, save: Path | None) -> list[Row]:
    ours, theirs = renderer.WavesmithCompiler(mcpu), AMDLLVMCompiler(mcpu)
    sources: dict[bytes, str] = {}
    rows: dict[str, Row] = {}
    launch = device.EmulatedProgram.__call__

    def compile_and_note(_: Any, ir: str) -> bytes:
        binary = ours.compile(ir)
        sources[binary] = ir
        return binary

    def launch_both(program: Any, *buffers: memoryview, **sizes: Any) -> float:
        ir, (name,) = sources[bytes(program.code)], program.code.kernels
        (our_time, _), (their_time, binary) = timed(ours, ir), timed(theirs, ir)
        rival = device.EmulatedProgram.__new__(device.EmulatedProgram)
        rival.code, copies = wavesmith.load(binary), [memoryview(bytearray(buffer)) for buffer in buffers]
        launch(rival, *copies, **sizes)
        elapsed = launch(program, *buffers, **sizes)
        if copies[0] != buffers[0]:  # Fast-math lets the two round differently.
            kind = np.float16 if "(half*" in ir else np.float32
            np.testing.assert_allclose(np.frombuffer(buffers[0], kind), np.frombuffer(copies[0], kind), 2e-3, 1e-4)
        rows[ir] = Row(name, (our_time, their_time), (runs[-1].instructions, runs[-2].instructions))
        if save:
            (save / f"{name}.ll").write_text(ir)
        return elapsed

    renderer.WavesmithCompiler.compile_cached = compile_and_note
    device.EmulatedProgram.__call__ = launch_both  # type: ignore[method-assign, assignment]
    with emulate(mcpu, check=False) as runs, Context(PARALLEL=0):
        Tensor.manual_seed(0)
        for workload in WORKLOADS.values():
            workload().realize()
    return list(rows.values())


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--save", type=Path, help="write each kernel's IR there")
    args = parser.parse_args()
    if args.save:
        os.makedirs(args.save, exist_ok=True)
    rows = sorted(measure(args.mcpu, args.save), key=lambda row: row.instructions[0] / row.instructions[1])
    for name, (our_time, their_time), (ours, theirs) in rows:
        print(f"{name:32} {our_time * 1e3:6.1f} / {their_time * 1e3:6.1f} ms {ours:7} / {theirs:7} instructions")
    for what, pairs in (("time", [r.seconds for r in rows]), ("executed instructions", [r.instructions for r in rows])):
        total = sum(pair[0] for pair in pairs) / sum(pair[1] for pair in pairs)
        mean = geometric_mean(pair[0] / pair[1] for pair in pairs)
        print(f"{what} of {len(rows)} kernels: {total:.2f}x in total, {mean:.2f}x as a geometric mean")
    return 0


if __name__ == "__main__":
    sys.exit(main())
