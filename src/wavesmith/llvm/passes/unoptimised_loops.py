"""Unroll and rotate the loops that test their condition at the top, as a front end writes them.

An optimiser moves the test to the bottom, and has then made its own choice about unrolling, which stands.
"""

from __future__ import annotations

from typing import Final

from wavesmith.llvm.analysis.loops import LoopForest, NaturalLoop
from wavesmith.llvm.module import Block, Function
from wavesmith.llvm.passes.rotate_loops import rotate_loops
from wavesmith.llvm.passes.simplify_cfg import simplify_cfg
from wavesmith.llvm.passes.unroll import TopTestedLoop, unroll

_MOST_ROUNDS: Final = 3  # A loop may become a straight line once the loops in it have.


def improve_loops(function: Function) -> None:
    if not any(map(_may_test_at_top, function.blocks)):
        return
    unrolled: set[Block] = set()
    for _ in range(_MOST_ROUNDS):
        forest, loops = _find_loops(function)
        fresh = [loop for loop in loops if loop.header not in unrolled]
        if not unroll(function, fresh, unrolled):
            break
        simplify_cfg(function)
    else:
        forest, loops = _find_loops(function)
    if rotate_loops(function, forest, loops):
        simplify_cfg(function)


def _may_test_at_top(block: Block) -> bool:
    """Whether it looks like such a loop's header, taking the blocks' order for the order in which they run."""
    return len(block.successors) == 2 == len(block.predecessors) and any(
        source.index > block.index and len(source.successors) == 1 for source in block.predecessors
    )


def _find_loops(function: Function) -> tuple[LoopForest, list[TopTestedLoop]]:
    forest = LoopForest(function)
    if not forest.is_reducible:
        return forest, []
    left_early: set[NaturalLoop] = set()
    for block in function.blocks:
        for successor in block.successors:
            loop = forest.innermost[block.index]
            while loop is not None and not forest.contains(loop, successor):
                if block is not loop.header:
                    left_early.add(loop)
                loop = loop.parent
    loops = []
    for loop in forest.loops:
        header = loop.header
        inside = [block for block in header.successors if forest.contains(loop, block)]
        is_simple = len(header.predecessors) == 2 == len(header.successors) and len(inside) == len(loop.latches) == 1
        if is_simple and loop not in left_early and header.terminator.op == "br" and len(inside[0].predecessors) == 1:
            loops.append(TopTestedLoop(loop, inside[0]))
    return forest, loops
