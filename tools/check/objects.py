"""Have LLVM's tools judge the objects that wavesmith compiles from folders of LLVM IR.

usage: python -m tools.check.objects DIR... --mcpu gfx1100

For each file that compiles: llvm-mc-22 assembles wavesmith's assembly to the same code, data and metadata;
ld.lld-22 links its relocatable object; and its kernels' arguments lie where llc-22 puts them.
Files that wavesmith refuses with an error are counted, and are no failure.
"""

from __future__ import annotations

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import wavesmith
from tools import llvm_tools
from tools.command_line import is_chosen, make_parser
from wavesmith.gcn.abi.kernel_arguments import SERVICES

LAYOUT_KEYS = (".offset", ".size", ".value_kind", ".address_space", ".pointee_align")
Layout = list[tuple[str | None, ...]]


def argument_layouts(image: bytes) -> dict[str, Layout]:
    return {
        kernel[".symbol"]: [
            tuple(map(argument.get, LAYOUT_KEYS))
            for argument in kernel.get(".args", [])
            if argument[".value_kind"].removeprefix("hidden_") not in (*SERVICES, "none")  # llc lists unread ones too.
        ]
        for kernel in llvm_tools.metadata(image)["amdhsa.kernels"]
    }


def assembly_problems(code: wavesmith.CodeObject) -> Iterator[str]:
    processor, wave_size = code.target.processor, code.target.wave_size
    flags = [f"-mattr=+wavefrontsize{wave_size}"] if wave_size != processor.wave_sizes[0] else []
    ours, theirs = code.relocatable(), llvm_tools.assemble(code.assembly, processor.name, *flags)
    our_sections, their_sections = llvm_tools.sections(ours), llvm_tools.sections(theirs)
    for name in sorted(our_sections.keys() | their_sections.keys()):
        if our_sections.get(name) != their_sections.get(name):
            yield f"llvm-mc makes another {name} from the assembly"
    # Linking fills in the relocations, and so compares those too.
    our_image, their_image = (llvm_tools.sections(llvm_tools.link(image)) for image in (ours, theirs))
    if any(our_image.get(name) != their_image.get(name) for name in (".text", ".rodata")):
        yield "the object and the assembly differ once ld.lld has linked them"


def layout_problems(code: wavesmith.CodeObject, source: Path) -> Iterator[str]:
    ours = argument_layouts(bytes(code))
    theirs = argument_layouts(llvm_tools.llc(source, code.target.processor.name))
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            yield f"the arguments of {name} are {ours.get(name)}, and LLVM's are {theirs.get(name)}"


def find_problems(code: wavesmith.CodeObject, source: Path) -> list[str]:
    try:
        return [*assembly_problems(code), *layout_problems(code, source)]
    except subprocess.CalledProcessError as error:
        return [f"{error.cmd[0]}: {error.stderr.decode(errors='replace')}"]
    except (ValueError, wavesmith.Error) as error:
        return [str(error)]


def main() -> int:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path, nargs="+")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for source in sorted(path for folder in args.corpus for path in folder.glob("*.ll") if is_chosen(path.name, args)):
        try:
            code = wavesmith.compile(source, mcpu=args.mcpu)
        except wavesmith.Error:
            counts["skipped"] += 1
            continue
        problems = find_problems(code, source)
        counts["failed" if problems else "passed"] += 1
        for problem in problems:
            print(f"{source.name}: {problem[:600]}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
