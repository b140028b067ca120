"""The committed opcode tables against LLVM."""

import pytest

from tools.opcodes.tables import table_text
from wavesmith.isa.table import TABLE_DIRECTORY


@pytest.mark.parametrize("family", ["gfx700", "gfx942", "gfx950", "gfx1100"])
def test_table_is_what_the_generator_writes(family):
    assert table_text(family) == (TABLE_DIRECTORY / f"{family}.json").read_text()
