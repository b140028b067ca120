"""Check the loads to LDS that take M0 from inline assembly, which gcn/lower/inherited_m0.py describes."""

from __future__ import annotations

from wavesmith.errors import CompileError
from wavesmith.gcn.unit import Unit
from wavesmith.isa.kind import CALL
from wavesmith.isa.paths import PathState, Walk
from wavesmith.isa.traits import M0_ALONE


class _Owner(PathState):
    """Whether, on some path, the latest write of M0 is not the assembly's."""

    def __init__(self, may_be_other: bool) -> None:
        self.may_be_other = may_be_other

    def copy(self) -> _Owner:
        return _Owner(self.may_be_other)

    def absorb(self, other: _Owner) -> bool:
        is_new = other.may_be_other and not self.may_be_other
        self.may_be_other |= other.may_be_other
        return is_new


def check_inherited_m0(unit: Unit) -> None:
    """Refuse a function whose own code needs M0 between the assembly that sets it and a load that relies on it."""
    if not unit.emitted.heirs_of_m0:
        return
    code = unit.code
    code.describe()
    numbers = code.block_numbers()
    walk = Walk(_Owner(False))
    while not walk.is_done:
        number, owner = walk.take()
        for step in code.blocks[number].steps:
            if step.kinds & CALL or step.writes & M0_ALONE:
                owner.may_be_other = step not in unit.emitted.assembly_steps
            elif owner.may_be_other and step in unit.emitted.heirs_of_m0:
                assert step.instruction.location is not None
                problem = "this load to LDS takes M0 from inline assembly, but other code between the two needs M0"
                raise CompileError(problem, step.instruction.location)
            if step.target_block is not None:
                walk.reach(numbers[step.target_block], owner)
        if code.blocks[number].falls_through and number + 1 < len(code.blocks):
            walk.reach(number + 1, owner)
