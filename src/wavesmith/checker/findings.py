"""Runs the trackers of waits and hazards over a function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from wavesmith.checker.functions import Function, Site
from wavesmith.isa.hazards import watches_for
from wavesmith.isa.hazards.watch import SA_SDST, VA_SDST, VA_VCC, VA_VDST, VM_VSRC, Cure, Violation, Watch
from wavesmith.isa.opcode import NO_FALL_THROUGH
from wavesmith.isa.paths import State, Walk
from wavesmith.isa.processors import Processor
from wavesmith.isa.syntax.registers import format_register
from wavesmith.isa.traits import ALL_REGISTERS, CALL, JUMP, Traits
from wavesmith.isa.waits.counters import checked_wait_rules
from wavesmith.isa.waits.outstanding import Conflict, Outstanding

_RETURN_ADDRESS: Final = 30  # The SGPR pair, in the calling convention.
_ALU_FIELDS: Final = {"sa_sdst": SA_SDST, "va_vcc": VA_VCC, "va_sdst": VA_SDST, "va_vdst": VA_VDST, "vm_vsrc": VM_VSRC}


class Finding(NamedTuple):
    kind: str  # missing-wait, hazard or unreadable
    message: str
    offset: int  # In the function's section.
    site: Site | None
    cause: Site | None  # The earlier instruction.


def check_function(function: Function) -> list[Finding]:
    """In the order of their addresses."""
    found = [Finding("unreadable", reason, offset, None, None) for offset, reason in function.unreadable.items()]
    if function.blocks:
        outstanding = Outstanding(checked_wait_rules(function.target.processor))
        if not function.is_kernel and not _has_own_convention(function):
            outstanding.enter_function()
        found += _along_every_path(function, outstanding, partial(_check_waits, function.target.processor))
        present = 0
        for block in function.blocks:
            for site in block:
                present |= site.kinds
        for watch in watches_for(function.target, function.is_kernel, present):
            found += _along_every_path(function, watch, _check_hazards)
    return sorted(found, key=lambda finding: finding.offset)


def _has_own_convention(function: Function) -> bool:
    """Whether it returns through another pair than the convention's; the address of a tail call is one it computes."""
    written = jumped_through = 0
    for block in function.blocks:
        for site in block:
            written |= site.writes
            jumped_through |= site.reads if site.kinds & JUMP else 0
    return bool(jumped_through & ~written & ~(3 << _RETURN_ADDRESS))


def _along_every_path(
    function: Function, entry: State, check: Callable[[Site, State], Finding | None]
) -> list[Finding]:
    numbers = function.block_numbers()
    found: dict[int, Finding] = {}
    walk = Walk(entry)
    while not walk.is_done:
        number, state = walk.take()
        for site in function.blocks[number]:
            finding = check(site, state)
            if finding is not None:
                found[site.offset] = finding
        last = function.blocks[number][-1]
        if last.destination is not None and last.destination in numbers:
            walk.reach(numbers[last.destination], state)
        if last.end in numbers and not last.instruction.opcode.flags & NO_FALL_THROUGH:
            walk.reach(numbers[last.end], state)
    return list(found.values())


def _check_waits(processor: Processor, site: Site, state: Outstanding) -> Finding | None:
    returns = bool(site.kinds & JUMP) and site.instruction.operands[0] == _RETURN_ADDRESS
    registers = ALL_REGISTERS if returns else site.reads | site.writes
    conflicts = state.conflicts(registers, site) if registers & state.registers else []
    wait: dict[str, int] = {}
    for conflict in conflicts:
        wait[conflict.counter] = min(conflict.count_left, wait.get(conflict.counter, conflict.count_left))
    if wait:
        state.wait(wait)  # So that one missing wait is reported once.
    if site.kinds & CALL:
        state.return_from_call()
    else:
        state.advance(site)
    if not conflicts:
        return None
    counts = " ".join(f"{counter}({count})" for counter, count in wait.items())
    message = f"{_describe_conflict(site, conflicts[-1], returns, processor)}; it needs {counts}"
    return Finding("missing-wait", message, site.offset, site, _site(conflicts[-1].source))


def _describe_conflict(site: Site, conflict: Conflict, returns: bool, processor: Processor) -> str:
    if conflict.source is None:
        return "the caller may have left loads outstanding"
    code = (conflict.registers & -conflict.registers).bit_length() - 1
    name = format_register(code, 1, processor)
    if conflict.holds_source:
        return f"{name} {'may be' if returns else 'is'} overwritten before it has been sent"
    if returns:
        return f"the function returns while {name} is still being loaded"
    return f"{name} is {'read' if site.reads >> code & 1 else 'overwritten'} before its load has finished"


def _check_hazards(site: Site, watch: Watch) -> Finding | None:
    violation = None
    if site.kinds & watch.concerns:
        violation = watch.check(site)
        watch.advance(site)
    if site.kinds & CALL:
        watch.return_from_call()
    if violation is None:
        return None
    message = f"{violation.hazard}; it needs {_describe_cure(violation)}"
    return Finding("hazard", message, site.offset, site, _site(violation.producer))


def _describe_cure(violation: Violation) -> str:
    if violation.cure is Cure.WAIT_STATES:
        return f"{violation.amount} more wait state{'s' * (violation.amount > 1)}"
    if violation.cure is Cure.ALU_WAIT:
        return " ".join(f"depctr_{name}(0)" for name, field in _ALU_FIELDS.items() if violation.amount & field)
    return f"{violation.cure.value} first"


def _site(traits: Traits | None) -> Site | None:
    return traits if isinstance(traits, Site) else None
