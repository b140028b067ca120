"""Select a function's operations, step by step of its nested control flow.

A block assigns the phis of all its successors before it branches. That harms no lane: a phi is alive on another edge
only if it is a loop header's, and then the other edge leaves the loop, where escapes have taken its place.
"""

from __future__ import annotations

from typing import Final

from wavesmith.lir import ops
from wavesmith.lir.nodes import HAS_EFFECT, Block
from wavesmith.lir.passes import nest
from wavesmith.r600.machine.ir import END, IF, Segment, Value, immediate, variable
from wavesmith.r600.select import arithmetic, memory
from wavesmith.r600.select.selector import Selector
from wavesmith.r600.unit import Unit

_MEMORY_RULES: Final[list[memory.Rule | None]] = ops.dispatch_table(memory.RULES, None)
_ARITHMETIC_RULES: Final = ops.dispatch_table(arithmetic.RULES, arithmetic.select_plain)


def select_operations(unit: Unit) -> None:
    s = Selector(unit)
    goal = variable()
    segments = s.function.segments

    def begin(ending: str) -> None:
        segments.append(Segment(ending, s.location))
        s.operations = segments[-1].operations

    s.location = unit.procedure.blocks[-1].terminator.location
    begin(END)
    for kind, block in reversed(unit.nest.steps):
        s.location = block.terminator.location
        if kind == nest.BODY:
            _assign_phis(s, block)
            _record_goal(s, block, goal)
            _select_body(s, block)
        elif kind in (nest.IF_TRUE, nest.IF_FALSE):
            begin(IF)
            arithmetic.set_predicate(s, block.terminator.operands[0], kind == nest.IF_TRUE)
        elif kind in (nest.IF_GOAL, nest.IF_PAST):
            begin(IF)
            s.add("PRED_SETE_INT" if kind == nest.IF_GOAL else "PRED_SETGT_INT", None, [goal, immediate(block.index)])
        else:
            begin(kind)
            if kind == nest.CONTINUE:
                _assign_phis(s, block)
    segments.reverse()
    for segment in segments:
        segment.operations.reverse()
    unit.machine = s.function


def _select_body(s: Selector, block: Block) -> None:
    values, parts = s.values, s.parts
    escapes = []
    for node in reversed(block.body):
        result = values.get(node)
        if result is None and not node.flags & HAS_EFFECT and node not in parts:
            continue
        s.location = node.location
        if (rule := _MEMORY_RULES[node.op.index]) is None:
            assert result is not None
            _ARITHMETIC_RULES[node.op.index](s, node, result)
        elif node.op is ops.ESCAPE:
            escapes.append(node)
        else:
            rule(s, node)
    for node in escapes:  # First in the block, so that the phi's next value can go straight to its register.
        if values[node] is not (inner := s.value(node.operands[0])):
            s.location = node.location
            s.add("MOV", values[node], [inner])


def _record_goal(s: Selector, block: Block, goal: Value) -> None:
    recorded = s.unit.nest.recorded
    numbers = [immediate(to.index) for to in block.successors if to.index in recorded and to.index > block.index]
    if len(numbers) == 2:
        arithmetic.choose(s, block.terminator.operands[0], numbers[0], numbers[1], goal)
    elif numbers:
        s.add("MOV", goal, numbers)


def _assign_phis(s: Selector, block: Block) -> None:
    copies: dict[Value, Value] = {}
    for successor in block.successors:
        position = s.position(block, successor) if successor.phis else 0
        # A header's phi keeps its register throughout the loop, and a continue reads a latch's before its block.
        loop = successor.loop
        needs_every_value = loop is not None and (block is loop.preheader or successor is loop.latch)
        for phi in successor.phis:
            if phi.operands[position].op is not ops.UNDEF or needs_every_value:
                copies[s.value(phi)] = s.value(phi.operands[position])
    copies = {target: source for target, source in copies.items() if target is not source}
    if not copies:
        return
    # Whatever reads a phi that is being assigned reads a copy. Coalescing removes those that are not needed.
    branching = s.operations if len(block.successors) == 2 else []
    read = (*copies.values(), *(source for operation in branching for source in operation.sources))
    saved = {source: Value() for source in read if source in copies}
    for operation in branching:
        operation.replace_inputs(saved)
    for target, source in copies.items():
        s.add("MOV", target, [saved.get(source, source)])
    for source, copy in saved.items():
        s.add("MOV", copy, [source])
