"""Where control can go when it leaves each block's region."""

from __future__ import annotations

from wavesmith.lir.nodes import Block, Loop, Procedure

# A stop is a place that lanes can be heading for: twice a block's index, or twice a latch's index plus one for the
# back edge that follows it. Stops are thus numbered in the order that a wave passes them.


def stops_after(block: Block) -> list[int]:
    return [2 * target.index if target.index > block.index else 2 * block.index + 1 for target in block.successors]


def region_frontiers(procedure: Procedure) -> list[set[int]]:
    """For each block, the stops outside its region that an edge from inside leads to."""
    frontiers: list[set[int]] = [set(stops_after(block)) for block in procedure.blocks]
    for block in reversed(procedure.blocks):
        end = 2 * block.region_end
        own_back_edge = 2 * block.loop.latch.index + 1 if block.loop is not None and block.is_loop_header else -1
        frontier = {stop for stop in frontiers[block.index] if stop >= end or (stop % 2 and stop != own_back_edge)}
        frontiers[block.index] = frontier
        if block.parent is not None:
            frontiers[block.parent.index] |= frontier
    return frontiers


def exit_targets(procedure: Procedure, loop: Loop) -> list[Block]:
    blocks = procedure.blocks[loop.header.index : loop.latch.index + 1]
    return list(dict.fromkeys(target for block in blocks for target in block.successors if not loop.contains(target)))
