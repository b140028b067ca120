"""Run both checkers on one compiler's code for the whole corpus.

usage: python -m tools.check.waits_and_hazards CORPUS --mcpu gfx1100 [--compiler llvm] [--static] [--only clblast/]

CORPUS has a folder SOURCE/MCPU for each source. Every file goes through `wavesmith check`. Those that
have launches then run on the emulator with its checks on, and their results are compared with the expected ones.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import wavesmith
from tools import llvm_tools
from tools.bench.cycles_versus_llvm import Job, find_jobs
from tools.bench.recorder import Recorder
from tools.check import piglit, piglit_cases
from tools.command_line import is_chosen, make_parser
from wavesmith.checker.report import check_file, format_report
from wavesmith.codeobject.reader import read_object
from wavesmith.isa.processors import find_processor


def launch_all(source: Path, code: wavesmith.CodeObject, jobs: list[Job]) -> Iterator[str | None]:
    """For each of the file's cases or jobs, what is wrong or None."""
    for job in jobs:
        if job.source == source:
            job.run(Recorder(code))
            yield None
    if source.parent.parent.name.startswith("piglit"):
        origin = json.loads((source.parent / "manifest.json").read_text())[source.stem]["origin"]
        for case in piglit_cases.read_cases(Path(origin)):
            if case.runs_on(code.target.processor.name):
                yield piglit.run_case(code, case)


def build(source: Path, mcpu: str, compiler: str) -> bytes:
    if compiler == "llvm":
        return llvm_tools.link(llvm_tools.llc(source, mcpu))
    return bytes(wavesmith.compile(source, mcpu=mcpu))


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--compiler", choices=("wavesmith", "llvm"), default="wavesmith")
    parser.add_argument("--static", action="store_true", help="launch nothing")
    args = parser.parse_args()
    lacks_images = not find_processor(args.mcpu).has_images
    jobs = list(find_jobs(args.corpus, args.mcpu))
    counts = Counter(dict.fromkeys(("files", "instructions", "findings", "launches", "failures"), 0))
    for source in sorted(args.corpus.glob(f"*/{args.mcpu}/*.ll")):
        name = f"{source.parent.parent.name}/{source.stem}"
        if not is_chosen(name, args) or (lacks_images and "@llvm.amdgcn.image." in source.read_text()):
            continue
        try:
            image = build(source, args.mcpu, args.compiler)
            report = check_file(read_object(image), image)
            counts.update(files=1, instructions=report["instructions"], findings=len(report["findings"]))
            if report["findings"]:
                print(format_report(report, name), end="", flush=True)
            for problem in () if args.static else launch_all(source, wavesmith.load(image), jobs):
                assert problem is None, problem
                counts["launches"] += 1
        except subprocess.CalledProcessError as error:
            print(f"{name} is left out: {error.stderr.decode().splitlines()[0]}", flush=True)
        except (wavesmith.Error, AssertionError) as error:
            counts["failures"] += 1
            print(f"{name}: FAILED: {error}", flush=True)
    print(f"{args.mcpu}, {args.compiler}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))
    return int(counts["findings"] > 0 or counts["failures"] > 0 or counts["files"] == 0)


if __name__ == "__main__":
    sys.exit(main())
