"""Route each value that is used after its loop through an `escape` node inside the loop.

When lanes leave at different times, each needs the value from its own last iteration, even if the value was uniform
in every one. This does the job of LLVM's LCSSA form without its phis, so a loop with many exits needs no repair.
"""

from __future__ import annotations

from wavesmith.lir import ops
from wavesmith.lir.nodes import Block, Loop, Node, Procedure


def close_loops(procedure: Procedure) -> None:
    if not procedure.loops:
        return
    escapes: dict[tuple[Node, Loop], Node] = {}

    def close(value: Node, loop: Loop, place: Block) -> Node:
        while loop.parent is not None and not loop.parent.contains(place):
            loop = loop.parent
        if (value, loop) not in escapes:
            escape = Node(ops.ESCAPE, value.width, [value], value.block, value.location, value.nonzero_bits)
            escape.value = loop.depth  # Of the outermost loop that it leaves.
            value.block.body.append(escape)
            escapes[value, loop] = escape
        return escapes[value, loop]

    first_latch = min(loop.latch.index for loop in procedure.loops)
    for block in procedure.blocks:
        for phi in block.phis:  # Those of an outer header read at its latch, which comes after the inner loop.
            for at, (operand, source) in enumerate(zip(phi.operands, block.predecessors, strict=True)):
                loop = operand.block.loop
                if loop is not None and loop.latch.index < source.index:
                    phi.operands[at] = close(operand, loop, source)
        index = block.index
        for node in (*block.body, block.terminator) if index > first_latch else ():
            for operand in node.operands:
                loop = operand.block.loop
                if loop is not None and loop.latch.index < index:
                    node.operands = [close(x, loop, block) if x is operand else x for x in node.operands]
