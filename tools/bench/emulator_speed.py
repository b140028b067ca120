"""Time the emulator with its checks on, in CPU time, taking the best of several launches.

usage: python -m tools.bench.emulator_speed --mcpu gfx1100 [--corpus CORPUS]
       [--only gemm]    (CORPUS/clblast/MCPU adds CLBlast's gemm)
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import wavesmith
from tools.command_line import is_chosen, make_parser, run_checks

Array = NDArray[Any]

EXAMPLES = Path(__file__).parents[2] / "examples"
REPEATS = 5
WORK_ITEMS, ITERATIONS, SIDE = 65536, 500, 256
LOOP = """
define amdgpu_kernel void @loop(ptr addrspace(1) %data, i32 %iterations) {
entry:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %first = shl i32 %group, 8
  %index = add i32 %first, %item
  %place = getelementptr TYPE, ptr addrspace(1) %data, i32 %index
  %start = load TYPE, ptr addrspace(1) %place
  br label %again
again:
  %x = phi TYPE [ %start, %entry ], [ %next, %again ]
  %count = phi i32 [ 0, %entry ], [ %counted, %again ]
  BODY
  %counted = add i32 %count, 1
  %more = icmp ult i32 %counted, %iterations
  br i1 %more, label %again, label %done
done:
  store TYPE %next, ptr addrspace(1) %place
  ret void
}
declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workitem.id.x()
"""


class Loop(NamedTuple):
    type: str
    body: tuple[str, ...]
    step: Callable[[Array], Array]


def scramble(x: Array) -> Array:
    mixed = x * 1664525 + 1013904223
    return np.asarray(mixed ^ mixed >> 15)


SCRAMBLE = "%a = mul i32 %x, 1664525", "%b = add i32 %a, 1013904223", "%c = lshr i32 %b, 15", "%next = xor i32 %b, %c"
LOGISTIC = "%a = fsub float 1.0, %x", "%b = fmul float %x, 3.5", "%next = fmul float %a, %b"
HORNER = "%a = fmul contract float %x, %x", "%next = fadd contract float %a, 0.125"
LOOPS = {
    "integer loop": Loop("i32", SCRAMBLE, scramble),
    "float loop": Loop("float", LOGISTIC, lambda x: (1 - x) * (x * 3.5)),
    "fused multiply-add loop": Loop("float", HORNER, lambda x: x * x + 0.125),
}


def best_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = process_time()
        work()
        return process_time() - start

    return min(once() for _ in range(REPEATS))


def time_loop(loop: Loop, mcpu: str) -> str:
    code = wavesmith.compile(LOOP.replace("TYPE", loop.type).replace("BODY", "\n".join(loop.body)), mcpu=mcpu)
    start = np.random.default_rng(0).random(WORK_ITEMS, np.float32) / 2
    start = start.view(np.uint32) if loop.type == "i32" else start

    def emulated() -> Array:
        data = start.copy()
        wavesmith.emulate(code, "loop", [data, ITERATIONS], global_size=(WORK_ITEMS,), local_size=(256,))
        return data

    def direct() -> Array:
        data = start
        for _ in range(ITERATIONS):
            data = loop.step(data)
        return data

    np.testing.assert_allclose(emulated(), direct(), rtol=0 if loop.type == "i32" else 1e-6)
    return f"{best_seconds(emulated) / best_seconds(direct):.1f} times NumPy's time"


def time_gemm(source: Path, mcpu: str) -> str:
    code = wavesmith.compile(source, mcpu=mcpu)
    a, b, c = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    if "Xgemm" in code.kernels:
        group = code.kernels["Xgemm"].required_group_size or ()
        arguments = [SIDE, SIDE, SIDE, np.float32(1), np.float32(0), b, a.T.copy(), c, 0, 0]
        launch = partial(
            wavesmith.emulate, code, "Xgemm", arguments, global_size=(SIDE // 4,) * 2, local_size=group[:2]
        )
    else:
        arguments = [c, a, b, SIDE, SIDE]
        launch = partial(wavesmith.emulate, code, "matmul", arguments, global_size=(SIDE,) * 2, local_size=(16, 16))
    instructions = launch().instructions
    np.testing.assert_allclose(c, a @ b, rtol=1e-5)
    seconds = best_seconds(launch)
    return f"{instructions / seconds / 1e6:.1f} million wave-instructions a second, {seconds:.2f} s"


def time_small_launch(mcpu: str) -> str:
    image = bytes(wavesmith.compile(EXAMPLES / "saxpy.ll", mcpu=mcpu))
    arguments = [np.ones(256, np.float32), np.ones(256, np.float32), np.float32(2), 256]

    def launch(code: wavesmith.CodeObject) -> None:
        wavesmith.emulate(code, "saxpy", arguments, global_size=(256,), local_size=(256,))

    fresh = [wavesmith.load(image) for _ in range(REPEATS)]
    first, later = best_seconds(lambda: launch(fresh.pop())), best_seconds(partial(launch, wavesmith.load(image)))
    return f"{first * 1e3:.2f} ms the first time, then {later * 1e3:.2f} ms"


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("--corpus", type=Path)
    args = parser.parse_args()
    benchmarks: dict[str, Callable[[str], str]] = {name: partial(time_loop, loop) for name, loop in LOOPS.items()}
    benchmarks["tiled gemm"] = partial(time_gemm, EXAMPLES / "matmul.ll")
    if args.corpus:
        benchmarks["CLBlast's gemm"] = partial(time_gemm, args.corpus / "clblast" / args.mcpu / "gemm_32.ll")
    benchmarks["saxpy on 256 work-items"] = time_small_launch
    return run_checks([name for name in benchmarks if is_chosen(name, args)], lambda name: benchmarks[name](args.mcpu))


if __name__ == "__main__":
    sys.exit(main())
