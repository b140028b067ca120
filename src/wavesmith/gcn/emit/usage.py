"""Count the registers that the finished code names, which the descriptor must provide."""

from __future__ import annotations

from wavesmith.gcn.abi.convention import register_mask
from wavesmith.gcn.abi.kernel_inputs import FIRST_SYSTEM_SGPR, input_dwords
from wavesmith.gcn.machine.ir import SGPR, VGPR
from wavesmith.gcn.unit import Unit, Usage
from wavesmith.isa.footprint import register_masks
from wavesmith.isa.kind import INDEXED
from wavesmith.isa.occupancy import ADDRESSABLE_VGPRS, sgpr_budget
from wavesmith.isa.operands import AGPR0, VCC, VGPR0


def count_registers(unit: Unit) -> Usage:
    # Inline assembly may reach what it clobbers by an index or a call, without naming it.
    nameable = register_mask(0, sgpr_budget(unit.target, 1)) | register_mask(VGPR0, 2 * ADDRESSABLE_VGPRS)
    used = unit.machine.assigned | (1 << VGPR0) | (unit.needs.assembly_clobbers & nameable)
    for block in unit.code.blocks:
        for step in block.steps:
            # An indexed access counts as touching every register.
            if step.kinds & INDEXED or not step.kinds:
                reads, writes = register_masks(step.instruction, unit.target.wave_size)
                used |= reads | writes
            else:
                used |= step.reads | step.writes
    for name, register in unit.entry.inputs.items():
        used |= register_mask(0, register) if name == FIRST_SYSTEM_SGPR else register_mask(register, input_dwords(name))
    return Usage(
        sgprs=(used & register_mask(0, unit.processor.sgprs)).bit_length(),
        vgprs=((used >> VGPR0) & register_mask(0, ADDRESSABLE_VGPRS)).bit_length(),
        agprs=((used >> AGPR0) & register_mask(0, ADDRESSABLE_VGPRS)).bit_length(),
        uses_vcc=bool(used & register_mask(VCC, 2)),
        spilled_sgprs=unit.machine.slot_counts[SGPR],
        spilled_vgprs=sum(unit.machine.slot_counts[VGPR:]),
    )
