"""What the stack holds at each control-flow instruction, along every path."""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.isa.r600.processors import Chip
from wavesmith.isa.r600.program import Alu, Control, Fetch, Flow, Program
from wavesmith.isa.r600.stack import MAX_ENTRIES, entries_in_use, push_before_fails

# A stack is a string of these, from the bottom.
LOOP: Final = "L"
MASK: Final = "M"

POPS_AFTER: Final = {"ALU_POP_AFTER": 1, "ALU_POP2_AFTER": 2}


class Violation(NamedTuple):
    kind: str  # flow, stack, register, clause or bundle.
    message: str
    instruction: Control | Fetch | Alu


class _Malformed(Exception):
    pass


def ends_program(control: Control, chip: Chip) -> bool:
    return control.operation == "END" or (control.end_of_program and not chip.has_end_instruction)


def trace_stack(program: Program, chip: Chip, declared_entries: int) -> tuple[dict[int, str], list[Violation]]:
    """Find the stack before each reachable instruction, and the rules that the control flow breaks.

    The stacks mean nothing after a violation of the kind "flow".
    """
    stacks = {0: ""}
    violations = []
    pending = [0] if program else []
    deepest = declared_entries
    too_deep = None
    while pending:
        index = pending.pop()
        control, stack = program[index], stacks[index]
        if control.operation == "ALU_PUSH_BEFORE" and push_before_fails(chip, stack.count(LOOP), stack.count(MASK)):
            message = f"at this depth {chip.name} saves a wrong mask; it needs a PUSH and then a plain ALU clause"
            violations.append(Violation("stack", message, control))
        try:
            for successor, after in _successors(program, index, stack, chip):
                if (needed := entries_in_use(chip, after.count(LOOP), after.count(MASK))) > deepest:
                    deepest, too_deep = needed, control
                if needed > MAX_ENTRIES:
                    raise _Malformed(f"no stack has over {MAX_ENTRIES} entries")
                if successor >= len(program):
                    raise _Malformed("control leaves the program")
                if successor not in stacks:
                    stacks[successor] = after
                    pending.append(successor)
                elif stacks[successor] != after:
                    raise _Malformed(f"the stack differs between the paths that reach @{successor}")
        except _Malformed as problem:
            violations.append(Violation("flow", str(problem), control))
    if too_deep is not None:
        message = f"the stack needs {deepest} entries, but the configuration gives it {declared_entries}"
        violations.append(Violation("stack", message, too_deep))
    return stacks, violations


def _successors(program: Program, index: int, stack: str, chip: Chip) -> list[tuple[int, str]]:
    """List the instructions that may run next, each by its index and with the stack that it finds."""
    control = program[index]
    operation, following = control.operation, index + 1
    if ends_program(control, chip):
        return []
    if operation in ("ELSE", "ALU_ELSE_AFTER"):
        _pop(stack, 1)  # Only to check that there is a mask to invert.
    if not isinstance(control, Flow):
        pops = POPS_AFTER.get(operation, 0)
        return [(following, stack + MASK if operation == "ALU_PUSH_BEFORE" else _pop(stack, pops))]
    if operation in ("JUMP", "ELSE", "LOOP_START_DX10") and control.target <= index:
        raise _Malformed("only the end of a loop may jump backwards")
    if operation in ("JUMP", "ELSE"):  # The manuals pop first, but compilers rely on a pop only with the jump.
        return [(following, stack), (control.target, _pop(stack, control.pop_count))]
    if operation == "LOOP_START_DX10":
        return [(following, stack + LOOP), (control.target, _pop(stack, control.pop_count))]
    if operation in ("PUSH", "POP"):
        if control.target != following:
            raise _Malformed(f"a {operation} must name the next instruction, to which it may jump")
        return [(following, stack + MASK if operation == "PUSH" else _pop(stack, control.pop_count))]
    if operation == "LOOP_END":
        if not stack.endswith(LOOP):
            raise _Malformed("a loop ends, but none is on top of the stack")
        return [(following, stack[:-1]), (control.target, stack)]
    if operation in ("LOOP_BREAK", "LOOP_CONTINUE"):
        if LOOP not in stack or not index < control.target < len(program):
            raise _Malformed("it is in no loop")
        if program[control.target].operation != "LOOP_END":
            raise _Malformed("it must name the end of its loop")
        return [(following, stack), (control.target, stack.rstrip(MASK))]
    return [(following, stack)]


def _pop(stack: str, count: int) -> str:
    if not stack.endswith(MASK * count):
        raise _Malformed("the stack lacks the mask that it needs")
    return stack[:-count] if count else stack
