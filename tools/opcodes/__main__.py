"""Usage: python -m tools.opcodes [FAMILY ...]"""

import sys

from wavesmith.isa.processors import PROCESSORS
from wavesmith.isa.table import TABLE_DIRECTORY

from .tables import table_text

for family in sys.argv[1:] or sorted({processor.family for processor in PROCESSORS.values()}):
    (TABLE_DIRECTORY / f"{family}.json").write_text(table_text(family))
