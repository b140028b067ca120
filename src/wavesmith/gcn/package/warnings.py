"""What a kernel's author should know although the code is right."""

from __future__ import annotations

from wavesmith.errors import CompileWarning
from wavesmith.gcn.package.kernels import KernelSummary
from wavesmith.gcn.unit import Unit


def find_warnings(units: list[Unit], kernels: list[KernelSummary]) -> list[CompileWarning]:
    """Warn of spills to scratch, which unlike the others are slow, and of attributes that a kernel exceeds."""
    spills = [_spill_warning(unit) for unit in units if unit.emitted.scratch_slots]
    return spills + [warning for kernel in kernels for warning in _register_warnings(kernel)]


def _register_warnings(kernel: KernelSummary) -> list[CompileWarning]:
    function, settings = kernel.unit.function, kernel.unit.settings
    problems = []
    if kernel.max_group_size < settings.largest_group:
        problems.append(
            f"{kernel.total_vgprs} VGPRs, so its work-groups have at most {kernel.max_group_size} work-items"
        )
    for file, count, stated in (("v", kernel.vgprs, settings.max_vgprs), ("s", kernel.total_sgprs, settings.max_sgprs)):
        if stated is not None and count > stated:
            problems.append(f'{count} {file.upper()}GPRs, although "amdgpu-num-{file}gpr" is {stated}')
    return [CompileWarning(f"kernel '{function.name}' needs {problem}", function.location) for problem in problems]


def _spill_warning(unit: Unit) -> CompileWarning:
    function, count = unit.function, unit.emitted.scratch_slots
    registers = "1 register to scratch, from" if count == 1 else f"{count} registers to scratch, the first from"
    kind = "kernel" if function.is_kernel else "shader" if function.is_shader else "function"
    message = f"{kind} '{function.name}' spills {registers} here"
    return CompileWarning(
        f"{message}; `wavesmith explain` says why", unit.emitted.first_scratch_spill or function.location
    )
