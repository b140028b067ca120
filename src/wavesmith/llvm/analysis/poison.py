"""Which values must behave like any other even when they are poison.

Poison usually spreads to all that is computed from it, so it may be a register that nothing wrote, or contradict what
the compiler believes. A `freeze` stops the spread, and its users must then agree on one value. So that it costs no
instruction and hides no known bits, whatever leads to a freeze is lowered without those liberties.
"""

from __future__ import annotations

from typing import Final

from wavesmith.llvm.module import Function
from wavesmith.llvm.values import Access, Value

# The bits of a pointer may come to share a register with a vector's other elements, which are not poison.
_EXPOSING: Final = ("freeze", "ptrtoint")


def exposed_values(function: Function) -> set[Value]:
    """The values whose poison could reach a `freeze` or a `ptrtoint`."""
    pending: list[Value] = []
    for block in function.blocks:
        for instruction in block.body:
            if instruction.op in _EXPOSING:
                pending.append(instruction)
    found = set(pending)
    while pending:
        value = pending.pop()
        # An address is never poison, and what memory holds is some one value.
        for operand in () if isinstance(value, Access) else value.operands:
            if operand not in found:
                found.add(operand)
                pending.append(operand)
    return found
