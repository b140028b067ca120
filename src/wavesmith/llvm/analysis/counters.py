"""Loop counters, also called basic induction variables: the phis that each iteration adds a step to.

Nothing here relies on `nsw` or `nuw`, so it all holds of poison too.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.llvm.module import Block
from wavesmith.llvm.values import Compare, Constant, Instruction, Phi, Value

# The tests that can end a count upwards, each with the one that says the same by being true in the loop.
_INVERSES: Final = {"eq": "ne", "uge": "ult", "sge": "slt", "ugt": "ule", "sgt": "sle"}


class Counter(NamedTuple):
    """A header's phi that is `start` at first, and then `increment`, which is itself plus `step`."""

    phi: Phi
    start: Value
    step: Value  # It may vary in the loop.
    increment: Instruction


def find_counter(phi: Phi, latch: Block) -> Counter | None:
    """The counter that a phi is, if it is one. Its loop must have one latch and one way in."""
    back_edge = phi.blocks.index(latch)
    increment = phi.operands[back_edge]
    if increment.op != "add" or phi not in increment.operands or not isinstance(increment, Instruction):
        return None
    return Counter(phi, phi.operands[1 - back_edge], increment.operands[increment.operands[0] is phi], increment)


def passing_values(counter: Counter, tester: Block, inside: Block) -> range | None:
    """The values of the phi with which `tester` branches to `inside`, up to the first with which it does not.

    They are known if it counts up from one constant to another, and stays clear of the sign bit.
    """
    start, step, test = counter.start, counter.step, _exit_test(counter, tester, inside)
    if test is None or not isinstance(start, Constant) or not isinstance(step, Constant) or step.signed <= 0:
        return None
    tested, predicate, bound = test
    if not isinstance(bound, Constant) or max(start.bits, bound.bits) + step.bits > _most_positive(start):
        return None
    stop = bound.bits if tested is counter.phi else bound.bits - step.bits
    if predicate == "ne":
        is_met = stop >= start.bits and (stop - start.bits) % step.bits == 0
        return range(start.bits, stop, step.bits) if is_met else None
    if predicate in ("ule", "sle"):
        return range(start.bits, stop + 1, step.bits)
    return range(start.bits, stop, step.bits) if predicate in ("ult", "slt") else None


def counter_bits(counter: Counter, latch: Block, header: Block) -> int:
    """The bits that the phi may have set."""
    start, step = counter.start, counter.step
    if not isinstance(start, Constant) or not isinstance(step, Constant):
        return start.type.mask
    largest = start.type.mask
    if (values := passing_values(counter, latch, header)) is not None:
        largest = values[-1] + step.bits if values else start.bits
    elif step.bits == 1 and start.bits < _most_positive(start) and (test := _exit_test(counter, latch, header)):
        tested, predicate, _ = test
        if tested is counter.increment and predicate == "slt":  # It meets any bound before it can overflow.
            largest = _most_positive(start)
    either = start.bits | step.bits
    lowest_bit = either & -either
    return ((1 << largest.bit_length()) - 1) & -lowest_bit


def _exit_test(counter: Counter, tester: Block, inside: Block) -> tuple[Value, str, Value] | None:
    """The comparison that sends `tester` to `inside`: the phi or its increment, a predicate and a bound."""
    if tester.terminator.op != "br" or len(set(tester.successors)) != 2:
        return None
    test = tester.terminator.operands[0]
    if not isinstance(test, Compare) or test.operands[0] not in (counter.phi, counter.increment):
        return None
    predicate = test.predicate if tester.successors[0] is inside else _INVERSES.get(test.predicate, "")
    return test.operands[0], predicate, test.operands[1]


def _most_positive(value: Value) -> int:
    return value.type.mask >> 1
