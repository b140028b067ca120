"""Order the blocks so that each loop, and each block with what it dominates, is contiguous.

Moll and Hack call such an order compact ("Partial Control-Flow Linearization", 2018).
"""

from __future__ import annotations

from wavesmith.lir import ops
from wavesmith.lir.nodes import Block, Loop, Procedure
from wavesmith.llvm import module
from wavesmith.llvm.analysis.loops import LoopForest, NaturalLoop


def lay_out_regions(function: module.Function) -> tuple[Procedure, list[module.Block]]:
    """Make a procedure of empty blocks, and list the block of the function that each stands for."""
    forest = LoopForest(function)
    parents, order = _region_tree(function, forest)
    blocks = [
        Block(source.name, index, ops.TERMINATORS[len(set(source.successors))], source.terminator.location)
        for index, source in enumerate(order)
    ]
    lowered = dict(zip(order, blocks, strict=True))
    loops: dict[NaturalLoop | None, Loop] = {}
    for source, block in lowered.items():
        block.successors = [lowered[successor] for successor in dict.fromkeys(source.successors)]
        for successor in block.successors:
            successor.predecessors.append(block)
        parent = parents[source.index]
        block.parent = None if parent is None else lowered[parent]
        natural = forest.innermost[source.index]
        if natural is not None and natural.header is source:
            loops[natural] = Loop(block.predecessors[0], block, lowered[natural.latches[0]], loops.get(natural.parent))
        block.loop = loops.get(natural)
    measure_regions(blocks)
    return Procedure(function.name, blocks, list(loops.values())), order


def measure_regions(blocks: list[Block]) -> None:
    """Find where each block's region and scope end, from the blocks' parents."""
    for block in blocks:
        block.region_end = block.index + 1
    for block in reversed(blocks):
        if block.parent is not None:
            block.parent.region_end = max(block.parent.region_end, block.region_end)
        block.scope_end = block.region_end if block.loop is None else min(block.region_end, block.loop.latch.index + 1)


def _region_tree(function: module.Function, forest: LoopForest) -> tuple[list[module.Block | None], list[module.Block]]:
    parents = list(forest.dominators.parent)
    children: list[list[module.Block]] = [[] for _ in function.blocks]
    after_loop: list[list[module.Block]] = [[] for _ in function.blocks]
    for block in forest.dominators.order:
        dominator = parents[block.index]
        if dominator is None:
            continue
        siblings = children[dominator.index]
        loop = forest.innermost[dominator.index]
        while loop is not None and not forest.contains(loop, block):
            parents[block.index], siblings = loop.header, after_loop[loop.header.index]
            loop = loop.parent
        siblings.append(block)
    order = []
    pending = [function.blocks[0]]
    while pending:
        block = pending.pop()
        order.append(block)
        pending += reversed(children[block.index] + after_loop[block.index])
    return parents, order
