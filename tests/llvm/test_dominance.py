import random

from wavesmith.llvm.dominance import DominatorTree, reverse_postorder
from wavesmith.llvm.module import Block, Function
from wavesmith.llvm.types import VOID
from wavesmith.llvm.values import Terminator
from wavesmith.location import Location

NOWHERE = Location("test", 1)


def graph(edges):
    function = Function("f", VOID, [], NOWHERE)
    function.blocks = [Block(str(index), Terminator("switch", [], [], NOWHERE)) for index in range(len(edges))]
    for block, targets in zip(function.blocks, edges, strict=True):
        block.terminator.targets = [function.blocks[target] for target in targets]
    function.link_blocks()
    return function


def reachable(edges, without=None):
    seen, work = set(), [0]
    while work:
        node = work.pop()
        if node not in seen and node != without:
            seen.add(node)
            work += edges[node]
    return seen


def test_dominance_agrees_with_its_definition_on_random_graphs():
    rng = random.Random(1)
    for _ in range(400):
        count = rng.randint(2, 16)
        edges = [[rng.randrange(1, count) for _ in range(rng.choice((0, 1, 2, 2, 2, 3)))] for _ in range(count)]
        function = graph(edges)
        tree = DominatorTree(function)
        live = reachable(edges)
        assert sorted(block.index for block in tree.order) == sorted(live)
        for a in function.blocks:
            dominated = live - reachable(edges, without=a.index)
            assert {b.index for b in function.blocks if tree.dominates(a, b)} == dominated
            assert tree.children[a.index] == [b for b in tree.order if tree.parent[b.index] is a]


def test_reverse_postorder_puts_the_first_successor_first():
    assert [block.index for block in reverse_postorder(graph([[2, 1], [3], [3], [], [3]]))] == [0, 2, 1, 3]


def test_a_long_loop_needs_no_recursion():
    count = 20_000
    function = graph([[index + 1, 1] for index in range(count - 1)] + [[]])
    assert DominatorTree(function).parent[-1] is function.blocks[-2]
