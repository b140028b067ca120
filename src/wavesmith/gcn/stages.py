"""The forms that a function takes after selection, with how to print each, check it and find its locations.

The checkers and the larger printers are imported on first use, since most compilations need neither.
"""

from __future__ import annotations

from typing import Final

from wavesmith.driver import Locations, Stage
from wavesmith.gcn.unit import Unit


def _machine_locations(unit: Unit) -> Locations:
    return [[*(None for _ in b.phis), *(instr.location for instr in b.body), b.location] for b in unit.machine.blocks]


def _code_locations(unit: Unit) -> Locations:
    return [[step.instruction.location for step in block.steps] for block in unit.code.blocks]


def _print_machine(unit: Unit) -> str:
    from wavesmith.gcn.machine.text import print_machine_function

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


def _verify_machine(unit: Unit) -> None:
    from wavesmith.gcn.machine.verifier import verify_machine_function

    verify_machine_function(unit.machine)


def _verify_code(unit: Unit) -> None:
    from wavesmith.isa.legality import check_instruction

    for block in unit.code.blocks:
        for step in block.steps:
            check_instruction(step.instruction, unit.target)


def _verify_emitted(unit: Unit) -> None:
    from wavesmith.gcn.allocate.checker import check_allocation

    _verify_code(unit)
    check_allocation(unit)


MACHINE: Final = Stage(_print_machine, _verify_machine, _machine_locations, has_unlocated_phis=True)
EMITTED: Final = Stage(_print_code, _verify_emitted, _code_locations)  # It still corresponds to the machine IR.
CODE: Final = Stage(_print_code, _verify_code, _code_locations)
