"""The registers that a dispatch sets up for a kernel (AMDGPUUsage, "Initial Kernel Execution State")."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.descriptor import USER_SGPRS
from wavesmith.isa.operands import VGPR0
from wavesmith.isa.processors import Target

WORKGROUP_IDS: Final = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z")
WORKITEM_IDS: Final = ("workitem_id_x", "workitem_id_y", "workitem_id_z")
FIRST_SYSTEM_SGPR: Final = "user_sgpr_count"  # Not an input, but listed with them.
_FEWEST_RELIABLE_SGPRS: Final = 16


def place_kernel_inputs(target: Target, wanted: list[str]) -> dict[str, int]:
    """The first register of each input. Nothing else is enabled, for some loaders set up only what they expect."""
    processor = target.processor
    registers: dict[str, int] = {}
    sgpr = 0
    for field, dwords in USER_SGPRS:
        name = field.removeprefix("user_sgpr_")
        if name in wanted:
            registers[name], sgpr = sgpr, sgpr + dwords
    system = [name for name in WORKGROUP_IDS if name in wanted]
    if processor.needs_16_user_sgprs and target.wave_size == 32:
        sgpr = max(sgpr, _FEWEST_RELIABLE_SGPRS - len(system))
    registers[FIRST_SYSTEM_SGPR] = sgpr
    registers |= {name: sgpr + index for index, name in enumerate(system)}
    for dimension, name in enumerate(WORKITEM_IDS):
        if name in wanted:
            registers[name] = VGPR0 + (0 if processor.has_packed_workitem_ids else dimension)
    return registers
