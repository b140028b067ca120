"""What a kernel's author should know although the code is right."""

from __future__ import annotations

from wavesmith.errors import CompileWarning
from wavesmith.gcn.unit import Unit


def find_warnings(units: list[Unit]) -> list[CompileWarning]:
    """Spills to AGPRs, LDS and the lanes of a VGPR are cheap, and so get none."""
    return [_spill_warning(unit) for unit in units if unit.usage.scratch_slots]


def _spill_warning(unit: Unit) -> CompileWarning:
    function, count = unit.function, unit.usage.scratch_slots
    registers = "1 register to scratch, from" if count == 1 else f"{count} registers to scratch, the first from"
    kind = "kernel" if function.is_kernel else "shader" if function.is_shader else "function"
    message = f"{kind} '{function.name}' spills {registers} here"
    return CompileWarning(
        f"{message}; `wavesmith explain` says why", unit.usage.first_scratch_spill or function.location
    )
