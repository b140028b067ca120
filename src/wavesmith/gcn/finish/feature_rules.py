"""What target features ask of the finished instructions."""

from __future__ import annotations

from wavesmith.errors import CompileError
from wavesmith.gcn.finish.code import SOFT_WAIT, Code
from wavesmith.gcn.prepare.features import Features
from wavesmith.isa.kind import MEMORY
from wavesmith.isa.opcode import LOADS, STORES
from wavesmith.isa.waits.counters import make_wait, wait_rules
from wavesmith.location import Location


def wait_after_each_access(code: Code) -> None:
    """Wait after every access under precise-memory, so that a fault is reported before the next instruction runs."""
    code.describe()
    everything = {counter: 0 for counter in wait_rules(code.target.processor).limits if counter != "expcnt"}
    for block in code.blocks:
        steps = []
        for step in block.steps:
            steps.append(step)
            opcode = step.instruction.opcode
            if step.kinds & MEMORY and opcode.flags & (LOADS | STORES):
                steps += [code.step_for(step, wait, SOFT_WAIT) for wait in make_wait(code.target.processor, everything)]
        block.steps = steps


def refuse_forbidden_instructions(code: Code, features: Features, start: Location) -> None:
    for feature, pattern in features.forbidden:
        for block in code.blocks:
            for step in block.steps:
                instruction = step.instruction
                gds = " gds" if instruction.modifiers.get("gds") else ""
                if pattern.match(f"{instruction.opcode.operation} {instruction.encoding}{gds}"):
                    problem = f"this needs {instruction.opcode.name}, which the target feature '-{feature}' forbids"
                    raise CompileError(problem, instruction.location or start)
