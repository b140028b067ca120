"""Which values may differ among the active lanes of a wave.

Divergence spreads along operands, to the phis where the paths from a divergent branch meet, and to the values that
escape from a loop that lanes leave at different times (Rosemann, Moll and Hack, "An Abstract Interpretation for SPMD
Divergence on Reducible Control Flow Graphs", 2021). Paths are followed a region at a time instead of a block at a time.
"""

from __future__ import annotations

from heapq import heappop, heappush

from wavesmith.lir import ops
from wavesmith.lir.edit import users_of
from wavesmith.lir.nodes import PER_LANE, PER_WAVE, Block, Loop, Node, Procedure, loops_left
from wavesmith.lir.passes.frontiers import exit_targets, region_frontiers, stops_after


def analyse_uniformity(procedure: Procedure) -> None:
    """Set `is_divergent` on nodes, terminators and loops, by following the recorded uses."""
    _Spread(procedure).run()


class _Spread:
    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure
        self.frontiers = region_frontiers(procedure)
        self.pending: list[Node] = []
        # By two stops and their loop's last: whether lanes at them meet. In a ladder, many branches lead to one pair.
        self.followed: dict[tuple[int, int, int], bool] = {}
        self.escapes: dict[Loop, list[Node]] = {loop: [] for loop in procedure.loops}

    def run(self) -> None:
        pending = self.pending
        for block in self.procedure.blocks:
            for node in block.body:
                if node.flags & PER_LANE:
                    self.mark([node])
                elif node.op is ops.ESCAPE:
                    for loop in loops_left(node):
                        self.escapes[loop].append(node)
        while pending:
            node = pending.pop()
            if node.op is ops.BRANCH:
                self.diverge(stops_after(node.block), node.block.loop)
            for user in users_of(node):
                if not user.is_divergent and not user.flags & PER_WAVE:
                    user.is_divergent = True
                    pending.append(user)

    def mark(self, nodes: list[Node]) -> None:
        for node in nodes:
            if not node.is_divergent:
                node.is_divergent = True
                self.pending.append(node)

    def diverge(self, stops: list[int], loop: Loop | None) -> None:
        """Lanes go to different stops. If they do not all meet again within the loop, it scatters them in turn."""
        while not self.reconverges(stops, loop) and loop is not None and not loop.is_divergent:
            loop.is_divergent = True
            exits = exit_targets(self.procedure, loop)
            self.mark(self.escapes[loop] + [phi for block in exits for phi in block.phis])
            stops, loop = [2 * block.index for block in exits], loop.parent

    def reconverges(self, stops: list[int], loop: Loop | None) -> bool:
        blocks: list[Block] = self.procedure.blocks
        last = 2 * (len(blocks) if loop is None else loop.latch.index)
        labels = {stop: -1 - number for number, stop in enumerate(stops)}  # The latest fork or join on the way there.
        ahead = sorted(stops)
        pairs: list[tuple[int, int, int]] = []
        while len(ahead) > 1 and ahead[0] <= last:
            if len(ahead) == 2 and labels[ahead[0]] != labels[ahead[1]]:
                pairs.append((ahead[0], ahead[1], last))
                if pairs[-1] in self.followed:
                    break
            stop = heappop(ahead)
            label = labels[stop]
            for following in self.frontiers[stop // 2]:
                if following not in labels:
                    labels[following] = label
                    heappush(ahead, following)
                elif labels[following] != label:
                    labels[following] = following
                    self.mark(blocks[following // 2].phis)
        meets = self.followed.get(pairs[-1], len(ahead) < 2) if pairs else len(ahead) < 2
        for pair in pairs:
            self.followed[pair] = meets
        return meets
