"""Run piglit's OpenCL program tests on the emulator and compare with piglit's expected values.

usage: python -m tools.check.piglit DIR --mcpu gfx1100 [--compiler llvm]

tools.corpus.sources makes DIR.

`--compiler llvm` tests the emulator against LLVM's code; the default tests wavesmith's code.
Cases that pass images are skipped on processors without them, and so are those whose results are undefined.
piglit_cases.py names the latter, the other cases that have mistakes of their own, and those that llc miscompiles.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import wavesmith
from tools import llvm_tools
from tools.check import piglit_cases
from tools.command_line import is_chosen, make_parser


def run_case(code: wavesmith.CodeObject, case: piglit_cases.Case) -> str | None:
    """Return what is wrong, or None."""
    arguments = list(piglit_cases.initial_arguments(case))
    values = [argument.passed(data) for argument, data in arguments]
    wavesmith.emulate(
        code,
        case.kernel,
        values,
        global_size=case.global_size,
        local_size=case.local_size,
        global_offset=case.global_offset,
    )
    problems = (wanted.mismatch(arguments[index][1], case.undefined_elements) for index, wanted in case.outputs.items())
    return next(filter(None, problems), None)


def build(source: Path, args: argparse.Namespace) -> wavesmith.CodeObject:
    if args.compiler == "llvm":
        image = llvm_tools.llc(source, args.mcpu)
        return wavesmith.load(llvm_tools.link(image) if args.mcpu.startswith("gfx") else image)
    code = wavesmith.compile(source, mcpu=args.mcpu, max_vgprs=args.max_vgprs, max_sgprs=args.max_sgprs)
    return wavesmith.load(bytes(code))  # Only what is in the file may count.


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--compiler", choices=("wavesmith", "llvm"), default="wavesmith")
    parser.add_argument("--max-vgprs", type=int)
    parser.add_argument("--max-sgprs", type=int)
    parser.add_argument("--only-llvm-compiles", action="store_true", help="skip the files that llc rejects")
    parser.add_argument("--min-pass", type=float, default=100.0, help="percentage needed for exit status 0")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for name, entry in json.loads((args.corpus / "manifest.json").read_text()).items():
        if not is_chosen(name, args) or entry["error"]:
            continue
        code: Callable[[], wavesmith.CodeObject] = cache(partial(build, args.corpus / f"{name}.ll", args))
        left_out = args.only_llvm_compiles and not llvm_tools.compiles(args.corpus / f"{name}.ll", args.mcpu)
        for case in piglit_cases.read_cases(Path(entry["origin"])):
            is_miscompiled = args.compiler == "llvm" and case.is_miscompiled_by_llvm(name, args.mcpu)
            if left_out or is_miscompiled or not case.runs_on(args.mcpu):
                counts["skipped"] += 1
                continue
            try:
                problem = run_case(code(), case)
            except Exception as error:  # Any crash is one failed case.
                problem = f"{type(error).__name__}: {error}"
            counts["failed" if problem else "passed"] += 1
            if problem:
                print(f"{name}: {case.name}: {problem.splitlines()[0][:200]}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    total = counts["passed"] + counts["failed"]
    return 0 if total and 100 * counts["passed"] >= args.min_pass * total else 1


if __name__ == "__main__":
    sys.exit(main())
