"""The four forms that a function takes, with how to print and to check each.

The larger printers are imported on first use, since most compilations print nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from wavesmith.gcn.allocate.checker import check_allocation
from wavesmith.gcn.unit import Unit
from wavesmith.gcn.verifier import verify_machine_function, verify_procedure
from wavesmith.ir.lowered import print_procedure
from wavesmith.ir.verifier import verify
from wavesmith.isa.legality import check_instruction


class Stage(NamedTuple):
    print: Callable[[Unit], str]
    verify: Callable[[Unit], None]


def _print_ir(unit: Unit) -> str:
    from wavesmith.ir.printer import print_function

    return print_function(unit.function)


def _print_machine(unit: Unit) -> str:
    from wavesmith.gcn.machine_text import print_machine_function

    return print_machine_function(unit.machine)


def _print_code(unit: Unit) -> str:
    from wavesmith.isa.printer import format_instruction

    labels = {block: f"block{index}" for index, block in enumerate(unit.code.blocks)}
    lines = [f"{unit.code.name}:"]
    for block, label in labels.items():
        lines.append(f"{label}:")
        for step in block.steps:
            target = None if step.target_block is None else labels[step.target_block]
            lines.append(f"  {format_instruction(step.instruction, unit.target, target)}")
    return "\n".join(lines) + "\n"


def _verify_code(unit: Unit) -> None:
    for block in unit.code.blocks:
        for step in block.steps:
            assert step.instruction.location is not None, "an instruction has no location"
            check_instruction(step.instruction, unit.target)


def _verify_emitted(unit: Unit) -> None:
    _verify_code(unit)
    check_allocation(unit)


IR: Final = Stage(_print_ir, lambda unit: verify(unit.function))
LOWERED: Final = Stage(lambda unit: print_procedure(unit.procedure), lambda unit: verify_procedure(unit.procedure))
MACHINE: Final = Stage(_print_machine, lambda unit: verify_machine_function(unit.machine))
EMITTED: Final = Stage(_print_code, _verify_emitted)  # The code still corresponds to the machine IR.
CODE: Final = Stage(_print_code, _verify_code)
