"""The findings in an R600 object, in the form of `report.check_file`."""

from __future__ import annotations

from typing import Any

from wavesmith.codeobject.r600.objectfile import R600Object, program_of
from wavesmith.errors import Error
from wavesmith.isa.r600.printer import format_instruction
from wavesmith.isa.r600.program import instructions_of
from wavesmith.isa.r600.rules import violations


def check_object(file: R600Object) -> dict[str, Any]:
    if not file.entries:
        raise Error("there is nothing to check: no kernel and no shader")
    findings = []
    count = 0
    for entry in file.entries:
        program = program_of(entry, file.chip)
        count += sum(1 for _ in instructions_of(program))
        for kind, message, instruction in violations(program, file.chip, entry.gprs, entry.stack_entries):
            place = {
                "address": entry.offset + instruction.offset,
                "offset": instruction.offset,
                "instruction": format_instruction(instruction),
                "source": instruction.location and str(instruction.location),
            }
            findings.append(
                {"kind": kind, "message": message, "function": entry.name, "at": place, "cause": None, "erratum": None}
            )
    return {"processor": file.chip.name, "functions": len(file.entries), "instructions": count, "findings": findings}
