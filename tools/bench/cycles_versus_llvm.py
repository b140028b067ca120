"""Run corpus kernels on the emulator, compiled by wavesmith and by llc-22 -O3, and compare their modelled cycles.

usage: python -m tools.bench.cycles_versus_llvm CORPUS --mcpu gfx1100 [--only gemm] [--cache DIR] [--listings DIR]

CORPUS has SOURCE/MCPU for the sources clblast, triton, hashcat and rocprim. Every result is checked against NumPy or
hashlib. Ratios are wavesmith / LLVM.
"""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import wavesmith
from tools import llvm_tools
from tools.bench.recorder import Recorder
from tools.check import clblast, compare_runs, triton_kernels
from tools.command_line import is_chosen, make_parser
from wavesmith.emulator.profile import profile_launch

_ROW = "{:<52}{:>10}{:>10}{:>7}{:>10}{:>10}{:>7}{:>10}"


class Job(NamedTuple):
    name: str
    source: Path
    run: Callable[[Recorder], None]  # Raises if a result is wrong.


class Figures(NamedTuple):
    cycles: int
    instructions: int
    vgprs: int


class Comparison(NamedTuple):
    name: str
    ours: Figures
    theirs: Figures

    @property
    def cycles(self) -> float:
        return self.ours.cycles / self.theirs.cycles

    @property
    def instructions(self) -> float:
        return self.ours.instructions / self.theirs.instructions


class Profiler(Recorder):
    def __init__(self, code: wavesmith.CodeObject) -> None:
        super().__init__(code)
        self._by_address: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def emulate(self, kernel: str, arguments: Sequence[Any], **options: Any) -> wavesmith.Run:
        run, profiles = profile_launch(self.code, kernel, arguments, **options)
        for address, profile in profiles.items():
            self._by_address[address].update(profile._asdict())
        return run

    def listing(self) -> str:
        """The instructions that ran."""
        lines = [" address executed   cycles conflicts segments"]
        text = llvm_tools.run_on(bytes(self.code), "llvm-objdump-22", "-d").decode()
        for label, instruction, address in re.findall(r"^(?:\w+ <(.*)>:|\s+(\S.*?) *// (\w+):)", text, re.MULTILINE):
            if label:
                lines.append(f"{label}:")
            elif counts := self._by_address.get(int(address, 16)):
                columns = (f"{counts[name] or '':>9}" for name in ("executed", "cycles", "bank_conflicts", "segments"))
                lines.append(f"{int(address, 16):8x}{''.join(columns)}  {instruction}")
        return "\n".join(lines) + "\n"


def find_jobs(corpus: Path, mcpu: str) -> Iterator[Job]:
    for source in sorted((corpus / "clblast" / mcpu).glob("*.ll")):
        yield Job(f"clblast/{source.stem}", source, partial(clblast.run_program, source.stem))
    folder = corpus / "triton" / mcpu
    for name in triton_kernels.CHECKS:
        yield Job(f"triton/{name}", folder / f"{name}.ll", partial(triton_kernels.run_kernel, folder, name))
    for name, (origin, _) in compare_runs.JOBS.items():
        yield Job(f"{origin}/{name}", corpus / origin / mcpu / f"{name}.ll", partial(compare_runs.run_job, name))


def measure(job: Job, image: bytes, listing: Path | None) -> dict[str, Figures]:
    code = wavesmith.load(image)
    recorder = Recorder(code)
    job.run(recorder)
    if listing:
        profiler = Profiler(code)
        job.run(profiler)
        listing.parent.mkdir(parents=True, exist_ok=True)
        listing.write_text(profiler.listing())
    return {
        name: Figures(cycles, recorder.instructions[name], code.kernels[name].vgprs + code.kernels[name].agprs)
        for name, cycles in recorder.cycles.items()
    }


def cached(folder: Path | None, key: bytes, make: Callable[[], bytes]) -> bytes:
    if folder is None:
        return make()
    path = folder / hashlib.sha256(key).hexdigest()
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(make())
    return path.read_bytes()


@cache
def model_fingerprint() -> bytes:
    """It changes with the emulator, the facts about the hardware and the launches."""
    package = Path(wavesmith.__file__).parent
    launches = [Path(str(module.__file__)) for module in (clblast, triton_kernels, compare_runs)]
    sources = [Path(__file__), *launches, *package.glob("emulator/**/*.py"), *package.glob("isa/**/*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).digest()


def compare(job: Job, mcpu: str, cache_folder: Path | None, listings: Path | None) -> list[Comparison]:
    def measure_cached(image: bytes, compiler: str) -> dict[str, Figures]:
        if listings:
            return measure(job, image, listings / f"{job.source.stem}.{mcpu}.{compiler}.txt")
        text = cached(cache_folder, model_fingerprint() + image, lambda: json.dumps(measure(job, image, None)).encode())
        return {kernel: Figures(*figures) for kernel, figures in json.loads(text).items()}

    key = mcpu.encode() + job.source.read_bytes()
    theirs = measure_cached(
        cached(cache_folder, key, lambda: llvm_tools.link(llvm_tools.llc(job.source, mcpu))), "llvm"
    )
    ours = measure_cached(bytes(wavesmith.compile(job.source, mcpu=mcpu)), "wavesmith")
    return [
        Comparison(job.name if len(ours) == 1 else f"{job.name} {short_name(kernel)}", ours[kernel], theirs[kernel])
        for kernel in ours
    ]


def short_name(symbol: str) -> str:
    """Of a C++ template, the name and the number of bits that tells a sort's kernels apart."""
    template = re.match(r"_ZN7rocprim6detail\d+(\w+?)_kernelI(?:.*?Lj([67])E)?", symbol)
    return "/".join(filter(None, template.groups())) if template else symbol


def print_row(each: Comparison) -> None:
    cycles = each.ours.cycles, each.theirs.cycles, f"{each.cycles:.3f}"
    instructions = each.ours.instructions, each.theirs.instructions, f"{each.instructions:.3f}"
    print(_ROW.format(each.name, *cycles, *instructions, f"{each.ours.vgprs}/{each.theirs.vgprs}"), flush=True)


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--cache", type=Path, help="keep LLVM's objects, and the results of code that is unchanged")
    parser.add_argument(
        "--listings", type=Path, help="write each compiler's code there, with each instruction's cycles"
    )
    parser.add_argument("--max-mean", type=float, default=float("inf"))
    parser.add_argument("--max-worst", type=float, default=float("inf"))
    args = parser.parse_args()
    print(_ROW.format("kernel", "cycles", "LLVM", "ratio", "executed", "LLVM", "ratio", "VGPRs"))
    found: list[Comparison] = []
    failures = 0
    for job in find_jobs(args.corpus, args.mcpu):
        if is_chosen(job.name, args):
            try:
                for comparison in compare(job, args.mcpu, args.cache, args.listings):
                    print_row(comparison)
                    found.append(comparison)
            except (wavesmith.Error, AssertionError, OSError) as error:
                print(f"{job.name}: FAILED: {error}", flush=True)
                failures += 1
    if not found:
        return 1
    mean, worst = geometric_mean(each.cycles for each in found), max(found, key=lambda each: each.cycles)
    instructions = geometric_mean(each.instructions for each in found)
    print(f"{len(found)} kernels, {failures} failures: cycles {mean:.3f}x, executed instructions {instructions:.3f}x")
    print(f"worst: {worst.name}, {worst.cycles:.3f}x")
    return 0 if not failures and mean <= args.max_mean and worst.cycles <= args.max_worst else 1


if __name__ == "__main__":
    sys.exit(main())
