"""Plan the one path by which a wave carries its lanes through any reducible graph.

The wave visits blocks in order. Lanes that branch to a block further on are parked, and a gate in front of that block
collects them. A uniform branch stays a branch unless it would pass a gate where lanes may be parked. This is Moll and
Hack's "Partial Control-Flow Linearization" (2018), with the lanes' own graph kept beside the wave's, so that no block
or phi is added. The plan names no instruction; a back end turns it into masks.
"""

from __future__ import annotations

from typing import Final

from wavesmith.lir import ops
from wavesmith.lir.nodes import Block, Procedure
from wavesmith.lir.passes.frontiers import exit_targets, region_frontiers, stops_after

# How a gate knows its lanes.
NO_GATE: Final = 0  # They are the active ones.
REJOIN: Final = 1  # They are all those that were active at the anchor.
OTHER_ARM: Final = 2  # They are those that the anchor's branch left behind.
GATHER: Final = 3  # Each predecessor adds its own to a mask that starts empty at the anchor.


class Route:
    """What the wave does at one block."""

    __slots__ = ("anchor", "gate", "next", "skip")

    def __init__(self, block: Block) -> None:
        self.gate = NO_GATE
        self.anchor = block  # With a gate: the last block in the same iteration that every lane for it must pass.
        self.skip: Block | None = None  # Where to go instead if there are no lanes. None if there always are some.
        # Where the wave goes: for each successor, or after a divergent branch, while lanes are active and otherwise.
        self.next: list[Block] = []


def structurize(procedure: Procedure) -> list[Route]:
    routes = [Route(block) for block in procedure.blocks]
    _plan_path(procedure, routes)
    if any(route.gate for route in routes):
        _classify_gates(procedure, routes)
    return routes


def _plan_path(procedure: Procedure, routes: list[Route]) -> None:
    """A set of blocks has a bit for each, counted from the block in hand, so that it is short."""
    blocks = procedure.blocks
    parked = [0] * len(blocks)  # On reaching each block: the later ones that lanes may wait for.
    may_be_empty = [False] * len(blocks)
    gated = 0

    def advance(at: int, waiting: int) -> Block:
        nonlocal gated
        step = (waiting & -waiting).bit_length() - 1
        waiting &= waiting - 1
        parked[at + step] |= waiting >> step
        gated |= waiting
        return blocks[at + step]

    for at, (block, route) in enumerate(zip(blocks, routes, strict=True)):
        waiting, loop, parked[at] = parked[at], block.loop, 0
        route.gate = GATHER if gated & 1 else NO_GATE
        if loop is not None and loop.header is block and loop.is_divergent:
            for target in exit_targets(procedure, loop):
                waiting |= 1 << (target.index - at)
                gated |= 1 << (target.index - at)
        # Lanes that are parked outside a uniform loop never entered it.
        elsewhere = waiting and (loop is None or loop.is_divergent or waiting & ((2 << (loop.latch.index - at)) - 1))
        if elsewhere and (route.gate or may_be_empty[at]):
            route.skip = advance(at, waiting)
        forward = {to: 1 << (to.index - at) for to in block.successors if to.index > at}
        if not (block.terminator.is_divergent and block.terminator.op is ops.BRANCH):
            route.next = [advance(at, waiting | forward[to]) if to in forward else to for to in block.successors]
        elif loop is not None and loop.latch is block:
            route.next = [loop.header, advance(at, waiting | sum(forward.values()))]
        else:
            route.next = [advance(at, waiting | sum(forward.values()))]
            may_be_empty[route.next[0].index] = True
        gated >>= 1


def _classify_gates(procedure: Procedure, routes: list[Route]) -> None:
    frontiers = region_frontiers(procedure)
    furthest = [max(stops_after(block), default=0) for block in procedure.blocks]  # From a region's blocks so far.
    for block, route in zip(procedure.blocks, routes, strict=True):
        parent = block.parent
        if parent is None:
            continue
        if route.gate:
            loop = parent.loop
            route.anchor = loop.preheader if loop is not None and not loop.contains(block) else parent
            if furthest[parent.index] <= 2 * block.index:
                route.gate, route.skip = REJOIN, None
            elif block.predecessors == [route.anchor] and parent.terminator.is_divergent:
                route.gate = OTHER_ARM
        furthest[parent.index] = max(furthest[parent.index], max(frontiers[block.index], default=0))
