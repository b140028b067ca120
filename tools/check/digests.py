"""Print a digest of the code object of each IR file in some folders, to compare two builds of the compiler by diff.

usage: python -m tools.check.digests DIR... --mcpu gfx1100
"""

from __future__ import annotations

import hashlib
from pathlib import Path

import wavesmith
from tools.command_line import is_chosen, make_parser


def main() -> None:
    parser = make_parser(__doc__, chooses_files=True)
    parser.add_argument("corpus", type=Path, nargs="+")
    args = parser.parse_args()
    sources = [path for folder in args.corpus for path in sorted(folder.glob("*.ll")) if is_chosen(path.name, args)]
    if not sources:
        parser.error("there are no IR files")
    for source in sources:
        print(hashlib.sha256(bytes(wavesmith.compile(source, mcpu=args.mcpu))).hexdigest(), source)


if __name__ == "__main__":
    main()
