"""Usage: python -m tools.opcodes [FAMILY ...]"""

import sys

from wavesmith.isa.processors import PROCESSORS
from wavesmith.isa.table import TABLE_DIRECTORY

from .tables import table_text

# In the order of the processors, so that a base comes before the families that differ from it.
for family in sys.argv[1:] or dict.fromkeys(processor.family for processor in PROCESSORS.values()):
    (TABLE_DIRECTORY / f"{family}.json").write_text(table_text(family))
