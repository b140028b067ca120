"""Choose the values that stay in their spill slots between blocks.

Every pass from liveness on takes time for each value in each block that it lives through. Where that product is huge,
and more values are live on average than a file has registers, those that are seldom used are given up at the outset.
"""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine.ir import Block, Value

MOST_CROSSINGS: Final = 200_000  # Values times the blocks that they live through.
FILE_SIZES: Final = (106, 256, 256)
LONGEST_GAP: Final = 64  # The mean number of blocks from one use to the next, for a value that may keep a register.


def find_distant_values(blocks: list[Block], uses: list[tuple[Value, Block]]) -> dict[Value, Block]:
    """The distant values, each with the last block that it may be live in. `uses` are the upward-exposed uses."""
    if len(uses) * len(blocks) <= MOST_CROSSINGS:
        return {}
    ends: dict[Value, int] = {}
    counts: dict[Value, int] = {}
    for value, block in uses:
        ends[value] = max(ends.get(value, 0), _last_live_block(value, block))
        counts[value] = counts.get(value, 0) + 1
    crossings = [0, 0, 0]
    for value, end in ends.items():
        crossings[value.file] += end - value.home
    return {
        value: blocks[end]
        for value, end in ends.items()
        if crossings[value.file] > max(MOST_CROSSINGS, FILE_SIZES[value.file] * len(blocks))
        and end - value.home > LONGEST_GAP * counts[value]
    }


def _last_live_block(value: Value, user: Block) -> int:
    """The last block that a use keeps the value live in.

    It lives through every loop around the use that starts after its definition. A header may carry a variable.
    """
    last, loop = user.index, user.loop
    while loop is not None and loop.header.index + value.is_variable > value.home:
        last, loop = loop.latch.index, loop.parent
    return last
