"""Refuses a launch whose work-group the hardware could not hold."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.kernel import Kernel
from wavesmith.errors import Error
from wavesmith.isa import errata
from wavesmith.isa.occupancy import min_waves, vgpr_budget
from wavesmith.isa.processors import Target

_MOST_EMULATED_SCRATCH: Final = 1 << 20  # For one work-item. Only RDNA4 offers more.
_MOST_SGPRS: Final = 112  # That a descriptor may ask for (AMDGPUUsage, GRANULATED_WAVEFRONT_SGPR_COUNT).


def check_work_group_fits(kernel: Kernel, target: Target, work_items: int, lds_bytes: int, scratch_bytes: int) -> None:
    """Refuse a launch that does not fit. LDS is for a work-group and scratch for a work-item, dynamic parts too.

    SGPRs and wave slots need no sum: every processor holds 1,024 work-items with the most SGPRs that a wave can have.
    """
    descriptor, processor, name = kernel.descriptor, target.processor, f"kernel '{kernel.name}'"
    target = descriptor.applied_to(target)
    if lds_bytes > processor.lds_bytes:
        needs = f"{name} needs {lds_bytes} bytes of LDS"
        raise Error(f"{needs}, but {processor.name} has {processor.lds_bytes} for a work-group")

    waves = 1 if descriptor.tg_split else min_waves(target, work_items)  # Split, they need not share a compute unit.
    vgprs, budget = descriptor.allocated_vgprs(processor), vgpr_budget(target, waves)
    if vgprs > budget:
        has = f"{name} allocates {vgprs} VGPRs{' and AGPRs' * processor.has_unified_vgprs}"
        raise Error(f"{has}, but in a work-group of {work_items} on {processor.name} a wave can have {budget}")

    sgprs = descriptor.allocated_sgprs(processor)
    if errata.FIXED_SGPR_COUNT.affects(processor) and sgprs != processor.sgpr_limit:
        has = f"{name} allocates {sgprs} SGPRs"
        raise Error(f"{has}, but {processor.name} sets them up only if there are {processor.sgpr_limit}")
    if sgprs > _MOST_SGPRS:
        raise Error(f"{name} allocates {sgprs} SGPRs, but a wave can have {_MOST_SGPRS}")

    lane_limit = ((1 << processor.scratch_size_bits) - 1) * processor.scratch_granule // kernel.wave_size
    for owner, most in ((processor.name, lane_limit), ("the emulator", _MOST_EMULATED_SCRATCH)):
        if scratch_bytes > most:
            raise Error(f"{name} needs {scratch_bytes} bytes of scratch memory, but {owner} has {most} for a work-item")
