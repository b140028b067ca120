"""Each shared pass alone, on lowered IR that is written as text."""

import pytest

from support.lowered_text import ARGUMENT, LANE, analysed, blocks_of, parsed
from wavesmith.lir.passes.clobbers import mark_unclobbered_loads
from wavesmith.lir.passes.close_loops import close_loops
from wavesmith.lir.passes.merge_accesses import merge_accesses
from wavesmith.lir.passes.remove_dead_nodes import remove_dead_nodes
from wavesmith.lir.passes.sink import sink_into_arms
from wavesmith.lir.passes.structurize import NO_GATE, OTHER_ARM, REJOIN, structurize
from wavesmith.llvm import flags

DIAMOND = """
block0 region=4 to=1,2
  %x:32 = {source}
  %square:32 = mul %x, %x
  %small:1 = icmp.ult %x, 8
  branch %small
block1 parent=0 to=3
  %zeros:32 = clz %square
  jump
block2 parent=0 to=3
  jump
block3 parent=0
  %which:32 = phi 1, 2
  %result:32 = phi %zeros, 0
  return %which, %result
"""
LOOP = """
block0 region=3 to=1
  %limit:32 = {source}
  jump
block1 parent=0 region=3 scope=2 to=1,2
  %count:32 = phi 0, %next
  %next:32 = add %count, 1
  %again:1 = icmp.ult %next, %limit
  branch %again
block2 parent=1
  return %next
loop preheader=0 header=1 latch=1
"""


def dword_at(offset):
    return f'access={{"space": 1, "size": 4, "align": 4, "offset": {offset}}}'


def test_dead_nodes_go_and_the_dwords_that_are_read_are_noted():
    procedure = parsed(f"""
        block0
          %x:64 = {ARGUMENT}
          %unused:64 = sub %x, 1:64
          %sum:64 = add %x, 4:64
          %low:32 = extract %sum
          return %low
    """)
    remove_dead_nodes(procedure)
    assert blocks_of(procedure) == [["%0:64 = gcn.input", "%1:64 = add %0, 4:64", "%2:32 = extract %1", "return %2"]]
    assert [node.demanded for node in procedure.blocks[0].body[:2]] == [1, 1]


def test_a_value_leaves_its_loop_through_an_escape():
    procedure = parsed(LOOP.format(source=LANE))
    close_loops(procedure)
    _, loop, after = blocks_of(procedure)
    assert (loop[-2], after) == ("%4:32 = escape %2", ["return %4"])


@pytest.mark.parametrize(("source", "diverges"), [(LANE, True), (ARGUMENT, False)])
def test_a_divergent_branch_spreads_to_phis_and_loops(source, diverges):
    assert analysed(DIAMOND.format(source=source)).blocks[3].phis[0].is_divergent == diverges
    (loop,) = analysed(LOOP.format(source=source)).loops
    assert (loop.is_divergent, loop.header.phis[0].is_divergent) == (diverges, False)


def test_only_a_load_before_the_store_is_unclobbered():
    procedure = analysed(f"""
        block0
          %p:64 = {ARGUMENT}
          %before:32 = load %p | {dword_at(0)}
          store %p, %before | {dword_at(4)}
          %after:32 = load %p | {dword_at(4)}
          return %after
    """)
    mark_unclobbered_loads(procedure)
    _, before, _, after = procedure.blocks[0].body
    assert (before.flags & flags.NO_CLOBBER, after.flags & flags.NO_CLOBBER) == (flags.NO_CLOBBER, 0)


def test_work_sinks_into_the_arm_that_needs_it():
    procedure = analysed(DIAMOND.format(source=LANE))
    sink_into_arms(procedure)
    assert blocks_of(procedure)[1] == ["%2:32 = mul %0, %0", "%3:32 = clz %2", "jump"]


def test_neighbouring_accesses_merge():
    procedure = analysed(f"""
        block0
          %p:64 = {LANE}
          %a:32 = load %p | {dword_at(0)}
          %b:32 = load %p | {dword_at(4)}
          store %p, %b | {dword_at(16)}
          store %p, %a | {dword_at(20)}
          return
    """)
    merge_accesses(procedure, lambda load: False, {})
    assert blocks_of(procedure)[0][1:-1] == [
        "%1:64 = load %0", "%2:32 = extract %1", "%3:32 = extract %1", "%4:64 = pack %3, %2", "store %0, %4",
    ]  # fmt: skip
    _, load, first, second, _, store = procedure.blocks[0].body
    assert (load.access.size, first.value, second.value, store.access.offset, store.access.size) == (8, 0, 1, 16, 8)


@pytest.mark.parametrize(("source", "gates"), [(LANE, [OTHER_ARM, REJOIN]), (ARGUMENT, [NO_GATE, NO_GATE])])
def test_only_a_divergent_branch_needs_gates(source, gates):
    routes = structurize(analysed(DIAMOND.format(source=source)))
    assert [route.gate for route in routes] == [NO_GATE, NO_GATE, *gates]
