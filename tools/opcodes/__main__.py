"""Regenerate the opcode tables in src/wavesmith/isa/tables, with llvm-mc-22 and llvm-objdump-22.

usage: python -m tools.opcodes [FAMILY ...]
"""

import argparse

from wavesmith.isa.processors import PROCESSORS
from wavesmith.isa.table import TABLE_DIRECTORY

from .tables import table_text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="a base before its siblings; all by default")
    # In the order of the processors, so that a base comes before the families that differ from it.
    every_family = dict.fromkeys(processor.family for processor in PROCESSORS.values())
    for family in parser.parse_args().families or every_family:
        (TABLE_DIRECTORY / f"{family}.json").write_text(table_text(family))


if __name__ == "__main__":
    main()
