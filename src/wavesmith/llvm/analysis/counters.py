"""Which bits a loop's counter may have set."""

from __future__ import annotations

from wavesmith.llvm.module import Block
from wavesmith.llvm.values import Compare, Constant, Phi, Value


def counter_bits(phi: Phi, header: Block) -> int:
    """Of an integer phi in a loop with one latch. No flag is relied on, so this holds for poison too."""
    for at, following in enumerate(phi.operands):
        start = phi.operands[1 - at]
        if following.op == "add" and following.operands[0] is phi and isinstance(start, Constant):
            step = following.operands[1]
            if isinstance(step, Constant):
                largest = _largest(start, step, following, phi.blocks[at], header)
                either = start.bits | step.bits
                return (1 << largest.bit_length()) - 1 & -(either & -either)
    return phi.type.mask


def _largest(start: Constant, step: Constant, following: Value, latch: Block, header: Block) -> int:
    anything, most_positive = start.type.mask, start.type.mask >> 1
    if latch.terminator.op != "br" or len(set(latch.successors)) != 2 or start.signed < 0 or step.signed <= 0:
        return anything
    test = latch.terminator.operands[0]
    if not isinstance(test, Compare) or test.operands[0] is not following:
        return anything
    goes_on_if = test.predicate if latch.successors[0] is header else "ne" if test.predicate == "eq" else ""
    bound = test.operands[1]
    if not isinstance(bound, Constant):
        is_safe = goes_on_if == "slt" and step.bits == 1 and start.bits < most_positive
        return most_positive if is_safe else anything
    if max(bound.bits, start.bits) + step.bits > most_positive:
        return anything
    is_met = bound.bits > start.bits and (bound.bits - start.bits) % step.bits == 0
    return (
        max(start.bits, bound.bits - 1) if goes_on_if in ("ult", "slt") or (goes_on_if == "ne" and is_met) else anything
    )
